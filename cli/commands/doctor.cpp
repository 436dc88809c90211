// tindra doctor
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "array/device_choice.h"
#include "backends/cpu/device.h"
#include "backends/gpu/device.h"
#include "bench/values.h"
#include "command.h"
#include "core/format.h"
#include "core/system.h"
#include "core/vectors.h"
#include "doctor/probes.h"
#include "environment.h"
#include "io/file.h"
#include "tindra/io.h"

namespace tindra::cli {
namespace {

constexpr std::int64_t kDoctorFormat = 1;

Json failure_json(const health::Failure& failure) {
  return Json::object(
      {{"operation", failure.operation},
       {"implementation", failure.implementation.empty() ? Json() : Json(failure.implementation)},
       {"inputs", failure.inputs},
       {"detail", failure.detail},
       {"message", failure.text()}});
}

// Its name is printed first, so that the last line tells where a driver crashed or hung.
Json examine(const health::ProbeGroup& group, backend::Device& device) {
  std::fputs(formatted("  {:28}", group.name).c_str(), stdout);
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  const health::Probes probes = group.make();
  Json::List failures;
  bool has_run = true;
  try {
    for (const health::Failure& failure : health::run_probes(probes, device))
      failures.push_back(failure_json(failure));
  } catch (const Error& error) {
    has_run = false;
    const std::string message = cat(group.name, " could not run: ", error.what());
    failures.push_back(
        failure_json({.operation = group.name, .detail = error.what()}).with("message", message));
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::puts(failures.empty() ? "ok" : has_run ? "WRONG" : "COULD NOT RUN");
  return Json::object({{"name", group.name},
                       {"checks", probes.size()},
                       {"seconds", seconds.count()},
                       {"failures", failures}});
}

// An indented block, which nothing that a driver or a variable says can end.
std::string as_code(const std::string& text) {
  std::string block;
  bool is_new_line = true;
  for (const char c : text) {
    if (is_new_line) block += "    ";
    is_new_line = c == '\n';
    block += is_new_line || static_cast<unsigned char>(c) >= ' ' ? c : '?';
  }
  return block + (is_new_line ? "" : "\n");
}

// A report is made public, and a home folder names its owner.
std::string without_home(std::string text) {
  const std::string home = environment_variable("HOME");
  for (std::size_t at = 0; home.size() > 1 && (at = text.find(home + "/", at)) != text.npos;)
    text.replace(at, home.size(), "~");
  return text;
}

// The command's JSON, for a bug tracker.
std::string doctor_markdown(const Json& report) {
  TextTable environment;
  TextTable groups;
  for (const char* part : {"device", "host", "variables"}) {
    for (const auto& [name, value] : bench::leaves(report[part]))
      environment.push_back({cat(part, '.', name), bench::plain(value)});
  }
  std::string failures;
  groups.push_back({"group", "checks", "seconds", "result"});
  for (const Json& group : report["groups"].as_list()) {
    const Json::List& wrong = group["failures"].as_list();
    groups.push_back({group["name"].as_string(), cat(group["checks"].as_integer()),
                      formatted("{:.1f}", group["seconds"].as_number()),
                      wrong.empty() ? "ok" : cat(wrong.size(), " wrong")});
    for (const Json& failure : wrong)
      failures += cat(failures.empty() ? "" : "\n", as_code(failure["message"].as_string()));
  }
  const std::string verdict = failures.empty() ? "Every result agrees with the CPU's in float64.\n"
                                               : "These disagree with the CPU in float64. The "
                                                 "later ones may follow from the first.\n\n" +
                                                     failures;
  return without_home(cat("# tindra doctor\n\n", verdict, "\n## Environment\n\n",
                          as_code(format_table("<<", environment)), "\n## Checks\n\n",
                          as_code(format_table("<>><", groups))));
}

// An earlier report may be the only record of a fault that comes and goes.
std::string unused_report_name() {
  std::string name = "tindra-doctor.md";
  for (int number = 2; access(name.c_str(), F_OK) == 0; ++number)
    name = cat("tindra-doctor-", number, ".md");
  return name;
}

std::vector<health::ProbeGroup> chosen_groups(const Arguments& arguments,
                                              const backend::DeviceProperties& properties) {
  const std::string start = arguments.has("only") ? arguments.text("only") : "";
  std::vector<health::ProbeGroup> chosen;
  std::vector<std::string> known;
  for (const health::ProbeGroup& group : health::all_probes(properties)) {
    position_of(known, group.name.substr(0, group.name.find(',')));
    if (group.name.starts_with(start)) chosen.push_back(group);
  }
  if (chosen.empty()) fail_unknown("group", start, known);
  return chosen;
}

Outcome run_doctor(const Arguments& arguments) {
  if (arguments.has("report")) io::check_writable(arguments.text("report"));
  const std::string name = arguments.has("device") ? resolve_device_name(arguments.text("device"))
                                                   : default_device_name();
  // Without the self-check, which would hide what it switches off.
  const std::unique_ptr<backend::Device> device =
      name == "cpu" ? cpu::make_device() : gpu::make_device(open_driver(name));
  const backend::DeviceProperties& properties = device->properties();
  const std::vector<health::ProbeGroup> chosen = chosen_groups(arguments, properties);
  std::puts(
      cat("Checking ", name, " (", properties.description, ") against the CPU in float64").c_str());

  Json::List groups;
  Json first;
  std::int64_t checks = 0;
  for (const health::ProbeGroup& group : chosen) {
    const Json& result = groups.emplace_back(examine(group, *device));
    checks += result["checks"].as_integer();
    if (first.is_null() && !result["failures"].as_list().empty())
      first = result["failures"].as_list().front();
  }
  Json report =
      Json::object({{"format", "tindra-doctor"},
                    {"version", kDoctorFormat},
                    {"healthy", first.is_null()},
                    {"first_failure", first},
                    {"host", describe_host()},
                    {"device", describe_device(name, properties.description, properties.memory)},
                    {"variables", describe_variables()},
                    {"groups", groups}});
  std::string text = first.is_null()
                         ? cat("\nAll ", checks, " checks passed.\n")
                         : cat("\nThe first fault: ", first["message"].as_string(), ".\n");
  Json path;
  if (arguments.has("report") || !first.is_null()) {
    path = arguments.has("report") ? arguments.text("report") : unused_report_name();
    try {
      io::write_file(path.as_string(), doctor_markdown(report));
      text += cat("The report, for a bug tracker, is in ", path.as_string(), ".\n");
    } catch (const FileError& error) {
      text += cat("\n", doctor_markdown(report), "\nThat report could not be saved: ", error.what(),
                  "\n");
      path = Json();
    }
  }
  const bool is_done = first.is_null() && path.is_null() != arguments.has("report");
  return {report.with("report", path), text, is_done ? Exit::Success : Exit::Failure};
}

const Registration kDoctor(
    {"doctor",
     "",
     0,
     0,
     "Check that a device computes right results",
     "It compares every primitive, matmuls, recurrences and a short training run with the CPU in\n"
     "float64. If one is wrong it writes tindra-doctor.md, and exits with 1.\n",
     {{"device", "NAME", "cpu, gpu, hip:1 and so on (default: the best)"},
      {"only", "GROUP", "Run the groups whose names start so, such as matmul"},
      {"report", "FILE", "Write the report here, even if nothing is wrong"}},
     run_doctor});

}  // namespace
}  // namespace tindra::cli
