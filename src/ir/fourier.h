// The discrete Fourier transform of rows.
//
// The node takes (rows, count, parts) to (rows, count, parts), where a count is at most the length
// and complex numbers are two parts side by side. The operand is padded with zeros to the length,
// and if it has one part, it is real. The result is the first elements of the transform, or their
// real parts. So the transpose of a Fourier is another, and the transforms of real signals are
// cases of it.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

struct FourierForm {
  int64_t length = 1;
  bool is_inverse = false;  // Whether its exponents are positive.
  double scale = 1;

  void describe(Fields& fields) const {
    fields.number("length", length);
    fields.number("is_inverse", is_inverse);
    fields.real("scale", scale);
  }
};

inline Value fourier_transform(const Value& x, const FourierForm& form, int64_t count,
                               int64_t parts) {
  return make_node(Op::Fourier, {x->dtype(), {x->shape().at(0), count, parts}}, {x}, form);
}

}  // namespace tindra::ir
