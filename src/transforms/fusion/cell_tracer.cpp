#include "transforms/fusion/cell_tracer.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "ir/builder.h"
#include "transforms/fusion/wide_loop.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// These bound the recursion here and the size of a kernel.
constexpr std::size_t kMostNodes = 1024;
constexpr std::size_t kMostRuns = 16;
constexpr int kDeepestProjection = 8;

// Why a step that mixes rows or units is not fused. The layers that the user wrote are decomposed
// by now, so this names the likely ones.
std::string why_mixing_is_unfused(const Node& node) {
  std::string what;
  if (node.op == Op::Broadcast) {
    what = "a value that several rows or units share, as in batch or group normalisation";
  } else if (node.op != Op::Reduce) {
    return cat("its state goes through ", kind_of(node), ", which is not element-wise");
  } else if (const Op combiner = node.as<Combining>().combiner; combiner == Op::Max) {
    what = "a maximum, as in softmax, attention or max pooling";
  } else if (combiner == Op::Add) {
    what = "a sum or a mean that is not over one whole row";
  } else {
    what = combiner == Op::Min ? "a minimum" : "a product of several elements";
  }
  return cat("its state goes through ", what,
             ". Element-wise functions and layer normalisation can be fused, and so can work that "
             "does not feed back into the state");
}

// Thrown when the runs of a carry, or the units, turn out to be other than was assumed.
struct StartAgain {};

// What has been learnt so far.
struct Widths {
  int64_t units = 1;
  NodeMap<std::set<int64_t>> cuts;  // Where each run of a carry ends.
};

class Tracer {
 public:
  Tracer(const Iteration& iteration, const Cycle& cycle, Widths& widths)
      : iteration_(iteration),
        cycle_(cycle),
        widths_(widths),
        dtype_(iteration.carries[cycle.carries[0]]->dtype()) {}

  TracedCell run() {
    cell_.units = widths_.units;
    for (const std::size_t i : cycle_.carries) {
      const Value& carry = iteration_.carries[i];
      require_dtype(carry);
      widths_.cuts[carry.get()].insert(whole(carry).count);
      auto& runs = cell_.states.emplace_back();
      int64_t first = 0;
      for (const int64_t end : widths_.cuts[carry.get()]) {
        const Columns columns{carry, first, end - first};
        runs.push_back({scalars_[columns] = new_parameter(), columns});
        widest_state_ = std::max(widest_state_, columns.count);
        first = end;
      }
    }
    for (const Value& node : cycle_.exports) {
      require_dtype(node);
      const std::size_t number = cell_.exports.size();
      auto& runs = cell_.exports.emplace_back();
      if (number >= cell_.states.size()) {
        for (const Columns& columns : runs_of(node)) runs.push_back({scalar(columns), columns});
        continue;
      }
      for (const auto& [old, columns] : cell_.states[number]) {
        const Columns next{node, columns.first, columns.count};
        if (const int64_t count = span(next); count < columns.count)
          cut(columns.node, columns.first + count);
        runs.push_back({scalar(next), next});
      }
    }
    // The units only grow at the end, so that a run that is about to be cut does not count.
    if (widest_ != std::exchange(widths_.units, widest_)) throw StartAgain{};
    return std::move(cell_);
  }

 private:
  [[nodiscard]] bool is_in_cycle(const Value& x) const { return cycle_.nodes.contains(x.get()); }
  [[nodiscard]] Value new_parameter() const { return parameter({dtype_, {}}); }

  [[nodiscard]] Columns whole(const Value& x) const {
    if (x->size() == 0 || x->size() % cycle_.rows != 0)
      throw Unfusable{
          cat("a ", x->type, " in it does not have the ", cycle_.rows, " rows of its state")};
    return {x, 0, x->size() / cycle_.rows};
  }

  void require_dtype(const Value& x) const {
    if (!is_floating(x->dtype()) || x->dtype() != dtype_)
      throw Unfusable{cat("a ", x->type, " takes part in it, where floats of one type are needed")};
  }

