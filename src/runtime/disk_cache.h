// Compiled code, kept between processes. docs/devices.md describes the format.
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

  // TINDRA_CACHE_DIR, else XDG_CACHE_HOME/tindra, else ~/.cache/tindra, else "" for no cache.
  static std::string default_root();

  explicit DiskCache(const std::string& root = default_root(), std::int64_t limit = kDefaultLimit);

  // Nothing if the entry is absent or damaged.
  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  // Adds or replaces an entry, and drops those unused for longest to stay within the limit.
  void put(const std::string& key, std::string_view value) const;

 private:
  [[nodiscard]] bool is_trusted() const;
  void account_for(std::int64_t bytes) const;
  void trim(std::int64_t bytes) const;

  std::string folder_;
  std::int64_t limit_;
};

}  // namespace tindra
