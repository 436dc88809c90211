#include "compiler/index.h"

#include <algorithm>

namespace tindra::compiler {

void Index::add(const Index& other, int64_t scale) {
  offset += other.offset * scale;
  strides.resize(std::max(strides.size(), other.strides.size()));
  for (std::size_t i = 0; i < other.strides.size(); ++i) strides[i] += other.strides[i] * scale;
  // Equal positions compare equal.
  while (!strides.empty() && strides.back() == 0) strides.pop_back();
}

Index variable(std::size_t i) {
  Index index{0, Shape(i + 1, 0)};
  index.strides[i] = 1;
  return index;
}

View view_of(const ir::Node& node) {
  const Shape& from = node.inputs[0]->shape();
  const Shape strides = row_major_strides(from);
  View view{node.shape(), {}, 0};
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (node.op == ir::Op::Transpose) {
      view.strides.push_back(strides[node.as<ir::Permutation>().order[i]]);
    } else if (node.op == ir::Op::Broadcast) {
      view.strides.push_back(from[i] == 1 ? 0 : strides[i]);
    } else {
      view.offset += node.as<ir::Slicing>().starts[i] * strides[i];
      view.strides.push_back(node.as<ir::Slicing>().steps[i] * strides[i]);
    }
  }
  return view;
}

View coalesce(const View& view) {
  View merged{{}, {}, view.offset};
  for (std::size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] == 1) continue;
    if (!merged.shape.empty() && merged.strides.back() == view.strides[i] * view.shape[i]) {
      merged.shape.back() *= view.shape[i];
      merged.strides.back() = view.strides[i];
    } else {
      merged.shape.push_back(view.shape[i]);
      merged.strides.push_back(view.strides[i]);
    }
  }
  return merged;
}

std::optional<std::vector<Index>> coordinates(const Index& index, const Shape& ranges,
                                              const Shape& shape) {
  // Write the offset and each stride in the mixed radix of `shape`. If no digit's sum can leave its
  // range, nothing ever carries, and the sums are the coordinates.
  std::vector<Index> result(shape.size());
  Index rest = index;
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    Index& digit = result[axis];
    digit.offset = rest.offset % shape[axis];
    rest.offset /= shape[axis];
    int64_t least = digit.offset;
    int64_t most = digit.offset;
    for (std::size_t i = 0; i < rest.strides.size(); ++i) {
      digit.strides.push_back(rest.strides[i] % shape[axis]);
      rest.strides[i] /= shape[axis];
      (digit.strides[i] < 0 ? least : most) += digit.strides[i] * (ranges[i] - 1);
    }
    if (least < 0 || most >= shape[axis]) return std::nullopt;
  }
  if (!result.empty()) result[0] = std::move(rest);
  return result;
}

Index position_in(const View& view, const std::vector<Index>& coordinates) {
  Index position{view.offset, {}};
  for (std::size_t i = 0; i < coordinates.size(); ++i)
    position.add(coordinates[i], view.strides[i]);
  return position;
}

}  // namespace tindra::compiler
