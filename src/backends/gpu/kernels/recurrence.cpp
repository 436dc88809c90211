// A recurrence as large matrix products around two sweeps.
//
// ForwardSweep takes the inputs times the kernel, the mask, the recurrent kernel, the constants and
// the initial states. It returns the tape's three arrays, the sequence and the final states.
// BackwardSweep takes the tape, the mask, the recurrent kernel's transpose, the constants, and the
// cotangents of the sequence (a scalar where it is zero) and of the final states. It returns the
// cotangents of the input's gates, of the state's gates, of the constants for each row, and of the
// initial states.
//
// The tape's first array is as wide as the gates, so it can take the place of the projected inputs
// and then give its own to their cotangents. Its second has each step's old output, and its third
// whatever else the cell saves.
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sweep.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/cell_passes.h"

namespace tindra::gpu {
namespace {

using namespace ir;
using backend::kNone;
using Names = std::vector<std::string>;

constexpr std::size_t kTapeArrays = 3;

Type per_step(const RecurrenceSizes& s, int64_t values) {
  return {s.dtype, {s.batch, s.steps, values * s.units}};
}

Value as_matrix(const Value& x) {
  return reshape(x, {x->shape()[0] * x->shape()[1], x->shape()[2]});
}

int64_t extra_values(const RecurrenceSizes& s, int64_t saved) {
  return std::max<int64_t>(saved - s.gates, 0) + s.states - 1;
}

// The same node for an operation and for its gradient, so that the two merge.
Values forward_sweep(const Node& node) {
  const RecurrenceSizes s = recurrence_sizes(node);
  const Values& in = node.inputs;
  const Values states = part(in, kFirstState, s.states);
  const Value projected =
      reshape(matmul(as_matrix(in[kInputs]), in[kKernel]), per_step(s, s.gates).shape);
  const int64_t extra = extra_values(s, transforms::split_cell(*node.body, s).saved);
  return make_results(
      Op::ForwardSweep,
      joined(std::vector{projected->type, per_step(s, 1), per_step(s, extra), per_step(s, 1)},
             types_of(states)),
      joined(Values{projected, in[kMask], in[kRecurrentKernel], in[kConstants]}, states),
      sweep_attributes(s), node.body);
}

Values expand_gradient(const Value& node) {
  const RecurrenceSizes s = recurrence_sizes(*node);
  const Values& in = node->inputs;
  const Values tape = part(forward_sweep(*node), 0, kTapeArrays);
  Values cotangents = part(in, kFirstState + s.states);
  if (uniform_value(cotangents[0]) == 0.0) cotangents[0] = constant(s.dtype, 0);
  const Values pulled = make_results(
      Op::BackwardSweep,
      joined(
          std::vector{tape[0]->type, tape[0]->type, Type{s.dtype, {s.batch, s.constants, s.units}}},
          types_of(part(cotangents, 1))),
      joined(tape, Values{in[kMask], matrix_transpose(in[kRecurrentKernel]), in[kConstants]},
             cotangents),
      sweep_attributes(s), node->body);
  const Value to_input = as_matrix(pulled[0]);
  const Value to_state = transforms::split_cell(*node->body, s).gates_share_cotangents
                             ? to_input
                             : as_matrix(pulled[1]);
  return joined(
      Values{reshape(matmul(to_input, matrix_transpose(in[kKernel])), in[kInputs]->shape()),
             matmul(matrix_transpose(as_matrix(in[kInputs])), to_input),
             matmul(matrix_transpose(as_matrix(tape[1])), to_state),
             reduce(Op::Add, pulled[2], {0})},
      part(pulled, 3));
}

Names elements_of(std::string_view array, int64_t count) {
  Names names;
  for (int64_t i = 0; i < count; ++i) names.push_back(cat(array, "[", i, "]"));
  return names;
}

// Names a unit's elements in a sweep's buffers. One that is not stored is "".
class SweepWriter {
 public:
  SweepWriter(WaveSource& wave, const backend::Task& task, bool backward)
      : wave_(wave),
        task_(task),
        backward_(backward),
        s_(sweep_sizes(*task.node)),
        cell_(transforms::split_cell(*task.node->body, s_)),
        tiling_(tile_sweep(s_, cell_.saved, backward, wave.facts()).value()),
        k_(wave.own_kernel(0, static_cast<int>(tiling_.threads))) {}

