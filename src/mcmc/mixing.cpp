#include "mcmc/mixing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace tindra::mcmc {
namespace {

using std::size_t;

// This many lags, one at a time, cost about as much as all of them by Fourier transform.
constexpr size_t kDirectLags = 64;
// Draws that span less are constant. The threshold is ArviZ's.
constexpr double kResolution = 1e-15;

// Folds `term(i)` over [0, count) in independent lanes, so that no step waits for the one before.
template <class Summand, class Join>
double fold(size_t count, double initial, Summand term, Join join) {
  constexpr size_t kLanes = 8;
  std::array<double, kLanes> lanes{};
  lanes.fill(initial);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 8
    for (size_t k = 0; k < kLanes; ++k) lanes[k] = join(lanes[k], term(i + k));
  }
  double result = std::accumulate(lanes.begin(), lanes.end(), initial, join);
  for (; i < count; ++i) result = join(result, term(i));
  return result;
}

template <class Summand>
double total(size_t count, Summand term) {
  return fold(count, 0, term, std::plus());
}

template <class Summand>
double greatest(size_t count, Summand term) {
  return fold(count, -std::numeric_limits<double>::infinity(), term,
              [](double a, double b) { return a > b ? a : b; });
}

// Fourier transforms of a power of two, in place. A spectrum is in bit-reversed order, which does
// not matter to work on each frequency alone, and saves both permutations.
struct Fourier {
  explicit Fourier(size_t size) : re(size), im(size), cosines(size / 2), sines(size / 2) {
    for (size_t k = 0; k < size / 2; ++k) {
      const double angle =
          2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size);
      cosines[k] = std::cos(angle);
      sines[k] = std::sin(angle);
    }
  }

  void forward() {
    for (size_t half = re.size() / 2; half > 0; half /= 2) {
      each_pair(half, [&](size_t a, size_t b, double c, double s) {
        const double x = re[a] - re[b], y = im[a] - im[b];
        re[a] += re[b];
        im[a] += im[b];
        re[b] = x * c + y * s;
        im[b] = y * c - x * s;
      });
    }
  }

  // The inverse, times the size.
  void backward() {
    for (size_t half = 1; half < re.size(); half *= 2) {
      each_pair(half, [&](size_t a, size_t b, double c, double s) {
        const double x = re[b] * c - im[b] * s, y = im[b] * c + re[b] * s;
        re[b] = re[a] - x;
        im[b] = im[a] - y;
        re[a] += x;
        im[a] += y;
      });
    }
  }

  template <class Butterfly>
  void each_pair(size_t half, Butterfly butterfly) {
    const size_t step = cosines.size() / half;
    for (size_t start = 0; start < re.size(); start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        butterfly(start + k, start + half + k, cosines[k * step], sines[k * step]);
      }
    }
  }

  std::vector<double> re, im, cosines, sines;
};

}  // namespace

Mixing::Mixing(std::span<double> series, size_t chains)
    : series_(series), length_(series.size() / chains) {
  range_ = greatest(series.size(), [&](size_t i) { return series[i]; }) +
           greatest(series.size(), [&](size_t i) { return -series[i]; });
  const auto n = static_cast<double>(length_), m = static_cast<double>(chains);
  std::vector<double> means(chains);
  for (size_t chain = 0; chain < chains; ++chain) {
    const std::span<double> x = series.subspan(chain * length_, length_);
    const double mean = means[chain] = total(length_, [&](size_t i) { return x[i]; }) / n;
    for (double& value : x) value -= mean;
  }
  const double centre = total(chains, [&](size_t i) { return means[i]; }) / m;
  const double between =
      total(chains, [&](size_t i) { return (means[i] - centre) * (means[i] - centre); }) / (m - 1);
  const double biased = autocovariance(0);
  within_ = biased * n / (n - 1);
  pooled_ = biased + between;
}

double Mixing::r_hat() const { return std::sqrt(pooled_ / within_); }

double Mixing::autocovariance(size_t lag) const {
  double products = 0;
  for (size_t start = 0; start < series_.size(); start += length_) {
    const double* x = &series_[start];
    products += total(length_ - lag, [=](size_t i) { return x[i] * x[i + lag]; });
  }
  return products / static_cast<double>(series_.size());
}

// The real part of a complex series' autocovariance is the sum of those of its two parts, so one
// transform serves two chains, and the sum of their power spectra needs only one inverse.
std::vector<double> Mixing::all_autocovariances() const {
  const size_t size = std::bit_ceil(2 * length_);
  Fourier fourier(size);
  std::vector<double> power(size);
  for (size_t start = 0; start < series_.size(); start += 2 * length_) {
    std::ranges::fill(fourier.re, 0);
    std::ranges::fill(fourier.im, 0);
    std::copy_n(&series_[start], length_, fourier.re.begin());
    if (start + length_ < series_.size()) {
      std::copy_n(&series_[start + length_], length_, fourier.im.begin());
    }
    fourier.forward();
    for (size_t k = 0; k < size; ++k) {
      power[k] += fourier.re[k] * fourier.re[k] + fourier.im[k] * fourier.im[k];
    }
  }
  const double scale = 1 / (static_cast<double>(size) * static_cast<double>(series_.size()));
  for (size_t k = 0; k < size; ++k) fourier.re[k] = power[k] * scale;
  std::ranges::fill(fourier.im, 0);
  fourier.backward();
  return std::move(fourier.re);
}

double Mixing::effective_size() const {
  const auto count = static_cast<double>(series_.size());
  if (range_ < kResolution) return count;
  std::vector<double> table;
  const auto correlation = [&](size_t lag) {
    if (lag >= kDirectLags && table.empty()) table = all_autocovariances();
    return 1 - (within_ - (table.empty() ? autocovariance(lag) : table[lag])) / pooled_;
  };
  double even = 1, pair = even + correlation(1);
  if (std::isnan(pair)) return pair;
  // A reversible chain's sums of adjacent correlations are positive and decreasing. What breaks the
  // first rule is noise and ends the sum, and what breaks the second is lowered.
  double pairs = 0, ceiling = pair;
  for (size_t lag = 2; lag + 2 < length_ && pair > 0; lag += 2) {
    ceiling = std::min(ceiling, pair);
    pairs += ceiling;
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  // Half of the next term steadies the estimate for antithetic chains, and so does the cap.
  const double time = 2 * pairs - 1 + (even > 0 || pair >= 0 ? even : 0);
  return count / std::max(time, 1 / std::log10(count));
}

}  // namespace tindra::mcmc
