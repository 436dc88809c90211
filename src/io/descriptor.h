// An open file or pipe.
#pragma once

#include <string_view>
#include <utility>

namespace tindra::io {

// Throws FileError with `what` and the meaning of errno.
[[noreturn]] void fail_with_errno(std::string_view what);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  // Returns how many bytes were read, which is less than `size` only at the end.
  std::size_t read(void* destination, std::size_t size) const;
  void write(std::string_view bytes) const;

 private:
  int number_;
};

}  // namespace tindra::io
