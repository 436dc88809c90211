// What the ranks settle before each run of a program that they share.
#pragma once

#include <span>

#include "runtime/context.h"

namespace tindra::runtime {

// How a program is about to run: one of these, or the number of the recording that it replays.
constexpr std::uint64_t kDirectly = 0, kRecord = 1;

// Meets the ranks, which must have the same `digest`, and returns the way that they all run in. Any
// of `replicas` that some rank has changed on its own first gets rank 0's elements.
std::uint64_t agree_on_run(const std::string& digest, std::uint64_t own_way,
                           std::span<const std::shared_ptr<Storage>> replicas);

}  // namespace tindra::runtime
