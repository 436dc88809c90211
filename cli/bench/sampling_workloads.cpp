#include "bench/sampling.h"

#include <array>

#include "tindra/distributions.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"
#include "tindra/random.h"
#include "tindra/transforms.h"

namespace tindra::cli::bench {
namespace {

namespace dist = distributions;
using mcmc::NamedArrays;

Array total(const dist::Distribution& distribution, const Array& value) {
  return sum(distribution.log_prob(value));
}

// Computed on the CPU, so that every device gets the same numbers.
Arrays on_cpu(const std::function<Arrays()>& make) {
  const DeviceScope host(Device("cpu"));
  const DefaultFloatScope doubles(DType::Float64);
  Arrays data = make();
  evaluate(data);
  return data;
}

// Rubin's (1981) effects of coaching in eight schools, and their standard errors.
Posterior schools() {
  const Array y(std::vector<double>{28, 8, -3, 7, -1, 1, 18, 12}, {8});
  const Array sigma(std::vector<double>{15, 10, 16, 11, 9, 11, 10, 18}, {8});
  const auto log_density = [=](const NamedArrays& p) {
    const Array &mu = p.at("mu"), &tau = p.at("tau"), &z = p.at("z");
    return total(dist::normal(0, 5), mu) + total(dist::half_cauchy(5), tau) +
           total(dist::normal(0, 1), z) + total(dist::normal(mu + tau * z, sigma), y);
  };
  return {log_density, {{"mu", mcmc::real()}, {"tau", mcmc::positive()}, {"z", mcmc::real({8})}}};
}

Posterior regression() {
  constexpr std::int64_t kRows = 10'000, kPredictors = 100;
  const Arrays data = on_cpu([&] {
    const Array x = random::normal(0, {kRows, kPredictors});
    return Arrays{x, matmul(x, random::normal(1, {kPredictors})) + 2 * random::normal(2, {kRows})};
  });
  const auto log_density = [x = data[0], y = data[1]](const NamedArrays& p) {
    const Array &b = p.at("b"), &s = p.at("s");
    return total(dist::normal(0, 10), b) + total(dist::half_normal(10), s) +
           total(dist::normal(matmul(x, b), s), y);
  };
  return {log_density, {{"b", mcmc::real({kPredictors})}, {"s", mcmc::positive()}}};
}

// The data has a row for each option that each choice offered.
Posterior choice() {
  static constexpr std::int64_t kChoices = 5000, kOptions = 50, kPredictors = 8;
  const Arrays data = on_cpu([] {
    const Array sizes = random::randint(0, {kChoices, 1}, 2, 19);
    const Array shuffled = argsort(random::uniform(1, {kChoices, kOptions}));
    const Arrays offered = nonzero(shuffled < sizes);
    const Array &offer = offered[0], &option = offered[1];
    const Array x = random::normal(2, {offer.size(), kPredictors});
    const Array utility = 0.5 * (matmul(x, random::normal(3, {kPredictors})) +
                                 take(random::normal(4, {kOptions}), option)) +
                          dist::gumbel(0, 1).sample(5, offer.shape());
    evaluate({utility});
    const Array best = take(segment_max(utility, offer, kChoices), offer);
    return Arrays{x, option, offer, nonzero(utility == best)[0]};
  });
  const auto log_density = [x = data[0], option = data[1], offer = data[2],
                            chosen = data[3]](const NamedArrays& p) {
    const Array &b = p.at("b"), &t = p.at("t"), &a = p.at("a");
    const Array utility = matmul(x, b) + take(a, option);
    const Array best = segment_max(stop_gradient(utility), offer, kChoices);
    const Array all = segment_sum(exp(utility - take(best, offer)), offer, kChoices);
    return total(dist::normal(0, 2), b) + total(dist::half_normal(1), t) +
           total(dist::normal(0, t), a) + sum(take(utility, chosen) - best - log(all));
  };
  return {
      log_density,
      {{"b", mcmc::real({kPredictors})}, {"t", mcmc::positive()}, {"a", mcmc::real({kOptions})}}};
}

// For each group, the covariance of a curve's values at the points `x`.
Array curve_covariance(const Array& x, const Array& log_amplitude, const Array& log_reach) {
  const Array a = exp(reshape(log_amplitude, {-1, 1, 1})), r = exp(reshape(log_reach, {-1, 1, 1}));
  return square(a) * exp(-square(expand_dims(x, 1) - x) / (2 * square(r)));
}

Posterior gp() {
  static constexpr std::int64_t kObservations = 20'000, kGroups = 16, kPoints = 64;
  const Arrays data = on_cpu([] {
    const Array x = linspace(0, 10, kPoints);
    const Array covariance =
        curve_covariance(x, 0.5 * random::normal(0, {kGroups}), 0.5 * random::normal(1, {kGroups}));
    const Array curves = dist::multivariate_normal(0, covariance + 1e-8 * eye(kPoints)).sample(2);
    const Array flat = random::randint(3, {kObservations}, 0, kGroups * kPoints);
    const Array cell = stack({floor_divide(flat, kPoints), flat % kPoints}, 1);
    return Arrays{x, cell, gather_nd(curves, cell) + 0.5 * random::normal(4, {kObservations})};
  });
  const auto log_density = [x = data[0], cell = data[1], y = data[2]](const NamedArrays& p) {
    const Array &log_a = p.at("log_a"), &log_r = p.at("log_r"), &s = p.at("s");
    const Arrays index = unstack(cell, 1);
    const Array counts = reshape(bincount(index[0] * kPoints + index[1], {}, 0, kGroups * kPoints),
                                 {kGroups, kPoints});
    const Array means = scatter_nd(cell, y, {kGroups, kPoints}) / counts;
    const Array noise = expand_dims(square(s) / counts, 1) * eye(kPoints);
    return total(dist::normal(0, 1), log_a) + total(dist::normal(0, 1), log_r) +
           total(dist::half_normal(1), s) +
           total(dist::multivariate_normal(0, curve_covariance(x, log_a, log_r) + noise), means);
  };
  const mcmc::Constraint each = mcmc::real({kGroups});
  return {log_density, {{"log_a", each}, {"log_r", each}, {"s", mcmc::positive()}}};
}

}  // namespace

std::span<const SamplingWorkload> sampling_workloads() {
  static constexpr std::array<SamplingWorkload, 4> kAll{
      {{"schools", schools}, {"regression", regression}, {"choice", choice}, {"gp", gp}}};
  return kAll;
}

}  // namespace tindra::cli::bench
