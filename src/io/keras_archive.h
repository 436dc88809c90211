// The container of a .keras file: a zip of two JSON texts and an HDF5 file.
#pragma once

#include <map>
#include <string>

#include "io/host_array.h"

namespace tindra::io {

struct KerasArchive {
  std::string metadata;  // metadata.json
  std::string config;    // config.json
  // The datasets of model.weights.h5, by paths such as "layers/dense/vars/0".
  std::map<std::string, HostArray> arrays;
  // For writing only: groups to make even if empty, and the "name" attribute of each.
  std::map<std::string, std::string> groups;
  // From reading only: the datasets left out of `arrays`, and the type of each, such as "float16".
  std::map<std::string, std::string> unreadable;
};

// Throws FileError, naming `path` and the cause.
KerasArchive read_keras_archive(const std::string& path);
// Replaces `path` only once the new file is whole and on the disk.
void write_keras_archive(const std::string& path, const KerasArchive& archive);

}  // namespace tindra::io
