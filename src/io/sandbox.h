// Running a library's parser on a file that may make it crash, spin, or reach for other files.
#pragma once

#include <cstdint>
#include <string>

#include "core/function_ref.h"

namespace tindra::io {

struct Allowance {
  unsigned seconds;     // Of processor time, so that a busy machine does not fail a sound file.
  std::uint64_t bytes;  // Of memory, beyond what the process has.
};

// Runs `parse` in a forked child and returns its result. Where the kernel has seccomp, the child
// can only manage its memory and reply. Throws FileError if it throws, crashes or overruns.
std::string run_in_sandbox(const Allowance& allowance, FunctionRef<std::string()> parse);

}  // namespace tindra::io
