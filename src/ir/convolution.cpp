#include "ir/convolution.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

// The attributes are these, and then the members of each axis.
constexpr int kCommonAttributes = 5;
constexpr std::array kAxisMembers{&ConvolutionAxis::space,    &ConvolutionAxis::places,
                                  &ConvolutionAxis::taps,     &ConvolutionAxis::stride,
                                  &ConvolutionAxis::dilation, &ConvolutionAxis::padding};

}  // namespace

Shape Convolution::extents(int64_t ConvolutionAxis::*which) const {
  return {axes[0].*which, axes[1].*which, axes[2].*which};
}

double Convolution::multiply_adds() const {
  return static_cast<double>(rows() * filters) * static_cast<double>(depth());
}

Type Convolution::type_of(Convolved which) const {
  const auto around = [&](int64_t first, int64_t ConvolutionAxis::*middle, int64_t last) {
    return Type{dtype, joined(Shape{first}, extents(middle), Shape{last})};
  };
  if (which == Convolved::Output) return around(batch, &ConvolutionAxis::places, filters);
  if (which == Convolved::Input) return around(batch, &ConvolutionAxis::space, channels);
  return around(filters, &ConvolutionAxis::taps, channels / groups);
}

Convolution Convolution::giving(Convolved which) const {
  Convolution other = *this;
  other.gives = which;
  return other;
}

Convolution convolution_of(const Node& node) {
  const std::vector<int64_t>& at = node.attributes;
  Convolution form{static_cast<Convolved>(at[0]), node.dtype(), at[1], at[2], at[3], at[4]};
  auto next = at.begin() + kCommonAttributes;
  for (ConvolutionAxis& axis : form.axes) {
    for (const auto member : kAxisMembers) axis.*member = *next++;
  }
  return form;
}

Value convolution(const Convolution& form, const Value& first, const Value& second) {
  std::vector<int64_t> at{static_cast<int64_t>(form.gives), form.batch, form.channels, form.filters,
                          form.groups};
  for (const ConvolutionAxis& axis : form.axes) {
    for (const auto member : kAxisMembers) at.push_back(axis.*member);
  }
  return make_node(Op::Convolution, form.type_of(form.gives), {first, second}, std::move(at));
}

void verify_convolution(const Node& node) {
  if (node.attributes.size() != kCommonAttributes + kSpatialAxes * kAxisMembers.size())
    fail("convolution: received another number of attributes than it expected");
  const Convolution form = convolution_of(node);
  std::vector<Type> operands;
  for (const Convolved which : {Convolved::Output, Convolved::Input, Convolved::Filter}) {
    if (which != form.gives) operands.push_back(form.type_of(which));
  }
  if (!is_floating(form.dtype) || types_of(node.inputs) != operands ||
      node.type != form.type_of(form.gives)) {
    fail("convolution: expected floats of ", operands[0], " and ", operands[1], " for a result of ",
         form.type_of(form.gives));
  }
}

}  // namespace tindra::ir
