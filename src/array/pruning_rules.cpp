#include "array/pruning_rules.h"

#include <algorithm>
#include <numeric>

#include "array/access.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::pruning {
namespace {

using namespace ir;

Positions all_of_axis(int64_t extent) {
  Positions positions(extent);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// The row-major position in `shape` of each element of `box`.
Positions flat_positions(const Box& box, const Shape& shape) {
  Positions flat{0};
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    Positions longer;
    longer.reserve(flat.size() * box[axis].size());
    for (const int64_t outer : flat) {
      for (const int64_t position : box[axis]) longer.push_back(outer * shape[axis] + position);
    }
    flat = std::move(longer);
  }
  return flat;
}

Positions values_of(const Value& indices) { return array_of(indices).to_vector<int64_t>(); }
Value index_node(const Positions& values, const Shape& shape) {
  return node_of(Array(values, shape));
}
// For an operand that is read now, and so is not needed later.
Box nothing() { return {Positions{}}; }

// The same primitive on smaller operands.
Rule smaller(const Value& node, const Box& held, std::vector<Box> needs) {
  return {held, std::move(needs), [node, shape = extents_of(held)](const Values& in) {
            return Values{make_node(node->op, {node->dtype(), shape}, in, node->attributes)};
          }};
}

Rule unpruned(const Value& node) {
  const bool several = has_several_results(node->op);
  Rule rule{several ? Box{} : whole_box(node->shape()), {}, [node, several](const Values& in) {
              const Value copy = with_inputs(*node, in);
              return several ? results_of(copy) : Values{copy};
            }};
  for (const Value& input : node->inputs) rule.needs.push_back(whole_box(input->shape()));
  return rule;
}

// For a primitive whose first axis is of independent problems.
Rule by_problem(const Value& node, const Positions& problems) {
  Rule rule = unpruned(node);
  for (Box& need : rule.needs) need[0] = problems;
  if (!has_several_results(node->op)) {
    rule.held[0] = problems;
    return smaller(node, rule.held, rule.needs);
  }
  std::vector<Type> types = node->results;
  for (Type& type : types) type.shape[0] = std::ssize(problems);
  return {{problems}, rule.needs, [node, types](const Values& in) {
            return make_results(node->op, types, in, node->attributes, node->body);
          }};
}

// The elements may not form a box of the operand. They are then picked from the least one around.
Rule of_reshape(const Value& node, const Box& wanted) {
  const Shape& shape = node->inputs[0]->shape();
  const Shape strides = row_major_strides(shape);
  const Positions flat = flat_positions(wanted, node->shape());
  Box need;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<bool> is_used(shape[axis]);
    for (const int64_t at : flat) is_used[at / strides[axis] % shape[axis]] = true;
    std::erase_if(need.emplace_back(all_of_axis(shape[axis])),
                  [&](int64_t position) { return !is_used[position]; });
  }
  const Shape extents = extents_of(wanted);
  if (element_count(extents_of(need)) == std::ssize(flat))
    return {
        wanted, {need}, [extents](const Values& in) { return Values{reshape(in[0], extents)}; }};
  const Value picks = index_node(places_among(flat_positions(need, shape), flat), extents);
  return {wanted, {need}, [picks](const Values& in) {
            return Values{gather(reshape(in[0], {in[0]->size()}), picks)};
          }};
}

Rule of_view(const Value& node, const Box& wanted) {
  Box need = wanted;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (node->op == Op::Transpose) {
      need[node->as<Permutation>().order[axis]] = wanted[axis];
    } else if (node->op == Op::Slice) {
      const auto& [starts, steps] = node->as<Slicing>();
      for (int64_t& position : need[axis]) position = starts[axis] + position * steps[axis];
    } else if (node->inputs[0]->shape()[axis] == 1) {
      need[axis] = {0};
    }
  }
  return {wanted, {need}, [node, shape = extents_of(wanted)](const Values& in) {
            return Values{node->op == Op::Transpose
                              ? transpose(in[0], node->as<Permutation>().order)
                              : broadcast(in[0], shape)};
          }};
}

Rule of_concat(const Value& node, const Box& wanted) {
  const std::size_t axis = node->as<Joining>().axis;
  Rule rule{wanted, {}, [axis](Values in) {
              std::erase_if(in, [](const Value& x) { return x->size() == 0; });
              return Values{concat(in, axis)};
            }};
  int64_t first = 0;
  for (const Value& input : node->inputs) {
    Positions& own = rule.needs.emplace_back(wanted)[axis];
    for (int64_t& position : own) position -= first;
    std::erase_if(own, [&](int64_t at) { return at < 0 || at >= input->shape()[axis]; });
    first += input->shape()[axis];
  }
  return rule;
}

