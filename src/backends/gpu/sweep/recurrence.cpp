// A recurrence as large matrix products around two sweeps.
//
// The forward sweep leaves a tape: the values that the cell saves, and the old states that are
// needed again. The tape's first array is as wide as the first feed where it can be, so that it
// takes the place of those inputs and then gives its own to their cotangents.
#include <map>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/masked_matmul.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "backends/gpu/sweep/grid_tiling.h"
#include "backends/gpu/sweep/templates.h"
#include "backends/gpu/watchdog.h"
#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/cell_passes.h"

namespace tindra::gpu {
namespace {

using namespace ir;

constexpr const char* kByRows = "a block for each row";
constexpr const char* kByTeams = "teams of blocks";
constexpr const char* kByGrid = "all blocks together";
constexpr const char* kByLaunches = "all blocks together, with launches at each step";

Value as_matrix(const Value& x) {
  return reshape(x, {x->shape()[0] * x->shape()[1], x->shape()[2]});
}

// The arrays that a sweep writes at each step.
struct Outputs {
  std::vector<Values> arrays;  // The scalars in each.
  std::vector<Masked> masked;

  std::size_t add(Values scalars, Masked kind) {
    arrays.push_back(std::move(scalars));
    masked.push_back(kind);
    return arrays.size() - 1;
  }
};

class Expansion {
 public:
  Expansion(const Node& node, const backend::DeviceProperties& properties)
      : narrow_(properties.has_tf32 ? node.as<RecurrenceForm>().narrow : std::nullopt),
        sums_(node.as<RecurrenceForm>().sums),
        in_(node.inputs),
        s_(recurrence_layout(node)),
        cell_(transforms::split_cell(*node.body, s_)),
        products_(std::ssize(cell_.products)),
        old_states_(part(cell_.backward.parameters, cell_.saved + s_.constants, s_.states)),
        vectors_(part(cell_.backward.results, cell_.backward.results.size() - products_)),
        // Shorter sequences have too few whole chunks of padding, and rounded products are quick.
        skips_(uniform_value(in_[kMask]) != 1.0 && s_.steps >= 4 * kChunk &&
               !properties.uses_tf32) {
    // A masked step's input meets zeros in a weight's gradient, so it must not be NaN.
    for (const Feed& feed : s_.feeds) {
      Value& x = in_[feed.operand];
      if (feed.projected) x = where_unmasked(x);
    }
  }

  // The same node for an operation and for its gradient, so that the two merge.
  Values forward() {
    const Graph& cell = cell_.forward;
    const Values saved = part(cell.results, s_.states + s_.outputs + products_);
    const int64_t first =
        s_.feeds.empty() ? cell_.saved : std::min(cell_.saved, s_.feeds[0].inputs);
    Outputs out;
    for (const auto& [start, count] :
         {std::pair(int64_t{0}, first), {first, cell_.saved - first}}) {
      if (count > 0) out.add(part(saved, start, count), Masked::Ignored);
    }
    saved_arrays_ = out.arrays.size();
    // At a masked step a vector meets zeros in a product, so it must not be NaN.
    for (int64_t i = 0; i < s_.states; ++i)
      out.add({cell.parameters[cell.parameters.size() - s_.states + i]},
              std::ranges::count(vectors_, old_states_[i]) ? Masked::Zeros : Masked::Ignored);
    for (const Value& output : part(cell.results, s_.states, s_.outputs))
      out.add({output}, Masked::Held);

    SweepForm form{.inputs = std::vector(s_.feeds.size(), Masked::Ignored)};
    for (const transforms::Product& p : cell_.products) {
      if (p.stage == std::ssize(form.stages))
        form.stages.push_back({0, 1, p.gates, p.first_gate * s_.units, p.gates * s_.units,
                               s_.gates * s_.units, true});
      ++form.stages.back().products;
      form.stages.back().is_sum &= is_sum(p);
    }
    Values operands;
    for (const Feed& feed : s_.feeds) operands.push_back(inputs_of(feed));
    tape_ = sweep(form, joined(operands, part(in_, kMask, kFirstState + s_.states)), s_.states,
                  cell.parameters, part(cell.results, 0, s_.states), out,
                  part(cell.results, s_.states + s_.outputs, products_));
    return part(tape_, saved_arrays_ + s_.states);
  }

