#include "runtime/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <tuple>
#include <vector>

#include "core/sha256.h"
#include "core/shape.h"
#include "core/text.h"

namespace tindra {
namespace {

// A new format takes a new folder, so that two versions of Tindra never meet each other's files.
constexpr std::string_view kFolder = "kernels-v1";
constexpr std::string_view kMagic = "tindra cache 1\n";
constexpr std::size_t kHeaderBytes = kMagic.size() + 65;
constexpr std::string_view kTally = "tally";
constexpr std::int64_t kDiskBlock = 4096;
// A read renews an entry's age at most this often, which spares most reads a write.
constexpr std::time_t kRenewSeconds = 3600;

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] bool read_all(std::string& bytes) const {
    return repeat(bytes.size(), [&](std::size_t at) {
      return read(descriptor_, bytes.data() + at, bytes.size() - at);
    });
  }
  [[nodiscard]] bool write_all(std::string_view bytes) const {
    return repeat(bytes.size(), [&](std::size_t at) {
      return write(descriptor_, bytes.data() + at, bytes.size() - at);
    });
  }

 private:
  template <class Transfer>
  static bool repeat(std::size_t size, Transfer transfer) {
    for (std::size_t at = 0; at < size;) {
      const ssize_t moved = transfer(at);
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) return false;
      at += static_cast<std::size_t>(moved);
    }
    return true;
  }

  int descriptor_;
};

// The checksum covers the key, so that a file under the wrong name counts as damaged.
std::string header(const std::string& key, std::string_view value) {
  return cat(kMagic, sha256(key + sha256(value)), '\n');
}

void make_private_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

std::string DiskCache::default_root() {
  if (std::string root = environment("TINDRA_CACHE_DIR"); !root.empty()) return root;
  // The XDG specification has relative paths ignored.
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/tindra";
  }
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/tindra";
}

DiskCache::DiskCache(const std::string& root, std::int64_t limit)
    : folder_(root.empty() ? "" : cat(root, '/', kFolder)), limit_(limit) {}

// Entries are code that will run, so nobody else may be able to plant one.
bool DiskCache::is_trusted() const {
  struct stat status {};
  if (stat(folder_.c_str(), &status) != 0) return false;
  const bool is_ours = status.st_uid == geteuid() || status.st_uid == 0;
  if (is_ours && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return true;
  notify_once(cat("not using the kernel cache in ", folder_,
                  ", as other users can write to it; set TINDRA_CACHE_DIR to a private folder"));
  return false;
}

std::optional<std::string> DiskCache::get(const std::string& key) const {
  if (!is_trusted()) return std::nullopt;
  const File file(open(cat(folder_, '/', key).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0 || status.st_size > limit_) return std::nullopt;
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  if (bytes.size() < kHeaderBytes || !file.read_all(bytes)) return std::nullopt;
  std::string value = bytes.substr(kHeaderBytes);
  if (!bytes.starts_with(header(key, value))) return std::nullopt;
  if (std::time(nullptr) - status.st_mtime > kRenewSeconds) futimens(file.descriptor(), nullptr);
  return value;
}

void DiskCache::put(const std::string& key, std::string_view value) const {
  const auto size = static_cast<std::int64_t>(kHeaderBytes + value.size());
  if (folder_.empty() || size > limit_ / 2) return;
  make_private_folders(folder_);
  if (!is_trusted()) return;
  // No fsync: the checksum catches what a crash leaves behind.
  std::string temporary = folder_ + "/partial-XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.descriptor() < 0) return;
  if (file.write_all(header(key, value)) && file.write_all(value) &&
      std::rename(temporary.c_str(), cat(folder_, '/', key).c_str()) == 0) {
    account_for(size);
  } else {
    unlink(temporary.c_str());
  }
}

// The tally file grows by a byte for each disk block written, by any process. So the folder is
// listed only once for each eighth of the limit, and then trimmed to leave room for the next.
void DiskCache::account_for(std::int64_t bytes) const {
  const std::string path = cat(folder_, '/', kTally);
  const File tally(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  const std::string marks(static_cast<std::size_t>(ceil_div(bytes, kDiskBlock)), '.');
  const std::int64_t slack = limit_ / 8;
  if (tally.write_all(marks) && lseek(tally.descriptor(), 0, SEEK_END) * kDiskBlock < slack) return;
  unlink(path.c_str());
  trim(limit_ - slack);
}

void DiskCache::trim(std::int64_t bytes) const {
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(folder_.c_str()));
  if (!listing) return;
  const int folder = dirfd(listing.get());
  struct Entry {
    timespec used;
    std::int64_t bytes;
    std::string name;
  };
  std::vector<Entry> entries;
  std::int64_t total = 0;
  while (const dirent* found = readdir(listing.get())) {
    struct stat status {};
    if (fstatat(folder, found->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode)) continue;
    entries.push_back({status.st_mtim, round_up(status.st_size, kDiskBlock), found->d_name});
    total += entries.back().bytes;
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.used.tv_sec, a.used.tv_nsec) < std::tie(b.used.tv_sec, b.used.tv_nsec);
  });
  for (const Entry& entry : entries) {
    if (total <= bytes) break;
    unlinkat(folder, entry.name.c_str(), 0);
    total -= entry.bytes;
  }
}

}  // namespace tindra
