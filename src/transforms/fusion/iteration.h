// One iteration of a loop, and its values over all iterations.
#pragma once

#include <string>
#include <unordered_set>

#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::transforms {

// Thrown, and caught before it leaves this folder, where a loop cannot be fused.
struct Unfusable {
  std::string why;
};

// What a reason calls a node, such as "a slice".
std::string kind_of(const ir::Node& node);

// A set of carries, by their numbers.
using CarrySet = std::uint64_t;
constexpr std::size_t kMostCarries = 64;

class Iteration {
 public:
  // Takes what ir::scan takes, with at most kMostCarries carries.
  Iteration(const ir::ScanLayout& layout, const ir::Values& first, const ir::Values& inputs,
            const ir::Values& parameters, const ir::Values& results);

  [[nodiscard]] bool varies(const ir::Value& x) const { return depends_.contains(x.get()); }
  [[nodiscard]] CarrySet carries_in(const ir::Value& x) const {
    return varies(x) ? depends_.at(x.get()) : 0;
  }

  // `x` at every iteration, along a new first axis. The cycles that it comes from must have been
  // given.
  ir::Value stacked(const ir::Value& x);
  void give(const ir::Value& x, ir::Value stack) { stacks_[x.get()] = std::move(stack); }

  int64_t length;
  bool reverse;
  ir::Values initial, carries, next, outputs;
  ir::Values order;           // The nodes that vary, each after its inputs.
  int64_t stacked_bytes = 0;  // What `stacked` has computed for each iteration.

 private:
  ir::NodeMap<CarrySet> depends_;
  ir::NodeMap<ir::Value> stacks_;
};

// Carries that depend on each other.
struct Cycle {
  std::vector<std::size_t> carries;
  std::unordered_set<const ir::Node*> nodes;  // All that lie between the old carries and the new.
  int64_t rows = 1;                           // Its batch.
  bool has_products = false;
  // If set, one flag for each row: where it is false, every carry stays as it is.
  ir::Value mask;
  // Each carry's new value, where the mask is true. Then the other nodes that are needed outside.
  ir::Values exports;
};

struct CycleResults {
  ir::Values stacks;  // Of each export. A masked turn repeats the last, or is zeros before any.
  ir::Values finals;
};

}  // namespace tindra::transforms
