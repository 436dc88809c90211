// NumPy's .npy format. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <string>
#include <string_view>

#include "io/host_array.h"

namespace tindra::io {

inline bool starts_as_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

// Takes the file's bytes, which become the array's where they are already in its layout.
HostArray parse_npy(std::string file);

// What comes before the elements.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace tindra::io
