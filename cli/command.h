// What a command is. Each is a file in commands/ that defines a Registration.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "arguments.h"
#include "tindra/json.h"

namespace tindra::cli {

enum class Exit { Success = 0, Failure = 1, Usage = 2, Regression = 3, Inconclusive = 4 };

// One of its two forms goes to stdout. With --json, whatever else is printed goes to stderr.
struct Outcome {
  Json json;
  std::string text;
  Exit exit = Exit::Success;
};

struct Command {
  const char* name;
  const char* operands;  // For the usage line, such as "MODEL INPUT".
  std::size_t least_operands, most_operands;
  const char* summary;      // One line.
  std::string details;      // Lines that follow it in the command's help.
  std::vector<Flag> flags;  // Every command also gets --json and --help.
  // Fails by throwing: UsageError for Exit::Usage, and anything else for Exit::Failure.
  Outcome (*run)(const Arguments&);
};

inline std::vector<Command>& registered_commands() {
  static std::vector<Command> commands;
  return commands;
}

struct Registration {
  explicit Registration(Command command) { registered_commands().push_back(std::move(command)); }
};

// The text of --help, made from what the commands declare.
std::string overview(const std::vector<Command>& commands);
std::string help(const Command& command);
// Such as "tindra predict MODEL INPUT [FLAGS]".
std::string usage(const Command& command);

}  // namespace tindra::cli
