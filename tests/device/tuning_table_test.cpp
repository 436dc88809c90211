#include "device/tuning_table.h"

#include <gtest/gtest.h>

namespace tindra::backend {
namespace {

// One program's answer, where any within one of the best will do.
int answer(TuningTable& tuning, int best, const std::string& device = "cuda:0") {
  const TuningTable::Scope scope(tuning, device);
  return tuned_choice("tile", best, [&](int other) { return std::abs(other - best) <= 1; });
}

TEST(TuningTable, TheOldestAnswerThatWillDoWins) {
  TuningTable tuning;
  EXPECT_EQ(answer(tuning, 5), 5);
  EXPECT_EQ(answer(tuning, 6), 5);
  EXPECT_EQ(answer(tuning, 7), 7);
  EXPECT_EQ(answer(tuning, 6), 5);
  EXPECT_EQ(answer(tuning, 6, "cuda:1"), 6);
}

TEST(TuningTable, AProgramDoesNotFollowItself) {
  TuningTable tuning;
  const TuningTable::Scope scope(tuning, "cuda:0");
  for (const int best : {1, 2})
    EXPECT_EQ(tuned_choice("tile", best, [](int) { return true; }), best);
}

TEST(TuningTable, AProgramThatFailedLeavesNoKernels) {
  TuningTable tuning;
  TuningTable::Scope(tuning, "cuda:0").add_kernel(3);
  EXPECT_TRUE(TuningTable::Scope(tuning, "cuda:0").earlier_kernels().empty());
}

}  // namespace
}  // namespace tindra::backend
