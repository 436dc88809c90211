#include "nn/training/curves.h"

#include <cmath>

namespace tindra::nn {
namespace {

struct Counts {
  double negatives = 0, positives = 0;

  [[nodiscard]] double both() const { return negatives + positives; }
};

struct Walk {
  double sum = 0;
  Counts all;
};

// Sums `term` of each bin and of all the bins above it.
Walk walk(const std::vector<double>& counts, double (*term)(Counts bin, Counts above)) {
  const std::size_t bins = counts.size() / 2;
  Walk result;
  for (std::size_t i = bins; i-- > 0;) {
    const Counts bin{counts[i], counts[bins + i]};
    if (bin.both() != 0) result.sum += term(bin, result.all);
    result.all.negatives += bin.negatives;
    result.all.positives += bin.positives;
  }
  return result;
}

double share(double part, double whole) { return whole == 0 ? 0 : part / whole; }

}  // namespace

double roc_area(const std::vector<double>& counts) {
  const auto [sum, all] = walk(counts, [](Counts bin, Counts above) {
    return bin.negatives * (above.positives + bin.positives / 2);
  });
  return share(sum, all.negatives * all.positives);
}

double precision_recall_area(const std::vector<double>& counts) {
  const auto [sum, all] = walk(counts, [](Counts bin, Counts above) {
    const double slope = bin.positives / bin.both();
    const double growth = above.both() > 0 ? std::log1p(bin.both() / above.both()) : 0;
    return slope * (bin.positives + (above.positives - slope * above.both()) * growth);
  });
  return share(sum, all.positives);
}

double average_precision(const std::vector<double>& counts) {
  const auto [sum, all] = walk(counts, [](Counts bin, Counts above) {
    return bin.positives * (above.positives + bin.positives) / (above.both() + bin.both());
  });
  return share(sum, all.positives);
}

}  // namespace tindra::nn
