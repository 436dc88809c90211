// Compiled code, kept between processes.
//
// An entry is the file kernels-v1/KEY, which is written as partial-DIGEST and then renamed. It
// holds the line "tindra cache 1", a line with sha256(KEY + sha256(value)), and the value. There is
// no index. The entries are:
//   - a kernel, keyed by the compiler's identity, the prelude, and its label and source, whose
//   value
//     is its module's key;
//   - a module, keyed by its value, which is a cubin, an AMD code object or an OpenCL binary;
//   - a verdict of the self-check, keyed by "self-check 1", the card, the versions and what was
//     checked, whose value is a JSON object with the reason for each implementation that failed.
//
// The file `tally` grows by a byte for every 4 KiB about to be written, so what a killed writer
// leaves is counted too. When it stands for an eighth of the limit, the writer trims the cache to
// seven eighths, removes partial files that are an hour old, and empties the tally.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tindra {

// Each entry is one file, named by its key, which is a SHA-256 digest in hexadecimal. Any number of
// processes may share a folder. A cache that cannot be read or written behaves as an empty one.
class DiskCache {
 public:
  static constexpr std::int64_t kDefaultLimit = std::int64_t{1} << 30;

  struct Usage {
    std::int64_t entries = 0;
    std::int64_t bytes = 0;  // In whole disk blocks, as the limit counts them.
  };

  // TINDRA_CACHE_DIR, else XDG_CACHE_HOME/tindra, else ~/.cache/tindra, else "" for no cache.
  static std::string default_root();

  explicit DiskCache(const std::string& root = default_root(), std::int64_t limit = kDefaultLimit);

  // Nothing if the entry is absent or damaged. It opens that one file and lists no folder.
  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  // Adds or replaces an entry, and drops those unused for longest to stay within the limit.
  void put(const std::string& key, std::string_view value) const;

  // Where the entries are, or "" for no cache. It may not exist yet.
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::int64_t limit() const { return limit_; }
  // Why the folder is ignored, or "".
  [[nodiscard]] std::string refusal() const;

  // Both throw FileError, and pass over any file that the cache would not have made.
  [[nodiscard]] Usage usage() const;
  // Returns what it removed.
  [[nodiscard]] Usage clear() const;

 private:
  std::string folder_;
  std::int64_t limit_;
};

}  // namespace tindra
