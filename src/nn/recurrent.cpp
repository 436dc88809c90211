#include "tindra/recurrent.h"

#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/recurrence.h"

namespace tindra::nn {
namespace {

using namespace ir;

// One unit's view of a step. Every value is a scalar.
struct Step {
  Values from_input;
  Values from_state;
  Values biases;
  Values states;
  const RecurrentOptions& options;

  [[nodiscard]] static Value apply(const Activation& f, Op otherwise, const Value& x) {
    return f ? node_of(f(array_of(x))) : unary(otherwise, x);
  }
  [[nodiscard]] Value activate(const Value& x) const {
    return apply(options.activation, Op::Tanh, x);
  }
  [[nodiscard]] Value gate(const Value& x) const {
    return apply(options.recurrent_activation, Op::Sigmoid, x);
  }
};

Value add(const Value& a, const Value& b) { return binary(Op::Add, a, b); }
Value multiply(const Value& a, const Value& b) { return binary(Op::Mul, a, b); }

// The bias goes to the input's gate first: a kernel can add those before the state's is ready.
Value from_input(const Step& s, std::size_t gate) {
  return add(s.from_input[gate], s.biases[gate]);
}

Values lstm_step(const Step& s) {
  const auto sum = [&](std::size_t gate) { return add(from_input(s, gate), s.from_state[gate]); };
  const Value c =
      add(multiply(s.gate(sum(1)), s.states[1]), multiply(s.gate(sum(0)), s.activate(sum(2))));
  return {multiply(s.gate(sum(3)), s.activate(c)), c};
}

Values gru_step(const Step& s) {
  const auto from_state = [&](std::size_t gate) {
    return add(s.from_state[gate], s.biases[3 + gate]);
  };
  const Value update = s.gate(add(from_input(s, 0), from_state(0)));
  const Value reset = s.gate(add(from_input(s, 1), from_state(1)));
  const Value candidate = s.activate(add(from_input(s, 2), multiply(reset, from_state(2))));
  return {add(multiply(update, s.states[0]),
              multiply(binary(Op::Sub, like(update, 1), update), candidate))};
}

struct CellKind {
  std::string_view name;
  int64_t gates;
  int64_t bias_rows;
  std::size_t states;
  Values (*step)(const Step&);
};

[[noreturn]] void refuse_activation(const CellKind& kind) {
  fail<UnsupportedError>(kind.name,
                         ": an activation must be element-wise arithmetic on its "
                         "argument and on scalars, and keep its dtype");
}

// The cell is traced on scalars, where a mean or a norm would pass for element-wise. So `f` is
// first tried on a whole gate.
bool is_elementwise_on(const Type& gate, const Activation& f) {
  if (!f) return true;
  const Trace trace;
  const Value result = node_of(f(array_of(parameter(gate))));
  return std::ranges::all_of(topological_order({result}), [](const Value& x) {
    return x->op == Op::Parameter || x->op == Op::Constant || is_elementwise(x->op) ||
           (is_view(x->op) && !x->traced);
  });
}

std::shared_ptr<const Graph> trace_cell(const CellKind& kind, DType dtype,
                                        const RecurrentOptions& options) {
  const auto scalars = [&](std::size_t count) {
    return parameters_like(Values(count, constant(dtype, 0)));
  };
  const Step step{scalars(kind.gates), scalars(kind.gates), scalars(kind.bias_rows * kind.gates),
                  scalars(kind.states), options};
  const Trace trace;  // An activation's variables show up as parameters, and are refused.
  const Values parameters = joined(step.from_input, step.from_state, step.biases, step.states);
  const Graph cell{parameters, kind.step(step)};
  const bool captures = std::ranges::any_of(topological_order(cell.results), [&](const Value& x) {
    return x->op == Op::Parameter && std::ranges::count(parameters, x) == 0;
  });
  if (captures || !is_cell(cell) || types_of(cell.results) != types_of(step.states)) {
    refuse_activation(kind);
  }
  return close_over(parameters, cell.results, [](const Node&) { return false; }).graph;
}

Values checked_operands(const CellKind& kind, const Array& inputs, const RecurrentWeights& weights,
                        const RecurrentOptions& options) {
  const DType dtype = inputs.dtype();
  if (!is_floating(dtype))
    fail<TypeError>(kind.name, ": received inputs of ", dtype, ", expected floats");
  if (inputs.ndim() != 3) {
    fail(kind.name, ": received inputs of shape ", inputs.shape(),
         ", expected (batch, steps, features)");
  }
  if (weights.recurrent_kernel.ndim() != 2 || weights.recurrent_kernel.size() == 0) {
    fail(kind.name, ": received a recurrent kernel of shape ", weights.recurrent_kernel.shape(),
         ", expected (units, ", kind.gates, " * units)");
  }
  if (!options.initial_state.empty() && options.initial_state.size() != kind.states) {
    fail(kind.name, ": received ", options.initial_state.size(), " initial states, expected ",
         kind.states);
  }
  const auto checked = [&](std::string_view what, const std::optional<Array>& x, const Type& type,
                           double otherwise) {
    if (!x) return full(type, otherwise);
    if (x->shape() != type.shape) {
      fail(kind.name, ": received ", what, " of shape ", x->shape(), ", expected ", type.shape,
           " for inputs of shape ", inputs.shape());
    }
    if (x->dtype() != type.dtype) {
      fail<TypeError>(kind.name, ": received ", what, " of ", x->dtype(), ", expected ",
                      type.dtype);
    }
    return node_of(*x);
  };
  const Shape& shape = inputs.shape();
  const int64_t units = weights.recurrent_kernel.shape()[0];
  const int64_t width = kind.gates * units;
  const Shape bias_shape = kind.bias_rows == 1 ? Shape{width} : Shape{kind.bias_rows, width};
  Values operands{
      node_of(inputs),
      checked("a mask", options.mask, {DType::Bool, {shape[0], shape[1]}}, 1),
      checked("a kernel", weights.kernel, {dtype, {shape[2], width}}, 0),
      checked("a recurrent kernel", weights.recurrent_kernel, {dtype, {units, width}}, 0),
      reshape(checked("a bias", weights.bias, {dtype, bias_shape}, 0),
              {kind.bias_rows * kind.gates, units}),
  };
  for (std::size_t i = 0; i < kind.states; ++i) {
    const auto given =
        options.initial_state.empty() ? std::nullopt : std::optional(options.initial_state[i]);
    operands.push_back(checked("an initial state", given, {dtype, {shape[0], units}}, 0));
  }
  return operands;
}

RecurrentResult run(const CellKind& kind, const Array& inputs, const RecurrentWeights& weights,
                    const RecurrentOptions& options) {
  const Values operands = checked_operands(kind, inputs, weights, options);
  // At least two rows and units, so that no reduction over them can be dropped.
  Type gate = operands[kFirstState]->type;
  for (int64_t& extent : gate.shape) extent = std::max<int64_t>(extent, 2);
  if (!is_elementwise_on(gate, options.activation) ||
      !is_elementwise_on(gate, options.recurrent_activation)) {
    refuse_activation(kind);
  }
  const Values results = recurrence(trace_cell(kind, inputs.dtype(), options), operands,
                                    options.go_backwards, !options.zero_output_for_mask);
  const int64_t steps = inputs.shape()[1];
  const Value sequence =
      options.go_backwards ? slice_axis(results[0], 1, steps - 1, steps, -1) : results[0];

  // The last output comes from the final state, so the sequence need not be stored for it.
  Value output = results[1];
  const bool zero_for_mask = options.zero_output_for_mask && steps > 0;
  if ((options.mask || steps == 0) &&
      (zero_for_mask || uniform_value(operands[kFirstState]) != 0.0)) {
    const Value emitted =
        zero_for_mask ? slice_axis(operands[kMask], 1, options.go_backwards ? 0 : steps - 1, 1)
                      : reduce(Op::Max, operands[kMask], {1});
    output = select(broadcast(reshape(emitted, {inputs.shape()[0], 1}), output->shape()), output,
                    like(output, 0));
  }
  return {array_of(output), array_of(sequence), arrays_of(part(results, 1))};
}

}  // namespace

RecurrentResult lstm(const Array& inputs, const RecurrentWeights& weights,
                     const RecurrentOptions& options) {
  return run({"lstm", 4, 1, 2, lstm_step}, inputs, weights, options);
}

RecurrentResult gru(const Array& inputs, const RecurrentWeights& weights,
                    const RecurrentOptions& options) {
  return run({"gru", 3, 2, 1, gru_step}, inputs, weights, options);
}

}  // namespace tindra::nn
