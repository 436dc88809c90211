// Poisson and binomial draws: by waiting times for a small mean, and else by Hörmann's (1993)
// transformed rejection, whose constants these are.
#include <numbers>

#include "ops/stirling.h"
#include "ops/support.h"
#include "prob/source.h"

namespace tindra::distributions {
namespace {

constexpr double kSmallMean = 10;
// A small mean gives more events than this twice in 10^13 draws.
constexpr int64_t kMostEvents = 40;
// Each accepts more than 70% of the time.
constexpr int64_t kRounds = 24;

// How many of the waits that `gap` makes of exponential draws end by `limit`.
Array count_events(Source& source, const Term& limit, const std::function<Term(const Term&)>& gap) {
  const auto round = [&](Source& fresh, const Arrays& state) {
    const Term time = state[0] + gap(fresh.exponential());
    return Arrays{time.array(), state[1] + astype((time <= limit).array(), DType::Int64)};
  };
  return source.repeat(kMostEvents, {asarray(0.0), asarray(0, DType::Int64)}, round)[1];
}

// The logarithm of the Poisson mass at `k`, which is mean + excess. The plain formula's terms are
// of the size of the mean, and their rounding would swamp it.
Term log_mass(const Term& mean, const Term& k, const Term& excess) {
  const Term t = excess / mean;
  const Term series = 0.5 - t * (1.0 / 6 - t * (1.0 / 12 - t * (0.05 - t * (1.0 / 30 - t / 42))));
  const Term deviance = where(abs(t) < 0.01, excess * t * series, k * log1p(t) - excess);
  return where(k < kStirlingFrom, k * log(mean) - mean - lgamma(k + 1),
               -deviance - 0.5 * log(2 * std::numbers::pi * k) - stirling_rest(k));
}

// A count is floor((2 a / (1/2 - |u|) + b) u + mean + shift), for u uniform in (-1/2, 1/2).
struct Hat {
  Term a, b, shift;
  Term log_height;  // Makes it cover the mass.
};

// Counts are handled as offsets from floor(mean), which are exact where the counts would round.
// `target` is the log mass at an offset, and -inf or NaN where there is none.
Array by_rejection(Source& source, const Term& mean, const Hat& hat,
                   const std::function<Term(const Term& offset)>& target) {
  const Term base = floor(mean), centre = (mean - base) + hat.shift;
  const auto round = [&](Source& fresh, const Arrays& kept) {
    const Term u = fresh.uniform() - 0.5, margin = 0.5 - abs(u);
    const Term offset = floor((2 * hat.a / margin + hat.b) * u + centre);
    const Term level = log(fresh.uniform() / (hat.a / (margin * margin) + hat.b)) + hat.log_height;
    return Arrays{where((margin > 0) & (level <= target(offset)), offset, kept[0]).array()};
  };
  return base.integers() + astype(source.repeat(kRounds, {asarray(0.0)}, round)[0], DType::Int64);
}

// Builds only the method that the mean needs, if that is known.
Array by_mean(const Term& mean, const std::function<Array()>& small,
              const std::function<Array()>& large) {
  const Term is_small = mean < kSmallMean;
  if (is_small.is_number()) return is_small.is(1) ? small() : large();
  const Array few = small();
  return tindra::where(is_small.array(), few, large());
}

}  // namespace

Array draw_poisson(Source& source, const Term& rate) {
  const auto small = [&] { return count_events(source, rate, std::identity()); };
  const Array count = by_mean(rate, small, [&] {
    const Term b = 0.931 + 2.53 * sqrt(rate), base = floor(rate);
    const Hat hat{0.02483 * b - 0.059, b, 0.43, log(1.1239 + 1.1328 / (b - 3.4))};
    return by_rejection(source, rate, hat, [&](const Term& offset) {
      return log_mass(rate, base + offset, offset - (rate - base));
    });
  });
  const Term is_beyond_int64 = rate > 9e18;
  return is_beyond_int64.is(0) ? count : tindra::where(is_beyond_int64.array(), -1, count);
}

Array draw_binomial(Source& source, const Term& trials, const Term& success, const Term& failure) {
  // The rarer outcome is the one that is counted.
  const Term mirrored = failure < success;
  const Term p = where(mirrored, failure, success), mean = trials * p;
  const auto small = [&] {
    const Term hazard = -log1p(-p);
    // abs, since a chance of -0 would make the waits negative.
    return count_events(source, trials,
                        [&](const Term& wait) { return floor(wait / abs(hazard)) + 1; });
  };
  const Array count = by_mean(mean, small, [&] {
    const Term base = floor(mean), fraction = mean - base;
    // The mass is in proportion to the product of Poisson masses for the two outcomes.
    const auto target = [&](const Term& offset) {
      return log_mass(mean, base + offset, offset - fraction) +
             log_mass(trials - mean, (trials - base) - offset, fraction - offset);
    };
    const Term sd = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * sd;
    const Hat hat{0.0248 * b + 0.01 * p - 0.0873, b, 0.5,
                  log((2.83 + 5.1 / b) * sd) + target(floor(fraction + p))};
    return by_rejection(source, mean, hat, target);
  });
  return tindra::where(mirrored.array(), trials.integers() - count, count);
}

}  // namespace tindra::distributions
