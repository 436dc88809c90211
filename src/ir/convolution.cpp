#include "ir/convolution.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/graph.h"

namespace tindra::ir {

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

void Convolution::describe(Fields& fields) const {
  constexpr std::array kGiven{"output", "input", "filter"};
  fields.text("gives", kGiven.at(static_cast<std::size_t>(gives)));
  fields.number("groups", groups);
  fields.numbers("stride", extents(&ConvolutionAxis::stride));
  fields.numbers("dilation", extents(&ConvolutionAxis::dilation));
  fields.numbers("padding", extents(&ConvolutionAxis::padding));
}

Convolution convolution_of(const Node& node) {
  Convolution form = node.as<Convolution>();
  form.dtype = node.dtype();
  return form;
}

Value convolution(const Convolution& form, const Value& first, const Value& second) {
  return make_node(Op::Convolution, form.type_of(form.gives), {first, second}, form);
}

void verify_convolution(const Node& node) {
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
