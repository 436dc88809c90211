// What a benchmark measured.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tindra/json.h"

namespace tindra::cli::bench {

using Samples = std::vector<double>;

// Summaries that one stray timing does not move. Each needs at least one sample.
double median(Samples samples);
// The standard deviation, as the median distance from the median estimates it.
double deviation(const Samples& samples);

enum Phase : std::uint8_t { kProcess, kDriver, kModel, kCompile, kFirstStep };
inline constexpr std::array kPhaseNames{"process", "driver", "model", "compile", "first_step"};
using PhaseSeconds = std::array<double, kPhaseNames.size()>;

// A step of a sampler is one gradient of one chain.
struct KernelTime {
  std::string name;
  double calls = 0, seconds = 0;  // In a step.
};

// What one process measured.
struct Run {
  PhaseSeconds start_up{};
  std::string kernel_cache;  // "warm", "cold", or "unused" on the CPU.
  std::int64_t steps = 0;
  double seconds = 0;    // Of all those steps.
  Samples step_seconds;  // The mean of each stretch of them.
  std::int64_t peak_device_bytes = 0, peak_host_bytes = 0;
  Json results;  // What the work arrived at, such as its loss.
  std::vector<KernelTime> kernels;

  [[nodiscard]] double start_up_seconds() const;
  [[nodiscard]] bool is_cold() const { return kernel_cache == "cold"; }
};

struct Report {
  std::string workload;
  Json settings;  // Whatever changes the work of a step.
  Json environment;
  std::vector<Run> runs;  // At least one.

  [[nodiscard]] bool is_sampling() const { return !settings["chains"].is_null(); }
  // Those whose start-up counts: all but the cold ones, unless all are.
  [[nodiscard]] std::vector<Run> start_up_runs() const;
  // Each run's time in each kernel, costliest kernel first.
  [[nodiscard]] std::vector<std::pair<std::string, Samples>> kernel_seconds() const;
  // The median of a number among the runs' results, or NaN if one lacks it.
  [[nodiscard]] double result(std::string_view name) const;
};

template <class Measure>
Samples each(const std::vector<Run>& runs, Measure measure) {
  Samples samples;
  for (const Run& run : runs) samples.push_back(static_cast<double>(measure(run)));
  return samples;
}

// Medians over the runs. The rate is of rows in training, and of gradients in sampling.
struct Summary {
  explicit Summary(const Report& report);

  double start_up_seconds, step_seconds, per_second, peak_device_bytes, peak_host_bytes;
};

// docs/reference/bench.md describes the JSON.
inline constexpr int kFormatVersion = 1;

Json to_json(const Report& report);
// These throw FileError, naming the source and the field, for what is not a sound report.
Report parse_report(const std::string& text, const std::string& source);
Report read_report(const std::string& path);

std::string to_text(const Report& report);

}  // namespace tindra::cli::bench
