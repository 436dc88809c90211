// Seeds, and the first values of weights.
#pragma once

#include "tindra/nn/layer.h"

namespace tindra::nn {

// Advances `state`, and returns well-mixed bits. It is SplitMix64.
std::uint64_t next_bits(std::uint64_t& state);
// The next of this thread's seeds.
std::uint64_t next_seed();

// An initializer from a file. It is checked only if it is drawn from.
Initializer initializer_from(const Json& config);
Array initial_value(const Initializer& initializer, const Shape& shape, DType dtype);

// While one lives, this thread's new weights are zeros, for a file's values to replace.
class SkipInitializers {
 public:
  SkipInitializers();
  ~SkipInitializers();
  SkipInitializers(const SkipInitializers&) = delete;
  SkipInitializers& operator=(const SkipInitializers&) = delete;

 private:
  bool outer_;
};

}  // namespace tindra::nn
