// The layers are plain scans, which the compiler fuses as it would a user's own.
#include "nn/recurrence.h"

#include <array>

#include "array/named.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::nn {
namespace {

struct Step {
  Arrays from_input, from_state;  // Gates, with their biases.
  const Arrays& states;
  const RecurrentOptions& options;
  // The product of a state for one gate alone.
  const std::function<Array(const Array&, int64_t)>& project;

  [[nodiscard]] Array activate(const Array& x) const {
    return options.activation ? options.activation(x) : tanh(x);
  }
  [[nodiscard]] Array gate(std::size_t number) const {
    const Array x = from_input[number] + from_state[number];
    return options.recurrent_activation ? options.recurrent_activation(x) : sigmoid(x);
  }
};

Arrays lstm_step(const Step& s) {
  const Array c =
      s.gate(1) * s.states[1] + s.gate(0) * s.activate(s.from_input[2] + s.from_state[2]);
  return {s.gate(3) * s.activate(c), c};
}

Arrays gru_step(const Step& s) {
  const Array update = s.gate(0);
  const Array candidate = s.activate(s.from_input[2] + s.gate(1) * s.from_state[2]);
  return {update * s.states[0] + (1 - update) * candidate};
}

Arrays gru_reset_before_step(const Step& s) {
  const Array update = s.gate(0);
  const Array candidate = s.activate(s.from_input[2] + s.project(s.gate(1) * s.states[0], 2));
  return {update * s.states[0] + (1 - update) * candidate};
}

Arrays simple_step(const Step& s) { return {s.activate(s.from_input[0] + s.from_state[0])}; }

struct CellKind : CellShape {
  std::string_view name;
  Arrays (*step)(const Step&);
};

// In the order of `Cell`.
constexpr std::array<CellKind, 4> kCells = {{{{4, 1, 2}, "lstm", lstm_step},
                                             {{3, 2, 1}, "gru", gru_step},
                                             {{3, 1, 1}, "gru", gru_reset_before_step},
                                             {{1, 1, 1}, "rnn", simple_step}}};

void check_arguments(const CellKind& kind, const Array& inputs, const RecurrentWeights& weights,
                     const RecurrentOptions& options) {
  const DType dtype = inputs.dtype();
  const Shape& shape = inputs.shape();
  if (!is_floating(dtype))
    fail<TypeError>(kind.name, ": received inputs of ", dtype, ", expected floats");
  if (inputs.ndim() != 3) {
    fail(kind.name, ": received inputs of shape ", shape, ", expected ",
         options.time_major ? "(steps, batch, features)" : "(batch, steps, features)");
  }
  if (weights.recurrent_kernel.ndim() != 2 || weights.recurrent_kernel.size() == 0) {
    fail(kind.name, ": received a recurrent kernel of shape ", weights.recurrent_kernel.shape(),
         ", expected (units, ", kind.gates, " * units)");
  }
  if (!options.initial_state.empty() && options.initial_state.size() != kind.states) {
    fail(kind.name, ": received ", options.initial_state.size(), " initial states, expected ",
         kind.states);
  }
  if (options.mask && options.lengths)
    fail(kind.name, ": received both a mask and lengths, expected one of them");
  if (options.lengths && !is_integer(options.lengths->dtype()))
    fail<TypeError>(kind.name, ": received lengths of ", options.lengths->dtype(),
                    ", expected integers");
  const auto check = [&](std::string_view what, const std::optional<Array>& x,
                         const ir::Type& type) {
    if (x && x->shape() != type.shape) {
      fail(kind.name, ": received ", what, " of shape ", x->shape(), ", expected ", type.shape,
           " for inputs of shape ", shape);
    }
    if (x && x->dtype() != type.dtype)
      fail<TypeError>(kind.name, ": received ", what, " of ", x->dtype(), ", expected ",
                      type.dtype);
  };
  const int64_t batch = shape[options.time_major];
  const int64_t units = weights.recurrent_kernel.shape()[0];
  const int64_t width = kind.gates * units;
  check("a mask", options.mask, {DType::Bool, {shape[0], shape[1]}});
  if (options.lengths) check("lengths", options.lengths, {options.lengths->dtype(), {batch}});
  check("a kernel", weights.kernel, {dtype, {shape[2], width}});
  check("a recurrent kernel", weights.recurrent_kernel, {dtype, {units, width}});
  check("a bias", weights.bias,
        {dtype, kind.bias_rows == 1 ? Shape{width} : Shape{kind.bias_rows, width}});
  for (const Array& state : options.initial_state)
    check("an initial state", state, {dtype, {batch, units}});
}

// Between the caller's layout and (steps, batch, ...), either way.
Array by_time(const Array& x, const RecurrentOptions& options) {
  return options.time_major ? x : moveaxis(x, 0, 1);
}

// As (steps, batch), or nothing.
Arrays step_mask(const CellKind& kind, const RecurrentOptions& options, int64_t steps) {
  if (options.mask) return {by_time(*options.mask, options)};
  if (!options.lengths) return {};
  const Array lengths =
      array_of(ir::check_index(node_of(*options.lengths), 0, steps + 1,
                               cat(kind.name, ": a length is not from 0 to the number of steps")));
  return {array_of(ir::reshape(ir::iota(steps), {steps, 1})) < lengths};
}

// The name of the one function of each element that takes `x` to `y`, such as "tanh", or "".
std::string name_of_function(const Array& x, const Array& y) {
  if (node_of(x) == node_of(y)) return "linear";
  const ir::Value& node = node_of(y)->op == ir::Op::Get ? node_of(y)->inputs[0] : node_of(y);
  const bool is_plain = has(node->op, ir::kTabled) || ir::name_of(*node) == "relu";
  return std::string(is_plain && node->inputs == ir::Values{node_of(x)} ? ir::name_of(*node) : "");
}

// The last output, the sequence and the states.
Arrays decompose(Cell cell, const Array& inputs, const RecurrentWeights& weights,
                 const RecurrentOptions& options, const GateMasks& masks) {
  const CellKind& kind = kCells[static_cast<std::size_t>(cell)];
  const Array xs = by_time(inputs, options);
  const int64_t batch = xs.shape()[1], units = weights.recurrent_kernel.shape()[0];
  const Array nothing = zeros({batch, units}, inputs.dtype());
  const auto columns = [&](const Array& x, int64_t first, int64_t count) {
    return array_of(ir::slice_axis(node_of(x), 1, first * units, count * units));
  };
  // `count` gates from `first` on, of the input (side 0) or of the state (side 1).
  const auto product = [&](int64_t side, const Array& x, int64_t first, int64_t count) {
    const Arrays& factors = side ? masks.state : masks.input;
    const Array kept = factors.empty() ? x : x * factors[factors.size() > 1 ? first : 0];
    Array result =
        matmul(kept, columns(side ? weights.recurrent_kernel : weights.kernel, first, count));
    if (!weights.bias || side >= kind.bias_rows) return result;
    const ir::Value rows =
        ir::reshape(node_of(*weights.bias), {kind.bias_rows, kind.gates * units});
    return result + columns(array_of(ir::slice_axis(rows, 0, side, 1)), first, count);
  };
  const auto gates = [&](int64_t side, const Array& x) {
    const bool apart = (side ? masks.state : masks.input).size() > 1;
    const int64_t count = kind.gates - (side && cell == Cell::GruResetBefore);
    const Array together = product(side, x, 0, count);
    Arrays parts;
    for (int64_t g = 0; g < count; ++g)
      parts.push_back(apart ? product(side, x, g, 1) : columns(together, g, 1));
    return parts;
  };
  const std::function project = [&](const Array& x, int64_t g) { return product(1, x, g, 1); };
  // The carry is the states and then the last output.
  const auto iteration = [&](const Arrays& carry, const Arrays& step) {
    Arrays next = kind.step({gates(0, step[0]), gates(1, carry[0]), carry, options, project});
    next.push_back(next[0]);
    for (std::size_t i = 0; step.size() > 1 && i < next.size(); ++i) {
      const bool zeroed = i == kind.states && options.zero_output_for_mask;
      next[i] = where(reshape(step[1], {batch, 1}), next[i], zeroed ? nothing : carry[i]);
    }
    return Scanned{next, {next.back()}};
  };
  Arrays initial = options.initial_state;
  initial.resize(kind.states + 1, nothing);
  const Scanned scanned =
      scan(iteration, initial, joined(Arrays{xs}, step_mask(kind, options, xs.shape()[0])),
           {.reverse = options.go_backwards});
  const Array sequence = by_time(scanned.outputs[0], options);
  return joined(
      Arrays{scanned.carry.back(),
             options.go_backwards ? flip(sequence, options.time_major ? 0 : 1) : sequence},
      part(scanned.carry, 0, kind.states));
}

}  // namespace

