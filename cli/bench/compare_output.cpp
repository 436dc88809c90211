// A comparison as JSON and for a terminal.
#include "bench/compare.h"

#include "bench/report.h"
#include "bench/values.h"
#include "core/format.h"

namespace tindra::cli::bench {
namespace {

const char* name_of(Verdict verdict) {
  constexpr std::array kNames{"same",  "faster",     "slower", "unclear",
                              "moved", "cold cache", "new",    "gone"};
  return kNames[static_cast<std::size_t>(verdict)];
}

Json::List listed(const std::vector<Timing>& timings) {
  Json::List list;
  for (const Timing& timing : timings) {
    list.push_back(Json::object({{"name", timing.name},
                                 {"before", timing.before},
                                 {"after", timing.after},
                                 {"limit", timing.limit},
                                 {"verdict", name_of(timing.verdict)}}));
  }
  return list;
}

Json::List listed(const std::vector<Difference>& differences) {
  Json::List list;
  for (const auto& [name, before, after] : differences)
    list.push_back(Json::object({{"name", name}, {"before", before}, {"after", after}}));
  return list;
}

std::string tabled(const std::vector<Timing>& timings, const char* what) {
  TextTable table{{"before", "after", "change", "limit", "verdict", what}};
  for (const auto& [name, before, after, limit, verdict] : timings) {
    table.push_back({duration(before), duration(after), change(before, after), duration(limit),
                     name_of(verdict), name});
  }
  return format_table(">>>><<", table);
}

std::string environment_text(const std::vector<Difference>& differences) {
  if (differences.empty()) return "\nThe environment is the same.\n";
  TextTable table;
  for (const auto& [name, before, after] : differences)
    table.push_back({name, cat(plain(before), " -> ", plain(after))});
  return "\nChanges in the environment\n" + format_table("<<", table);
}

std::string other_text(const std::vector<Difference>& differences) {
  if (differences.empty()) return "";
  TextTable table;
  for (const Difference& difference : differences) {
    const double before = difference.before.as_number(), after = difference.after.as_number();
    const auto shown = [&](double value) {
      return difference.name.ends_with("_bytes") ? format_bytes(value) : formatted("{:.0f}", value);
    };
    table.push_back(
        {difference.name, cat(shown(before), " -> ", shown(after)), change(before, after)});
  }
  return "\nOther changes\n" + format_table("<<>", table);
}

}  // namespace

Json to_json(const Comparison& comparison) {
  return Json::object({{"format", "tindra-bench-comparison"},
                       {"version", kFormatVersion},
                       {"regression", comparison.is_regression()},
                       {"inconclusive", comparison.is_inconclusive()},
                       {"phases", listed(comparison.phases)},
                       {"kernels", listed(comparison.kernels)},
                       {"environment", listed(comparison.environment)},
                       {"other", listed(comparison.other)},
                       {"notes", comparison.notes}});
}

std::string to_text(const Comparison& comparison) {
  std::string text = "Fastest times\n" + tabled(comparison.phases, "phase");
  if (!comparison.kernels.empty()) {
    text += '\n' + tabled(comparison.kernels, "kernel");
  } else if (comparison.phases.back().verdict == Verdict::Slower) {
    text += "\nNo one kernel is clearly slower.\n";
  }
  text += environment_text(comparison.environment) + other_text(comparison.other) + '\n';
  for (const std::string& note : comparison.notes) text += cat("Note: ", note, ".\n");
  if (comparison.is_inconclusive()) return text + "Inconclusive.\n";
  std::vector<std::string> slower;
  for (const auto& [name, before, after, limit, verdict] : comparison.phases) {
    if (verdict == Verdict::Slower) slower.push_back(cat(name, " +", duration(after - before)));
  }
  return text + (slower.empty() ? "No regression.\n" : cat("Regression: ", join(slower), ".\n"));
}

}  // namespace tindra::cli::bench
