#include "runtime/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "core/sha256.h"
#include "core/shape.h"
#include "core/text.h"

namespace tindra {
namespace {

// A new format takes a new folder, so that two versions of Tindra never meet each other's files.
constexpr std::string_view kFolder = "kernels-v1";
constexpr std::string_view kMagic = "tindra cache 1\n";
constexpr std::size_t kKeyDigits = 64;
constexpr std::size_t kHeaderBytes = kMagic.size() + kKeyDigits + 1;
constexpr const char* kTally = "tally";
constexpr std::string_view kPartial = "partial-";
constexpr std::int64_t kDiskBlock = 4096;
// A read renews an entry's age at most this often, which spares most reads a write.
constexpr std::time_t kRenewSeconds = 3600;
// A partial file of this age has no writer any more.
constexpr std::time_t kAbandonedSeconds = 3600;

class File {
 public:
  // It follows no link, and does not wait for the other end of a pipe.
  File(int folder, const std::string& name, int flags)
      : descriptor_(
            openat(folder, name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600)) {}
  ~File() {
    if (is_open()) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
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
  [[nodiscard]] bool repeat(std::size_t size, Transfer transfer) const {
    for (std::size_t at = 0; is_open() && at < size;) {
      const ssize_t moved = transfer(at);
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) return false;
      at += static_cast<std::size_t>(moved);
    }
    return is_open();
  }

