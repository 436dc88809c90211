#include "io/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/text.h"

namespace tindra::io {

void fail_with_errno(std::string_view what) { fail<FileError>(what, ": ", std::strerror(errno)); }

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::size_t Descriptor::read(void* destination, std::size_t size) const {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t moved = ::read(number_, static_cast<char*>(destination) + done, size - done);
    if (moved == 0) break;
    if (moved > 0) done += moved;
    if (moved < 0 && errno != EINTR) fail_with_errno("cannot be read");
  }
  return done;
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t moved = ::write(number_, bytes.data(), bytes.size());
    if (moved > 0) bytes.remove_prefix(moved);
    if (moved < 0 && errno != EINTR) fail_with_errno("cannot be written");
  }
}

}  // namespace tindra::io
