// The arrays of an HDF5 file in memory. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "io/host_array.h"

namespace tindra::io {

inline bool starts_as_hdf5(std::string_view head) { return head.starts_with("\x89HDF\r\n\x1a\n"); }

struct Datasets {
  std::map<std::string, HostArray> arrays;
  // Those of a type that Tindra lacks, with its name.
  std::map<std::string, std::string> unreadable;
};

// The library crashes or spins on some damaged files, so it reads in a sandbox.
Datasets read_hdf5(std::string_view image);

// `groups` are made even if empty, each with its value as the attribute "name".
std::string make_hdf5(const std::map<std::string, HostArray>& arrays,
                      const std::map<std::string, std::string>& groups);

}  // namespace tindra::io