Rule of_gather(const Value& node, const Box& wanted) {
  const Value& indices = node->inputs[1];
  const int64_t count = node->inputs[0]->shape()[0];
  const Box picked = part(wanted, 0, indices->shape().size()), row = part(wanted, picked.size());
  if (indices->traced) return smaller(node, wanted, {joined(Box{all_of_axis(count)}, row), picked});
  const Positions values = values_of(indices);
  Positions rows = flat_positions(picked, indices->shape());
  for (int64_t& at : rows) at = std::clamp<int64_t>(values[at], 0, count - 1);
  const Positions kept = distinct(rows);
  const Value places = index_node(places_among(kept, rows), extents_of(picked));
  return {wanted, {joined(Box{kept}, row), nothing()}, [places](const Values& in) {
            return Values{gather(in[0], places)};
          }};
}

Rule of_segment(const Value& node, const Box& wanted) {
  const Positions all = all_of_axis(node->inputs[1]->size());
  if (node->inputs[1]->traced)
    return smaller(node, {all_of_axis(node->shape()[0]), wanted[1]}, {{all, wanted[1]}, {all}});
  Positions members, owners;
  const Positions values = values_of(node->inputs[1]);
  for (const int64_t i : all) {
    if (!std::ranges::binary_search(wanted[0], values[i])) continue;
    members.push_back(i);
    owners.push_back(values[i]);
  }
  const Value places = index_node(places_among(wanted[0], owners), {std::ssize(owners)});
  return {wanted,
          {{members, wanted[1]}, nothing()},
          [node, places, rows = std::ssize(wanted[0])](const Values& in) {
            return Values{segment(node->as<Combining>().combiner, in[0], places, rows)};
          }};
}

// One that replaces whole rows at known places is a choice among the old rows and the new.
Rule of_scatter(const Value& node, const Box& wanted) {
  const Shape& shape = node->shape();
  if (node->inputs[2]->traced || shape.empty() ||
      part(node->inputs[1]->shape(), 1) != with_leading(1, part(shape, 1)))
    return unpruned(node);
  const Positions offsets = values_of(node->inputs[2]);
  const int64_t stride = node->size() / shape[0], count = std::ssize(wanted[0]);
  Positions blocks, sources = all_of_axis(count);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    if (offsets[i] < 0 || !std::ranges::binary_search(wanted[0], offsets[i] / stride)) continue;
    sources[places_among(wanted[0], {offsets[i] / stride})[0]] = count + std::ssize(blocks);
    blocks.push_back(i);
  }
  const Shape rows = with_leading(std::ssize(blocks), extents_of(part(wanted, 1)));
  return {wanted,
          {wanted, joined(Box{blocks, {0}}, part(wanted, 1)), nothing()},
          [rows, picks = index_node(sources, {count})](const Values& in) {
            return Values{gather(concat({in[0], reshape(in[1], rows)}, 0), picks)};
          }};
}

}  // namespace

Box whole_box(const Shape& shape) {
  Box box;
  for (const int64_t extent : shape) box.push_back(all_of_axis(extent));
  return box;
}

Shape extents_of(const Box& box) {
  Shape shape;
  for (const Positions& positions : box) shape.push_back(std::ssize(positions));
  return shape;
}

Positions distinct(Positions positions) {
  if (!std::ranges::is_sorted(positions)) std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

Positions places_among(const Positions& held, const Positions& wanted) {
  Positions places;
  places.reserve(wanted.size());
  for (const int64_t at : wanted)
    places.push_back(std::ranges::lower_bound(held, at) - held.begin());
  return places;
}

Rule rule_for(const Value& node, const Box& wanted) {
  const Op op = node->op;
  if (is_linalg(op) || op == Op::Argsort || op == Op::Fourier) return by_problem(node, wanted[0]);
  const auto is_alike = [&](const Value& x) { return x->shape() == node->shape(); };
  if (is_elementwise(op) && std::ranges::all_of(node->inputs, is_alike))
    return smaller(node, wanted, std::vector(node->inputs.size(), wanted));
  if (op == Op::Reshape) return of_reshape(node, wanted);
  if (op == Op::Transpose || op == Op::Slice || op == Op::Broadcast) return of_view(node, wanted);
  if (op == Op::Concat) return of_concat(node, wanted);
  if (op == Op::Gather) return of_gather(node, wanted);
  if (op == Op::Segment) return of_segment(node, wanted);
  if (op == Op::Scatter) return of_scatter(node, wanted);
  if (op == Op::Matmul) {
    const Positions inner = all_of_axis(node->inputs[0]->shape()[2]);
    return smaller(node, wanted, {{wanted[0], wanted[1], inner}, {wanted[0], inner, wanted[2]}});
  }
  if (op != Op::Reduce && op != Op::Cumulative) return unpruned(node);
  const Box lines{wanted.front(), all_of_axis(node->inputs[0]->shape()[1]), wanted.back()};
  return smaller(node, op == Op::Reduce ? wanted : lines, {lines});
}

}  // namespace tindra::pruning
