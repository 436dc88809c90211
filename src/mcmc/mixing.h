// How well chains mix, from their variances and autocovariances.
#pragma once

#include <span>
#include <vector>

namespace tindra::mcmc {

// Two or more chains of two or more draws, one after another.
class Mixing {
 public:
  // Centres each chain in place, and keeps a view of them.
  Mixing(std::span<double> series, std::size_t chains);

  [[nodiscard]] double r_hat() const;
  // By Geyer's initial monotone sequence. Draws that are all equal count in full.
  [[nodiscard]] double effective_size() const;

 private:
  // Both average over the chains.
  [[nodiscard]] double autocovariance(std::size_t lag) const;
  [[nodiscard]] std::vector<double> all_autocovariances() const;

  std::span<const double> series_;
  std::size_t length_;
  double range_ = 0;
  double within_ = 0;  // The mean of the chains' variances.
  double pooled_ = 0;  // The estimate of the variance that counts their disagreement too.
};

}  // namespace tindra::mcmc