  [[noreturn]] void cut(const Value& carry, int64_t column) {
    std::set<int64_t>& cuts = widths_.cuts[carry.get()];
    cuts.insert(column);
    if (cuts.size() > kMostRuns)
      throw Unfusable{"it moves values from one unit of its state to another"};
    throw StartAgain{};
  }

  // Whether a product is of the cycle's rows by one matrix, which may be on the left of a vector.
  [[nodiscard]] bool multiplies_rows(const Node& product) const {
    const bool on_left = iteration_.varies(product.inputs[0]);
    return on_left != iteration_.varies(product.inputs[1]) && product.shape()[0] == 1 &&
           product.shape()[on_left ? 1 : 2] == cycle_.rows && (on_left || cycle_.rows == 1);
  }

  // Whether a value from outside the cycle is a sum with a product in it that a feed can do.
  [[nodiscard]] bool holds_projection(const Value& x, int depth = 0) const {
    if (!iteration_.varies(x) || depth > kDeepestProjection) return false;
    if (x->op == Op::Matmul) return multiplies_rows(*x) && x->inputs[0]->size() > 0;
    return (x->op == Op::Add || x->op == Op::Sub || moves_columns(*x, cycle_.rows)) &&
           std::ranges::any_of(x->inputs,
                               [&](const Value& in) { return holds_projection(in, depth + 1); });
  }

  [[nodiscard]] bool is_traced(const Value& x) const {
    return is_in_cycle(x) || holds_projection(x);
  }

  // Looks through views, which may leave fewer columns.
  [[nodiscard]] Columns resolve(Columns columns) const {
    while (moves_columns(*columns.node, cycle_.rows) &&
           (columns.node->op == Op::Reshape || is_traced(columns.node)))
      columns = source_of(columns, cycle_.rows);
    return columns;
  }

  // How many of the leading columns can be one run.
  int64_t span(const Columns& wanted) {
    const Columns columns = resolve(wanted);
    if (const auto found = spans_.find(columns); found != spans_.end()) return found->second;
    const Value& node = columns.node;
    int64_t count = columns.count;
    if (is_in_cycle(node) && node->op == Op::Parameter) {
      count = std::min(count, *widths_.cuts[node.get()].upper_bound(columns.first) - columns.first);
    } else if (is_traced(node) && is_elementwise(node->op)) {
      for (const Value& input : node->inputs) count = span({input, columns.first, count});
    }
    return spans_[columns] = count;
  }

  std::vector<Columns> runs_of(const Value& x, int64_t widest = INT64_MAX) {
    std::vector<Columns> runs;
    for (Columns rest = whole(x); rest.count > 0;) {
      const int64_t count = std::min(span(rest), widest);
      runs.push_back({x, rest.first, count});
      rest = {x, rest.first + count, rest.count - count};
    }
    if (runs.size() > kMostRuns)
      throw Unfusable{cat("it has a ", x->type, " made of too many pieces")};
    return runs;
  }

  Value scalar(const Columns& wanted) {
    widest_ = std::max(widest_, wanted.count);
    const Columns columns = resolve(wanted);
    if (const auto found = scalars_.find(columns); found != scalars_.end()) return found->second;
    Value result = is_traced(columns.node) ? compute(columns) : receive(columns);
    return scalars_[columns] = std::move(result);
  }

  Value apply(Op op, DType dtype, const Values& operands) {
    Value result = make_node(op, {dtype, {}}, operands);
    for (const Value& operand : operands)
      stages_[result.get()] = std::max(stages_[result.get()], stages_[operand.get()]);
    return result;
  }

  Value compute(const Columns& columns) {
    const Value& node = columns.node;
    if (node->op == Op::Matmul) return multiply(columns);
    if (node->op == Op::Parameter) {
      const bool starts_run =
          columns.first == 0 || widths_.cuts[node.get()].contains(columns.first);
      cut(node, columns.first + (starts_run ? columns.count : 0));
    }
    if (node->op == Op::Get)
      throw Unfusable{cat("its state goes through ", kind_of(*node->inputs[0]))};
    if (is_row_sum(*node)) return clean(for_every_unit(node), 1);
    if (const Value narrow = row_values(node, cycle_.rows); narrow && narrow != node)
      return spread(narrow, columns);
    if (!is_elementwise(node->op) || node->op == Op::CheckIndex)
      throw Unfusable{why_mixing_is_unfused(*node)};
    Values operands;
    for (const Value& input : node->inputs)
      operands.push_back(scalar({input, columns.first, columns.count}));
    return apply(node->op, node->dtype(), operands);
  }

