#include "io/host_array.h"

#include <algorithm>

#include "core/text.h"

namespace tindra::io {

std::uint64_t byte_count(DType dtype, const Shape& shape) {
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 48;
  // An extent of 0 does not excuse the others, whose product is still taken for strides.
  std::uint64_t bound = itemsize(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bound, std::max<std::int64_t>(extent, 1), &bound) ||
        bound > kMostBytes) {
      fail<FileError>("it declares the impossible shape ", shape);
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bound;
}

HostArray to_host(const Array& array) {
  HostArray host{array.dtype(), array.shape(),
                 std::string(array.size() * itemsize(array.dtype()), '\0')};
  array.copy_to(host.bytes.data());
  return host;
}

}  // namespace tindra::io
