#include <algorithm>
#include <unordered_set>

#include "compiler/in_place/rewrites.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scatter.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// An array that, taken as (outer, rows, inner), is its combiner's identity in all rows but those
// that the indices of `segments` name.
struct SparseRows {
  Op combiner;
  int64_t outer, rows, inner;
  Values segments;

  [[nodiscard]] int64_t count() const {
    int64_t indices = 0;
    for (const Value& segment : segments) indices += segment->inputs[1]->size();
    return indices;
  }
};

bool is_repeated_scalar(const Value& x) {
  return x->op == Op::Broadcast && x->inputs[0]->size() == 1;
}

// The axis of `shape` that is the rows of `x`, or its rank if none is.
std::size_t axis_of_rows(const SparseRows& x, const Shape& shape) {
  std::size_t axis = 0;
  while (axis < shape.size() && (shape[axis] != x.rows || element_count(shape, 0, axis) != x.outer))
    ++axis;
  return axis;
}

class SparseRewriter {
 public:
  SparseRewriter(const Values& results, const backend::DeviceProperties& properties)
      : results_(results), launch_cost_(properties.launch_cost) {}

  Values run() {
    const Values order = topological_order(results_);
    for (const Value& node : order) {
      if (std::optional<SparseRows> found = sparse_rows_of(node); found && is_few(*found))
        sparse_.emplace(node.get(), *std::move(found));
      if (!sparse_.empty()) note_if_combining(*node);
    }
    if (sparse_operands_.empty()) return results_;
    note_those_needed_whole(order);
    NodeMap<Value> copies;
    return rewrite(results_, [&](const Value& old, const Value& node) -> Values {
      if (old->op == Op::Segment || is_repeated_scalar(old)) copies[old.get()] = node;
      const auto found = sparse_operands_.find(old.get());
      if (found == sparse_operands_.end() || is_whole_.contains(old->inputs[found->second].get()))
        return {};
      return {scattered(*old, node->inputs[1 - found->second], old->inputs[found->second], copies)};
    });
  }

 private:
  [[nodiscard]] const SparseRows* find(const Value& x) const {
    const auto found = sparse_.find(x.get());
    return found == sparse_.end() ? nullptr : &found->second;
  }

  // Finding equal indices takes some launches.
  [[nodiscard]] bool is_few(const SparseRows& x) const {
    constexpr int64_t kRowsEach = 8, kLaunches = 16;
    return kRowsEach * x.count() <= x.rows &&
           x.outer * x.rows * x.inner > (x.count() == 1 ? 1 : kLaunches) * launch_cost_;
  }

  [[nodiscard]] std::optional<SparseRows> sparse_rows_of(const Value& node) const {
    const Values& in = node->inputs;
    if (node->op == Op::Segment)
      return {{node->as<Combining>().combiner, 1, node->shape()[0], node->shape()[1], {node}}};
    if (in.empty() || sparse_.empty()) return std::nullopt;
    const SparseRows *first = find(in.front()), *last = find(in.back());
    if (first && node->op == Op::Reshape) return *first;
    if (first && node->op == Op::Transpose) return transposed(*first, *node);
    const auto is_zero = [](const SparseRows* x) { return x && x->combiner == Op::Add; };
    const bool scales = node->op == Op::Mul || node->op == Op::Div;
    if (is_zero(first) && (node->op == Op::Neg || (scales && is_repeated_scalar(in[1]))))
      return *first;
    if (is_zero(last) && node->op == Op::Mul && is_repeated_scalar(in[0])) return *last;
    if (!is_zero(first) || !is_zero(last) || (node->op != Op::Add && node->op != Op::Sub) ||
        first->outer != last->outer || first->rows != last->rows)
      return std::nullopt;
    SparseRows both = *first;
    for (const Value& segment : last->segments) position_of(both.segments, segment);
    return both;
  }

  static std::optional<SparseRows> transposed(SparseRows x, const Node& node) {
    const std::vector<int64_t>& order = node.as<Permutation>().order;
    const auto from = static_cast<int64_t>(axis_of_rows(x, node.inputs[0]->shape()));
    const auto to = static_cast<std::size_t>(std::ranges::find(order, from) - order.begin());
    if (to == order.size()) return std::nullopt;
    x.outer = element_count(node.shape(), 0, to);
    x.inner = element_count(node.shape(), to + 1);
    return x;
  }