  [[nodiscard]] bool is_row_sum(const Node& node) const {
    return node.op == Op::Reduce && node.as<Combining>().combiner == Op::Add &&
           node.size() == cycle_.rows && node.shape()[0] == cycle_.rows;
  }

  // A sum over a row is a product with a square of ones, which gives it to every unit. So each unit
  // can go on to compute, say, a normalisation's gain. Null if `narrow` is not made of such sums.
  Value for_every_unit(const Value& narrow) {
    if (narrow->op == Op::Reshape) return for_every_unit(narrow->inputs[0]);
    if (!is_in_cycle(narrow)) return uniform_value(narrow) ? receive(whole(narrow)) : nullptr;
    const auto [found, is_new] = for_every_unit_.try_emplace(narrow.get());
    Value& result = found->second;
    if (!is_new) return result;
    if (is_row_sum(*narrow)) {
      require_dtype(narrow);
      // Without a matrix of the cell's own beside it, a large square would be most of the work.
      constexpr int64_t kMostSummedUnits = 256;
      if (!cycle_.has_products && narrow->inputs[0]->size() > kMostSummedUnits * cycle_.rows)
        throw Unfusable{"it sums over many units"};
      Value vector;
      for (const Columns& run : runs_of(narrow->inputs[0], std::max(cell_.units, widest_state_))) {
        const Value term = clean(scalar(run), run.count);
        vector = vector ? apply(Op::Add, dtype_, {vector, term}) : term;
      }
      return result = add_gate({{new_parameter(), {narrow, 0, cell_.units}},
                                full({dtype_, {cell_.units, cell_.units}}, 1)},
                               vector, true);
    }
    if (!is_elementwise(narrow->op) || narrow->op == Op::CheckIndex) return nullptr;
    Values operands;
    for (const Value& input : narrow->inputs) {
      if (!operands.emplace_back(for_every_unit(input))) return nullptr;
    }
    return result = apply(narrow->op, narrow->dtype(), operands);
  }

  // Any other number for each row reaches all of its units as a product with a row of ones.
  Value spread(const Value& narrow, const Columns& columns) {
    if (narrow->dtype() != DType::Bool) require_dtype(narrow);
    if (const Value same = for_every_unit(narrow))
      return narrow->dtype() == dtype_ ? clean(same, columns.count) : same;
    cell_.product_types.insert(dtype_);
    Value& gate = scalars_[{narrow, -1, columns.count}];
    if (!gate) {
      Value vector = scalar(whole(narrow));
      if (vector->dtype() != dtype_) vector = apply(Op::Cast, dtype_, {vector});
      gate = add_gate({{new_parameter(), columns}, full({dtype_, {1, columns.count}}, 1)},
                      clean(vector, 1));
    }
    return narrow->dtype() == dtype_ ? gate : apply(Op::Cast, DType::Bool, {gate});
  }

  Value add_gate(TracedCell::Projection gate, const Value& vector, bool is_sum = false) {
    gate.vector = vector;
    gate.is_sum = is_sum;
    stages_[gate.scalar.get()] = gate.stage = stages_[vector.get()] + 1;
    return clean(cell_.gates.emplace_back(gate).scalar, gate.columns.count);
  }

