#include "bench/spread.h"

#include <algorithm>
#include <cmath>

namespace tindra::cli::bench {

double median(Samples samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double deviation(const Samples& samples) {
  constexpr double kNormalScale = 1.4826;
  const double centre = median(samples);
  Samples distances;
  for (const double sample : samples) distances.push_back(std::abs(sample - centre));
  return kNormalScale * median(distances);
}

}  // namespace tindra::cli::bench
