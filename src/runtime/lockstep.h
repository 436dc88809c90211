// What the ranks settle before each run of a program that they share.
#pragma once

#include <span>

#include "runtime/context.h"

namespace tindra::distributed {
class World;
}

namespace tindra::runtime {

// Gives rank 0's elements to each of `replicas` that is not marked as replicated on every rank, and
// marks it.
void take_first_ranks(distributed::World& world, std::string_view place,
                      std::span<const std::shared_ptr<Storage>> replicas);

// How a program is about to run: one of these, or the number of the recording that it replays.
constexpr std::uint64_t kDirectly = 0, kRecord = 1;

// Meets the ranks, which must have the same `digest`, and returns the way that they all run in. Any
// of `replicas` that some rank has changed on its own first gets rank 0's elements.
std::uint64_t agree_on_run(const std::string& digest, std::uint64_t own_way,
                           std::span<const std::shared_ptr<Storage>> replicas);

}  // namespace tindra::runtime
