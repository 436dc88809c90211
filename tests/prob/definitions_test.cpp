// Adding a family and a bijector in C++. The Python tests check the numbers against SciPy.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "tindra/distributions.h"
#include "tindra/error.h"
#include "tindra/mcmc/optimise.h"
#include "tindra/ops.h"

namespace tindra {
namespace {

using distributions::Distribution;

// The greater of `count` uniform draws.
Distribution greatest_uniform(double count) {
  return Distribution(
      {.name = "Greatest",
       .parameters = {{"count", Operand::float64(count)}},
       .support =
           [] {
             return distributions::Support{0, 1};
           },
       .log_prob = [=](const Array& x) { return std::log(count) + (count - 1) * log(x); },
       .cdf = [=](const Array& x) { return pow(x, count); }});
}

TEST(OwnFamily, GetsWhatFollowsFromItsCdf) {
  const Distribution own = greatest_uniform(3);
  EXPECT_EQ(own.describe(), "Greatest(count=3)");
  EXPECT_EQ(own.log_prob(2).item<double>(), -INFINITY);
  EXPECT_NEAR(own.log_survival(0.5).item<double>(), std::log(0.875), 1e-15);
  EXPECT_NEAR(own.quantile(0.125).item<double>(), 0.5, 1e-15);
  EXPECT_NEAR(mean(own.sample(0, {4000})).item<double>(), 0.75, 0.01);
  EXPECT_NEAR(truncated(own, 0, 0.5).mean().item<double>(), 0.375, 1e-12);
  EXPECT_THROW(static_cast<void>(own.mean()), UnsupportedError);
}

TEST(OwnFamily, MayHaveADivergence) {
  EXPECT_THROW(kl_divergence(greatest_uniform(3), distributions::normal(0, 1)), UnsupportedError);
  distributions::register_kl("Greatest", "Greatest",
                             [](const Distribution& p, const Distribution& q) {
                               const Array ratio = q.parameter("count") / p.parameter("count");
                               return ratio - 1 - log(ratio);
                             });
  EXPECT_NEAR(kl_divergence(greatest_uniform(1), greatest_uniform(2)).item<double>(),
              1 - std::numbers::ln2, 1e-15);
}

// Under the map the density is a standard normal one, so the approximation is exact.
TEST(OwnBijector, ConstrainsALaplaceApproximation) {
  const bijectors::Bijector stretch({.name = "Sinh()",
                                     .forward = [](const Array& x) { return sinh(x); },
                                     .inverse = [](const Array& y) { return asinh(y); }});
  const Distribution prior = transformed(distributions::normal(1, 1), stretch);
  const mcmc::Laplace fit =
      mcmc::laplace([&](const mcmc::NamedArrays& p) { return prior.log_prob(p.at("y")); },
                    {{"y", mcmc::constraint(stretch)}}, 10);
  EXPECT_NEAR(fit.mode.values.at("y").item<double>(), std::sinh(1), 1e-7);
  EXPECT_NEAR(fit.covariance.item<double>(), 1, 1e-7);
  EXPECT_NEAR(fit.log_evidence, 0, 1e-7);
  EXPECT_EQ(fit.draws.at("y").shape(), Shape{10});
}

}  // namespace
}  // namespace tindra
