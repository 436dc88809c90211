// What follows from summing over the outcomes of a count.
#include "prob/families/counts.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

Array outcomes_of(const Array& logs) { return positions({logs.shape().back()}, 0, logs.dtype()); }

// The mean of `values` along the last axis. An impossible outcome adds nothing.
Array weighted(const Array& logs, const Array& values) {
  return sum(tindra::where(logs == -kInfinity, 0, exp(logs) * values), -1);
}

}  // namespace

Methods summed_methods(const Operand& high, const Formula& log_masses) {
  const auto of_logs = [&](Array (*statistic)(const Array& logs)) {
    return [=](const Terms& p) { return statistic(log_masses(p).array()); };
  };
  const auto tails = [=](const Term& x, const Terms& p) -> Tails {
    const Array logs = log_masses(p).array(), is_lower = outcomes_of(logs) <= per_event(x).array();
    return from_smaller(logsumexp(tindra::where(is_lower, logs, -kInfinity), -1),
                        logsumexp(tindra::where(is_lower, -kInfinity, logs), -1));
  };
  return {.support = {0, high, Kind::Integer},
          .tails = tails,
          .mean = of_logs([](const Array& logs) { return weighted(logs, outcomes_of(logs)); }),
          .variance = of_logs([](const Array& logs) {
            const Array k = outcomes_of(logs);
            return weighted(logs, square(k - expand_dims(weighted(logs, k), -1)));
          }),
          .mode = of_logs([](const Array& logs) { return astype(argmax(logs, -1), logs.dtype()); }),
          .entropy = of_logs([](const Array& logs) { return -weighted(logs, logs); })};
}

// Masses that spread over many counts are so smooth that one in every few gives their sum.
Term entropy_near(const Term& mean, const Term& variance,
                  FunctionRef<Term(const Term& k)> log_mass) {
  constexpr int64_t kCounts = 128;
  const Term reach = 9 * sqrt(variance) + 25;
  const Term first = stop_gradient(floor(where(mean < reach, 0, mean - reach)).array());
  const Term stride = stop_gradient((floor(reach * (2.0 / kCounts)) + 1).array());
  const Term k =
      per_event(first) + per_event(stride) * Term(positions({kCounts}, 0, default_float()));
  const Array logs = log_mass(k).array();
  // Where the counts are too large for the type to space evenly, the normal's entropy is as good.
  return where(variance > (default_float() == DType::Float64 ? 1e12 : 1e5),
               (kLogRootTwoPi + 0.5) + 0.5 * log(variance), -stride * Term(weighted(logs, logs)));
}

}  // namespace tindra::distributions
