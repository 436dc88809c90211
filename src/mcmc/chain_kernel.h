// The GPU kernel that gives each chain a block: the model's tail, the chain's step, and the head.
#pragma once

#include "backends/gpu/driver.h"
#include "mcmc/chain/chain.h"
#include "mcmc/split.h"

namespace tindra::mcmc {

// Its buffers are the settings followed by the schedule, the counts, the constants, the exchange,
// the rows and the fault. Its words are the number of chains, and the most steps to take.
struct ChainKernel {
  ChainKernel(const Split& split, const chain::Form& form, int64_t memory_bytes, int64_t chains,
              gpu::Language language, const backend::DeviceProperties& properties);

  // An array with a first axis of chains, at `offset` times their number in the exchange. So the
  // text serves any number.
  struct Region {
    int64_t offset, bytes;
  };

  std::string text;
  int threads;
  std::vector<int64_t> constants;  // The offset of each.
  int64_t constant_bytes = 0;
  Region memory, position;
  std::vector<Region> sent, returned;  // The middle's arguments and results.
  int64_t exchange_bytes = 0;          // For each chain.
};

}  // namespace tindra::mcmc
