// A report for a terminal.
#include "bench/report.h"

#include <algorithm>

#include "bench/values.h"
#include "core/format.h"

namespace tindra::cli::bench {
namespace {

constexpr std::size_t kPrintedKernels = 10;

std::string range(const Samples& seconds) {
  if (seconds.size() < 2) return "";
  return cat(duration(std::ranges::min(seconds)), " to ", duration(std::ranges::max(seconds)));
}

std::string heading(const Report& report) {
  std::string text = cat(report.workload, " on ", plain(report.environment["device"]["name"]));
  for (const auto& [name, value] : leaves(report.settings))
    text += cat(", ", name, ' ', plain(value));
  if (report.runs.size() > 1) text += cat("; medians of ", report.runs.size(), " processes");
  return text + '\n';
}

std::string environment(const Report& report) {
  TextTable table;
  for (const auto& [name, value] : leaves(report.environment)) {
    table.push_back(
        {name, name == "device.memory" ? format_bytes(value.as_number()) : plain(value)});
  }
  return "\nEnvironment\n" + format_table("<<", table);
}

std::string start_up(const Report& report) {
  const std::vector<Run> runs = report.start_up_runs();
  TextTable table;
  const auto add = [&](const char* name, const Samples& seconds) {
    table.push_back({name, duration(median(seconds)), range(seconds)});
  };
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i)
    add(kPhaseNames[i], each(runs, [&](const Run& run) { return run.start_up[i]; }));
  add("total", each(runs, [](const Run& run) { return run.start_up_seconds(); }));
  const std::size_t cold = report.runs.size() - runs.size();
  return cat("\nStart-up, kernel cache ", runs[0].kernel_cache,
             cold > 0 ? cat(" (leaving out ", cold, " cold)") : "", '\n',
             format_table("<><", table));
}

std::string kernels(const Report& report) {
  const auto all = report.kernel_seconds();
  if (all.empty()) return "\nNo kernels: each chain runs whole, as bytecode.\n";
  double total = 0, rest = 0;
  for (const auto& kernel : all) total += median(kernel.second);
  TextTable table;
  const auto add = [&](double seconds, const std::string& name) {
    table.push_back(
        {formatted("{:.1f}%", total > 0 ? 100 * seconds / total : 0), duration(seconds), name});
  };
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i < kPrintedKernels) {
      add(median(all[i].second), all[i].first);
    } else {
      rest += median(all[i].second);
    }
  }
  if (all.size() > kPrintedKernels) add(rest, cat(all.size() - kPrintedKernels, " more"));
  return cat("\nKernels of a ", report.is_sampling() ? "gradient" : "step",
             ", timed in a separate pass\n", format_table(">><", table));
}

std::string steady(const Report& report, const Summary& summary) {
  const Run& first = report.runs[0];
  const Samples steps =
      report.runs.size() == 1
          ? first.step_seconds
          : each(report.runs, [](const Run& run) { return median(run.step_seconds); });
  const char* parts = report.runs.size() > 1 ? " processes"
                      : report.is_sampling() ? " seeds"
                                             : " stretches";
  TextTable table{{report.is_sampling() ? "gradient" : "step", duration(summary.step_seconds),
                   steps.size() < 2
                       ? ""
                       : cat(formatted("+- {:.1f}%, ", 100 * deviation(steps) / median(steps)),
                             range(steps), " over ", steps.size(), parts)}};
  for (const auto& [name, value] : leaves(first.results))
    table.push_back({name, value.is_integer() ? plain(value) : cat(report.result(name))});
  table.push_back({"peak device memory", format_bytes(summary.peak_device_bytes)});
  table.push_back({"peak host memory", format_bytes(summary.peak_host_bytes)});
  return cat("\nSteady state, ", first.steps, report.is_sampling() ? " gradients" : " steps",
             " in ", duration(first.seconds), report.runs.size() > 1 ? " in the first process" : "",
             '\n', format_table("<><", table));
}

}  // namespace

std::string to_text(const Report& report) {
  const Summary summary(report);
  return cat(heading(report), environment(report), kernels(report), start_up(report),
             steady(report, summary), "\ntotal ", report.is_sampling() ? "gradients" : "images",
             formatted("/sec: {:.2f}\n", summary.per_second));
}

}  // namespace tindra::cli::bench
