// Chooses the command, runs it, and reports its outcome or its error.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "command.h"
#include "core/text.h"
#include "core/version.h"
#include "environment.h"
#include "tindra/distributed.h"

namespace tindra::cli {

namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands = registered_commands();
  std::ranges::sort(commands, {}, [](const Command& command) { return std::string(command.name); });
  for (Command& command : commands) {
    command.flags.push_back({"json", nullptr, "Print the result, or the error, as JSON"});
    command.flags.push_back({"help", nullptr, "Print this help"});
  }
  return commands;
}

using Words = std::vector<std::string>;

// Read apart from the other flags, so that a mistake in those is reported as JSON too.
bool wants_json(const Words& words) {
  static constexpr Flag kJson{"json", nullptr, ""};
  Words own;
  for (const std::string& word : words) {
    if (word == "--") break;
    const std::string name = word.substr(0, word.find('='));
    if (name == "--json" || name == "--nojson" || name == "--no-json") own.push_back(word);
  }
  return Arguments({&kJson, 1}, own).is_on("json");
}

bool wants_help(const Words& words) {
  return std::any_of(words.begin(), std::ranges::find(words, "--"),
                     [](const std::string& word) { return word == "--help" || word == "-h"; });
}

Outcome help_outcome(const std::string& text) { return {Json::object({{"help", text}}), text}; }

Outcome run_without_command(const std::vector<Command>& commands, const Words& words) {
  if (wants_help(words)) return help_outcome(overview(commands));
  const std::vector<Flag> flags = {{"version"}, {"json"}, {"help"}};
  if (!Arguments(flags, words).is_on("version")) {
    fail<UsageError>("no command was given\n", overview(commands));
  }
  return {Json::object({{"version", version()}}), cat("tindra ", version(), '\n')};
}

Outcome run(Words words) {
  const std::vector<Command> commands = all_commands();
  const auto named =
      std::ranges::find_if(words, [](const std::string& word) { return !word.starts_with('-'); });
  if (named == words.end()) return run_without_command(commands, words);
  const auto command = std::ranges::find(commands, *named, &Command::name);
  if (command == commands.end()) {
    Words names;
    for (const Command& known : commands) names.emplace_back(known.name);
    fail_unknown("command", *named, names);
  }
  words.erase(named);
  if (wants_help(words)) return help_outcome(help(*command));

  const Arguments arguments(command->flags, words);
  const Words& operands = arguments.operands();
  if (operands.size() > command->most_operands) {
    fail<UsageError>("unexpected '", operands[command->most_operands],
                     "'; usage: ", usage(*command));
  }
  if (operands.size() < command->least_operands) {
    fail<UsageError>("too few operands; usage: ", usage(*command));
  }
  find_wheels();
  return command->run(arguments);
}

Outcome failure(const std::exception& error) {
  const bool is_usage = dynamic_cast<const UsageError*>(&error) != nullptr;
  std::fprintf(stderr, "tindra: error: %s\n", error.what());
  const Json details =
      Json::object({{"kind", is_usage ? "usage" : "failure"}, {"message", error.what()}});
  return {Json::object({{"error", details}}), "", is_usage ? Exit::Usage : Exit::Failure};
}

// Sends to stderr what anything else prints on stdout, a driver included. Returns the real stdout.
std::FILE* reserve_stdout() {
  std::FILE* reserved = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (!reserved) return stdout;
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return reserved;
}

Exit run_and_print(const Words& words) {
  bool is_json = false;
  std::FILE* out = stdout;
  Outcome outcome;
  try {
    is_json = wants_json(words);
    // From here on, what other ranks print on stdout is dropped.
    const bool prints = distributed::rank() == 0;
    if (is_json && prints) out = reserve_stdout();
    outcome = run(words);
  } catch (const std::exception& error) {
    outcome = failure(error);
  }
  const std::string text = is_json ? outcome.json.dump(2) + '\n' : outcome.text;
  if (std::fputs(text.c_str(), out) >= 0 && std::fflush(out) == 0) return outcome.exit;
  std::fprintf(stderr, "tindra: error: cannot write to stdout: %s\n", std::strerror(errno));
  return Exit::Failure;
}

}  // namespace
}  // namespace tindra::cli

int main(int count, char** words) {
  return static_cast<int>(tindra::cli::run_and_print({words + std::min(count, 1), words + count}));
}
