// Zip archives. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace tindra::io {

bool starts_as_zip(std::string_view head);

class ZipReader {
 public:
  static constexpr std::int64_t kMostEntries = 100'000;

  struct Entry {
    std::uint64_t index, size, packed_size;
  };

  explicit ZipReader(const InputFile& file);

  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  // Unpacks an entry of at most `limit` bytes, and checks its length and checksum.
  [[nodiscard]] std::string read(const std::string& name, std::uint64_t limit = most_bytes()) const;

 private:
  std::unique_ptr<void, void (*)(void*)> archive_;
  std::map<std::string, Entry> entries_;
};

// An uncompressed archive of named contents. The same members give the same bytes.
std::string make_zip(const std::vector<std::pair<std::string, std::string_view>>& members);

}  // namespace tindra::io
