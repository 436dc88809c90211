#include "device/precedents.h"

#include <gtest/gtest.h>

namespace tindra::backend {
namespace {

// One program's answer, where any within one of the best will do.
int answer(Precedents& precedents, int best, const std::string& device = "cuda:0") {
  const Precedents::Scope scope(precedents, device);
  return follow_precedent("tile", best, [&](int other) { return std::abs(other - best) <= 1; });
}

TEST(Precedents, TheOldestAnswerThatWillDoWins) {
  Precedents precedents;
  EXPECT_EQ(answer(precedents, 5), 5);
  EXPECT_EQ(answer(precedents, 6), 5);
  EXPECT_EQ(answer(precedents, 7), 7);
  EXPECT_EQ(answer(precedents, 6), 5);
  EXPECT_EQ(answer(precedents, 6, "cuda:1"), 6);
}

TEST(Precedents, AProgramDoesNotFollowItself) {
  Precedents precedents;
  const Precedents::Scope scope(precedents, "cuda:0");
  for (const int best : {1, 2})
    EXPECT_EQ(follow_precedent("tile", best, [](int) { return true; }), best);
}

TEST(Precedents, AProgramThatFailedLeavesNoKernels) {
  Precedents precedents;
  Precedents::Scope(precedents, "cuda:0").add_kernel(3);
  EXPECT_TRUE(Precedents::Scope(precedents, "cuda:0").earlier_kernels().empty());
}

}  // namespace
}  // namespace tindra::backend
