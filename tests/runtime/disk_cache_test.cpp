#include "runtime/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <set>
#include <tuple>

#include "core/sha256.h"
#include "core/text.h"
#include "support/environment.h"

namespace tindra {
namespace {

namespace fs = std::filesystem;
using testing::ScopedVariable;

// Starts a process that exits with 0 if `work` returns true.
pid_t start(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// What `work` reads in a folder, by the kernel's account. "." is the folder itself.
std::set<std::string> names_read(const fs::path& folder, const std::function<void()>& work) {
  const int watcher = inotify_init1(IN_NONBLOCK);
  EXPECT_GE(inotify_add_watch(watcher, folder.c_str(), IN_ACCESS), 0);
  work();
  alignas(inotify_event) std::array<char, 1 << 16> events{};
  const ssize_t size = read(watcher, events.data(), events.size());
  close(watcher);
  std::set<std::string> names;
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
    names.insert(event->len ? event->name : ".");
    at += sizeof *event + event->len;
  }
  return names;
}

class DiskCacheTest : public ::testing::Test {
 protected:
  [[nodiscard]] fs::path file_of(const std::string& name) const {
    return fs::path(root) / "kernels-v1" / name;
  }

  [[nodiscard]] std::uintmax_t bytes_on_disk() const {
    std::uintmax_t total = 0;
    for (const fs::path& file : folder.files()) total += fs::file_size(file);
    return total;
  }

  testing::TemporaryFolder folder;
  std::string root = folder.path() + "/not/made/yet";
  DiskCache cache{root};
  std::string key = sha256("key");
};

TEST_F(DiskCacheTest, KeepsAndReplacesValues) {
  EXPECT_EQ(cache.get(key), std::nullopt);
  const std::string binary("a\0\n\xff", 4);
  cache.put(key, binary);
  EXPECT_EQ(DiskCache(root).get(key), binary);
  cache.put(key, "");
  EXPECT_EQ(cache.get(key), "");
}

TEST_F(DiskCacheTest, NoticesAChangeToAnyByte) {
  cache.put(key, "value");
  for (auto at = static_cast<int>(fs::file_size(file_of(key))); at-- > 0;) {
    cache.put(key, "value");
    std::fstream(file_of(key)).seekp(at).put('#');
    EXPECT_EQ(cache.get(key), std::nullopt) << "byte " << at;
  }
}

TEST_F(DiskCacheTest, NoticesAFileUnderTheWrongName) {
  cache.put(key, "value");
  fs::copy_file(file_of(key), file_of(sha256("other")));
  EXPECT_EQ(cache.get(sha256("other")), std::nullopt);
}

TEST_F(DiskCacheTest, IsPrivateAndIgnoresAFolderThatIsNot) {
  cache.put(key, "value");
  const fs::path inner = file_of(key).parent_path();
  for (const fs::path& path : {fs::path(root), inner, file_of(key)}) {
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
  }
  for (const fs::path& path : {inner, file_of(key)}) {
    ASSERT_EQ(cache.get(key), "value");
    fs::permissions(path, fs::perms::group_write, fs::perm_options::add);
    EXPECT_EQ(cache.get(key), std::nullopt) << path;
    fs::permissions(path, fs::perms::group_write, fs::perm_options::remove);
  }
}

TEST_F(DiskCacheTest, ReplacesAPipeOrALinkInPlaceOfAnEntry) {
  cache.put(key, "value");
  const fs::path outside = folder.path() + "/outside";
  fs::rename(file_of(key), outside);
  fs::create_symlink(outside, file_of(key));
  EXPECT_EQ(cache.get(key), std::nullopt);
  fs::remove(file_of(key));
  ASSERT_EQ(mkfifo(file_of(key).c_str(), 0600), 0);
  EXPECT_EQ(cache.get(key), std::nullopt);
  cache.put(key, "new");
  EXPECT_EQ(cache.get(key), "new");
}

TEST_F(DiskCacheTest, ListsNoFolderToFindOrAddAnEntry) {
  for (int i = 0; i < 100; ++i) cache.put(sha256(cat(i)), "other");
  const auto use = [&] {
    EXPECT_EQ(DiskCache(root).get(key), std::nullopt);
    DiskCache(root).put(key, "value");
    EXPECT_EQ(DiskCache(root).get(key), "value");
  };
  EXPECT_EQ(names_read(cache.folder(), use), std::set{key});
  EXPECT_EQ(names_read(cache.folder(), [&] { EXPECT_EQ(cache.usage().entries, 101); }),
            std::set<std::string>{"."});
}

TEST_F(DiskCacheTest, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  constexpr std::int64_t kLimit = 1 << 20;
  const std::string value(10'000, 'v');
  DiskCache(root, kLimit).put(key, value);
  for (int i = 0; i < 300; ++i) {
    // The same hour passes for every entry, and then one of them is read.
    if (i % 20 == 0) {
      for (const fs::path& file : folder.files()) {
        fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(61));
      }
      ASSERT_EQ(cache.get(key), value);
    }
    DiskCache(root, kLimit).put(sha256(cat(i)), value);
    ASSERT_LE(bytes_on_disk(), kLimit);
  }
  EXPECT_EQ(cache.get(sha256("0")), std::nullopt);
  EXPECT_EQ(cache.get(sha256("299")), value);
}

TEST_F(DiskCacheTest, ActsEmptyWhereItCannotWrite) {
  std::ofstream(folder.path() + "/file") << "not a folder";
  for (const std::string& unusable : {folder.path() + "/file", std::string()}) {
    DiskCache(unusable).put(key, "value");
    EXPECT_EQ(DiskCache(unusable).get(key), std::nullopt);
  }
}

TEST_F(DiskCacheTest, KeepsTheOldValueWhenTheDiskFills) {
  cache.put(key, "old");
  const std::size_t files = folder.files().size();
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  cache.put(key, std::string(2000, 'n'));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.get(key), "old");
  EXPECT_EQ(folder.files().size(), files);
}

TEST_F(DiskCacheTest, ServesButDoesNotChangeAReadOnlyFolder) {
  cache.put(key, "value");
  // Permissions do not bind root, whose child therefore becomes the user that owns the files.
  const uid_t user = geteuid() == 0 ? 65534 : geteuid();
  fs::permissions(folder.path(), fs::perms::group_exec | fs::perms::others_exec,
                  fs::perm_options::add);
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    if (chown(entry.path().c_str(), user, -1) != 0) GTEST_SKIP() << "there is no other user";
    fs::permissions(entry, fs::perms::owner_write, fs::perm_options::remove);
  }
  const pid_t child = start([&] {
    if (setuid(user) != 0) return false;
    cache.put(key, "new");
    cache.put(sha256("other"), "new");
    return cache.get(key) == "value" && cache.usage().entries == 1;
  });
  EXPECT_EQ(status_of(child), 0);
  if (user != geteuid()) {
    EXPECT_EQ(cache.refusal(), "other users can write to it");
  }
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    fs::permissions(entry, fs::perms::owner_write, fs::perm_options::add);
  }
}

