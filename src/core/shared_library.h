// Libraries that are loaded at first need, so that one build serves every machine.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tindra {

// A folder to try before the system's, such as the one that a wheel put OpenBLAS or NVRTC in.
void add_library_folder(const std::string& folder);
std::vector<std::string> library_folders();

// The path of the loaded file that holds `address`, or "".
std::string file_of(const void* address);

// A loaded library. It is never unloaded: drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // Loads the first of `names` that is found. In an added folder, a `*` in a name matches anything.
  // If none is, it throws DeviceError with `message`, in which {} stands for the loader's reasons.
  explicit SharedLibrary(const std::vector<std::string>& names, std::string_view message = "{}");

  [[nodiscard]] const std::string& path() const { return path_; }

  // The address of a symbol, or null.
  [[nodiscard]] void* find(const std::string& symbol) const;

  // It becomes a pointer to any function or object.
  struct Address {
    void* pointer;
    template <class T>
    operator T*() const {
      return reinterpret_cast<T*>(pointer);
    }
  };
  // Throws DeviceError if there is no such symbol.
  Address operator[](const std::string& symbol) const;

  // For a function that is seldom called. The arguments have the parameters' very types.
  template <class Result = int, class... Arguments>
  Result call(const std::string& function, Arguments... arguments) const {
    return static_cast<Result (*)(Arguments...)>((*this)[function])(arguments...);
  }

 private:
  void* handle_ = nullptr;
  std::string path_;
};

// For the lists of a library's constants and functions, which the tests compare with its headers.
// The functions become members of a class, after its SharedLibrary `library`, and are bound as it
// is made.
#define TINDRA_CONSTANT(name, value) inline constexpr int name = value;
#define TINDRA_RENAMED_CONSTANT(name, theirs, value) inline constexpr auto name = value;
#define TINDRA_FUNCTION(Result, name, ...) Result (*name)(__VA_ARGS__) = library[#name];
#define TINDRA_STATUS_FUNCTION(name, ...) int (*name)(__VA_ARGS__) = library[#name];

}  // namespace tindra
