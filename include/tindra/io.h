/// Reading and writing arrays as .npy, .npz and CSV files.
///
/// A file that is missing, damaged or over a limit is a FileError that names it and the cause.
/// A file is replaced only once the new one is whole and on the disk.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tindra/array.h"
#include "tindra/error.h"

namespace tindra::io {

/// Reads what numpy.save wrote, in either byte order and layout. float16 becomes float32.
/// Pickled objects, text, complex numbers and records are refused.
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const Array& array);

// An .npz file needs libzip. Without it these throw a DeviceError that says what to install.

/// Reads what numpy.savez or numpy.savez_compressed wrote.
std::map<std::string, Array> read_npz(const std::string& path);
/// Reads only the arrays in `names`, each of which must be there.
std::map<std::string, Array> read_npz(const std::string& path,
                                      const std::vector<std::string>& names);
/// The names of the arrays, without reading any.
std::vector<std::string> npz_names(const std::string& path);
/// Uncompressed, as numpy.savez writes.
void write_npz(const std::string& path, const std::map<std::string, Array>& arrays);

/// Throws now what writing `path` would, if its folder is missing or it may not be replaced.
void check_writable(const std::string& path);

}  // namespace tindra::io