  Values gradient() {
    forward();
    SweepForm form{.backward = true};
    Values operands, parameters;
    const Values pulled = read_tape(form, operands, parameters);
    const Values gates = part(pulled, s_.inputs, s_.gates);

    const Values& given = cell_.backward.parameters;
    Values reads;
    for (int stage = cell_.stages; stage-- > 0;) {
      const std::size_t before = form.stages.size();
      for (int64_t i = 0; i < products_; ++i) {
        const transforms::Product& p = cell_.products[i];
        if (p.stage != stage) continue;
        const int64_t square = s_.units * s_.units;
        if (form.stages.size() == before)
          form.stages.push_back(
              {0, p.gates, 1, p.first_gate * square, p.gates * square, s_.units, true});
        ++form.stages.back().products;
        form.stages.back().is_sum &= is_sum(p);
        parameters.push_back(given[given.size() - products_ + i]);
        extend(reads, part(gates, p.first_gate, p.gates));
      }
    }

    // The constants' cotangents are more states, which add up from zero.
    const Values constants = part(given, cell_.saved, s_.constants),
                 sums = parameters_like(constants);
    parameters = joined(parameters, constants,
                        part(given, cell_.saved + s_.constants + s_.states, s_.states), sums);
    Values next = part(pulled, s_.inputs + s_.gates + s_.constants, s_.states);
    for (int64_t i = 0; i < s_.constants; ++i)
      next.push_back(binary(Op::Add, sums[i], pulled[s_.inputs + s_.gates + i]));
    operands = joined(operands,
                      Values{in_[kMask], matrix_transpose(in_[kRecurrentKernel]), in_[kConstants]},
                      part(in_, s_.operands + s_.outputs), Values{like(in_[kConstants], 0)});

    // A gate often has the cotangent of an input, as when the two are summed.
    Outputs out;
    for (const Feed& feed : s_.feeds)
      out.add(part(pulled, feed.first_input, feed.inputs), Masked::Zeros);
    Values others;
    Values vectors = part(pulled, pulled.size() - products_);
    for (int64_t i = 0; i < products_; ++i) {
      const transforms::Product& p = cell_.products[i];
      if (is_sum(p)) vectors[i] = nullptr;
      for (const Value& gate : is_sum(p) ? Values{} : part(gates, p.first_gate, p.gates)) {
        if (std::ranges::count(part(pulled, 0, s_.inputs), gate) == 0) position_of(others, gate);
      }
    }
    if (!others.empty()) out.add(others, Masked::Zeros);
    const std::size_t gate_arrays = out.arrays.size();
    for (const Value& vector : vectors) {
      const auto is_alone = [&](const Values& array) {
        return array.size() == 1 && array[0] == vector;
      };
      if (vector && std::ranges::count(old_states_, vector) == 0 &&
          std::ranges::none_of(out.arrays, is_alone))
        out.add({vector}, Masked::Zeros);
    }
    const Values swept = sweep(form, operands, s_.states + 1, parameters, next, out, reads);

    Values squares;
    for (int64_t i = 0; i < products_; ++i) {
      if (!vectors[i]) {
        squares.push_back(full({s_.dtype, {s_.units, s_.units}}, 0));
        continue;
      }
      const auto state = std::ranges::find(old_states_, vectors[i]);
      const Value vector =
          state != old_states_.end()
              ? tape_[saved_arrays_ + (state - old_states_.begin())]
              : swept[std::ranges::find(out.arrays, Values{vectors[i]}) - out.arrays.begin()];
      const Values own = part(gates, cell_.products[i].first_gate, cell_.products[i].gates);
      for (const Value& run : find_runs(own, part(out.arrays, 0, gate_arrays), swept))
        squares.push_back(times(matrix_transpose(as_matrix(vector)), run, Steps::Depth));
    }
    Values results =
        joined(Values{squares.empty() ? in_[kRecurrentKernel] : concat(squares, 1), swept.back()},
               part(swept, out.arrays.size(), s_.states));
    for (std::size_t i = 0; i < s_.feeds.size(); ++i)
      extend(results, feed_cotangents(s_.feeds[i], swept[i]));
    return results;
  }

