#include "support/devices.h"

namespace tindra {
namespace {

using testing::is_close;
using testing::values_of;

class Sample : public testing::OnEveryDevice {
 protected:
  // x is normal about 3, and s is gamma with shape 4.
  static Array log_density(const mcmc::NamedArrays& p) {
    const Array &x = p.at("x"), &s = p.at("s");
    return 3 * log(s) - s - sum(square(x - 3)) / 2;
  }

  static mcmc::Options short_run(std::int64_t warmup, std::int64_t draws) {
    return {.chains = 2, .warmup = warmup, .draws = draws, .reporting = {.warn = false}};
  }

  const mcmc::Parameters parameters_{{"x", mcmc::real({2})}, {"s", mcmc::positive()}};
};

TEST_P(Sample, MatchesKnownMoments) {
  const mcmc::Fit fit = mcmc::sample(log_density, parameters_, short_run(100, 400));
  EXPECT_EQ(fit.device(), current_device());
  EXPECT_EQ(fit.draws().at("x").shape(), (Shape{2, 400, 2}));
  EXPECT_EQ(fit.stats().at("diverging").dtype(), DType::Bool);
  const auto summary = fit.summary();
  const mcmc::Statistics x = summary.at("x")[1], s = summary.at("s")[0];
  EXPECT_NEAR(x.mean, 3, 4 * x.mcse_mean);
  EXPECT_NEAR(s.mean, 4, 4 * s.mcse_mean);
  EXPECT_NEAR(s.sd, 2, 4 * s.mcse_sd);
  EXPECT_NEAR(mean(fit.draws().at("s")).item<double>(), s.mean, 1e-12);
}

TEST_P(Sample, AStoppedRunResumesToTheSameDraws) {
  mcmc::Options options = short_run(30, 1 << 20);
  options.mass = mcmc::Mass::Dense;
  options.reporting.monitor = [](const mcmc::Progress& progress) { return progress.warming_up; };
  const mcmc::Fit stopped = mcmc::sample(log_density, parameters_, options);
  ASSERT_TRUE(stopped.interrupted());
  const Array resumed = stopped.resume(20, {.warn = false}).draws().at("x");
  options.draws = resumed.shape()[1];
  options.reporting.monitor = nullptr;
  EXPECT_TRUE(is_close(values_of(resumed),
                       values_of(mcmc::sample(log_density, parameters_, options).draws().at("x")),
                       0));
}

TINDRA_ON_EVERY_DEVICE(Sample);

// Short enough for Oclgrind, and wide enough that a chain's vectors span several warps.
class ChainKernels : public testing::OnEveryDevice {};

TEST_P(ChainKernels, FollowTheHost) {
  const Array scales = linspace(0.5, 2, 70, DType::Float64);
  const auto log_density = [&](const mcmc::NamedArrays& p) {
    const auto turn = [](const Arrays& carry, const Arrays& row) {
      return Scanned{{sin(carry[0]) + row[0]}, {}};
    };
    const Array rows = reshape(p.at("x") / scales, {2, 35});
    return -sum(square(rows)) -
           sum(square(scan(turn, {zeros({35}, DType::Float64)}, {rows}).carry[0]));
  };
  mcmc::Options options{.chains = 1,
                        .warmup = 20,
                        .draws = 2,
                        .max_depth = 2,
                        .step_size = {0.1},
                        .adapt_step_size = false,
                        .reporting = {.warn = false}};
  const auto draws = [&](const mcmc::LogDensity& f, std::int64_t size) {
    const mcmc::Fit fit = mcmc::sample(f, {{"x", mcmc::real({size})}}, options);
    // One thread would have no races to find.
    EXPECT_EQ(fit.explanation().find(" x 1 threads") != std::string::npos,
              fit.device().description().find("Portable Computing") != std::string::npos);
    return values_of(fit.draws().at("x"));
  };
  const auto narrow = [](const mcmc::NamedArrays& p) {
    return -sum(square(cumulative_sum(p.at("x"))));
  };
  const std::vector<double> diagonal = draws(log_density, 70);
  options.mass = mcmc::Mass::Dense;
  const std::vector<double> dense = draws(narrow, 5);
  options.device = Device("cpu");
  EXPECT_TRUE(is_close(dense, draws(narrow, 5), 1e-4));
  options.mass = mcmc::Mass::Diagonal;
  EXPECT_TRUE(is_close(diagonal, draws(log_density, 70), 1e-6));
}

// With 22 elements, this warm-up has room only for a matrix of low rank.
TEST_P(ChainKernels, ClimbAndChooseAMatrix) {
  const auto ridge = [](const mcmc::NamedArrays& p) {
    return -sum(square(p.at("x"))) - 200 * square(sum(p.at("x")));
  };
  for (const auto& [size, warmup] : {std::pair(3, 28), std::pair(22, 102)}) {
    const mcmc::Fit fit = mcmc::sample(
        ridge, {{"x", mcmc::real({size})}},
        {.chains = 1, .warmup = warmup, .draws = 2, .max_depth = 2, .reporting = {.warn = false}});
    EXPECT_EQ(fit.inverse_mass().shape(), (Shape{1, size, size}));
    EXPECT_LT(max(abs(sum(fit.draws().at("x"), -1))).item<double>(), 1);
  }
}

TINDRA_ON_EVERY_DEVICE(ChainKernels);

}  // namespace
}  // namespace tindra
