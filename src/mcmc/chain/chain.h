// The host's side of the chain that the .inc files beside this one define.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tindra/dtype.h"

namespace tindra::mcmc::chain {

using u8 = std::uint8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using f32 = float;

// NOLINTBEGIN(modernize-use-using)
#define DEVICE inline
#include "mcmc/chain/state.inc"
#undef DEVICE
// NOLINTEND(modernize-use-using)

// One chain's share of a run. Untyped memory holds the run's floats.
struct Place {
  const Form* form;
  const Settings* settings;
  const u8* schedule;
  Counts* counts;
  void* memory;
  void* position;
  void* rows;
};

// Where the model leaves its value at a position.
struct Evaluation {
  const void* lp;
  const void* gradient;
  const void* values;
};

// What a user can set before a chain starts, and read when it has stopped.
struct Tuning {
  std::vector<double> position;  // At the start, NaN where it is to be random.
  std::vector<double> scale;     // A diagonal, or a matrix column by column.
  double step_size = 1;
};

// The chain's functions for one float type.
struct Machine {
  i64 (*memory_size)(const Form& form);  // In floats.
  // Requires zeroed memory.
  void (*start)(const Place& place, u64 seed, i64 number, const Tuning& tuning);
  // Returns whether the chain has more to do. An idle one is left alone.
  bool (*advance)(const Place& place, const Evaluation& evaluation);
  Tuning (*tuning)(const Place& place, bool with_scale);
};

const Machine& machine(DType dtype);

// All the .inc files, for a GPU kernel.
std::string source();

}  // namespace tindra::mcmc::chain
