#include "io/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "distributed/host_collectives.h"
#include "io/text_file.h"
#include "tindra/io.h"

namespace tindra::io {
namespace {

constexpr std::string_view kPrefix = ".tindra-", kSuffix = ".partial";

// With its closing slash.
std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Unlike realpath, it follows a link to a file that does not exist yet.
std::string follow_links(std::string path) {
  for (int hops = 0; hops < 40; ++hops) {
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = target[0] == '/' ? target : cat(folder_of(path), target);
  }
  fail<FileError>("cannot be written: its symbolic links form a loop");
}

// A writer holds a lock on its temporary, so one that can be locked was left by a killed process.
void remove_abandoned(const std::string& folder) {
  DIR* listing = opendir(folder.c_str());
  if (!listing) return;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix)) continue;
    const Descriptor file(
        openat(dirfd(listing), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && flock(file.number(), LOCK_SH | LOCK_NB) == 0) {
      unlinkat(dirfd(listing), entry->d_name, 0);
    }
  }
  closedir(listing);
}

// A temporary beside `target`, which is removed unless it takes the target's place.
class Replacement {
 public:
  explicit Replacement(const std::string& path) : target_(follow_links(path)) {
    struct stat old {};
    const bool exists = stat(target_.c_str(), &old) == 0;
    if (exists ? access(target_.c_str(), W_OK) != 0 : errno != ENOENT || path.empty()) {
      fail_with_errno("cannot be written");
    }
    remove_abandoned(folder_of(target_));
    while (!create(exists ? 0600 : 0666)) {
    }
    if (!exists) return;
    // Only root can keep another's ownership, and some file systems have neither owner nor mode.
    [[maybe_unused]] const bool owned = fchown(file_.number(), old.st_uid, old.st_gid) == 0 ||
                                        fchown(file_.number(), -1, old.st_gid) == 0;
    fchmod(file_.number(), old.st_mode & 0777);
  }
  ~Replacement() {
    if (!path_.empty()) unlink(path_.c_str());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void commit(std::string_view bytes) {
    file_.write(bytes);
    if (fsync(file_.number()) != 0 && errno != EINVAL) fail_with_errno("cannot be written");
    if (rename(path_.c_str(), target_.c_str()) != 0) fail_with_errno("cannot be replaced");
    path_.clear();
    const Descriptor folder(open(folder_of(target_).c_str(), O_RDONLY | O_CLOEXEC));
    if (folder) fsync(folder.number());
  }

 private:
  // False if the name is taken, or another writer removed the file before it was locked.
  bool create(mode_t mode) {
    static std::atomic<unsigned> serial = 0;
    path_ = cat(folder_of(target_), kPrefix, getpid(), '-', serial++, kSuffix);
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_ && errno == EEXIST) return false;
    if (!file_ && errno == ENOENT) fail<FileError>("cannot be written: its folder does not exist");
    if (!file_) fail_with_errno("cannot be written");
    TEMP_FAILURE_RETRY(flock(file_.number(), LOCK_EX));
    return access(path_.c_str(), F_OK) == 0;
  }

  std::string target_, path_;
  Descriptor file_;
};

// True for a device or a pipe.
bool is_stream(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  if (S_ISDIR(status.st_mode)) fail<FileError>("cannot be written: it is a folder");
  return !S_ISREG(status.st_mode);
}

void write_once(const std::string& path, FunctionRef<void()> write) {
  distributed::once_for(path, [&] { concerning(path, write); });
}

}  // namespace

std::uint64_t most_bytes() { return sysconf(_SC_PHYS_PAGES) / 3 * sysconf(_SC_PAGESIZE); }

void check_size(std::uint64_t bytes, std::uint64_t limit) {
  if (bytes <= limit) return;
  fail<FileError>("it holds ", format_bytes(bytes), ", over the limit of ", format_bytes(limit),
                  limit == most_bytes() ? ", which is a third of this machine's memory" : "");
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status {};
  if (!descriptor_ || fstat(descriptor_.number(), &status) != 0) fail_with_errno("cannot be read");
  if (S_ISDIR(status.st_mode)) fail<FileError>("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) {
    fail<FileError>("it is a device or a pipe; save it to a file first");
  }
  size_ = status.st_size;
  if (size_ == 0) fail<FileError>("it is empty");
}

std::string InputFile::head(std::size_t count) const {
  std::string bytes(std::min<std::uint64_t>(count, size_), '\0');
  lseek(descriptor_.number(), 0, SEEK_SET);
  bytes.resize(descriptor_.read(bytes.data(), bytes.size()));
  return bytes;
}

std::string InputFile::all() const {
  check_size(size_);
  return head(size_);
}

void write_file(const std::string& path, std::string_view bytes) {
  write_once(path, [&] {
    if (!is_stream(path)) return Replacement(path).commit(bytes);
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream) fail_with_errno("cannot be written");
    stream.write(bytes);
  });
}

void check_writable(const std::string& path) {
  write_once(path, [&] {
    if (!is_stream(path)) const Replacement trial(path);
  });
}

void fail_with_errno(std::string_view what) { fail<FileError>(what, ": ", std::strerror(errno)); }

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor memory_file(const char* name) {
  // glibc has no memfd_create before 2.27, and the wheels are for 2.17.
  return Descriptor(static_cast<int>(syscall(SYS_memfd_create, name, MFD_CLOEXEC)));
}

std::size_t Descriptor::read(void* destination, std::size_t size) const {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t moved = ::read(number_, static_cast<char*>(destination) + done, size - done);
    if (moved == 0) break;
    if (moved > 0) done += moved;
    if (moved < 0 && errno != EINTR) fail_with_errno("cannot be read");
  }
  return done;
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t moved = ::write(number_, bytes.data(), bytes.size());
    if (moved > 0) bytes.remove_prefix(moved);
    if (moved < 0 && errno != EINTR) fail_with_errno("cannot be written");
  }
}

bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return fs::equivalent(a, b, error) || (resolved(a) == resolved(b) && !error);
}

}  // namespace tindra::io
