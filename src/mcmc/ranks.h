// Ranking draws, and the normal scores that stand in for ranks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tindra::mcmc {

using Position = std::uint32_t;

// Fills `order` with the positions of `values`, none of which is NaN, from the least value up.
// All three have one size.
void sort_positions(std::span<const double> values, std::span<Position> order,
                    std::span<Position> scratch);

// The normal quantiles of the ranks among `count` values, with Blom's offset of 3/8.
class NormalScores {
 public:
  explicit NormalScores(std::size_t count);

  // The score that the values tied from rank `first` to rank `last` share. Ranks start at 0.
  [[nodiscard]] double operator()(std::size_t first, std::size_t last) const {
    const std::size_t twice = first + last, mirrored = 2 * (count_ - 1) - twice;
    return twice <= mirrored ? lower(twice) : -lower(mirrored);
  }

 private:
  [[nodiscard]] double lower(std::size_t twice_rank) const {
    const std::size_t rank = twice_rank / 2;
    return twice_rank % 2 == 0 ? table_[rank] : solve(twice_rank, table_[rank + 1]);
  }
  [[nodiscard]] double solve(std::size_t twice_rank, double guess) const;

  std::size_t count_;
  std::vector<double> table_;  // The whole ranks up to the first past the middle.
};

}  // namespace tindra::mcmc