CellShape shape_of(Cell cell) { return kCells[static_cast<std::size_t>(cell)]; }

RecurrentResult recur(Cell cell, const Array& inputs, const RecurrentWeights& weights,
                      const RecurrentOptions& options, const GateMasks& masks) {
  const CellKind& kind = kCells[static_cast<std::size_t>(cell)];
  check_arguments(kind, inputs, weights, options);
  Named named(kind.name);
  const Array x = named.operand("x", inputs);
  const RecurrentWeights own_weights{named.operand("kernel", weights.kernel),
                                     named.operand("recurrent_kernel", weights.recurrent_kernel),
                                     named.operand("bias", weights.bias)};
  RecurrentOptions own = options;
  own.mask = named.operand("mask", options.mask);
  own.lengths = named.operand("lengths", options.lengths);
  for (Array& state : own.initial_state) state = named.operand("initial_state", state);
  GateMasks own_masks = masks;
  for (Array& factor : own_masks.input) factor = named.operand("input_dropout", factor);
  for (Array& factor : own_masks.state) factor = named.operand("state_dropout", factor);

  // The activations' names are found as the loop is traced.
  std::string activation = "tanh", recurrent_activation = "sigmoid";
  const auto noting = [](const GateFunction& f, std::string& name) -> GateFunction {
    if (!f) return f;
    return [&](const Array& gate) {
      Array result = f(gate);
      name = name_of_function(gate, result);
      return result;
    };
  };
  own.activation = noting(options.activation, activation);
  own.recurrent_activation = noting(options.recurrent_activation, recurrent_activation);
  const Arrays decomposed = decompose(cell, x, own_weights, own, own_masks);
  const Arrays results =
      named.finish(decomposed, Json::object({{"go_backwards", options.go_backwards},
                                             {"time_major", options.time_major},
                                             {"zero_output_for_mask", options.zero_output_for_mask},
                                             {"reset_after", cell == Cell::Gru},
                                             {"activation", activation},
                                             {"recurrent_activation", recurrent_activation}}));
  return {results[0], results[1], part(results, 2)};
}

RecurrentResult lstm(const Array& inputs, const RecurrentWeights& weights,
                     const RecurrentOptions& options) {
  return recur(Cell::Lstm, inputs, weights, options);
}

RecurrentResult gru(const Array& inputs, const RecurrentWeights& weights,
                    const RecurrentOptions& options) {
  return recur(Cell::Gru, inputs, weights, options);
}

}  // namespace tindra::nn
