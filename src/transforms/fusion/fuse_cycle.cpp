#include "transforms/fusion/fuse_cycle.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/recurrence.h"
#include "transforms/fusion/cell_tracer.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using Run = TracedCell::Run;
using Projection = TracedCell::Projection;

// What a GPU thread can keep in its registers, and a kernel take as arguments.
constexpr std::size_t kMostValues = 96;
constexpr std::size_t kMostArrays = 24;

// In the order in which the body made them, so that slices of one array come back together.
template <class T>
void sort_as_written(std::vector<T>& runs) {
  std::ranges::stable_sort(runs, {}, [](const Run& run) {
    return std::pair(run.columns.node->serial, run.columns.first);
  });
}

// Lists with equal keys, each in its order, in the order of their first items.
template <class Key>
std::vector<std::vector<Projection>> grouped(const std::vector<Projection>& items,
                                             Key Projection::*member) {
  std::vector<Key> keys;
  std::vector<std::vector<Projection>> groups;
  for (const Projection& item : items) {
    const std::size_t group = position_of(keys, item.*member);
    groups.resize(keys.size());
    groups[group].push_back(item);
  }
  return groups;
}

class Assembler {
 public:
  Assembler(Iteration& iteration, const Cycle& cycle)
      : iteration_(iteration),
        cycle_(cycle),
        cell_(trace_cell(iteration, cycle)),
        dtype_(cell_.states[0][0].scalar->dtype()) {}

  CycleResults run() {
    const Values feeds = add_feeds();
    const Value mask = cycle_.mask
                           ? reshape(by_row({cycle_.mask, 0, 1}), {cycle_.rows, iteration_.length})
                           : full({DType::Bool, {cycle_.rows, iteration_.length}}, 1);
    Values operands{mask, add_gates(), add_constants()};
    Values next, outputs;
    for (std::size_t i = 0; i < cell_.states.size(); ++i) {
      for (const Run& run : cell_.states[i]) {
        parameters_.push_back(run.scalar);
        operands.push_back(padded(
            matrix({iteration_.initial[cycle_.carries[i]], run.columns.first, run.columns.count}),
            1));
      }
      for (const Run& run : cell_.exports[i]) next.push_back(run.scalar);
    }
    for (const auto& runs : cell_.exports) {
      for (const Run& run : runs) position_of(outputs, run.scalar);
    }
    if (parameters_.size() + outputs.size() > kMostValues ||
        outputs.size() + next.size() + projected_.size() > kMostArrays)
      throw Unfusable{"its cell has too many gates, states and constants"};

    const auto cell = close_over(parameters_, joined(next, outputs, vectors_), [](const Node&) {
                        return false;
                      }).graph;
    const DType written = cell_.product_types.size() == 1 ? *cell_.product_types.begin() : dtype_;
    const Values results =
        recurrence(cell, joined(operands, feeds),
                   {iteration_.reverse, std::ssize(next), projected_,
                    is_half(written) ? std::optional(written) : std::nullopt, sums_});
    CycleResults fused;
    auto final = results.begin() + std::ssize(outputs);
    for (const auto& runs : cell_.exports) {
      const Shape& shape = runs[0].columns.node->shape();
      Values sequences, finals;
      for (const Run& run : runs) {
        sequences.push_back(
            slice_axis(results[position_of(outputs, run.scalar)], 2, 0, run.columns.count));
        if (final != results.end()) finals.push_back(slice_axis(*final++, 1, 0, run.columns.count));
      }
      fused.stacks.push_back(reshape(transpose(concat(sequences, 2), {1, 0, 2}),
                                     with_leading(iteration_.length, shape)));
      if (!finals.empty()) fused.finals.push_back(reshape(concat(finals, 1), shape));
    }
    return fused;
  }

 private:
  [[nodiscard]] Value matrix(const Columns& c) const { return as_matrix(c, cycle_.rows); }

  // As (rows, turns, columns).
  [[nodiscard]] Value by_row(const Columns& c) const {
    const Value stack = reshape(iteration_.stacked(c.node),
                                {iteration_.length, cycle_.rows, c.node->size() / cycle_.rows});
    return slice_axis(transpose(stack, {1, 0, 2}), 2, c.first, c.count);
  }

  // With zeros up to the units along `axis`, as floats.
  [[nodiscard]] Value padded(const Value& x, std::size_t axis) const {
    Type rest{dtype_, x->shape()};
    rest.shape[axis] = cell_.units - rest.shape[axis];
    return rest.shape[axis] == 0 ? cast(x, dtype_) : concat({cast(x, dtype_), full(rest, 0)}, axis);
  }

  [[nodiscard]] Value side_by_side(const Values& parts, int64_t rows) const {
    return parts.empty() ? full({dtype_, {rows, 0}}, 0) : concat(parts, 1);
  }

  Values add_feeds() {
    Values operands, direct;
    sort_as_written(cell_.projected);
    auto feeds = grouped(cell_.projected, &Projection::operand);
    // A back end may reuse the memory of the first.
    std::ranges::stable_sort(feeds, std::greater(), &std::vector<Projection>::size);
    for (const auto& feed : feeds) {
      Values kernel;
      for (const Projection& input : feed) {
        parameters_.push_back(input.scalar);
        kernel.push_back(padded(input.weights, 1));
      }
      extend(operands, {cast(by_row(feed[0].operand), dtype_), concat(kernel, 1)});
      projected_.push_back(true);
    }
    sort_as_written(cell_.inputs);
    for (const Run& input : cell_.inputs) {
      parameters_.push_back(input.scalar);
      direct.push_back(padded(by_row(input.columns), 2));
    }
    if (direct.empty()) return operands;
    projected_.push_back(false);
    return joined(operands, Values{concat(direct, 2)});
  }

  Value add_gates() {
    sort_as_written(cell_.gates);
    std::ranges::stable_sort(cell_.gates, {}, &Projection::stage);
    Values squares;
    int64_t useful = 0;
    for (const auto& product : grouped(cell_.gates, &Projection::vector)) {
      for (const Projection& gate : product) {
        parameters_.push_back(gate.scalar);
        if (gate.is_sum) sums_.push_back(std::ssize(vectors_));
        vectors_.push_back(gate.vector);
        squares.push_back(padded(padded(gate.weights, 0), 1));
        useful += gate.weights->size();
      }
    }
    Value kernel = side_by_side(squares, cell_.units);
    if (kernel->size() > 8 * useful && kernel->size() > (1 << 22) / cycle_.rows)
      throw Unfusable{
          "its products differ so much in width that most of the work would be padding"};
    return kernel;
  }

  Value add_constants() {
    sort_as_written(cell_.constants);
    Values parts;
    for (const Run& constant : cell_.constants) {
      parameters_.push_back(constant.scalar);
      parts.push_back(padded(matrix(constant.columns), 1));
    }
    return side_by_side(parts, cycle_.rows);
  }

  Iteration& iteration_;
  const Cycle& cycle_;
  TracedCell cell_;
  DType dtype_;
  Values parameters_, vectors_;
  std::vector<bool> projected_;
  std::vector<int64_t> sums_;
};

}  // namespace

CycleResults fuse_cycle(Iteration& iteration, const Cycle& cycle) {
  return Assembler(iteration, cycle).run();
}

}  // namespace tindra::transforms