 private:
  [[nodiscard]] Value where_unmasked(const Value& x) const {
    return select(broadcast(reshape(in_[kMask], {s_.batch, s_.steps, 1}), x->shape()), x,
                  like(x, 0));
  }

  [[nodiscard]] bool is_sum(const transforms::Product& p) const {
    return p.gates == 1 && std::ranges::count(sums_, p.first_gate) > 0;
  }

  // Beneath its views, so that the products of one array share one copy of it.
  [[nodiscard]] Value narrowed(const Value& x) const {
    if (x->op != Op::Reshape && x->op != Op::Slice &&
        (x->op != Op::Transpose || x->shape().size() > 2))
      return cast(x, narrow_.value());
    return make_node(x->op, {narrow_.value(), x->shape()}, {narrowed(x->inputs[0])}, x->attributes);
  }

  [[nodiscard]] Value times(const Value& a, const Value& b, Steps steps) const {
    if (narrow_) return widened(matmul(narrowed(a), narrowed(b)));
    return skips_ && a->size() > 0 && b->size() > 0 ? masked_matmul(a, b, in_[kMask], steps)
                                                    : matmul(a, b);
  }

  [[nodiscard]] Value inputs_of(const Feed& feed) const {
    const Value& x = in_[feed.operand];
    if (!feed.projected) return x;
    return reshape(times(as_matrix(x), in_[feed.operand + 1], Steps::Rows),
                   {s_.batch, s_.steps, feed.inputs * s_.units});
  }

  // The last `states` of the operands are state arrays.
  [[nodiscard]] Values sweep(SweepForm form, const Values& operands, std::size_t states,
                             const Values& parameters, Values results, const Outputs& out,
                             const Values& reads) const {
    form.units = s_.units;
    form.narrow = narrow_;
    form.reverse = s_.reverse;
    form.outputs = out.masked;
    std::vector<Type> types;
    for (const Values& array : out.arrays) {
      extend(results, array);
      types.push_back({s_.dtype, {s_.batch, s_.steps, std::ssize(array) * s_.units}});
    }
    return make_sweep(form, {parameters, compiler::simplify(joined(results, reads))}, operands,
                      joined(types, types_of(part(operands, operands.size() - states))));
  }

  // Adds the backward sweep's inputs, and returns the backward cell's results.
  Values read_tape(SweepForm& form, Values& operands, Values& parameters) const {
    const Graph& cell = cell_.backward;
    const auto read = [&](const Value& array, Masked masked) {
      operands.push_back(array);
      form.inputs.push_back(masked);
    };
    for (const Value& array : part(tape_, 0, saved_arrays_)) read(array, Masked::Ignored);
    parameters = part(cell.parameters, 0, cell_.saved);
    const Values used = topological_order(cell.results);
    for (int64_t i = 0; i < s_.states; ++i) {
      const auto takes_it = [&](const Value& node) {
        return std::ranges::count(node->inputs, old_states_[i]) > 0;
      };
      const bool is_cotangent =
          std::ranges::count(part(cell.results, 0, cell.results.size() - products_),
                             old_states_[i]) > 0;
      if (!is_cotangent && std::ranges::none_of(used, takes_it)) continue;
      read(tape_[saved_arrays_ + i], Masked::Ignored);
      parameters.push_back(old_states_[i]);
    }
    Values absent;
    for (int64_t i = 0; i < s_.outputs; ++i) {
      const Value& seed = cell.parameters[cell_.saved + s_.constants + 2 * s_.states + i];
      const Value& cotangent = in_[s_.operands + i];
      (uniform_value(cotangent) == 0.0 ? absent : parameters).push_back(seed);
      if (uniform_value(cotangent) != 0.0) read(cotangent, Masked::Held);
    }
    return substitute(cell.results, absent, Values(absent.size(), constant(s_.dtype, -0.0)));
  }