TEST_F(DiskCacheTest, ProcessesThatWriteTrimAndClearAtOnceReadOnlyWholeValues) {
  const DiskCache small(root, 200'000);
  const auto value_of = [](int version) { return std::string(5000 + version, 'a' + version); };
  std::array<pid_t, 4> children{};
  for (int id = 0; id < 4; ++id) {
    children[id] = start([&] {
      int hits = 0;
      for (int i = 0; i < 100; ++i) {
        small.put(sha256(cat(id, ' ', i)), value_of(id));
        small.put(key, value_of(id));
        const auto value = small.get(key);
        if (value && *value != value_of(value->at(0) - 'a')) return false;
        hits += value.has_value();
        if (id == 0 && i == 50) std::ignore = small.clear();
      }
      return hits > 50;
    });
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  for (int i = 0; i < 4; ++i) small.put(key, value_of(0));
  EXPECT_LE(bytes_on_disk(), small.limit());
}

TEST_F(DiskCacheTest, WritersKilledHalfwaySpoilNothingAndStayWithinTheLimit) {
  const DiskCache small(root, 200'000);
  for (int i = 0; i < 40; ++i) {
    if (i < 5) small.put(key, "old");
    const pid_t child = start([&] {
      // The signal comes as the file reaches this size.
      const rlimit halfway{10'000, 10'000};
      std::signal(SIGXFSZ, [](int) { kill(getpid(), SIGKILL); });
      setrlimit(RLIMIT_FSIZE, &halfway);
      small.put(key, std::string(20'000, 'n'));
      return true;
    });
    ASSERT_EQ(WTERMSIG(status_of(child)), SIGKILL);
    ASSERT_LE(bytes_on_disk(), small.limit());
    if (i < 5) {
      ASSERT_EQ(small.get(key), "old");
    }
  }
  small.put(key, "new");
  EXPECT_EQ(small.get(key), "new");
  EXPECT_GT(small.clear().bytes, 100'000);
  EXPECT_TRUE(folder.files().empty());
}

TEST_F(DiskCacheTest, TrimsOnlyItsOwnFiles) {
  const DiskCache small(root, 100'000);
  small.put(key, "value");
  std::ofstream(file_of("partial-notes.txt")) << "the user's";
  for (int i = 0; i < 50; ++i) small.put(sha256(cat(i)), "value");
  EXPECT_EQ(small.get(key), std::nullopt);
  EXPECT_TRUE(fs::exists(file_of("partial-notes.txt")));
}

TEST_F(DiskCacheTest, StaysPutWhenTheProcessChangesDirectory) {
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  const DiskCache relative("relative");
  fs::current_path(before);
  relative.put(key, "value");
  EXPECT_EQ(DiskCache(folder.path() + "/relative").get(key), "value");
}

TEST(DiskCacheRoot, FollowsTheEnvironment) {
  const ScopedVariable home("HOME", "/home/ada");
  const ScopedVariable unset("TINDRA_CACHE_DIR", nullptr);
  const ScopedVariable relative("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(DiskCache::default_root(), "/home/ada/.cache/tindra");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(DiskCache::default_root(), "/xdg/tindra");
  const ScopedVariable own("TINDRA_CACHE_DIR", "/own");
  EXPECT_EQ(DiskCache::default_root(), "/own");
}

}  // namespace
}  // namespace tindra
