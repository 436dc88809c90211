#include "io/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <thread>

#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/error.h"

namespace tindra::io {
namespace {

std::string run(FunctionRef<std::string()> parse) {
  return run_in_sandbox({.seconds = 1, .bytes = 256 << 20}, parse);
}

::testing::AssertionResult fails_saying(FunctionRef<std::string()> parse, std::string_view part) {
  return testing::throws_saying<FileError>([&] { run(parse); }, {part});
}

TEST(Sandbox, ReturnsAResultLargerThanAPipe) {
  EXPECT_EQ(run([] { return std::string(1 << 20, 'x'); }), std::string(1 << 20, 'x'));
}

TEST(Sandbox, PassesOnAnError) {
  EXPECT_TRUE(fails_saying([]() -> std::string { throw FileError("the cause"); }, "the cause"));
}

TEST(Sandbox, SurvivesACrash) {
  EXPECT_TRUE(fails_saying([]() -> std::string { __builtin_trap(); }, "crashed"));
}

TEST(Sandbox, EndsAnEndlessLoop) {
  const auto spin = [] {
    const volatile bool forever = true;
    while (forever) {
    }
    return std::string();
  };
  EXPECT_TRUE(fails_saying(spin, "did not end within 1 s"));
}

TEST(Sandbox, TriesAgainIfAnotherThreadHeldALockAtTheFork) {
  std::mutex mutex;
  std::latch is_held(1);
  const auto parse = [&] {
    const std::lock_guard lock(mutex);
    return std::string("read");
  };
  const std::jthread holder([&] {
    const std::lock_guard lock(mutex);
    is_held.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  });
  is_held.wait();
  EXPECT_EQ(run_in_sandbox({1, 256 << 20}, parse), "read");
  const std::lock_guard for_ever(mutex);
  EXPECT_TRUE(testing::throws_saying<FileError>(
      [&] {
        run_in_sandbox({1, 256 << 20}, parse);
      },
      {"hold a lock"}));
}

TEST(Sandbox, BoundsMemory) {
  const auto map = []() -> std::string {
    void* block = mmap(nullptr, 1 << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? "refused" : "granted";
  };
  EXPECT_EQ(run(map), "refused");
}

TEST(Sandbox, OpensNoFile) {
  const testing::TemporaryFolder folder;
  const std::string path = testing::put_file(folder.path() + "/other", "text");
  const auto try_to_open = [&]() -> std::string {
    return open(path.c_str(), O_RDONLY) < 0 ? "refused" : "opened";
  };
  EXPECT_EQ(run(try_to_open), "refused");
}

}  // namespace
}  // namespace tindra::io
