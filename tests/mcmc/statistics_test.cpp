// What only C++ can reach. The Python tests check the numbers against SciPy and ArviZ.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "mcmc/diagnose.h"
#include "tindra/distributions.h"
#include "tindra/error.h"
#include "tindra/mcmc/constraints.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra {
namespace {

TEST(Diagnostics, StridesSkipWhatIsBetweenTheDraws) {
  // Slow to mix, so that the Fourier transform runs, and with ties.
  const Array whole = round(cumulative_sum(random::normal(0, {3, 400, 5}), 1));
  const std::vector<float> host = whole.to_vector<float>();
  const auto expected = mcmc::summarise(subscript(whole, {Slice{}, Slice{0, 301}, Slice{1, 3}}));
  const auto found = mcmc::summarise(&host[1], DType::Float32, 3, 301, 2, 2000, 5, false);
  ASSERT_EQ(found.size(), 2U);
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_GT(found[i].r_hat, 1.1);
    EXPECT_EQ(found[i].r_hat, expected[i].r_hat);
    EXPECT_EQ(found[i].ess_bulk, expected[i].ess_bulk);
    EXPECT_EQ(found[i].ess_tail, expected[i].ess_tail);
    EXPECT_TRUE(std::isnan(found[i].mean));
    EXPECT_LT(expected[i].q5, expected[i].mean);
  }
}

TEST(Diagnostics, NeedChainsAndDraws) {
  EXPECT_THROW(mcmc::summarise(zeros({10})), ValueError);
  EXPECT_TRUE(std::isnan(mcmc::summarise(zeros({1, 1}))[0].r_hat));
}

TEST(Distributions, TakeNumbersBesideConstrainedValues) {
  const mcmc::Constrained scale = mcmc::positive().constrain(zeros({1}, DType::Float64));
  const distributions::Distribution normal = distributions::normal(0.1, scale.value);
  EXPECT_NEAR(normal.log_prob(0.1).item<double>(), -0.5 * std::log(2 * std::numbers::pi), 1e-15);
  EXPECT_EQ(normal.describe(), "Normal(loc=0.1, scale=float64())");
  EXPECT_EQ(normal.sample(0, {2, 3}).shape(), (Shape{2, 3}));
  EXPECT_THROW(distributions::normal(0, -1), ValueError);
}

}  // namespace
}  // namespace tindra
