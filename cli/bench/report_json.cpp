// A report as JSON.
#include "bench/report.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/text.h"

namespace tindra::cli::bench {
namespace {

constexpr const char* kFormat = "tindra-bench";
constexpr std::size_t kMostBytes = 16 << 20;
// Far beyond any time or size, yet sums and squares of it stay finite.
constexpr double kLargest = 1e18;

Json to_json(const Run& run) {
  Json::Object start_up;
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i)
    start_up.emplace_back(kPhaseNames[i], run.start_up[i]);
  Json::List kernels;
  for (const KernelTime& kernel : run.kernels) {
    kernels.push_back(Json::object(
        {{"name", kernel.name}, {"calls", kernel.calls}, {"seconds", kernel.seconds}}));
  }
  return Json::object({{"start_up", start_up},
                       {"kernel_cache", run.kernel_cache},
                       {"steps", run.steps},
                       {"seconds", run.seconds},
                       {"step_seconds", run.step_seconds},
                       {"peak_device_bytes", run.peak_device_bytes},
                       {"peak_host_bytes", run.peak_host_bytes},
                       {"results", run.results},
                       {"kernels", kernels}});
}

// A value that knows its place in the report, so that an error can name it.
struct Field {
  const Json& value;
  std::string path;

  void require(bool holds, std::string_view expected) const {
    if (holds) return;
    if (value.is_null()) fail(path, " is missing");
    fail(path, " is ", value.dump().substr(0, 40), ", expected ", expected);
  }

  [[nodiscard]] const Json& object() const {
    require(value.is_object(), "an object");
    return value;
  }
  Field operator[](const char* name) const {
    return {object()[name], path.empty() ? name : cat(path, '.', name)};
  }
  [[nodiscard]] std::vector<Field> items(bool may_be_empty = false) const {
    require(value.is_list(), "a list");
    require(may_be_empty || !value.as_list().empty(), "at least one item");
    std::vector<Field> fields;
    for (const Json& item : value.as_list())
      fields.push_back({item, cat(path, '[', fields.size(), ']')});
    return fields;
  }
  [[nodiscard]] std::string text() const {
    require(value.is_string(), "text");
    return value.as_string();
  }
  [[nodiscard]] double number() const {
    require(value.is_number() && value.as_number() >= 0 && value.as_number() <= kLargest,
            "a finite number that is not negative");
    return value.as_number();
  }
  [[nodiscard]] double positive() const {
    require(number() > 0, "a positive number");
    return number();
  }
  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(number()); }
};

Run run_from(const Field& field) {
  Run run;
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i)
    run.start_up[i] = field["start_up"][kPhaseNames[i]].number();
  run.kernel_cache = field["kernel_cache"].text();
  field["kernel_cache"].require(
      run.is_cold() || run.kernel_cache == "warm" || run.kernel_cache == "unused",
      "warm, cold or unused");
  run.steps = field["steps"].count();
  run.seconds = field["seconds"].positive();
  for (const Field& step : field["step_seconds"].items())
    run.step_seconds.push_back(step.positive());
  run.peak_device_bytes = field["peak_device_bytes"].count();
  run.peak_host_bytes = field["peak_host_bytes"].count();
  run.results = field["results"].object();
  for (const Field& kernel : field["kernels"].items(true))
    run.kernels.push_back(
        {kernel["name"].text(), kernel["calls"].number(), kernel["seconds"].number()});
  return run;
}

Report report_from(const Field& field) {
  Report report{field["workload"].text(), field["settings"].object(),
                field["environment"].object()};
  if (!report.is_sampling()) std::ignore = field["settings"]["batch_size"].positive();
  for (const Field& run : field["runs"].items()) report.runs.push_back(run_from(run));
  return report;
}

}  // namespace

Json to_json(const Report& report) {
  const Summary summary(report);
  Json::List runs;
  for (const Run& run : report.runs) runs.push_back(to_json(run));
  const char* rate = report.is_sampling() ? "gradients_per_second" : "images_per_second";
  return Json::object({{"format", kFormat},
                       {"version", kFormatVersion},
                       {"workload", report.workload},
                       {"settings", report.settings},
                       {"summary", Json::object({{"start_up_seconds", summary.start_up_seconds},
                                                 {"step_seconds", summary.step_seconds},
                                                 {rate, summary.per_second}})},
                       {"environment", report.environment},
                       {"runs", runs}});
}

Report parse_report(const std::string& text, const std::string& source) {
  constexpr const char* kAdvice = "; `tindra bench WORKLOAD --json` writes a report";
  if (text.empty()) fail<FileError>(source, " is empty", kAdvice);
  Json json;
  try {
    json = Json::parse(text);
  } catch (const ValueError& error) {
    fail<FileError>(source, " is damaged or is not JSON (", error.what(), ')', kAdvice);
  }
  if (const Json& message = json["error"]["message"]; message.is_string())
    fail<FileError>(source, " holds no results, as its benchmark failed: ", message.as_string());
  if (json["format"] != kFormat) fail<FileError>(source, " is not a benchmark's report", kAdvice);
  if (json["version"] != kFormatVersion) {
    fail<FileError>(source, " has format version ", json["version"].dump().substr(0, 40),
                    ", but this tindra reads version ", kFormatVersion);
  }
  try {
    return report_from({json, ""});
  } catch (const ValueError& error) {
    fail<FileError>(source, " is damaged: ", error.what());
  }
}

Report read_report(const std::string& path) {
  const std::string source = cat('\'', path, '\'');
  std::ifstream file(path);
  std::string text;
  for (std::array<char, 1 << 16> block{}; file && text.size() <= kMostBytes;)
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
  if (!file.is_open() || file.bad())
    fail<FileError>("cannot read ", source, ": ", std::strerror(errno));
  if (text.size() > kMostBytes)
    fail<FileError>(source, " is over ", format_bytes(kMostBytes), ", too large for a report");
  return parse_report(text, source);
}

}  // namespace tindra::cli::bench
