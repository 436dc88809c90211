// Running a library's parser on a file that may make it crash, spin, or reach for other files.
//
// The library is static and has no program of its own to spawn. So the child is this very program
// again, which a function with the attribute `constructor` takes over before anything else starts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tindra::io {

struct Allowance {
  std::uint64_t seconds;  // Of processor time, so that a busy machine does not fail a sound file.
  std::uint64_t bytes;    // Of memory, beyond what the child has once it has the input.
};

// Returns what the parser called `name` makes of `input`. Where the kernel has seccomp, it can only
// manage its memory and reply. Throws FileError if it throws, crashes or overruns.
std::string run_in_sandbox(std::string_view name, const Allowance& allowance,
                           std::string_view input);

// Returns at once, unless this process is the child for `name`. That calls `load`, which may still
// open libraries and whose DeviceError is passed on, and then `parse`.
void serve_if_sandbox(std::string_view name, void (*load)(),
                      std::string (*parse)(std::string_view input));

}  // namespace tindra::io
