#include "tindra/mcmc/diagnostics.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/dispatch.h"
#include "core/shape.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "mcmc/diagnose.h"
#include "mcmc/mixing.h"
#include "mcmc/ranks.h"

namespace tindra::mcmc {
namespace {

using std::size_t;

constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr Statistics kUnknown{kUndefined, kUndefined, kUndefined, kUndefined, kUndefined,
                              kUndefined, kUndefined, kUndefined, kUndefined, kUndefined};
constexpr size_t kFewestDraws = 4;
// All threads' columns together take at most this, or a quarter of what the draws do.
constexpr int64_t kWorkspaceBytes = 64 << 20;

// The draws of one element. The chains' first and last halves come first, as chains of their own,
// and then the middle draws that an odd length leaves over, which count only in the summaries.
class Column {
 public:
  static constexpr int64_t kBytesPerDraw = 2 * sizeof(double) + 2 * sizeof(Position);

  Column(size_t chains, size_t draws, const NormalScores& scores)
      : chains_(chains),
        draws_(draws),
        scores_(scores),
        values_(chains * draws),
        series_(chains * (draws / 2 * 2)),
        order_(values_.size()),
        scratch_(values_.size()) {}

  template <class T>
  void load(const T* first, int64_t chain_stride, int64_t draw_stride) {
    const auto half = static_cast<int64_t>(draws_ / 2), end = static_cast<int64_t>(draws_);
    double* halves = values_.data();
    double* middles = halves + series_.size();
    for (int64_t chain = 0; chain < static_cast<int64_t>(chains_); ++chain) {
      const auto at = [&](int64_t draw) {
        return static_cast<double>(first[chain * chain_stride + draw * draw_stride]);
      };
      for (int64_t draw = 0; draw < half; ++draw) *halves++ = at(draw);
      if (end % 2 != 0) *middles++ = at(half);
      for (int64_t draw = end - half; draw < end; ++draw) *halves++ = at(draw);
    }
  }

  Statistics summarise(bool all) {
    Statistics result = kUnknown;
    if (std::ranges::any_of(values_, [](double x) { return std::isnan(x); })) return result;
    sort_positions(values_, order_, scratch_);
    const double low = quantile(0.05), high = quantile(0.95);
    if (all) {
      result.q5 = low;
      result.median = median(order_);
      result.q95 = high;
      add_moments(result);
    }
    if (draws_ < kFewestDraws) return result;
    const auto size_below = [&](double limit) {
      return mixing([=](double x) { return x <= limit ? 1.0 : 0.0; }).effective_size();
    };
    result.ess_tail = std::min(size_below(low), size_below(high));

    const auto end = std::remove_if(order_.begin(), order_.end(),
                                    [&](Position at) { return at >= series_.size(); });
    const std::span<const Position> ranked(order_.begin(), end);
    const Mixing bulk = mixing_of_ranks(ranked, [](double x) { return x; });
    result.ess_bulk = bulk.effective_size();
    if (chains_ == 1) return result;
    result.r_hat = bulk.r_hat();
    result.r_hat = std::max(result.r_hat, r_hat_of_spread(ranked));
    return result;
  }

 private:
  // Interpolated as ArviZ does it, whose rounding decides which side of the quantile ties fall on.
  [[nodiscard]] double quantile(double p) const {
    if (order_.size() == 1) return values_[0];
    const double place = static_cast<double>(order_.size()) * p + (1 - p);
    const auto above = static_cast<size_t>(place);
    const double weight = place - static_cast<double>(above);
    const double from_below = (1 - weight) * values_[order_[above - 1]];
    const double from_above = weight * values_[order_[above]];
    return from_below + from_above;
  }

  [[nodiscard]] double median(std::span<const Position> ranked) const {
    return (values_[ranked[(ranked.size() - 1) / 2]] + values_[ranked[ranked.size() / 2]]) / 2;
  }

