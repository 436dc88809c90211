#include "runtime/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "core/sha256.h"
#include "core/text.h"
#include "support/environment.h"

namespace tindra {
namespace {

namespace fs = std::filesystem;
using testing::ScopedVariable;

class DiskCacheTest : public ::testing::Test {
 protected:
  [[nodiscard]] fs::path file_of(const std::string& name) const {
    return fs::path(root) / "kernels-v1" / name;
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
  fs::permissions(inner, fs::perms::all);
  EXPECT_EQ(cache.get(key), std::nullopt);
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
    std::uintmax_t total = 0;
    for (const fs::path& file : folder.files()) total += fs::file_size(file);
    ASSERT_LE(total, kLimit);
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

TEST_F(DiskCacheTest, NeverShowsHalfOfAWrite) {
  const std::string a(20'000, 'a');
  const std::string b(30'000, 'b');
  cache.put(key, a);
  const std::jthread writer([&] {
    for (int i = 0; i < 100; ++i) cache.put(key, i % 2 ? a : b);
  });
  for (int i = 0; i < 100; ++i) {
    const auto value = cache.get(key);
    ASSERT_TRUE(value == a || value == b);
  }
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
