#include "io/file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/io.h"

namespace tindra::io {
namespace {

using testing::contents_of, testing::put_file, testing::throws_saying;

class Files : public ::testing::Test {
 protected:
  // Writes a megabyte in a child that may make no file over a kilobyte. Returns its wait status.
  [[nodiscard]] int write_too_much(void (*on_overflow)(int)) const {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit small{1024, 1024}, none{0, 0};
      setrlimit(RLIMIT_FSIZE, &small);
      setrlimit(RLIMIT_CORE, &none);
      std::signal(SIGXFSZ, on_overflow);
      const auto write = [&] { write_file(path_, std::string(1 << 20, 'x')); };
      _exit(throws_saying<FileError>(write, {path_, "File too large"}) ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  testing::TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/file";
};

TEST_F(Files, AFailedWriteLeavesOnlyTheOldFile) {
  put_file(path_, "old");
  EXPECT_EQ(write_too_much(SIG_IGN), 0);
  EXPECT_EQ(contents_of(path_), "old");
  EXPECT_EQ(folder_.files().size(), 1);
}

TEST_F(Files, AKilledWriterLeavesTheOldFileAndTheNextOneTidiesUp) {
  put_file(path_, "old");
  EXPECT_EQ(WTERMSIG(write_too_much(SIG_DFL)), SIGXFSZ);
  EXPECT_EQ(contents_of(path_), "old");
  EXPECT_EQ(folder_.files().size(), 2);
  write_file(path_, "new");
  EXPECT_EQ(contents_of(path_), "new");
  EXPECT_EQ(folder_.files().size(), 1);
}

TEST_F(Files, ThreadsThatWriteOneFileNeverMixTheirBytes) {
  constexpr std::size_t kSize = 100'000;
  std::atomic<int> mixed = 0;
  {
    std::vector<std::jthread> writers;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      writers.emplace_back([&, letter] {
        for (int i = 0; i < 10; ++i) {
          write_file(path_, std::string(kSize, letter));
          const std::string seen = contents_of(path_);
          mixed += seen != std::string(kSize, seen[0]);
        }
      });
    }
  }
  EXPECT_EQ(mixed, 0);
  EXPECT_EQ(folder_.files().size(), 1);
}

TEST_F(Files, AWriteFollowsALinkAndKeepsTheMode) {
  namespace fs = std::filesystem;
  const std::string link = folder_.path() + "/link";
  fs::create_symlink("file", link);
  write_file(link, "first");
  chmod(path_.c_str(), 0640);
  write_file(link, "second");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(contents_of(path_), "second");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms{0640});
}

TEST_F(Files, APlaceIsCheckedWithoutBeingChanged) {
  check_writable(path_);
  EXPECT_TRUE(folder_.files().empty());
  EXPECT_TRUE(throws_saying<FileError>([&] { check_writable(path_ + "/a"); },
                                       {path_, "folder does not exist"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { check_writable(folder_.path()); }, {"is a folder"}));
}

TEST_F(Files, OnlyARegularFileWithinTheLimitIsRead) {
  const auto read = [&] { return InputFile(path_).all(); };
  EXPECT_TRUE(throws_saying<FileError>(read, {"No such file"}));
  mkfifo(path_.c_str(), 0600);
  EXPECT_TRUE(throws_saying<FileError>(read, {"pipe"}));
  unlink(path_.c_str());
  put_file(path_, "");
  EXPECT_TRUE(throws_saying<FileError>(read, {"empty"}));
  std::filesystem::resize_file(path_, most_bytes() + 1);  // Sparse, so it takes no room.
  EXPECT_TRUE(
      throws_saying<FileError>(read, {"over the limit", "a third of this machine's memory"}));
}

}  // namespace
}  // namespace tindra::io
