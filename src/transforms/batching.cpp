#include "transforms/batching.h"

#include <numeric>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/scatter.h"
#include "transforms/convolution_rules.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using namespace ir;

Value move_to_front(const Value& x, std::size_t axis) {
  std::vector<int64_t> order(x->shape().size());
  std::iota(order.begin(), order.end(), 0);
  const auto moved = order.begin() + static_cast<std::ptrdiff_t>(axis);
  std::rotate(order.begin(), moved, moved + 1);
  return transpose(x, std::move(order));
}

// Each instance's indices into `rows` rows, moved to where its rows lie among all instances'.
Value spread_indices(const Value& indices, int64_t rows) {
  Shape column(indices->shape().size(), 1);
  column[0] = indices->shape()[0];
  const Value instance = broadcast(reshape(iota(column[0]), column), indices->shape());
  return binary(Op::Add, indices,
                binary(Op::Mul, instance, like(instance, static_cast<double>(rows))));
}

// The instances become more rows, so that neither `right` nor its cotangent is ever repeated.
Value times_shared(const Value& lefts, const Value& right) {
  const Shape& s = lefts->shape();
  const Value product = matmul(reshape(swap_leading(lefts), {s[1], s[0] * s[2], s[3]}), right);
  return swap_leading(reshape(product, {s[1], s[0], s[2], right->shape()[2]}));
}

}  // namespace

bool can_batch(Op op) {
  return !has(op, kLeaf | kSeveralResults) && op != Op::Get && op != Op::WriteRow;
}

Value repeated(const Value& x, int64_t count) {
  return broadcast(x, with_leading(count, x->shape()));
}

Value merge_leading(const Value& x) {
  const Shape& shape = x->shape();
  return reshape(x, with_leading(shape[0] * shape[1], part(shape, 2)));
}

Value swap_leading(const Value& x) {
  Shape shape = x->shape();
  std::swap(shape[0], shape[1]);
  return shape[0] == 1 || shape[1] == 1 ? reshape(x, shape) : move_to_front(x, 1);
}

Value batch(const Node& node, const Values& stacks, int64_t count) {
  Values in;
  for (std::size_t i = 0; i < stacks.size(); ++i)
    in.push_back(stacks[i] ? stacks[i] : repeated(node.inputs[i], count));
  const Shape shape = with_leading(count, node.shape());
  const auto alike = [&] { return make_node(node.op, {node.dtype(), shape}, in, node.attributes); };
  if (is_elementwise(node.op)) return alike();
  switch (node.op) {
    case Op::Split: return in[0];
    case Op::AllReduce: return alike();
    case Op::TriangularSolve:
      if (!stacks[0]) return solve_for_all(node, stacks[1]);
      [[fallthrough]];
    case Op::Cholesky:
    case Op::Fourier:
    case Op::Argsort: {
      for (Value& operand : in) operand = merge_leading(operand);
      Type merged = node.type;
      merged.shape[0] *= count;
      return reshape(make_node(node.op, merged, in, node.attributes), shape);
    }
    case Op::Reshape: return reshape(in[0], shape);
    case Op::Broadcast: return broadcast(in[0], shape);
    case Op::Transpose: {
      std::vector<int64_t> order{0};
      for (const int64_t axis : node.as<Permutation>().order) order.push_back(axis + 1);
      return transpose(in[0], std::move(order));
    }
    case Op::Slice: {
      const auto& [starts, steps] = node.as<Slicing>();
      return slice(in[0], with_leading(0, starts), with_leading(1, steps), shape);
    }
    case Op::Concat: return concat(in, node.as<Joining>().axis + 1);
    case Op::Gather: {
      if (!stacks[0]) return gather(node.inputs[0], in[1]);
      // Under shared indices the instances widen the rows, so that no index is repeated.
      if (!stacks[1]) {
        const Value& indices = node.inputs[1];
        return move_to_front(gather(swap_leading(in[0]), indices), indices->shape().size());
      }
      const int64_t rows = node.inputs[0]->shape()[0];
      return gather(merge_leading(in[0]), spread_indices(clamp_indices(in[1], rows), rows));
    }
    case Op::Scatter: {
      // Under shared offsets a block takes in every instance, and so stays one block.
      if (!stacks[2]) return scatter_blocks(in[0], swap_leading(in[1]), node.inputs[2]);
      const Value& offsets = in[2];
      const Value moved = select(binary(Op::Less, offsets, like(offsets, 0)), offsets,
                                 spread_indices(offsets, node.size()));
      const Shape blocks = joined(Shape{offsets->size(), 1}, part(in[1]->shape(), 2));
      return scatter_blocks(in[0], reshape(in[1], blocks), merge_leading(moved));
    }
    case Op::Reduce: return reduce(node.as<Combining>().combiner, in[0], {2});
    case Op::Cumulative: return cumulative(node.as<Combining>().combiner, in[0], 2);
    case Op::Segment: {
      const int64_t rows = node.shape()[0];
      if (!stacks[1])
        return swap_leading(
            segment(node.as<Combining>().combiner, swap_leading(in[0]), node.inputs[1], rows));
      const Value inside = binary(Op::Equal, clamp_indices(in[1], rows), in[1]);
      const Value indices = select(inside, spread_indices(in[1], rows), like(in[1], -1));
      return reshape(segment(node.as<Combining>().combiner, in[0], indices, count * rows), shape);
    }
    case Op::Matmul:
      if (!stacks[1]) return times_shared(stacks[0], node.inputs[1]);
      if (!stacks[0])
        return matrix_transpose(
            times_shared(matrix_transpose(stacks[1]), matrix_transpose(node.inputs[0])));
      return reshape(matmul(merge_leading(in[0]), merge_leading(in[1])), shape);
    case Op::Convolution: return batch_convolution(node, stacks, count);
    // These have several results, and their rules in batch_graphs.cpp.
    case Op::Lu:
    case Op::Qr:
    case Op::Eigh:
    case Op::Svd:
    case Op::Attention:
    case Op::AttentionGrad:
    case Op::Recurrence:
    case Op::RecurrenceGrad:
    case Op::Scan:
    case Op::While:
    case Op::Custom:
    case Op::Callback:
#include "ir/plain_cases.def"
      break;
  }
  fail<UnsupportedError>(op_name(node.op), " cannot be batched");
}

}  // namespace tindra::transforms
