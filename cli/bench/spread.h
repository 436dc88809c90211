// Summaries of a few timings, which one stray value does not move.
#pragma once

#include <vector>

namespace tindra::cli::bench {

using Samples = std::vector<double>;

// Each needs at least one sample.
double median(Samples samples);
// The standard deviation, as the median distance from the median estimates it.
double deviation(const Samples& samples);

}  // namespace tindra::cli::bench
