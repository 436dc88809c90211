/// Several processes that run one program, each on its own device: see docs/guides/distributed.md.
///
/// A process is one of several ranks if `TINDRA_DISTRIBUTE=data` is set and `mpirun` or `srun`
/// started it. Otherwise it is rank 0 of 1, and all of this works without MPI. But for `rank` and
/// `size`, every rank must make the same calls in the same order, with the same shapes and types.
#pragma once

#include <cstdint>

#include "tindra/array.h"

namespace tindra::distributed {

/// This process's number, from 0.
int rank();
/// The number of ranks.
int size();
/// Waits until every rank has come here.
void barrier();

enum class Reduction : std::uint8_t { Sum, Mean, Max, Min };

/// Combines the ranks' arrays element by element. Every rank gets the same bits.
Array all_reduce(const Array& x, Reduction reduction = Reduction::Sum);
/// The array of rank `root`.
Array broadcast(const Array& x, int root = 0);
/// The ranks' arrays in their order, along a new first axis.
Array all_gather(const Array& x);

/// Returns `batch`, which must be the same on every rank, and inside `jit` lets the ranks divide
/// the work on it by its first axis. The function's results stay those of one process.
Array split(const Array& batch);

/// While one lives, this thread works as a process on its own would: it is rank 0 of 1.
class Local {
 public:
  Local();
  ~Local();
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
};

}  // namespace tindra::distributed
