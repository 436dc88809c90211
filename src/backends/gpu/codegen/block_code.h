// A whole graph as statements for one block: its loops, reductions and gathers included, with a
// barrier where a program would have a launch.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/driver.h"
#include "ir/node.h"

namespace tindra::gpu {

// Bytes in global memory, as an expression of type `GLOBAL char*`, aligned for what they hold.
using Places = std::vector<std::string>;

// The graphs that one writer is given run one after another, and share their temporary memory. The
// kernel supplies `LOCAL char* shared_pool`, `GLOBAL char* global_pool` and `GLOBAL i32* fault`,
// the macros of shuffles.h, and `bool gave_up`, which an endless loop sets.
class BlockWriter {
 public:
  // `threads` is a power of two.
  BlockWriter(const backend::DeviceProperties& properties, int threads, int64_t most_shared_bytes);

  // The statements need their arguments to be visible to all threads, and so leave their results.
  std::string write(const ir::Graph& graph, const Places& arguments, const Places& results);

  [[nodiscard]] int64_t shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] int64_t global_bytes() const { return global_bytes_; }

 private:
  class Scope;

  backend::DeviceProperties properties_;
  int threads_;
  int64_t most_shared_bytes_;
  int64_t shared_bytes_ = 0, global_bytes_ = 0;
};

}  // namespace tindra::gpu
