#include "mcmc/ranks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tindra::mcmc {
namespace {

// A bucket of at most this many is left to the final insertion sort.
constexpr std::size_t kFew = 24;
// More counters than this would leave the first-level cache.
constexpr std::size_t kMostBuckets = 4096;
// Each level handles a wider spread of magnitudes. Past these, comparing is quicker.
constexpr int kLevels = 4;

// Deals `order` into buckets of equal width. Draws have a smooth density, so that nearly sorts them
// in linear time, and without the mispredicted branches of a comparison sort.
void deal(std::span<const double> values, std::span<Position> order, std::span<Position> scratch,
          int levels) {
  double low = values[order[0]], high = low;
  for (const Position at : order) {
    low = std::min(low, values[at]);
    high = std::max(high, values[at]);
  }
  if (low == high) return;
  const std::size_t buckets = std::min(order.size(), kMostBuckets);
  const double scale = (static_cast<double>(buckets) - 0.5) / (high - low);
  if (levels == 0 || !std::isnormal(scale)) {
    std::sort(order.begin(), order.end(),
              [&](Position a, Position b) { return values[a] < values[b]; });
    return;
  }
  const auto bucket = [&](Position at) { return static_cast<int>((values[at] - low) * scale); };
  std::vector<Position> next(buckets);
  for (const Position at : order) ++next[bucket(at)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), Position{0});
  for (const Position at : order) scratch[next[bucket(at)]++] = at;
  std::copy_n(scratch.begin(), order.size(), order.begin());
  Position start = 0;
  for (const Position end : next) {
    if (end - start > kFew) deal(values, order.subspan(start, end - start), scratch, levels - 1);
    start = end;
  }
}

}  // namespace

void sort_positions(std::span<const double> values, std::span<Position> order,
                    std::span<Position> scratch) {
  std::iota(order.begin(), order.end(), Position{0});
  if (order.size() > kFew) deal(values, order, scratch, kLevels);
  for (std::size_t i = 1; i < order.size(); ++i) {
    const Position moving = order[i];
    std::size_t to = i;
    for (; to > 0 && values[moving] < values[order[to - 1]]; --to) order[to] = order[to - 1];
    order[to] = moving;
  }
}

NormalScores::NormalScores(std::size_t count)
    : count_(count), table_(count < 2 ? 0 : count / 2 + 1) {
  double neighbour = 0;
  for (std::size_t rank = table_.size(); rank-- > 0;) {
    neighbour = table_[rank] = solve(2 * rank, neighbour);
  }
}

// Steps by the quantile function's Taylor series. From the next rank's score one step is the rule.
double NormalScores::solve(std::size_t twice_rank, double guess) const {
  using std::numbers::sqrt2;
  const double chance =
      (0.5 * static_cast<double>(twice_rank) + 0.625) / (static_cast<double>(count_) + 0.25);
  for (double z = guess;;) {
    const double zz = z * z;
    const double density = std::exp(-0.5 * zz) * (std::numbers::inv_sqrtpi / sqrt2);
    const double w = (chance - 0.5 * std::erfc(-z / sqrt2)) / density;
    z += w * (1 + w * (z / 2 + w * ((1 + 2 * zz) / 6 + w * z * (7 + 6 * zz) / 24)));
    if (std::abs(w) < 1e-3) return z;
  }
}

}  // namespace tindra::mcmc
