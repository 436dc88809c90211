// Programs and their launches, in words.
#pragma once

#include <string>

#include "runtime/executable.h"

namespace tindra::runtime {

// What one kernel does of a task, with its shapes.
std::string part_name(const backend::Part& part);

// What a launch does, with its shapes, on one line of bounded length.
std::string launch_name(const Executable::Launch& launch);

// The memory of a program outside its arena.
struct ExternalBytes {
  int64_t arguments = 0, variables = 0, constants = 0, results = 0;
};

struct Explanation {
  std::string headline;
  std::string details;
  // Whether it has no choices or loops and little memory, as when a metric is read or reset.
  bool is_trivial = false;
};

// Whether TINDRA_EXPLAIN asks for them on stderr.
bool prints_explanations();

// `title` names the program.
Explanation explain(const std::string& title, const Executable& executable,
                    const ExternalBytes& bytes);

}  // namespace tindra::runtime