  // A value from outside the cycle.
  Value receive(const Columns& columns) {
    const Value& node = columns.node;
    if (const auto value = uniform_value(node);
        value && (is_floating(node->dtype()) || std::abs(*value) < 0x1p53))
      return constant(node->dtype(), *value);
    if (node->dtype() != DType::Bool) require_dtype(node);
    Value result = new_parameter();
    if (!iteration_.varies(node)) {
      cell_.constants.push_back({result, columns});
    } else if (const Value narrow = row_values(node, cycle_.rows); narrow && narrow != node) {
      // As a product, it is never spread out in memory on the CPU.
      if (node->dtype() != DType::Bool) cell_.product_types.insert(dtype_);
      cell_.projected.push_back(
          {{result, columns}, full({dtype_, {1, columns.count}}, 1), whole(narrow)});
      result = clean(result, columns.count);
    } else {
      cell_.inputs.push_back({result, columns});
    }
    return cast(result, node->dtype());
  }

  // The padding of a narrow run may hold anything, so neither it nor its cotangent may enter a
  // product.
  Value clean(const Value& x, int64_t count) {
    if (count >= cell_.units) return x;
    Value& flags = unpadded_[count];
    if (!flags) flags = full({dtype_, {cycle_.rows, count}}, 1);
    Value& flag = scalars_[whole(flags)];
    if (!flag)
      flag =
          cast(cell_.constants.emplace_back(TracedCell::Run{new_parameter(), whole(flags)}).scalar,
               DType::Bool);
    Value& result = cleaned_[{x, count}];
    if (!result) result = apply(Op::Select, dtype_, {flag, x, constant(dtype_, 0)});
    return result;
  }

  Value multiply(const Columns& columns) {
    const Node& node = *columns.node;
    require_dtype(columns.node);
    const bool on_left = iteration_.varies(node.inputs[0]);
    if (on_left && iteration_.varies(node.inputs[1]))
      throw Unfusable{"its state is multiplied by a matrix that changes from step to step"};
    if (!multiplies_rows(node))
      throw Unfusable{"a product in it is not of the rows of its state by one matrix"};
    const Value matrix = on_left ? node.inputs[1] : matrix_transpose(node.inputs[0]);
    cell_.product_types.insert(node.as<Precision>().allows_tf32 ? unwidened_type(matrix) : dtype_);
    const Value band = slice_axis(reshape(matrix, without_leading(matrix->shape())), 1,
                                  columns.first, columns.count);
    const Value& operand = node.inputs[on_left ? 0 : 1];

    Value sum;
    for (const Columns& run :
         is_in_cycle(operand) ? runs_of(operand) : std::vector{whole(operand)}) {
      TracedCell::Projection term{{new_parameter(), columns},
                                  slice_axis(band, 0, run.first, run.count)};
      const Columns source = is_in_cycle(operand) ? resolve(run) : run;
      Value part;
      if (is_in_cycle(source.node)) {
        part = add_gate(term, clean(scalar(run), run.count));
      } else if (iteration_.varies(source.node)) {
        term.operand = source;
        while (term.operand.node->op == Op::Reshape)
          term.operand = source_of(term.operand, cycle_.rows);
        part = clean(cell_.projected.emplace_back(term).scalar, columns.count);
      } else {
        part = receive(whole(matmul(as_matrix(source, cycle_.rows), term.weights)));
      }
      sum = sum ? apply(Op::Add, dtype_, {sum, part}) : part;
    }
    return sum;
  }

  const Iteration& iteration_;
  const Cycle& cycle_;
  Widths& widths_;
  DType dtype_;
  TracedCell cell_;
  int64_t widest_ = 1, widest_state_ = 1;
  NodeMap<Value> for_every_unit_;
  std::map<Columns, Value> scalars_;
  std::map<Columns, int64_t> spans_;
  NodeMap<int> stages_;  // How many products, one after another, each scalar waits for.
  std::map<int64_t, Value> unpadded_;
  std::map<std::pair<Value, int64_t>, Value> cleaned_;
};

}  // namespace

TracedCell trace_cell(const Iteration& iteration, const Cycle& cycle) {
  if (cycle.nodes.size() > kMostNodes)
    throw Unfusable{cat("its cell has more than ", kMostNodes, " operations")};

  for (Widths widths;;) {
    try {
      return Tracer(iteration, cycle, widths).run();
    } catch (const StartAgain&) {
      continue;
    }
  }
}

}  // namespace tindra::transforms
