#include "io/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <mutex>

#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/error.h"

namespace tindra::io {
namespace {

std::mutex held_by_the_parent;

std::string misbehave(std::string_view how) {
  if (how == "throw") throw FileError("the cause");
  if (how == "crash") __builtin_trap();
  for (const volatile bool forever = how == "spin"; forever;) {
  }
  if (how == "lock") return held_by_the_parent.try_lock() ? "free" : "held";
  if (how == "map") {
    void* block = mmap(nullptr, 1 << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? "refused" : "granted";
  }
  if (how.starts_with('/')) return open(how.data(), O_RDONLY) < 0 ? "refused" : "opened";
  return std::string(how);
}

[[gnu::constructor(101)]] void serve_misbehaviour() {
  serve_if_sandbox(
      "test", [] {}, misbehave);
}

std::string sandboxed(std::string_view input) {
  return run_in_sandbox("test", {.seconds = 1, .bytes = 256 << 20}, input);
}

::testing::AssertionResult fails_saying(std::string_view input, std::string_view part) {
  return testing::throws_saying<FileError>([&] { sandboxed(input); }, {part});
}

TEST(Sandbox, TakesAndReturnsMoreThanAPipeHolds) {
  EXPECT_EQ(sandboxed(std::string(1 << 20, 'x')), std::string(1 << 20, 'x'));
}

TEST(Sandbox, PassesOnAnError) { EXPECT_TRUE(fails_saying("throw", "the cause")); }

TEST(Sandbox, SurvivesACrash) { EXPECT_TRUE(fails_saying("crash", "crashed")); }

TEST(Sandbox, EndsAnEndlessLoop) { EXPECT_TRUE(fails_saying("spin", "did not end within 1 s")); }

TEST(Sandbox, InheritsNoLock) {
  const std::lock_guard lock(held_by_the_parent);
  EXPECT_EQ(sandboxed("lock"), "free");
}

TEST(Sandbox, BoundsMemory) { EXPECT_EQ(sandboxed("map"), "refused"); }

TEST(Sandbox, OpensNoFile) {
  const testing::TemporaryFolder folder;
  EXPECT_EQ(sandboxed(testing::put_file(folder.path() + "/other", "text")), "refused");
}

}  // namespace
}  // namespace tindra::io
