#include <algorithm>
#include <map>

#include "compiler/in_place/rewrites.h"
#include "compiler/index.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scatter.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// An array that is a view of `base`, but for what scatters have written.
struct Origin {
  Value base;
  View view;
  bool is_scattered = false;
};

Origin own_origin(const Value& x) { return {x, {x->shape(), row_major_strides(x->shape())}}; }

bool are_same_places(const View& a, const View& b) {
  const View first = coalesce(a), second = coalesce(b);
  return first.offset == second.offset && first.shape == second.shape &&
         first.strides == second.strides;
}

// Nothing, unless `shape` differs from the view's only by axes of extent 1.
std::optional<View> with_other_unit_axes(const View& view, const Shape& shape) {
  View result{shape, Shape(shape.size()), view.offset};
  std::size_t from = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (view.shape.at(from) == 1) ++from;
    if (view.shape[from] != shape[axis]) return std::nullopt;
    result.strides[axis] = view.strides[from++];
  }
  return result;
}

class Origins {
 public:
  explicit Origins(const Values& order) {
    for (const Value& node : order)
      if (std::optional<Origin> found = follow(*node)) origins_.emplace(node.get(), *found);
  }

  [[nodiscard]] Origin of(const Value& x) const {
    const auto found = origins_.find(x.get());
    return found == origins_.end() ? own_origin(x) : found->second;
  }

 private:
  [[nodiscard]] std::optional<Origin> follow(const Node& node) const {
    if (node.size() == 0) return std::nullopt;
    if (node.op == Op::Concat) return joined_origin(node);
    if (node.op != Op::Scatter && node.op != Op::Slice && node.op != Op::Reshape)
      return std::nullopt;
    Origin origin = of(node.inputs[0]);
    if (node.op == Op::Scatter) return Origin{origin.base, origin.view, true};
    if (node.op == Op::Reshape) {
      const std::optional<View> view = with_other_unit_axes(origin.view, node.shape());
      return view ? std::optional(Origin{origin.base, *view, origin.is_scattered}) : std::nullopt;
    }
    if (origin.is_scattered) origin = own_origin(node.inputs[0]);
    origin.view.shape = node.shape();
    for (std::size_t axis = 0; axis < node.shape().size(); ++axis) {
      origin.view.offset += node.as<Slicing>().starts[axis] * origin.view.strides[axis];
      origin.view.strides[axis] *= node.as<Slicing>().steps[axis];
    }
    return origin;
  }

  [[nodiscard]] std::optional<Origin> joined_origin(const Node& node) const {
    if (node.inputs.size() < 2) return std::nullopt;
    const std::size_t axis = node.as<Joining>().axis;
    Origin all = of(node.inputs[0]);
    all.view.strides[axis] =
        (of(node.inputs[1]).view.offset - all.view.offset) / all.view.shape[axis];
    View place = all.view;
    for (const Value& piece : node.inputs) {
      const Origin own = of(piece);
      place.shape = piece->shape();
      if (own.base != all.base || !are_same_places(own.view, place)) return std::nullopt;
      all.is_scattered |= own.is_scattered;
      place.offset += place.shape[axis] * place.strides[axis];
    }
    all.view.shape = node.shape();
    return all;
  }

  NodeMap<Origin> origins_;
};

// `extents`, one for each axis of a part of an array of `shape`, along that array's own axes.
Shape along_whole(const View& piece, const Shape& extents, const Shape& shape) {
  const Shape strides = row_major_strides(shape);
  Shape result(shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (std::size_t own = 0; shape[axis] > 1 && own < extents.size(); ++own)
      if (piece.shape[own] > 1 && piece.strides[own] == strides[axis]) result[axis] = extents[own];
  }
  return result;
}

