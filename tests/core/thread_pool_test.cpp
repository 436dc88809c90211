#include "core/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace tindra {
namespace {

TEST(ThreadPool, DoesEachItemOnceWhateverThreadsCall) {
  const auto call = [] {
    for (int count = 0; count < 300; ++count) {
      std::vector<int> done(count);
      parallel_for(count, [&](std::int64_t i) { ++done[i]; });
      EXPECT_EQ(std::ranges::count(done, 1), count);
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, NestsAndSurvivesAnException) {
  EXPECT_THROW(parallel_for(64,
                            [](std::int64_t i) {
                              if (i == 63) throw std::runtime_error("last");
                            }),
               std::runtime_error);
  std::atomic<int> total = 0;
  parallel_for(8, [&](std::int64_t) { parallel_for(8, [&](std::int64_t) { ++total; }); });
  EXPECT_EQ(total, 64);
}

}  // namespace
}  // namespace tindra
