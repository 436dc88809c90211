// The text of --help, made from what the commands declare.
#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace tindra::cli {

std::string overview(const std::vector<Command>& commands);
std::string help(const Command& command);
// Such as "tindra predict MODEL INPUT [FLAGS]".
std::string usage(const Command& command);

}  // namespace tindra::cli
