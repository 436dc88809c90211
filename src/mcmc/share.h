// One rank's share of a run's chains.
#pragma once

#include <chrono>

#include "core/function_ref.h"
#include "distributed/world.h"
#include "mcmc/chains.h"

namespace tindra::mcmc {

// Initial values are often drawn at random, and so differ between the ranks.
void take_first_ranks_starts(Chains& chains, distributed::World& world);

class Share {
 public:
  // Without a `world` it is all of them. It refuses ranks whose models or options differ.
  Share(const Model& model, Chains& all, distributed::World* world);

  // There may be none.
  [[nodiscard]] Chains& own() { return own_ ? *own_ : all_; }

  // Now and then brings the counts of all chains up to date and calls `report`, which says whether
  // to go on. Returns whether every rank's did.
  bool confer(FunctionRef<bool()> report);
  // Brings the whole of every chain up to date.
  void gather();

 private:
  [[nodiscard]] int64_t first_of(int rank) const { return all_.size() * rank / world_->size(); }
  // Each has so many bytes for each chain.
  void exchange(void* all, const void* own, int64_t bytes) const;

  Chains& all_;
  distributed::World* world_;
  std::optional<Chains> own_;
  std::chrono::steady_clock::time_point conferred_ = std::chrono::steady_clock::now();
};

}  // namespace tindra::mcmc
