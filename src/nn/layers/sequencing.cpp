// The inputs, results and carried states of a recurrent layer.
#include "core/text.h"
#include "core/vectors.h"
#include "nn/layers/recurrent.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::nn {

Sequencing::Sequencing(Settings& settings)
    : Builtin(settings), is_cell_(settings.class_name().find("Cell") != std::string::npos) {
  if (is_cell_) return;
  return_sequences_ = settings.flag("return_sequences", false);
  return_state_ = settings.flag("return_state", false);
  is_stateful_ = settings.flag("stateful", false);
  options_.go_backwards = settings.flag("go_backwards", false);
  options_.zero_output_for_mask = settings.flag("zero_output_for_mask", false);
  settings.ignore({"unroll"});
}

void Sequencing::declare_states(const Shape& widths) {
  state_widths_ = widths;
  if (is_stateful_) Access::state(*this).state_widths = widths;
}

Variables Sequencing::carried(const Array& x) const {
  if (!is_stateful_ || Probing::is_on()) return {};
  const Variables& states = Access::state(*this).states;
  if (states.empty()) fail("it is stateful, so it must be in a model whose Input has a batch size");
  const int64_t rows = x.ndim() ? x.shape()[0] : 0, expected = states[0].shape()[0];
  if (rows != expected) {
    fail("received a batch of ", rows, " rows, but it is stateful, so every batch must have the ",
         expected, " of its model's Input, the last one too");
  }
  return states;
}

Tensors Sequencing::call(const Tensors& inputs, Pass& pass) {
  if (is_cell_) fail<UnsupportedError>("a cell is supported only inside an RNN");
  const Variables states = carried(inputs[0].values);
  RecurrentOptions options = options_;
  options.mask = inputs[0].mask;
  for (const Tensor& state : part(inputs, 1)) options.initial_state.push_back(state.values);
  if (options.initial_state.empty()) {
    for (const Variable& state : states) options.initial_state.push_back(state.value());
  }
  const RecurrentResult result = run(inputs[0].values, options, pass);
  for (std::size_t i = 0; i < states.size(); ++i)
    states[i].assign(stop_gradient(astype(result.state[i], dtype())));
  Tensors results = {{computed(result.output)}};
  if (return_sequences_) results = {{computed(result.sequence), options.mask}};
  for (const Array& state : return_state_ ? result.state : Arrays{})
    results.push_back({computed(state)});
  return results;
}

bool is_recurrent(const Layer& layer) {
  const auto* sequencing = dynamic_cast<const Sequencing*>(&Access::base(layer));
  return sequencing && !sequencing->is_cell();
}

}  // namespace tindra::nn
