// An optimizer's rule and its state.
#pragma once

#include <functional>
#include <map>

#include "nn/settings.h"
#include "tindra/nn/optimizers.h"

namespace tindra::nn {

// A weight's moments, and the step that changes them.
struct UpdateRule {
  struct Step {
    Array gradient;
    Array rate;
    Array number;  // From 1.
    const Variables& moments;
  };
  // Keras lists the moments block by block. A block has this many for each weight in turn.
  std::vector<std::size_t> blocks;
  // What to subtract from the weight.
  std::function<Array(const Step&)> change;
};

class detail::OptimizerState {
 public:
  explicit OptimizerState(Settings settings);

  void apply(const Arrays& gradients, const Variables& weights);
  // The count, the rate and the moments of `weights`, in Keras's order. Missing ones are made.
  Variables variables_for(const Variables& weights);
  [[nodiscard]] const Variables& weights_seen() const { return weights_; }
  [[nodiscard]] Json describe() const;

  const Variable iterations, rate;

 private:
  const Variables& moments_of(const Variable& weight);
  [[nodiscard]] Arrays clipped(Arrays gradients) const;

  std::string class_name_;
  Json settings_;
  UpdateRule rule_;
  std::optional<double> weight_decay_;
  Clipping clip_;
  Variables weights_;  // It keeps the keys of `moments_` alive.
  std::map<const void*, Variables> moments_;
};

// From Keras's description of one.
Optimizer optimizer_from(const Json& object);

}  // namespace tindra::nn
