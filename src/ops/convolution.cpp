// Convolution and pooling.
#include "tindra/convolution.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ops/support.h"
#include "tindra/transforms.h"
#include "transforms/windows.h"

namespace tindra::nn {
namespace {

using ir::ConvolutionAxis;
using ir::Convolved;
using ir::kSpatialAxes;
using ir::Op;
using ir::Value;

// So that no product of a stride, a dilation and an extent overflows.
constexpr int64_t kMostStep = 1 << 20;

Shape space_of(Name name, const Array& x) {
  if (x.ndim() < 3 || x.ndim() > 2 + kSpatialAxes) {
    fail(name, ": received an input of shape ", x.shape(),
         ", expected (batch, space..., channels) with one to three spatial axes");
  }
  return part(x.shape(), 1, x.ndim() - 2);
}

Shape for_each_axis(Name name, Name what, const Shape& given, std::size_t rank) {
  const auto is_bad = [](int64_t n) { return n < 1 || n > kMostStep; };
  if ((given.size() != 1 && given.size() != rank) || std::ranges::any_of(given, is_bad)) {
    fail(name, ": received ", what, " ", given, ", expected one number from 1 to ", kMostStep,
         " or one for each of ", rank, " spatial axes");
  }
  return given.size() == rank ? given : Shape(rank, given[0]);
}

// The last axes of the primitive's three are the caller's.
ir::Convolution sliding_form(Name name, const Shape& space, const Shape& size,
                             const Sliding& sliding) {
  const std::size_t rank = space.size();
  const Shape taps = for_each_axis(name, "a window of", size, rank),
              strides = for_each_axis(name, "strides", sliding.strides, rank),
              dilation = for_each_axis(name, "a dilation of", sliding.dilation, rank);
  const auto& [rule, widths] = sliding.padding;
  if (!widths.empty() &&
      (rule != Padding::Rule::Given || (widths.size() != 1 && widths.size() != rank)))
    fail(name, ": received ", widths.size(), " pairs of padding, expected one, ", rank,
         " or a rule");
  ir::Convolution form;
  for (std::size_t i = 0; i < rank; ++i) {
    ConvolutionAxis& a = form.axes[kSpatialAxes - rank + i];
    a = {.space = space[i], .taps = taps[i], .stride = strides[i], .dilation = dilation[i]};
    int64_t total = 0;
    if (rule == Padding::Rule::Same) {
      total =
          std::max<int64_t>((ceil_div(a.space, a.stride) - 1) * a.stride + a.span() - a.space, 0);
      a.padding = total / 2;
    } else if (rule == Padding::Rule::Causal) {
      total = a.padding = a.span() - 1;
    } else if (!widths.empty()) {
      const auto [before, after] = widths[widths.size() == 1 ? 0 : i];
      if (std::max(before, after) > INT32_MAX || std::min(before, after) < -INT32_MAX)
        fail(name, ": received padding of ", before, " and ", after, ", expected less than 2^31");
      a.padding = before;
      total = before + after;
    }
    const int64_t room = a.space + total - a.span();
    if (room < 0 && a.space > 0) {
      fail(name, ": received a window that spans ", a.span(), " along spatial axis ", i, " of ",
           space, ", expected at most the padded extent, ", a.space + total);
    }
    a.places = room < 0 ? 0 : room / a.stride + 1;
  }
  return form;
}

Value in_form(const Array& x, const ir::Convolution& form, Convolved which) {
  return node_of(reshape(astype(x, form.dtype), form.type_of(which).shape));
}

// Without the axes that the caller does not have.
Array out_of_form(const Value& x, const ir::Convolution& form, Convolved which, int rank) {
  Shape shape = form.type_of(which).shape;
  shape.erase(shape.begin() + 1, shape.end() - (rank - 1));
  return reshape(array_of(x), shape);
}

ir::Convolution kernel_form(Name name, const Array& x, const Array& kernel, const Shape& space,
                            const Sliding& sliding) {
  if (kernel.ndim() != x.ndim() || kernel.shape()[kernel.ndim() - 2] == 0) {
    fail(name, ": received a kernel of shape ", kernel.shape(), " for an input of shape ",
         x.shape(), ", expected (taps..., channels, filters) with as many axes");
  }
  ir::Convolution form = sliding_form(name, space, part(kernel.shape(), 0, space.size()), sliding);
  form.dtype = float_type(common_type(x, kernel));
  form.batch = x.shape()[0];
  form.filters = kernel.shape().back();
  form.channels = kernel.shape()[kernel.ndim() - 2];
  return form;
}

ir::Convolution pool_form(Name name, const Array& x, const Shape& size, const Sliding& sliding) {
  ir::Convolution form = sliding_form(name, space_of(name, x), size, sliding);
  form.dtype = x.dtype();
  form.batch = x.shape()[0];
  form.filters = form.channels = x.shape().back();
  return form;
}

// A number for each offset in a window, as (1, taps, 1). Each axis has `steps` of them.
template <class Digit>
Array offset_numbers(const transforms::Phases& phases, const Shape& steps, const Digit& digit) {
  Array number = zeros({1, 1, 1}, DType::Int32);
  for (int i = 0; i < kSpatialAxes; ++i) {
    const ConvolutionAxis& a = phases.forward.axes[i];
    number = number * (a.span() + a.stride) + digit(a, positions(steps, i, DType::Int32));
  }
  return reshape(number, {1, -1, 1});
}

// That of each tap of a forward window.
Array tap_numbers(const transforms::Phases& phases) {
  return offset_numbers(
      phases, phases.forward.extents(&ConvolutionAxis::taps),
      [](const ConvolutionAxis& a, const Array& tap) { return tap * a.dilation; });
}

Array is_tap(const transforms::Phases& phases, Array number) {
  Array all = full(number.shape(), true, DType::Bool);
  for (int i = kSpatialAxes - 1; i >= 0; --i) {
    const ConvolutionAxis& a = phases.forward.axes[i];
    const Array offset = remainder(number, a.span() + a.stride);
    all = logical_and(all, logical_and(offset < a.span(), remainder(offset, a.dilation) == 0));
    number = floor_divide(number, a.span() + a.stride);
  }
  return all;
}

// Each place gives `g` to the tap with the number `chosen`, or with none chosen, to all its taps.
Array back_to_input(const transforms::Phases& phases, const Array& g,
                    const std::optional<Array>& chosen) {
  const ir::Convolution& back = phases.back;
  const int64_t count = element_count(phases.counts), taps = back.taps();
  const auto by_cell = [&](const Array& y) {
    const Value cells =
        transforms::windows(node_of(reshape(y, back.type_of(Convolved::Input).shape)), back);
    return reshape(array_of(cells), {back.rows(), taps, 1, back.channels});
  };
  const auto spread = [&](const Array& y) {
    return node_of(reshape(broadcast_to(y, {back.rows(), taps, count, back.channels}),
                           {back.rows(), taps, count * back.channels}));
  };
  const Array of_tap = offset_numbers(
      phases, back.extents(&ConvolutionAxis::taps), [](const ConvolutionAxis& a, const Array& tap) {
        return a.stride == 1 ? (a.taps - 1 - tap) * a.dilation
                             : (ceil_div(a.span(), a.stride) - 1 - tap) * a.stride;
      });
  const Array of_phase = offset_numbers(phases, phases.counts,
                                        [](const ConvolutionAxis&, const Array& r) { return r; });
  const Array numbers = reshape(of_tap, {1, taps, 1, 1}) + reshape(of_phase, {1, 1, count, 1});
  const Array wanted = chosen ? by_cell(*chosen) : where(is_tap(phases, numbers), numbers, -1);
  const Value total = transforms::over_taps(
      Op::Add, {spread(by_cell(g)), spread(wanted), spread(numbers)}, [](const ir::Values& v) {
        return node_of(where(array_of(v[1]) == array_of(v[2]), wide_floats(array_of(v[0])), 0));
      });
  return array_of(phases.interleaved(ir::cast(total, g.dtype())));
}

// The maxima or the sums, with a derivative that needs no copy of the windows.
Array pooled(Op combiner, const Array& x, const ir::Convolution& form) {
  if (form.type_of(Convolved::Output).size() == 0)
    return out_of_form(ir::full(form.type_of(Convolved::Output), 0), form, Convolved::Output,
                       x.ndim());
  const double fill = combiner == Op::Max && form.dtype != DType::Bool ? -HUGE_VAL : 0;
  const auto totals = [&](const Value& taps) {
    return transforms::over_taps(combiner, {taps},
                                 [](const ir::Values& v) { return ir::widened(v[0]); });
  };
  const auto pool = [&](const Arrays& in) {
    return Arrays{
        array_of(ir::cast(totals(transforms::windows(node_of(in[0]), form, fill)), form.dtype))};
  };
  const auto rule = [&](const Arrays& in, const Arrays& g) -> Arrays {
    if (!is_floating(form.dtype)) return {in[0]};
    const transforms::Phases phases(form);
    if (combiner == Op::Add) return {back_to_input(phases, g[0], {})};
    const Value taps = transforms::windows(node_of(stop_gradient(in[0])), form, fill);
    const Array top = expand_dims(array_of(ir::cast(totals(taps), form.dtype)), 1);
    const Value first = transforms::over_taps(
        Op::Min, nodes_of(broadcast_arrays({array_of(taps), top, tap_numbers(phases)})),
        [](const ir::Values& v) {
          return node_of(where(array_of(v[0]) == array_of(v[1]), array_of(v[2]), INT32_MAX));
        });
    return {back_to_input(phases, g[0], array_of(first))};
  };
  const Array y = custom_vjp(pool, rule)({array_of(in_form(x, form, Convolved::Input))})[0];
  return out_of_form(node_of(y), form, Convolved::Output, x.ndim());
}

Json window_options(const ir::Convolution& form, const Array& x) {
  const std::size_t absent = kSpatialAxes + 2 - x.ndim();
  Json::List padding;
  for (const ConvolutionAxis& a : std::span(form.axes).subspan(absent)) {
    // Up to a stride more at the end changes nothing, so an unread end needs no negative padding.
    const int64_t after =
        std::clamp<int64_t>(0, a.padding_after(), a.padding_after() + a.stride - 1);
    padding.push_back(Json::list({a.padding, after}));
  }
  return Json::object({{"size", part(form.extents(&ConvolutionAxis::taps), absent)},
                       {"strides", part(form.extents(&ConvolutionAxis::stride), absent)},
                       {"dilation", part(form.extents(&ConvolutionAxis::dilation), absent)},
                       {"padding", padding}});
}

Array convolved(Name name, const ir::Convolution& form, const Array& x, const Array& kernel) {
  Named named(name);
  const Convolved from = form.gives == Convolved::Output ? Convolved::Input : Convolved::Output;
  const Value first = in_form(named.operand("x", x), form, from);
  const Value filter =
      in_form(moveaxis(named.operand("kernel", kernel), -1, 0), form, Convolved::Filter);
  return named.finish(out_of_form(ir::convolution(form, first, filter), form, form.gives, x.ndim()),
                      window_options(form, x).with("groups", form.groups));
}

}  // namespace

Array conv(const Array& x, const Array& kernel, const Sliding& sliding) {
  ir::Convolution form = kernel_form("conv", x, kernel, space_of("conv", x), sliding);
  const int64_t each = std::exchange(form.channels, x.shape().back());
  form.groups = form.channels / each;
  if (form.groups == 0 || form.channels % each != 0 || form.filters % form.groups != 0) {
    fail("conv: received ", form.channels, " channels for a kernel of shape ", kernel.shape(),
         ", expected ", each, ", or that many for each of some groups that divide the filters");
  }
  check_shape("conv", form.type_of(Convolved::Output).shape);
  return convolved("conv", form, x, kernel);
}

Array conv_transpose(const Array& x, const Array& kernel, const Shape& space,
                     const Sliding& sliding, int64_t groups) {
  constexpr Name kName = "conv_transpose";
  const Shape places = space_of(kName, x);
  check_shape(kName, space);
  if (space.size() != places.size())
    fail(kName, ": received the extents ", space, ", expected ", places.size(), " of them");
  ir::Convolution form = kernel_form(kName, x, kernel, space, sliding).giving(Convolved::Input);
  if (groups < 1 || form.filters % groups != 0 || form.filters != x.shape().back()) {
    fail(kName, ": received ", x.shape().back(), " channels and ", groups,
         " groups for a kernel of shape ", kernel.shape(),
         ", expected a channel for each of its filters, and groups that divide them");
  }
  const Shape expected = part(form.extents(&ConvolutionAxis::places), kSpatialAxes - space.size());
  if (places != expected) {
    fail(kName, ": received an input with extents ", places, ", expected ", expected,
         ", which a convolution of ", space, " gives");
  }
  form.groups = groups;
  form.channels *= groups;
  check_shape(kName, form.type_of(Convolved::Input).shape);
  return convolved(kName, form, x, kernel);
}

Array max_pool(const Array& x, const Shape& size, const Sliding& sliding) {
  const ir::Convolution form = pool_form("max_pool", x, size, sliding);
  Named named("max_pool");
  return named.finish(pooled(Op::Max, named.operand("x", x), form), window_options(form, x));
}

Array average_pool(const Array& x, const Shape& size, const Sliding& sliding) {
  Named named("average_pool");
  ir::Convolution form = pool_form("average_pool", x, size, sliding);
  const Array means = rounded_once(named.operand("x", x), [&](const Array& real) {
    form.dtype = real.dtype();
    const Array sums = pooled(Op::Add, real, form);
    const auto is_padded = [](const ConvolutionAxis& a) {
      return a.padding > 0 || a.padding_after() > 0;
    };
    if (std::ranges::none_of(form.axes, is_padded)) return sums / form.taps();
    form.batch = form.channels = form.filters = 1;
    const Shape one = joined(Shape{1}, space_of("average_pool", x), Shape{1});
    return sums / pooled(Op::Add, ones(one, real.dtype()), form);
  });
  return named.finish(means, window_options(form, x));
}

Array windows(const Array& x, const Shape& size, const Sliding& sliding) {
  const ir::Convolution form = pool_form("windows", x, size, sliding);
  const std::size_t absent = kSpatialAxes + 2 - x.ndim();
  const Shape shape =
      joined(Shape{form.batch}, part(form.extents(&ConvolutionAxis::places), absent),
             part(form.extents(&ConvolutionAxis::taps), absent), Shape{form.channels});
  check_shape("windows", shape);
  if (element_count(shape) == 0) return zeros(shape, x.dtype());
  return reshape(array_of(transforms::windows(in_form(x, form, Convolved::Input), form)), shape);
}

}  // namespace tindra::nn
