// Reading whole files, and replacing them atomically.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace tindra::io {

// Throws FileError with `what` and the meaning of errno.
[[noreturn]] void fail_with_errno(std::string_view what);

// An open file or pipe.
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

// A file that is only in memory, and that no child process inherits unasked.
Descriptor memory_file(const char* name);

// The most that is read or unpacked from one file: a third of this machine's memory.
std::uint64_t most_bytes();
// Throws FileError if `bytes` is over `limit`.
void check_size(std::uint64_t bytes, std::uint64_t limit = most_bytes());

// A regular file. Its errors are FileErrors that leave the path to the caller.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  // The first `count` bytes, or as many as there are.
  [[nodiscard]] std::string head(std::size_t count) const;
  [[nodiscard]] std::string all() const;

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

// Replaces `path` only once the new file is whole and on the disk. It follows a symbolic link and
// keeps an existing file's mode. A device or a pipe is written to, not replaced. Throws FileError,
// naming `path`. Of ranks that name the same path, the first writes and the others wait for it.
void write_file(const std::string& path, std::string_view bytes);

// Whether two paths lead to one file, which need not exist yet.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace tindra::io
