// An array as files hold it.
#pragma once

#include <string>

#include "tindra/dtype.h"

namespace tindra::io {

struct HostArray {
  DType dtype = DType::Float32;
  Shape shape;
  std::string bytes;  // Row-major, in this machine's byte order.
};

}  // namespace tindra::io
