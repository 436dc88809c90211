#include "bench/compare.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/values.h"
#include "core/format.h"
#include "core/vectors.h"

namespace tindra::cli::bench {
namespace {

// With fewer processes than this, their spread says nothing about the noise.
constexpr std::size_t kEnoughRuns = 3;
constexpr double kGaps = 3;  // The noise, in gaps between the two fastest samples.

// A difference must exceed both, whatever the noise.
struct Floor {
  double share, seconds;
};

// Start-up waits for files and drivers, so it varies more than a step does. These shares are
// multiples of the tolerance.
constexpr Floor kRepeatedStartUp{2.5, 0.02}, kSingleStartUp{5, 0.1};
// Of the time of all kernels.
constexpr double kLeastKernelShare = 0.01;

// Other work on a machine only ever adds time, so the fastest sample is the steadiest figure. The
// nearer the runner-up, the surer it is.
struct Estimate {
  double fastest = 0, gap = 0, typical = 0;
};

Estimate estimate(Samples samples) {
  std::ranges::sort(samples);
  return {samples[0], samples.size() > 1 ? samples[1] - samples[0] : 0, median(samples)};
}

Estimate step_estimate(const Report& report) {
  Samples samples;
  for (const Run& run : report.runs) {
    // The stretches of one process share its luck, so they stand in only for missing processes.
    if (report.runs.size() >= kEnoughRuns) {
      samples.push_back(std::ranges::min(run.step_seconds));
    } else {
      extend(samples, run.step_seconds);
    }
  }
  Estimate step = estimate(samples);
  step.typical = Summary(report).step_seconds;
  return step;
}

Timing judge(const std::string& name, Estimate before, Estimate after, Floor floor) {
  const auto least = [&](double time) { return std::max(floor.share * time, floor.seconds); };
  const double limit = std::max(least(before.fastest), kGaps * std::hypot(before.gap, after.gap));
  const double growth = after.fastest - before.fastest;
  Timing timing{name, before.fastest, after.fastest, limit};
  if (growth > limit) {
    timing.verdict = Verdict::Slower;
  } else if (growth > least(before.fastest) ||
             after.typical - before.typical > least(before.typical)) {
    timing.verdict = Verdict::Unclear;
  } else if (-growth > limit) {
    timing.verdict = Verdict::Faster;
  }
  return timing;
}

void compare_start_up(const Report& before, const Report& after, double tolerance,
                      Comparison& comparison) {
  const std::vector<Run> earlier = before.start_up_runs(), later = after.start_up_runs();
  const bool is_repeated = std::min(earlier.size(), later.size()) >= kEnoughRuns;
  Floor floor = is_repeated ? kRepeatedStartUp : kSingleStartUp;
  floor.share *= tolerance;
  const auto judged = [&](const char* name, auto measure) {
    return judge(name, estimate(each(earlier, measure)), estimate(each(later, measure)), floor);
  };

  // A cache that is still cold in a second process is not working, which is no excuse.
  const bool stays_cold = later.size() > 1 && later[0].is_cold();
  const bool is_excused = later[0].is_cold() && !stays_cold && !earlier[0].is_cold();
  Timing total = judged("start_up", [](const Run& run) { return run.start_up_seconds(); });
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i) {
    Timing phase = judged(kPhaseNames[i], [&](const Run& run) { return run.start_up[i]; });
    // Some drivers compile at a kernel's first launch, so any phase after theirs may hold that.
    if (is_excused && i > kDriver) phase.verdict = Verdict::ColdCache;
    const bool is_made_up_for = total.after - total.before < (phase.after - phase.before) / 2;
    if (phase.verdict == Verdict::Slower && is_made_up_for &&
        earlier[0].is_cold() == later[0].is_cold())
      phase.verdict = Verdict::Moved;
    comparison.phases.push_back(phase);
  }
  if (is_excused) total.verdict = Verdict::ColdCache;
  comparison.phases.push_back(total);