  void write_forward() {
    const Names states = elements_of("state", s_.states);
    const Names sequence = step_values(result(3), 1);
    const Names tape = tape_values(result(0), result(1), result(2));
    Names products;
    for (int64_t g = 0; g < s_.gates; ++g) products.push_back(cat("PRODUCT(", g, " * H + unit)"));
    const Names projected = read(step_values(operand(0), s_.gates));
    const Names saved = elements_of("saved", cell_.saved);
    const Names constants = load_constants(3);

    declare("state", s_.states);
    declare("old", s_.states);
    declare("saved", cell_.saved);

    for (int64_t i = 0; i < s_.states; ++i) {
      code_.start += assign({states[i]}, row_values(operand(4 + i), 1));
      code_.finish += assign(row_values(result(4 + i), 1), {states[i]});
    }
    code_.start += "vector[unit] = state[0];\n";

    const Names old = elements_of("old", s_.states);
    code_.step = assign(old, states) +
                 scalar_code(cell_.forward, joined(projected, products, constants, old),
                             joined(states, saved)) +
                 "vector[unit] = state[0];\n";
    write(tape, joined(saved, old));
    write(sequence, states);
    // A masked step's old output meets zeros in a product, so it must not be NaN.
    code_.fill = assign(step_values(result(1), 1, "column"), {"0"});
    const std::string held =
        cat("before < 0 ? 0 : ", step_values(result(3), 1, "column", "(u32)before")[0]);
    code_.fill += assign(step_values(result(3), 1, "column"), {s_.hold_output ? held : "0"});
    code_.fill_width = code_.fill.empty() ? 0 : s_.units;
    write_sweep(wave_, k_, s_, backward_, tiling_, task_.operands[1].buffer,
                task_.operands[2].buffer, code_);
  }

  void write_backward() {
    const Names seeds = elements_of("seed", s_.states);
    const Names taped = read(tape_values(operand(0), operand(1), operand(2)));
    const Names gates = elements_of("gate", 2 * s_.gates);
    const Names sums = elements_of("constant_sum", s_.constants);
    const Names constants = load_constants(5);

    declare("seed", s_.states);

    declare("gate", 2 * s_.gates);
    declare("constant_sum", s_.constants);
    declare("to_constant", s_.constants);
    code_.start += assign(sums, Names(s_.constants, "0"));
    code_.finish = assign(row_values(result(2), s_.constants), sums);
    for (int64_t i = 0; i < s_.states; ++i) {
      code_.start += assign({seeds[i]}, row_values(operand(7 + i), 1));
      code_.finish += assign(row_values(result(3 + i), 1), {seeds[i]});
    }

    code_.absorb = "seed[0] += PRODUCT(unit);\n";
    if (!task_.node->inputs[6]->shape().empty()) add_sequence_cotangent();
    code_.step +=
        scalar_code(cell_.backward,
                    joined(part(taped, 0, cell_.saved), constants, part(taped, cell_.saved), seeds),
                    joined(gates, elements_of("to_constant", s_.constants), seeds));
    for (int64_t g = 0; g < s_.gates; ++g)
      code_.step += cat("vector[", g, " * H + unit] = ", gates[s_.gates + g], ";\n");
    for (int64_t c = 0; c < s_.constants; ++c)
      code_.step += cat(sums[c], " += to_constant[", c, "];\n");
    for (std::size_t product = 0; product < 2; ++product) {
      write(step_values(result(product), s_.gates), part(gates, product * s_.gates));
      code_.fill += assign({step_values(result(product), s_.gates, "column")[0]}, {"0"});
    }
    code_.fill_width = s_.gates * s_.units;
    write_sweep(wave_, k_, s_, backward_, tiling_, task_.operands[3].buffer,
                task_.operands[4].buffer, code_);
  }

 private:
  std::string operand(std::size_t i) { return k_.input(task_.operands[i].buffer, s_.dtype); }
  std::string result(std::size_t i) {
    return task_.results[i] == kNone ? "" : k_.output(task_.results[i], s_.dtype);
  }

  // Of a (batch, count * units) buffer.
  static Names row_values(const std::string& buffer, int64_t count) {
    Names names(count);
    for (int64_t i = 0; i < count && !buffer.empty(); ++i)
      names[i] = cat(buffer, "[(row * ", count, " + ", i, ") * H + unit]");
    return names;
  }

  // Of a (batch, steps, count * units) buffer.
  static Names step_values(const std::string& buffer, int64_t count,
                           std::string_view column = "unit", std::string_view nth = "nth") {
    Names names(count);
    for (int64_t i = 0; i < count && !buffer.empty(); ++i) {
      names[i] = cat("(", buffer, " + (row * steps * (", count, " * H) + ", column, ") + STEP(",
                     nth, ") * (", count, " * H))[", i, " * H]");
    }
    return names;
  }

