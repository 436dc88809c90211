// The text of --help.
#include "command.h"

#include "core/format.h"

namespace tindra::cli {
namespace {

constexpr const char* kExitCodes =
    "Exit codes: 0 success, 1 failure, 2 a wrong command line;\n"
    "for bench --compare, 3 a regression, and with --strict 4 too much noise to tell.\n";

}  // namespace

std::string overview(const std::vector<Command>& commands) {
  TextTable table;
  for (const Command& command : commands) table.push_back({command.name, command.summary});
  return cat("Usage: tindra COMMAND [FLAGS]\n       tindra --version\n\nCommands:\n",
             format_table("<<", table),
             "\nEach takes --help, and --json to print its result or its error as JSON.\n",
             kExitCodes);
}

std::string usage(const Command& command) {
  return cat("tindra ", command.name, *command.operands ? " " : "", command.operands, " [FLAGS]");
}

std::string help(const Command& command) {
  TextTable table;
  for (const Flag& flag : command.flags) {
    table.push_back(
        {cat("--", flag.name, ' ', flag.value ? flag.value : ""),
         flag.fallback ? cat(flag.help, " (default: ", flag.fallback, ')') : flag.help});
  }
  return cat("Usage: ", usage(command), "\n\n", command.summary, ".\n",
             command.details.empty() ? "" : "\n", command.details, "\nFlags:\n",
             format_table("<<", table), '\n', kExitCodes);
}

}  // namespace tindra::cli
