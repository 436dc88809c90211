#include "transforms/windows.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// Up to this many taps are written out, which spares a reduction and fuses with what follows.
constexpr int64_t kMostSeparateTaps = 16;

// From (outer, exactly what is read, inner) to (outer, places, taps, inner).
Value slide(const Value& x, const ConvolutionAxis& a) {
  const int64_t outer = x->shape()[0], extent = x->shape()[1], inner = x->shape()[2];
  if (a.taps == 1)
    return reshape(slice_axis(x, 1, 0, a.places, a.stride), {outer, a.places, 1, inner});
  if (extent == a.places * a.taps && a.dilation == 1)
    return reshape(x, {outer, a.places, a.taps, inner});
  // Copies of the axis, laid end to end and cut into longer lines, shift from each line to the
  // next.
  const int64_t line = extent + a.dilation, copies = ceil_div(a.taps * line, extent);
  const Value all =
      broadcast(reshape(x, {outer, 1, extent, inner}), {outer, copies, extent, inner});
  const Value lines =
      reshape(slice_axis(reshape(all, {outer, copies * extent, inner}), 1, 0, a.taps * line),
              {outer, a.taps, line, inner});
  return transpose(slice_axis(lines, 2, 0, a.places, a.stride), {0, 2, 1, 3});
}

int64_t first_cell(const ConvolutionAxis& a) {
  return a.padding < 0 ? -ceil_div(-a.padding, a.stride) : a.padding / a.stride;
}

}  // namespace

Value padded(const Value& x, std::size_t axis, int64_t before, int64_t after, double fill) {
  const auto filling = [&](int64_t count) {
    Type type = x->type;
    type.shape[axis] = count;
    return full(type, fill);
  };
  const int64_t extent = x->shape()[axis], first = std::max<int64_t>(-before, 0);
  const int64_t kept = extent - first + std::min<int64_t>(after, 0);
  if (kept <= 0) return filling(before + extent + after);
  Values parts{slice_axis(x, axis, first, kept)};
  if (before > 0) parts.insert(parts.begin(), filling(before));
  if (after > 0) parts.push_back(filling(after));
  return concat(parts, axis);
}

Value windows(const Value& x, const Convolution& form, double fill) {
  Value y = x;
  for (int i = 0; i < kSpatialAxes; ++i)
    y = padded(y, i + 1, form.axes[i].padding, form.axes[i].padding_after(), fill);
  const Shape whole = y->shape();
  Shape done{whole[0]};
  for (int i = 0; i < kSpatialAxes; ++i) {
    y = slide(reshape(y, {element_count(done), whole[i + 1], element_count(whole, i + 2)}),
              form.axes[i]);
    extend(done, {form.axes[i].places, form.axes[i].taps});
  }
  y = transpose(reshape(y, joined(done, Shape{whole.back()})), {0, 1, 3, 5, 2, 4, 6, 7});
  return reshape(y, {form.rows(), form.taps(), whole.back()});
}

Value over_taps(Op combiner, const Values& operands, FunctionRef<Value(const Values&)> term) {
  const Shape& shape = operands[0]->shape();
  if (shape[1] > kMostSeparateTaps) return reduce(combiner, term(operands), {1});
  Value total;
  for (int64_t tap = 0; tap < shape[1]; ++tap) {
    Values at_tap;
    for (const Value& x : operands) at_tap.push_back(slice_axis(x, 1, tap, 1));
    total = total ? binary(combiner, total, term(at_tap)) : term(at_tap);
  }
  return reshape(total, {shape[0], shape[2]});
}

Phases::Phases(const Convolution& forward_form) : forward(forward_form), back(forward_form) {
  for (ConvolutionAxis& b : back.axes) {
    const ConvolutionAxis a = b;
    b = {.space = a.places,
         .places = ceil_div(a.padding - first_cell(a) * a.stride + a.space, a.stride),
         .taps = a.stride == 1 ? a.taps : ceil_div(a.span(), a.stride),
         .dilation = a.stride == 1 ? a.dilation : 1};
    b.padding = b.span() - 1 - first_cell(a);
    // Later cells are read by no place.
    b.places = std::clamp<int64_t>(b.space + b.padding, 1, b.places);
    counts.push_back(std::min(a.span(), a.stride));
  }
  back.gives = Convolved::Output;
  back.channels = forward.filters;
  back.filters = element_count(counts) * forward.channels;
}

Value Phases::interleaved(const Value& y) const {
  const Shape cells = back.extents(&ConvolutionAxis::places);
  Value x = reshape(y, joined(Shape{forward.batch}, cells, counts, Shape{forward.channels}));
  x = transpose(x, {0, 1, 4, 2, 5, 3, 6, 7});
  Shape whole{forward.batch};
  for (int i = 0; i < kSpatialAxes; ++i) {
    x = padded(x, 2 * i + 2, 0, forward.axes[i].stride - counts[i]);
    whole.push_back(cells[i] * forward.axes[i].stride);
  }
  x = reshape(x, joined(whole, Shape{forward.channels}));
  for (int i = 0; i < kSpatialAxes; ++i) {
    const ConvolutionAxis& a = forward.axes[i];
    const int64_t before = first_cell(a) * a.stride - a.padding;
    x = padded(x, i + 1, before, a.space - before - whole[i + 1]);
  }
  return x;
}

}  // namespace tindra::transforms
