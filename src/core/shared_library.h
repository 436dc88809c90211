// Libraries that are loaded at first need, so that one build serves every machine.
#pragma once

#include <string>
#include <vector>

namespace tindra {

// A folder to try before the system's, such as the one that a wheel put OpenBLAS or NVRTC in.
void add_library_folder(const std::string& folder);
std::vector<std::string> library_folders();

// A loaded library. It is never unloaded: drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // Loads the first of `names` that is found. Throws DeviceError, naming them all, if none is.
  // In an added folder, a `*` in a name matches anything.
  explicit SharedLibrary(const std::vector<std::string>& names);

  [[nodiscard]] const std::string& path() const { return path_; }

  // The address of a symbol, or null.
  [[nodiscard]] void* find(const std::string& symbol) const;

  // Points `function` at a symbol. Throws DeviceError if there is none.
  template <class F>
  void bind(F*& function, const std::string& symbol) const {
    function = reinterpret_cast<F*>(require(symbol));
  }

 private:
  [[nodiscard]] void* require(const std::string& symbol) const;

  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace tindra
