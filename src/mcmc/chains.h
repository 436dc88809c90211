// All the chains of a run, as the host holds them between spells of work.
#pragma once

#include "mcmc/chain/chain.h"
#include "mcmc/model.h"
#include "runtime/context.h"

namespace tindra::mcmc {

struct Chains {
  // Checks the options, and puts each chain at its first position.
  Chains(const Model& model, const Options& options);
  // A copy of `earlier` that goes on to `draws` in all.
  Chains(const Chains& earlier, int64_t draws);
  // A copy of `count` of them.
  Chains(const Chains& all, int64_t first, int64_t count);

  [[nodiscard]] int64_t size() const { return std::ssize(counts); }
  [[nodiscard]] int64_t float_bytes() const { return static_cast<int64_t>(itemsize(dtype)); }
  [[nodiscard]] int64_t row_size() const { return int64_t{form.values} + chain::kStatistics; }
  // The draws that every chain has.
  [[nodiscard]] int64_t kept() const;
  // Whether all are done, or one has failed.
  [[nodiscard]] bool are_over() const;

  chain::Place place(int64_t number);
  [[nodiscard]] chain::Tuning tuning(int64_t number, bool with_scale = false) const;
  // Whether every chain's scale is.
  [[nodiscard]] bool are_diagonal() const;

  DType dtype;
  chain::Form form;
  chain::Settings settings;
  std::vector<chain::u8> schedule;
  std::vector<chain::Counts> counts;
  int64_t memory_bytes;  // Of each.
  std::vector<char> memory, positions;
  std::shared_ptr<runtime::Storage> rows;  // (chains, draws, row_size)

 private:
  void make_rows();
  // New rows, with the draws of the chains of `from` that start at `first`.
  void copy_rows(const Chains& from, int64_t first);
};

// Throws for a mistake in `options` that shows without the model.
void check_options(const Options& options);

// A shorter warm-up adapts only the step size.
constexpr std::int64_t kLeastWarmupForMass = 20;

// Whether it has room for a window in which to look for correlations in `span` directions.
bool can_choose_mass(std::int64_t warmup, std::int64_t span);

// What a chain does at the end of each iteration.
std::vector<chain::u8> warmup_schedule(std::int64_t warmup, const chain::Form& form,
                                       bool adapts_mass);

}  // namespace tindra::mcmc