  // An array that is yet to be computed is better combined as that is done.
  [[nodiscard]] bool is_in_memory(const Node& x) const {
    if (x.op == Op::Reshape) return is_in_memory(*x.inputs[0]);
    return x.op == Op::Parameter || x.op == Op::Scatter || sparse_operands_.contains(&x);
  }

  void note_if_combining(const Node& node) {
    if (!is_elementwise(node.op) || node.inputs.size() != 2) return;
    const Op combiner = node.op == Op::Sub ? Op::Add : node.op;
    for (std::size_t i = node.op == Op::Sub ? 1 : 0; i < 2; ++i) {
      const SparseRows* x = find(node.inputs[i]);
      if (x && x->combiner == combiner && is_in_memory(*node.inputs[1 - i]))
        sparse_operands_[&node] = i;
    }
  }

  // If anything else needs a sparse array, or one on the way to it, there is little to save.
  void note_those_needed_whole(const Values& order) {
    for (const Value& result : results_) is_whole_.insert(result.get());
    for (const Value& node : order) {
      if (find(node) || sparse_operands_.contains(node.get())) continue;
      for (const Value& input : node->inputs) is_whole_.insert(input.get());
    }
    for (const Value& node : order) {
      if (!find(node) || node->op == Op::Segment) continue;
      for (const Value& input : node->inputs)
        if (find(input) && is_whole_.contains(input.get())) is_whole_.insert(node.get());
    }
  }

  // `x` with `count` rows. `compact` has those of its segments, and `copies` its scalars.
  Value compacted(const Value& x, int64_t count, NodeMap<Value>& compact,
                  const NodeMap<Value>& copies) const {
    const auto is_known = [&](const Node& node) {
      return compact.contains(&node) || !sparse_.contains(&node);
    };
    for (const Value& node : topological_order({x}, is_known)) {
      if (is_known(*node)) continue;
      const Shape shape{find(node)->outer, count, find(node)->inner};
      Values in;
      for (const Value& input : node->inputs) {
        in.push_back(find(input)
                         ? compact.at(input.get())
                         : broadcast(reshape(copies.at(input.get())->inputs[0], {}), shape));
      }
      if (node->op == Op::Transpose) {
        Shape from = node->inputs[0]->shape();
        from[axis_of_rows(*find(node->inputs[0]), from)] = count;
        in[0] = transpose(reshape(in[0], from), node->as<Permutation>().order);
      }
      compact[node.get()] = is_view(node->op) ? reshape(in[0], shape)
                                              : make_node(node->op, {node->dtype(), shape}, in);
    }
    return compact.at(x.get());
  }

  // The last of equal indices gets their total, and only its row is written.
  [[nodiscard]] Value scattered(const Node& combination, const Value& dense, const Value& sparse,
                                const NodeMap<Value>& copies) const {
    const SparseRows& x = *find(sparse);
    const int64_t count = x.count();
    Values lists;
    for (const Value& segment : x.segments) lists.push_back(copies.at(segment.get())->inputs[1]);
    const Value indices = concat(lists, 0), last = last_equal(indices, x.rows);
    NodeMap<Value> compact;
    for (int64_t first = 0; const Value& old : x.segments) {
      const Value& values = copies.at(old.get())->inputs[0];
      const Value own = slice_axis(last, 0, first, values->shape()[0]);
      first += own->size();
      // A lone row is its own total, and if its index is out of range it is not written.
      const Value totals = count == 1 ? values : segment(x.combiner, values, own, count);
      compact[old.get()] = reshape(totals, {1, count, values->shape()[1]});
    }
    const Value table = reshape(dense, {x.outer, x.rows, x.inner});
    const Value rows = binary(combination.op, gather(transpose(table, {1, 0, 2}), indices),
                              transpose(compacted(sparse, count, compact, copies), {1, 0, 2}));
    return reshape(scatter_blocks(table, reshape(rows, {count, x.outer, 1, x.inner}),
                                  offsets_of_last(indices, last, x.inner)),
                   combination.shape());
  }

  const Values& results_;
  int64_t launch_cost_;
  NodeMap<SparseRows> sparse_;
  NodeMap<std::size_t> sparse_operands_;  // Of the nodes that combine one with a dense array.
  std::unordered_set<const Node*> is_whole_;
};

}  // namespace

Values scatter_sparse_rows(const Values& results, const backend::DeviceProperties& properties) {
  return SparseRewriter(results, properties).run();
}

}  // namespace tindra::compiler
