// An array as files hold it.
#pragma once

#include <string>

#include "tindra/array.h"

namespace tindra::io {

struct HostArray {
  DType dtype = DType::Float32;
  Shape shape;
  std::string bytes;  // Row-major, in this machine's byte order.

  [[nodiscard]] Array to_array() const { return {bytes.data(), shape, dtype}; }
};

HostArray to_host(const Array& array);

// The size of an array whose shape a file declares. Throws FileError if no array can have it.
std::uint64_t byte_count(DType dtype, const Shape& shape);

}  // namespace tindra::io