  if (stays_cold) {
    comparison.notes.emplace_back(
        "every later process compiled kernels, so its kernel cache is not working");
  } else if (earlier[0].is_cold() != later[0].is_cold()) {
    comparison.notes.push_back(cat("only the ", is_excused ? "later" : "earlier",
                                   " run had a cold kernel cache; run it again"));
  }
  if (!is_repeated) {
    comparison.notes.emplace_back(
        "too few processes to measure the noise between them; `--repeats 5` finds smaller "
        "delays, and raises fewer false alarms");
  }
}

std::vector<Timing> suspect_kernels(const Report& before, const Report& after, double tolerance) {
  std::map<std::string, Estimate> earlier;
  double total = 0;
  for (const auto& [name, seconds] : before.kernel_seconds())
    total += (earlier[name] = estimate(seconds)).fastest;
  const Floor floor{tolerance, kLeastKernelShare * total};

  std::vector<Timing> suspects;
  for (const auto& [name, seconds] : after.kernel_seconds()) {
    const auto old = earlier.extract(name);
    Timing timing = judge(name, old ? old.mapped() : Estimate{}, estimate(seconds), floor);
    if (timing.verdict != Verdict::Slower) continue;
    if (!old) timing.verdict = Verdict::New;
    suspects.push_back(timing);
  }
  for (const auto& [name, old] : earlier) {
    if (old.fastest > floor.seconds)
      suspects.push_back({name, old.fastest, 0, floor.seconds, Verdict::Gone});
  }
  std::ranges::stable_sort(suspects, {}, [](const Timing& t) { return t.before - t.after; });
  return suspects;
}

std::vector<Difference> differences(const Json& before, const Json& after) {
  std::map<std::string, Difference> named;
  for (const auto& [name, value] : leaves(before)) named[name].before = value;
  for (const auto& [name, value] : leaves(after)) named[name].after = value;
  std::vector<Difference> found;
  for (const auto& [name, pair] : named) {
    if (pair.before != pair.after) found.push_back({name, pair.before, pair.after});
  }
  return found;
}

// These fail no comparison: memory is not time, and the sampler's counts vary with its seeds.
std::vector<Difference> other_changes(const Report& before, const Report& after, double tolerance) {
  std::vector<Difference> found;
  const auto add = [&](const char* name, double earlier, double later) {
    if (std::abs(later - earlier) > tolerance * earlier) found.push_back({name, earlier, later});
  };
  const Summary earlier(before), later(after);
  add("peak_device_bytes", earlier.peak_device_bytes, later.peak_device_bytes);
  add("peak_host_bytes", earlier.peak_host_bytes, later.peak_host_bytes);
  for (const char* name : {"gradients", "ess"}) add(name, before.result(name), after.result(name));
  return found;
}

void require_same_work(const Report& before, const Report& after) {
  if (before.workload != after.workload)
    fail("the reports are of different workloads, ", before.workload, " and ", after.workload);
  const std::string text =
      join(differences(before.settings, after.settings), "; ", [](const Difference& d) {
        return cat(d.name, " is ", plain(d.before), " and ", plain(d.after));
      });
  if (!text.empty()) fail("the reports have different settings: ", text);
}

}  // namespace

bool Comparison::is_regression() const {
  return std::ranges::find(phases, Verdict::Slower, &Timing::verdict) != phases.end();
}

bool Comparison::is_inconclusive() const {
  return !is_regression() &&
         std::ranges::find(phases, Verdict::Unclear, &Timing::verdict) != phases.end();
}

Comparison compare(const Report& before, const Report& after, double tolerance) {
  require_same_work(before, after);
  Comparison comparison{.environment = differences(before.environment, after.environment),
                        .other = other_changes(before, after, tolerance)};
  compare_start_up(before, after, tolerance, comparison);
  const Timing step = judge("step", step_estimate(before), step_estimate(after), {tolerance, 0});
  comparison.phases.push_back(step);
  if (step.verdict == Verdict::Slower || step.verdict == Verdict::Unclear)
    comparison.kernels = suspect_kernels(before, after, tolerance);
  if (std::ranges::find(comparison.phases, Verdict::Unclear, &Timing::verdict) !=
      comparison.phases.end()) {
    comparison.notes.emplace_back(
        "the noise may hide a slowdown; use more repeats, or a quieter machine");
  }
  return comparison;
}

}  // namespace tindra::cli::bench