  // Matrices that hold `scalars` between them, side by side, as few as there can be.
  [[nodiscard]] Values find_runs(const Values& scalars, const std::vector<Values>& arrays,
                                 const Values& swept) const {
    Values runs;
    for (auto next = scalars.begin(); next != scalars.end();) {
      std::size_t array = 0;
      while (std::ranges::count(arrays[array], *next) == 0) ++array;
      const auto start = std::ranges::find(arrays[array], *next);
      const auto count =
          std::mismatch(next, scalars.end(), start, arrays[array].end()).first - next;
      runs.push_back(slice_axis(as_matrix(swept[array]), 1,
                                (start - arrays[array].begin()) * s_.units, count * s_.units));
      next += count;
    }
    return runs;
  }

  [[nodiscard]] Values feed_cotangents(const Feed& feed, const Value& to_inputs) const {
    if (!feed.projected) return {to_inputs};
    const Value& x = in_[feed.operand];
    const Value pulled =
        reshape(times(as_matrix(to_inputs), matrix_transpose(in_[feed.operand + 1]), Steps::Rows),
                x->shape());
    return {skips_ ? where_unmasked(pulled) : pulled,
            times(matrix_transpose(as_matrix(x)), as_matrix(to_inputs), Steps::Depth)};
  }

  std::optional<DType> narrow_;
  std::vector<int64_t> sums_;
  Values in_;
  RecurrenceLayout s_;
  transforms::CellPasses cell_;
  int64_t products_;
  Values old_states_, vectors_;  // In the backward cell.
  bool skips_;                   // Whether the products around the sweeps skip masked steps.
  // The forward sweep's results: the saved values, each old state, and the recurrence's own.
  Values tape_;
  std::size_t saved_arrays_ = 0;
};

std::string refusal(const Node& node) {
  const RecurrenceLayout s = recurrence_layout(node);
  const int64_t values = 2 * (s.inputs + s.gates + s.states);
  if (std::max(s.steps * values, s.batch) * s.units > INT32_MAX)
    return "it is too long for 32-bit positions";
  return "";
}

}  // namespace

void add_sweeps(StageSource& kernels, const Tasks& tasks) {
  std::map<std::string, Tasks> by_name;
  for (const backend::Task* task : tasks) by_name[task->implementation->name].push_back(task);
  add_row_sweeps(kernels, by_name[kByRows]);
  add_team_sweeps(kernels, by_name[kByTeams]);
  add_grid_sweeps(kernels, by_name[kByGrid], true);
  add_grid_sweeps(kernels, by_name[kByLaunches], false);
}

std::vector<backend::Implementation> fused_recurrence(const backend::DeviceProperties& properties) {
  return {
      {"fused recurrence", Op::Recurrence, refusal,
       [properties](const Value& node) { return Expansion(*node, properties).forward(); }},
      {"fused recurrence", Op::RecurrenceGrad, refusal,
       [properties](const Value& node) { return Expansion(*node, properties).gradient(); }},
      mindful_of_watchdog(
          {.name = kByRows,
           .op = Op::Sweep,
           .refusal =
               [properties](const Node& node) { return row_sweep_refusal(node, properties); },
           .overwrites_with = 0,
           .reference = reference_of_sweep},
          properties),
      mindful_of_watchdog(
          {.name = kByTeams,
           .op = Op::Sweep,
           .refusal =
               [properties](const Node& node) { return team_sweep_refusal(node, properties); },
           .is_checked_at_first_use = true,
           .overwrites_with = 0,
           .reference = reference_of_sweep},
          properties),
      mindful_of_watchdog({.name = kByGrid,
                           .op = Op::Sweep,
                           .refusal = [can = can_wait_for_blocks(properties)](
                                          const Node&) { return can ? "" : backend::kNotItsKind; },
                           .is_checked_at_first_use = !properties.runs_blocks_together,
                           .reference = reference_of_sweep},
                          properties),
      {.name = kByLaunches, .op = Op::Sweep, .reference = reference_of_sweep},
  };
}

}  // namespace tindra::gpu
