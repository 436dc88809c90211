#include "prob/methods.h"

namespace tindra::distributions {

Distribution independent(const Distribution& base, int64_t rank) {
  const Shape& all = base.batch_shape();
  if (rank < 0 || rank > std::ssize(all)) {
    fail("Independent: received rank ", rank, " for a batch of shape ", all,
         ", expected from 0 to ", all.size());
  }
  const Shape inner = only_last(all, rank);
  const Integers axes = last_axes(rank);
  Definition d{
      .name = "Independent",
      .batch_shape = without_last(all, rank),
      .event_shape = joined(inner, base.event_shape()),
      .support = [=] { return base.support(); },
      .default_bijector = [=] { return base.default_bijector(); },
      .log_prob_anywhere = [=](const Operand& x) { return sum(base.log_prob(x), axes); },
      .sample =
          [=](const Array& key, const Shape& batch) {
            return base.sample_broadcast(key, joined(batch, inner));
          },
      .log_cdf = [=](const Array& x) { return sum(base.log_cdf(x), axes); },
      .mean = [=] { return base.mean(); },
      .variance = [=] { return base.variance(); },
      .stddev = [=] { return base.stddev(); },
      .mode = [=] { return base.mode(); },
      .covariance =
          [=] { return rank == 0 ? base.covariance() : diagonal_matrices(base.variance()); },
      .entropy = [=] { return sum(base.entropy(), axes); },
      .parts = {base}};
  if (rank == 0) d.log_survival = [=](const Array& x) { return base.log_survival(x); };
  return Distribution(std::move(d));
}

}  // namespace tindra::distributions
