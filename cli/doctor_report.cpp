#include "doctor_report.h"

#include "bench/leaves.h"
#include "core/format.h"
#include "core/system.h"

namespace tindra::cli {
namespace {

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

}  // namespace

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

}  // namespace tindra::cli
