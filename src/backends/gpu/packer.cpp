#include "backends/gpu/packer.h"

#include <algorithm>
#include <map>

#include "core/vectors.h"

namespace tindra::gpu {
namespace {

using backend::kNone;

// The launches of earlier kernels that may stand in for one of a new kernel.
constexpr std::size_t kMostStandIns = 2;

}  // namespace

// A large part gains nothing from sharing, and would be held to the others' use of registers.
Packer::Packer(KernelLibrary& library, const backend::DeviceProperties& properties)
    : library_(library), most_shared_blocks_(std::max(8 * properties.multiprocessors, 256)) {}

std::vector<PackedLaunch> Packer::pack(const StageSource& stage, backend::CompileContext* context) {
  Packing packing{context, {}};
  for (const std::deque<KernelSource>& pass : stage.passes()) pack_pass(pass, packing);
  return std::move(packing.launches);
}

void Packer::pack_pass(const std::deque<KernelSource>& pass, Packing& packing) {
  Group all;
  std::vector<Group> groups;  // As they would best be launched.
  struct Open {
    std::vector<const KernelSource*> small;
    std::size_t group = 0;
  };
  std::map<int, Open> by_cluster;  // All of a launch's clusters are of one size.
  for (const KernelSource& kernel : pass) {
    if (!kernel.can_share()) {
      packing.launches.push_back(request(kernel));
      continue;
    }
    Guest& guest = all.emplace_back(Guest{&kernel, kNone});
    if (packing.context)
      guest.text = texts_.try_emplace(kernel.text(), static_cast<int>(texts_.size())).first->second;
    if (kernel.grid().blocks > most_shared_blocks_) {
      groups.push_back({guest});
      continue;
    }
    auto& [small, open] = by_cluster[kernel.cluster()];
    if (small.empty() || !KernelSource::has_room(small)) {
      small.clear();
      open = groups.size();
      groups.emplace_back();
    }
    small.push_back(&kernel);
    groups[open].push_back(guest);
  }
  // Parts that have grown may stay with their old neighbours, which saves launches.
  if (groups.size() > 1 && reuse(all, groups.size(), packing)) return;
  for (const Group& group : groups) {
    if (!reuse(group, kMostStandIns, packing))
      packing.launches.push_back(join(group, packing.context));
  }
}

PackedLaunch Packer::request(const KernelSource& kernel) {
  PackedLaunch launch{.function = &library_.request(kernel.label(), kernel.text()),
                      .grid = kernel.grid(),
                      .count = kernel.launches(),
                      .words = kernel.words(),
                      .work = kernel.work()};
  for (const KernelSource::Parameter& parameter : kernel.parameters())
    launch.buffers.push_back(parameter.buffer);
  return launch;
}

PackedLaunch Packer::join(const Group& group, backend::CompileContext* context) {
  std::vector<const KernelSource*> parts;
  for (const Guest& guest : group) parts.push_back(guest.source);
  std::vector<KernelSource::Binding> places;
  const KernelSource kernel = KernelSource::join(parts, places);
  PackedLaunch launch = request(kernel);
  if (!context) return launch;
  const FunctionHandle* function = launch.function;
  const auto number = std::ranges::find(hosts_, function, &Host::function) - hosts_.begin();
  if (number == std::ssize(hosts_)) {
    hosts_.push_back(
        {function, kernel.shared_bytes(), kernel.parameters().size(), kernel.words().size(), {}});
    for (std::size_t i = 0; i < group.size(); ++i)
      hosts_.back().slots.push_back({group[i].text, std::move(places[i])});
  }
  position_of(context->kernels, static_cast<int>(number));
  return launch;
}

bool Packer::reuse(Group guests, std::size_t most, Packing& packing) const {
  if (!packing.context) return false;
  std::vector<PackedLaunch> found;
  while (!guests.empty()) {
    if (found.size() == most) return false;
    // The host that leaves fewest guests, and then the smallest.
    const Host* best = nullptr;
    std::pair least(guests.size(), std::size_t{0});
    for (const int number : std::span(packing.context->kernels).first(packing.context->earlier)) {
      Group left = guests;
      seat(hosts_[number], left);
      const std::pair cost(left.size(), hosts_[number].slots.size());
      if (cost < least) std::tie(least, best) = std::pair(cost, &hosts_[number]);
    }
    if (!best) return false;
    found.push_back(seat(*best, guests));
  }
  extend(packing.launches, found);
  return true;
}

PackedLaunch Packer::seat(const Host& host, Group& guests) const {
  PackedLaunch launch{.function = host.function,
                      .buffers = std::vector(host.parameters, kNone),
                      .words = std::vector<std::uint32_t>(host.words)};
  for (const auto& [text, place] : host.slots) {
    if (place.first_block) launch.words[*place.first_block] = launch.grid.blocks;
    const auto guest = std::ranges::find_if(guests, [&, &at = place,
                                                     wanted = text](const Guest& g) {
      if (g.text != wanted || !suits(host, *g.source)) return false;
      // Parts that had a buffer in common have one parameter for it.
      return std::ranges::equal(at.parameters, g.source->parameters(), [&](int i, const auto& p) {
        return launch.buffers[i] == kNone || launch.buffers[i] == p.buffer;
      });
    });
    if (guest == guests.end()) continue;
    const KernelSource& part = *guest->source;
    guests.erase(guest);
    for (std::size_t i = 0; i < place.parameters.size(); ++i)
      launch.buffers[place.parameters[i]] = part.parameters()[i].buffer;
    std::ranges::copy(part.words(), launch.words.data() + place.first_word);
    launch.grid.blocks += part.grid().blocks;
    launch.grid.threads = part.threads();
    launch.grid.starts_early = part.grid().starts_early;
    extend(launch.work, part.work());
  }
  // Nothing touches the buffers of an empty slot, but they must be valid.
  std::ranges::replace(launch.buffers, kNone, kFault);
  return launch;
}

// Its neighbours may leave a part fewer blocks on each multiprocessor, which costs more the longer
// it runs. Those with much shared memory, such as matmuls, also have most registers.
bool Packer::suits(const Host& host, const KernelSource& part) const {
  constexpr int64_t kLittleShared = 2048;
  const bool is_light = host.shared_bytes <= std::max(part.shared_bytes(), kLittleShared);
  return host.slots.size() == 1 || part.grid().blocks <= (is_light ? 16 : 2) * most_shared_blocks_;
}

}  // namespace tindra::gpu
