#include "mcmc/share.h"

#include <cstring>

#include "array/contexts.h"
#include "core/text.h"
#include "mcmc/probe.h"

namespace tindra::mcmc {
namespace {

constexpr std::string_view kSampling = "mcmc.sample";

// It tells one model and its data from another: the sum of the log density where the first few
// chains are, of those at which the model has one.
double density_somewhere(const Model& model, const Chains& chains) {
  constexpr int64_t kMostPoints = 4;
  const auto lock = lock_engine();
  double total = 0;
  try {
    Probe probe(model);
    for (int64_t i = 0; i < std::min(chains.size(), kMostPoints); ++i) {
      std::vector<double> position = chains.tuning(i).position;
      // A start that is given is often zero, where the data may drop out of the density.
      for (std::size_t k = 0; k < position.size(); ++k)
        position[k] += std::sin(static_cast<double>(k + 1)) / 8;
      if (const double lp = probe.move_to(position); std::isfinite(lp)) total += lp;
    }
  } catch (const Error&) {
    return total;
  }
  return total;
}

void require_same_run(const Model& model, const Chains& chains, distributed::World& world) {
  const chain::Settings& s = chains.settings;
  world.meet(kSampling, cat(chains.size(), ' ', chains.memory_bytes, ' ', chains.row_size(), ' ',
                            s.warmup, ' ', s.draws, ' ', s.thin, ' ', s.steps, ' ', s.target, ' ',
                            s.jitter, ' ', chains.form.method, ' ', chains.counts[0].key));
  const double own = density_somewhere(model, chains);
  double first = own;
  world.broadcast(kSampling, &first, sizeof first, 0);
  const double tolerance = (model.dtype == DType::Float32 ? 1e-4 : 1e-9) * (1 + std::abs(first));
  const auto differs = world.poll(kSampling, "densities", std::abs(own - first) > tolerance);
  const auto other = std::ranges::find(differs, 1);
  if (other == differs.end()) return;
  fail("sample: the log densities of rank 0 and rank ", other - differs.begin(),
       " differ. The ranks pool their chains, so each needs the same model and all of the data");
}

}  // namespace

void take_first_ranks_starts(Chains& chains, distributed::World& world) {
  for (std::vector<char>* bytes : {&chains.memory, &chains.positions})
    world.broadcast(kSampling, bytes->data(), std::ssize(*bytes), 0);
}

Share::Share(const Model& model, Chains& all, distributed::World* world)
    : all_(all), world_(world) {
  if (!world) return;
  require_same_run(model, all, *world);
  const int64_t first = first_of(world->rank());
  own_.emplace(all, first, first_of(world->rank() + 1) - first);
}

void Share::exchange(void* all, const void* own, int64_t bytes) const {
  for (int rank = 0; rank < world_->size(); ++rank) {
    const int64_t size = (first_of(rank + 1) - first_of(rank)) * bytes;
    if (size == 0) continue;
    char* const part = static_cast<char*>(all) + first_of(rank) * bytes;
    if (rank == world_->rank()) std::memcpy(part, own, size);
    world_->broadcast(kSampling, part, size, rank);
  }
}

bool Share::confer(FunctionRef<bool()> report) {
  // Long beside a spell of work, which is how long one rank may wait for another.
  constexpr std::chrono::milliseconds kBetweenMeetings(400);
  if (!world_) return report();
  if (!own().are_over() && std::chrono::steady_clock::now() < conferred_ + kBetweenMeetings)
    return true;
  exchange(all_.counts.data(), own().counts.data(), sizeof(chain::Counts));
  const std::vector<std::uint64_t> votes = world_->poll(kSampling, "go on", report());
  conferred_ = std::chrono::steady_clock::now();
  return std::ranges::count(votes, 0) == 0;
}

void Share::gather() {
  if (!world_) return;
  exchange(all_.counts.data(), own().counts.data(), sizeof(chain::Counts));
  exchange(all_.memory.data(), own().memory.data(), all_.memory_bytes);
  exchange(all_.positions.data(), own().positions.data(), all_.form.dimension * all_.float_bytes());
  exchange(all_.rows->address().pointer(), own().rows->address().pointer(),
           all_.settings.draws * all_.row_size() * all_.float_bytes());
}

}  // namespace tindra::mcmc
