#include "bench/report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace tindra::cli::bench {

double Run::start_up_seconds() const {
  return std::accumulate(start_up.begin(), start_up.end(), 0.0);
}

std::vector<Run> Report::start_up_runs() const {
  std::vector<Run> warm = runs;
  std::erase_if(warm, [](const Run& run) { return run.is_cold(); });
  return warm.empty() ? runs : warm;
}

std::vector<std::pair<std::string, Samples>> Report::kernel_seconds() const {
  std::map<std::string, Samples> named;
  for (const Run& run : runs) {
    for (const KernelTime& kernel : run.kernels) named[kernel.name].push_back(kernel.seconds);
  }
  std::vector<std::pair<std::string, Samples>> kernels(named.begin(), named.end());
  std::ranges::stable_sort(kernels, std::greater(),
                           [](const auto& kernel) { return median(kernel.second); });
  return kernels;
}

double Report::result(std::string_view name) const {
  const Samples values = each(runs, [&](const Run& run) {
    return run.results[name].is_number() ? run.results[name].as_number() : NAN;
  });
  return std::ranges::any_of(values, [](double x) { return std::isnan(x); }) ? NAN : median(values);
}

Summary::Summary(const Report& report) {
  const auto typical = [&](auto measure) { return median(each(report.runs, measure)); };
  const double rows = report.is_sampling() ? 1 : report.settings["batch_size"].as_number();
  start_up_seconds =
      median(each(report.start_up_runs(), [](const Run& run) { return run.start_up_seconds(); }));
  step_seconds = typical([](const Run& run) { return median(run.step_seconds); });
  per_second =
      typical([&](const Run& run) { return rows * static_cast<double>(run.steps) / run.seconds; });
  peak_device_bytes = typical([](const Run& run) { return run.peak_device_bytes; });
  peak_host_bytes = typical([](const Run& run) { return run.peak_host_bytes; });
}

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
