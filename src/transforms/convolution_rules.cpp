#include "transforms/convolution_rules.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/builder.h"
#include "transforms/batching.h"
#include "transforms/windows.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using enum Convolved;

// Something for each of the three arrays.
class Trio {
 public:
  // With `own` for the one that the node gives.
  Trio(Convolved gives, Values operands, const Value& own) : values_(std::move(operands)) {
    values_.insert(values_.begin() + static_cast<int>(gives), own);
  }
  Value& operator[](Convolved which) { return values_[static_cast<int>(which)]; }

  [[nodiscard]] Value give(const Convolution& form) const {
    return convolution(form, values_[form.gives == Output], values_[form.gives == Filter ? 1 : 2]);
  }

 private:
  Values values_;
};

bool is_depthwise(const Convolution& form) {
  return form.groups > 1 && form.channels == form.groups;
}

// Whether no two windows overlap, so that their patches are no larger than the input.
bool has_disjoint_windows(const Convolution& form) {
  return std::ranges::all_of(form.axes,
                             [](const ConvolutionAxis& a) { return a.span() <= a.stride; });
}

// The input's cotangent is a convolution of the output's, with a filter for each phase.
Value input_by_phases(const Convolution& form, const Value& y, Value w) {
  const Phases phases(form);
  const int64_t groups = form.groups, channels = form.channels / groups;
  Shape split{groups, form.filters / groups};
  for (int i = 0; i < kSpatialAxes; ++i) {
    const ConvolutionAxis& a = form.axes[i];
    Shape shape = w->shape();
    if (a.stride > 1 && a.dilation > 1) {
      const Shape apart{element_count(shape, 0, i + 2), 1, element_count(shape, i + 2)};
      shape[i + 1] *= a.dilation;
      w = reshape(padded(reshape(w, apart), 1, 0, a.dilation - 1), shape);
    }
    extend(split, {phases.back.axes[i].taps, phases.counts[i]});
    w = padded(w, i + 1, 0, phases.back.axes[i].taps * phases.counts[i] - shape[i + 1]);
  }
  w = reshape(w, joined(split, Shape{channels}));
  for (const int axis : {2, 4, 6}) w = slice_axis(w, axis, split[axis] - 1, split[axis], -1);
  w = reshape(transpose(w, {0, 3, 5, 7, 8, 2, 4, 6, 1}), phases.back.type_of(Filter).shape);
  const Shape by_group{phases.back.rows(), groups, element_count(phases.counts), channels};
  return phases.interleaved(
      transpose(reshape(convolution(phases.back, y, w), by_group), {0, 2, 1, 3}));
}

Value depthwise(const Convolution& form, Trio& in) {
  const int64_t rows = form.rows(), taps = form.taps(), filters = form.filters;
  const Shape all{rows, taps, filters};
  const Value x = reshape(broadcast(reshape(windows(in[Input], form), {rows, taps, form.groups, 1}),
                                    {rows, taps, form.groups, filters / form.groups}),
                          all);
  const auto product = [](const Values& v) {
    return binary(Op::Mul, widened(v[0]), widened(v[1]));
  };
  if (form.gives == Filter) {
    const Value y = broadcast(reshape(in[Output], {rows, 1, filters}), all);
    return matrix_transpose(reduce(Op::Add, product({x, y}), {0}));
  }
  const Value w = broadcast(matrix_transpose(reshape(in[Filter], {filters, taps})), all);
  return over_taps(Op::Add, {x, w}, product);
}

Value by_matmul(const Convolution& form, Trio& in) {
  const int64_t rows = form.rows(), groups = form.groups, filters = form.filters / groups;
  const Value x =
      reshape(windows(in[Input], form), {rows, form.taps(), groups, form.channels / groups});
  const Value patches = reshape(transpose(x, {2, 0, 1, 3}), {groups, rows, form.depth()});
  if (form.gives == Filter)
    return matmul(transpose(reshape(in[Output], {rows, groups, filters}), {1, 2, 0}), patches);
  const Value w = reshape(in[Filter], {groups, filters, form.depth()});
  return swap_leading(matmul(patches, matrix_transpose(w)));
}

}  // namespace

Value convolution_derivative(const Node& node, const Value& g, std::size_t input) {
  const Convolution form = convolution_of(node);
  const auto wanted = static_cast<Convolved>(input + (input >= std::size_t(form.gives)));
  return Trio(form.gives, node.inputs, g).give(form.giving(wanted));
}

// Under one filter the instances are more rows. Otherwise they are more groups.
Value batch_convolution(const Node& node, const Values& stacks, int64_t count) {
  Convolution form = convolution_of(node);
  const Shape shape = with_leading(count, node.shape());
  if (form.gives != Filter && !stacks[1]) {
    form.batch *= count;
    return reshape(convolution(form, merge_leading(stacks[0]), node.inputs[1]), shape);
  }
  form.groups *= count;
  form.channels *= count;
  form.filters *= count;
  Values operands;
  for (int i = 0; i < 2; ++i)
    operands.push_back(stacks[i] ? stacks[i] : repeated(node.inputs[i], count));
  Trio in(form.gives, operands, nullptr);
  for (const Convolved which : {Output, Input, Filter}) {
    if (which == form.gives) continue;
    const Value x = which == Filter ? in[which] : transpose(in[which], {1, 2, 3, 4, 0, 5});
    in[which] = reshape(x, form.type_of(which).shape);
  }
  if (form.gives == Filter) return reshape(in.give(form), shape);
  const Shape beside = joined(part(shape, 1, 4), Shape{count, shape.back()});
  return transpose(reshape(in.give(form), beside), {4, 0, 1, 2, 3, 5});
}

Value decompose_convolution(const Node& node) {
  Convolution form = convolution_of(node);
  Trio in(form.gives, node.inputs, nullptr);
  if (form.gives == Input) return input_by_phases(form, in[Output], in[Filter]);
  Value result;
  if (is_depthwise(form)) {
    result = depthwise(form, in);
  } else if (is_half(form.dtype) && !has_disjoint_windows(form)) {
    form.dtype = DType::Float32;
    result = convolution(form, widened(node.inputs[0]), widened(node.inputs[1]));
  } else {
    result = by_matmul(form, in);
  }
  return cast(reshape(result, node.shape()), node.dtype());
}

std::string why_plain_convolution(const Node& node) {
  const Convolution form = convolution_of(node);
  if (is_depthwise(form)) return "it is depthwise, and so element-wise work";
  return has_disjoint_windows(form) ? "its windows do not overlap, so it is a matrix product" : "";
}

}  // namespace tindra::transforms