  int descriptor_;
};

// Entries are code that will run, so nobody else may be able to plant one.
bool is_private(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The folder stays open while it is used, so that it cannot be swapped once it has been checked.
class Folder : public File {
 public:
  explicit Folder(const std::string& path) : File(AT_FDCWD, path, O_PATH) {
    struct stat status {};
    if (!is_open() || fstat(descriptor(), &status) != 0) {
      if (errno != ENOENT) refusal_ = std::strerror(errno);
    } else if (!S_ISDIR(status.st_mode)) {
      refusal_ = "it is a link or a file, not a folder";
    } else {
      exists_ = true;
      if (!is_private(status)) refusal_ = "other users can write to it";
    }
  }

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] bool is_usable() const { return exists_ && refusal_.empty(); }
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  bool exists_ = false;
  std::string refusal_;
};

bool is_key(std::string_view name) {
  return name.size() == kKeyDigits && name.find_first_not_of("0123456789abcdef") == name.npos;
}

bool is_partial(std::string_view name) {
  return name.starts_with(kPartial) && is_key(name.substr(kPartial.size()));
}

struct Stored {
  std::string name;
  timespec used;
  std::int64_t bytes;
};

// The entries and the partial ones, or nothing if the folder cannot be listed.
std::optional<std::vector<Stored>> list_own_files(const Folder& folder) {
  const int readable = openat(folder.descriptor(), ".", O_RDONLY | O_CLOEXEC);
  if (readable < 0) return std::nullopt;
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(fdopendir(readable));
  if (!listing) {
    close(readable);
    return std::nullopt;
  }
  std::vector<Stored> files;
  while (const dirent* found = readdir(listing.get())) {
    struct stat status {};
    if ((is_key(found->d_name) || is_partial(found->d_name)) &&
        fstatat(readable, found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
      files.push_back({found->d_name, status.st_mtim, round_up(status.st_size, kDiskBlock)});
    }
  }
  return files;
}

std::vector<Stored> require_own_files(const Folder& folder, const std::string& path) {
  if (!folder.exists() && folder.refusal().empty()) return {};
  if (!folder.exists()) fail<FileError>("cannot list ", path, ": ", folder.refusal());
  auto files = list_own_files(folder);
  if (!files) fail<FileError>("cannot list ", path, ": ", std::strerror(errno));
  return *std::move(files);
}

DiskCache::Usage total_of(const std::vector<Stored>& files) {
  DiskCache::Usage total;
  for (const Stored& file : files) {
    total.entries += is_key(file.name);
    total.bytes += file.bytes;
  }
  return total;
}

void trim(const Folder& folder, std::int64_t most_bytes) {
  std::vector<Stored> files = list_own_files(folder).value_or(std::vector<Stored>());
  std::ranges::sort(
      files, {}, [](const Stored& file) { return std::pair(file.used.tv_sec, file.used.tv_nsec); });
  std::int64_t total = total_of(files).bytes;
  const std::time_t abandoned = std::time(nullptr) - kAbandonedSeconds;
  for (const Stored& file : files) {
    if (total > most_bytes || (is_partial(file.name) && file.used.tv_sec < abandoned)) {
      unlinkat(folder.descriptor(), file.name.c_str(), 0);
      total -= file.bytes;
    }
  }
}

// The tally grows by a byte for each disk block that any process is about to write. So the folder
// is listed only once for each eighth of the limit, and then trimmed to leave room for the next.
// The marks come first and go last, so that a process that is killed leaves nothing uncounted.
bool make_room(const Folder& folder, std::int64_t bytes, std::int64_t limit) {
  const File tally(folder.descriptor(), kTally, O_WRONLY | O_APPEND | O_CREAT);
  const std::int64_t blocks = ceil_div(bytes, kDiskBlock);
  if (!tally.write_all(std::string(static_cast<std::size_t>(blocks), '.'))) return false;
  const std::int64_t slack = limit / 8;
  if (lseek(tally.descriptor(), 0, SEEK_END) * kDiskBlock < slack) return true;
  trim(folder, limit - slack - blocks * kDiskBlock);
  return ftruncate(tally.descriptor(), 0) == 0;
}

// The checksum covers the key, so that a file under the wrong name counts as damaged.
std::string header(const std::string& key, std::string_view value) {
  return cat(kMagic, sha256(key + sha256(value)), '\n');
}

// Returns errno, or 0. There is no fsync: the checksum catches what a crash leaves behind.
int write_entry(const Folder& folder, const std::string& key, std::string_view value) {
  // Containers that share a folder may also share process numbers.
  std::random_device random;
  const std::string partial = cat(kPartial, sha256(cat(key, random(), ' ', random())));
  const int inside = folder.descriptor();
  const File file(inside, partial, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) return errno;
  if (!file.write_all(header(key, value)) || !file.write_all(value) ||
      renameat(inside, partial.c_str(), inside, key.c_str()) != 0) {
    const int error = errno;
    unlinkat(inside, partial.c_str(), 0);
    // Another process may have cleared the cache meanwhile.
    return error == ENOENT ? 0 : error;
  }
  return 0;
}

// Returns the errno of the first that cannot be made, or 0.
int make_private_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string part = path.substr(0, end);
    if (access(part.c_str(), F_OK) != 0 && mkdir(part.c_str(), 0700) != 0 && errno != EEXIST) {
      return errno;
    }
  }
  return 0;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// So that the cache stays where it is when the process changes its directory.
std::string absolute(const std::string& path) {
  std::string here(PATH_MAX, '\0');
  if (path.starts_with('/') || !getcwd(here.data(), here.size())) return path;
  return cat(here.data(), '/', path);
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
    : folder_(root.empty() ? "" : cat(absolute(root), '/', kFolder)), limit_(limit) {}

std::string DiskCache::refusal() const {
  return folder_.empty() ? "neither TINDRA_CACHE_DIR nor HOME is set" : Folder(folder_).refusal();
}

std::optional<std::string> DiskCache::get(const std::string& key) const {
  const Folder folder(folder_);
  if (!folder.is_usable()) return std::nullopt;
  const File file(folder.descriptor(), key, O_RDONLY);
  struct stat status {};
  if (!file.is_open() || fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode) ||
      !is_private(status) || status.st_size > limit_) {
    return std::nullopt;
  }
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
  int error = make_private_folders(folder_);
  const Folder folder(folder_);
  if (folder.is_usable()) {
    error = make_room(folder, size, limit_) ? write_entry(folder, key, value) : errno;
  }
  const std::string reason = error ? std::strerror(error) : folder.refusal();
  if (reason.empty()) return;
  notify_of_this_rank(
      cat("cannot keep compiled kernels in ", folder_, " (", reason,
          "), so each run compiles them again; TINDRA_CACHE_DIR names another folder"));
}

DiskCache::Usage DiskCache::usage() const {
  return total_of(require_own_files(Folder(folder_), folder_));
}

DiskCache::Usage DiskCache::clear() const {
  const Folder folder(folder_);
  const std::vector<Stored> files = require_own_files(folder, folder_);
  for (const Stored& file : files) {
    if (unlinkat(folder.descriptor(), file.name.c_str(), 0) != 0 && errno != ENOENT) {
      fail<FileError>("cannot remove ", folder_, '/', file.name, ": ", std::strerror(errno));
    }
  }
  if (folder.exists()) unlinkat(folder.descriptor(), kTally, 0);
  return total_of(files);
}

}  // namespace tindra