  // The places of the saved values and then of the old states.
  [[nodiscard]] Names tape_values(const std::string& wide, const std::string& outputs,
                                  const std::string& rest) const {
    const Names extra = step_values(rest, extra_values(s_, cell_.saved));
    const std::size_t overflow = extra.size() - (s_.states - 1);
    return joined(part(step_values(wide, s_.gates), 0, cell_.saved), part(extra, 0, overflow),
                  step_values(outputs, 1), part(extra, overflow));
  }

  static std::string assign(const Names& to, const Names& from) {
    std::string text;
    for (std::size_t i = 0; i < to.size(); ++i)
      text += to[i].empty() ? "" : cat(to[i], " = ", from[i], ";\n");
    return text;
  }

  void declare(std::string_view name, int64_t count) {
    code_.declarations +=
        cat(type_name(s_.dtype), " ", name, "[", std::max<int64_t>(count, 1), "];\n");
  }

  Names load_constants(std::size_t position) {
    declare("fixed", s_.constants);
    const std::string buffer = operand(position);
    for (int64_t c = 0; c < s_.constants; ++c)
      code_.start += cat("fixed[", c, "] = ", buffer, "[", c, " * H + unit];\n");
    return elements_of("fixed", s_.constants);
  }

  // A step's output is also that of the masked steps that hold it, up to the step fetched before.
  void add_sequence_cotangent() {
    const std::size_t input = code_.inputs.size();
    code_.step += cat("seed[0] += ", read(step_values(operand(6), 1))[0], ";\n");
    if (!s_.hold_output) return;
    code_.declarations += "u32 later = steps;\n";
    code_.after_fetch =
        cat("for (u32 held = nth + 1; held < later; ++held) fetched[", input,
            "] += ", step_values(operand(6), 1, "unit", "held")[0], ";\nlater = nth;\n");
  }

  // Has each step load `places`, and returns the cell's names for them.
  Names read(const Names& places) {
    Names names;
    for (const std::string& place : places) {
      names.push_back(cat("INPUT(", code_.inputs.size(), ")"));
      code_.inputs.push_back(place);
    }
    return names;
  }

  void write(const Names& places, const Names& values) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i].empty()) continue;
      code_.step += cat("OUTPUT(", code_.outputs.size(), ") = ", values[i], ";\n");
      code_.outputs.push_back(places[i]);
    }
  }

  WaveSource& wave_;
  const backend::Task& task_;
  bool backward_;
  RecurrenceSizes s_;
  transforms::CellPasses cell_;
  SweepTiling tiling_;
  KernelSource& k_;
  SweepCode code_;
};

}  // namespace

void add_sweeps(WaveSource& wave, const std::vector<const backend::Task*>& tasks) {
  for (const backend::Task* task : tasks) {
    if (task->node->op == Op::ForwardSweep) {
      SweepWriter(wave, *task, false).write_forward();
    } else {
      SweepWriter(wave, *task, true).write_backward();
    }
  }
}

std::vector<backend::Implementation> fused_recurrence(const backend::Facts& facts) {
  const auto refusal = [facts](const Node& node) -> std::string {
    const RecurrenceSizes s = recurrence_sizes(node);
    if (node.inputs[kInputs]->size() == 0) return "it is empty";
    if (s.steps * s.units * 2 * (s.gates + s.states) > INT32_MAX)
      return "a row is too long for its 32-bit positions";
    const int64_t saved = transforms::split_cell(*node.body, s).saved;
    if (tile_sweep(s, saved, false, facts) && tile_sweep(s, saved, true, facts)) return "";
    return cat("its recurrent kernel of ",
               format_bytes(static_cast<double>(node.inputs[kRecurrentKernel]->type.bytes())),
               " is too large for one multiprocessor");
  };
  return {
      {"fused recurrence", Op::Recurrence, refusal,
       [](const Value& node) { return part(forward_sweep(*node), kTapeArrays); }},
      {"fused recurrence", Op::RecurrenceGrad, refusal, expand_gradient},
      {.name = "forward sweep", .op = Op::ForwardSweep, .overwrites_with = 0},
      {.name = "backward sweep", .op = Op::BackwardSweep, .overwrites_with = 0},
  };
}

}  // namespace tindra::gpu
