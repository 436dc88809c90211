// Whole files as strings, without the code under test.
#pragma once

#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

namespace tindra::testing {

inline std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Returns `path`.
inline std::string put_file(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace tindra::testing