  void add_moments(Statistics& result) {
    const auto count = static_cast<double>(values_.size());
    const auto average = [&](auto f) {
      return std::transform_reduce(values_.begin(), values_.end(), 0.0, std::plus(), f) / count;
    };
    const auto same = [](double x) { return x; };
    double mean = average(same);
    // A second pass removes the first one's rounding, so that constant draws have no spread.
    if (std::isfinite(mean)) mean += average([=](double x) { return x - mean; });
    const auto square = [=](double x) { return (x - mean) * (x - mean); };
    const double variance = average(square);
    result.mean = mean;
    result.sd = std::sqrt(variance * count / (count - 1));
    if (draws_ < kFewestDraws) return;
    result.mcse_mean = result.sd / std::sqrt(mixing(same).effective_size());
    // The delta method, from the standard error of the mean square.
    const double spread =
        average([=](double x) { return (square(x) - variance) * (square(x) - variance); });
    result.mcse_sd = std::sqrt(spread / mixing(square).effective_size() / (4 * variance));
  }

  // Each of these two invalidates the Mixing that either made before.
  template <class F>
  Mixing mixing(F f) {
    for (size_t i = 0; i < series_.size(); ++i) series_[i] = f(values_[i]);
    return {series_, 2 * chains_};
  }

  // `ranked` ascends by `key` of the values.
  template <class Key>
  Mixing mixing_of_ranks(std::span<const Position> ranked, Key key) {
    for (size_t first = 0, end = 1; first < ranked.size(); first = end++) {
      const double tied = key(values_[ranked[first]]);
      while (end < ranked.size() && key(values_[ranked[end]]) == tied) ++end;
      const double score = scores_(first, end - 1);
      for (size_t i = first; i < end; ++i) series_[ranked[i]] = score;
    }
    return {series_, 2 * chains_};
  }

  // The distances from the median need no second sort: each side of it is already in order.
  double r_hat_of_spread(std::span<const Position> ranked) {
    const double centre = median(ranked);
    if (!std::isfinite(centre)) return kUndefined;
    const auto distance = [=](double x) { return std::abs(x - centre); };
    const auto half = std::ssize(ranked) / 2;
    std::merge(ranked.rbegin() + half, ranked.rend(), ranked.begin() + half, ranked.end(),
               scratch_.begin(),
               [&](Position a, Position b) { return distance(values_[a]) < distance(values_[b]); });
    return mixing_of_ranks({scratch_.data(), ranked.size()}, distance).r_hat();
  }

  size_t chains_, draws_;
  const NormalScores& scores_;
  std::vector<double> values_, series_;
  std::vector<Position> order_, scratch_;
};

}  // namespace

std::vector<Statistics> summarise(const void* first, DType dtype, int64_t chains, int64_t draws,
                                  int64_t elements, int64_t chain_stride, int64_t draw_stride,
                                  bool all) {
  std::vector<Statistics> results(elements, kUnknown);
  const int64_t count = chains * draws;
  if (count == 0 || elements == 0) return results;
  if (count > std::numeric_limits<Position>::max()) {
    fail("summarise: received ", count, " draws of each element, expected fewer than 2^32");
  }
  const NormalScores scores(chains * (draws / 2 * 2));
  const int64_t budget =
      std::max(kWorkspaceBytes, count * elements * static_cast<int64_t>(itemsize(dtype)) / 4);
  const int64_t workers = std::clamp<int64_t>(budget / (count * Column::kBytesPerDraw), 1,
                                              std::min<int64_t>(thread_count(), elements));
  std::atomic<int64_t> next = 0;
  parallel_for(workers, [&](int64_t) {
    Column column(chains, draws, scores);
    for (int64_t element = next++; element < elements; element = next++) {
      dispatch(dtype, [&]<class T>(T) {
        column.load(static_cast<const T*>(first) + element, chain_stride, draw_stride);
      });
      results[element] = column.summarise(all);
    }
  });
  return results;
}

std::vector<Statistics> summarise(const Array& draws) {
  const Shape& shape = draws.shape();
  if (shape.size() < 2)
    fail("summarise: received shape ", shape, ", expected (chains, draws, ...)");
  std::vector<std::byte> host(draws.size() * itemsize(draws.dtype()));
  draws.copy_to(host.data());
  const int64_t elements = element_count(shape, 2);
  return summarise(host.data(), draws.dtype(), shape[0], shape[1], elements, shape[1] * elements,
                   elements, true);
}

}  // namespace tindra::mcmc
