#include "runtime/lockstep.h"

#include <algorithm>

#include "core/text.h"
#include "distributed/world.h"

namespace tindra::runtime {
namespace {

constexpr std::string_view kStep = "a step";

}  // namespace

void take_first_ranks(distributed::World& world, std::string_view place,
                      std::span<const std::shared_ptr<Storage>> replicas) {
  std::string own;
  for (const auto& storage : replicas) own += storage->is_replicated ? '=' : '?';
  const std::vector<std::string> all = world.gather(place, own);
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    Storage& storage = *replicas[i];
    storage.is_replicated = true;
    if (storage.bytes() == 0 ||
        std::ranges::all_of(all, [&](const std::string& each) { return each.at(i) == '='; }))
      continue;
    backend::Queue& queue = storage.context().queue();
    std::string bytes(storage.bytes(), '\0');
    if (world.rank() == 0) queue.download(bytes.data(), storage.address(), storage.bytes());
    world.broadcast(place, bytes.data(), storage.bytes(), 0);
    if (world.rank() != 0) queue.upload(storage.address(), bytes.data(), storage.bytes());
  }
}

std::uint64_t agree_on_run(const std::string& digest, std::uint64_t own_way,
                           std::span<const std::shared_ptr<Storage>> replicas) {
  distributed::World* const world = distributed::process_world();
  if (!world) fail<UnsupportedError>("a forked process cannot run a program that the ranks share");
  const bool has_changed = !std::ranges::all_of(replicas, &Storage::is_replicated);
  std::vector<std::uint64_t> ways = world->poll(kStep, digest, own_way << 1 | has_changed);
  if (std::ranges::any_of(ways, [](std::uint64_t vote) { return (vote & 1) != 0; }))
    take_first_ranks(*world, kStep, replicas);
  for (std::uint64_t& way : ways) way >>= 1;
  // NCCL requires that all ranks record together, and replay what they recorded together.
  const auto [least, most] = std::ranges::minmax(ways);
  return least == kRecord || least == most ? least : kDirectly;
}

}  // namespace tindra::runtime