Value scatter_into_whole(const Value& whole, const View& piece, const Value& blocks,
                         const Value& offsets) {
  const auto number = [&](int64_t n) {
    return broadcast(integer_constant(DType::Int64, n), offsets->shape());
  };
  const View merged = coalesce(piece);
  Value moved = number(merged.offset), rest = offsets;
  for (std::size_t axis = merged.shape.size(); axis-- > 0;) {
    const Value digit = axis == 0 ? rest : binary(Op::Rem, rest, number(merged.shape[axis]));
    moved = binary(Op::Add, moved, binary(Op::Mul, digit, number(merged.strides[axis])));
    rest = binary(Op::Div, rest, number(merged.shape[axis]));
  }
  const Shape block = along_whole(piece, without_leading(blocks->shape()), whole->shape());
  return scatter_blocks(whole, reshape(blocks, with_leading(offsets->size(), block)),
                        select(binary(Op::Less, offsets, number(0)), offsets, moved));
}

Value piece_of(const Value& whole, const View& piece) {
  const Shape& shape = whole->shape();
  Shape starts = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    starts[axis] = piece.offset / starts[axis] % shape[axis];
  return reshape(
      slice(whole, starts, Shape(shape.size(), 1), along_whole(piece, piece.shape, shape)),
      piece.shape);
}

// The scatters on the way to `concat` write the whole array in turn. Those that do not depend on
// each other make a round, and their readers take the array as it is after that round. So a reader
// of both the keys and the values holds back neither's scatter.
Values without_concat(const Values& results, const Values& order, const Value& concat,
                      const Origins& origins) {
  NodeMap<View> pieces;
  for (Values open{concat}; !open.empty();) {
    const Value node = open.back();
    open.pop_back();
    const Origin origin = origins.of(node);
    if (!origin.is_scattered) continue;
    if (node->op == Op::Scatter) pieces[node.get()] = origin.view;
    extend(open, node->op == Op::Concat ? node->inputs : Values{node->inputs[0]});
  }
  NodeMap<int> rounds;
  std::map<int, Values> by_round;
  for (const Value& node : order) {
    int round = 0;
    for (const Value& input : node->inputs) round = std::max(round, rounds[input.get()]);
    by_round[rounds[node.get()] = round + pieces.contains(node.get())].push_back(node);
  }

  NodeMap<Value> copies;
  Value whole;
  for (const auto& [round, nodes] : by_round) {
    for (const Value& node : nodes) {
      if (!pieces.contains(node.get())) continue;
      if (!whole) whole = reshape(copies.at(origins.of(concat).base.get()), concat->shape());
      whole = scatter_into_whole(whole, pieces[node.get()], copies.at(node->inputs[1].get()),
                                 copies.at(node->inputs[2].get()));
    }
    for (const Value& node : nodes) {
      if (node == concat || pieces.contains(node.get())) {
        copies[node.get()] = node == concat ? whole : piece_of(whole, pieces[node.get()]);
        continue;
      }
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(copies.at(input.get()));
      copies[node.get()] = inputs == node->inputs ? node : with_inputs(*node, inputs);
    }
  }
  Values rewritten;
  for (const Value& result : results) rewritten.push_back(copies.at(result.get()));
  return rewritten;
}

}  // namespace

Values scatter_through_slices(const Values& results) {
  for (Values current = results;;) {
    const Values order = topological_order(current);
    const auto holds = [&](Op op) {
      return std::ranges::any_of(order, [&](const Value& node) { return node->op == op; });
    };
    if (!holds(Op::Scatter) || !holds(Op::Concat)) return current;
    const Origins origins(order);
    const auto outermost = std::find_if(order.rbegin(), order.rend(), [&](const Value& node) {
      if (node->op != Op::Concat) return false;
      const Origin origin = origins.of(node);
      return origin.is_scattered && are_same_places(origin.view, own_origin(origin.base).view);
    });
    if (outermost == order.rend()) return current;
    current = without_concat(current, order, *outermost, origins);
  }
}

}  // namespace tindra::compiler
