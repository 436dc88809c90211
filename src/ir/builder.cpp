#include "ir/builder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <numeric>

#include "core/complex.h"
#include "core/dispatch.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/weak.h"

namespace tindra::ir {
namespace {

template <class T>
Value constant_of(T value) {
  int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return make_node(Op::Constant, {dtype_of<T>(), {}}, {}, ConstantBits{bits});
}

std::mutex texts_mutex;

std::vector<std::string>& texts() {
  static std::vector<std::string> names;
  return names;
}

int64_t text_number(std::string_view text) {
  const std::lock_guard lock(texts_mutex);
  return position_of(texts(), std::string(text));
}

// `x` as (outer, the axes [first, last), inner).
Value as_three_axes(const Value& x, std::size_t first, std::size_t last) {
  const Shape& shape = x->shape();
  if (last > shape.size()) fail("received axis ", last - 1, " of an array of shape ", shape);
  return reshape(x, {element_count(shape, 0, first), element_count(shape, first, last),
                     element_count(shape, last)});
}

Value complex_cast(const Value& x, DType dtype) {
  const DType each = part_type(dtype);
  if (is_complex(dtype)) return complex(cast(real_part(x), each), cast(imag_part(x), each));
  if (dtype != DType::Bool) throw ComplexRefused("astype", x->dtype());
  return binary(Op::Or, cast(real_part(x), dtype), cast(imag_part(x), dtype));
}

Value matrix_product(const Value& a, const Value& b, Precision precision) {
  const Shape &left = a->shape(), &right = b->shape();
  if (left.size() == 2 && right.size() == 2) {
    return reshape(matrix_product(reshape(a, with_leading(1, left)),
                                  reshape(b, with_leading(1, right)), precision),
                   {left[0], right[1]});
  }
  if (left.size() != 3 || right.size() != 3) {
    fail("matmul: received shapes ", left, " and ", right, ", expected both of 2 or of 3 axes");
  }
  return make_node(Op::Matmul, {a->dtype(), {left[0], left[1], right[2]}}, {a, b}, precision);
}

}  // namespace

Value parameter(Type type) { return make_node(Op::Parameter, std::move(type)); }

Value constant(DType dtype, double value) {
  if (is_complex(dtype)) return cast(constant(part_type(dtype), value), dtype);
  if (is_half(dtype))
    return make_node(Op::Constant, {dtype, {}}, {},
                     ConstantBits{narrow_half(dtype, static_cast<float>(value))});
  return dispatch(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      using Limits = std::numeric_limits<T>;
      if (std::isnan(value)) return constant_of(T{});
      if (value <= static_cast<double>(Limits::min())) return constant_of(Limits::min());
      if (value >= static_cast<double>(Limits::max())) return constant_of(Limits::max());
    }
    return constant_of(static_cast<T>(value));
  });
}

Value integer_constant(DType dtype, int64_t value) {
  if (is_half(dtype) || is_complex(dtype)) return constant(dtype, static_cast<double>(value));
  return dispatch(dtype, [&]<class T>(T) { return constant_of(static_cast<T>(value)); });
}

Value full(const Type& type, double value) {
  return broadcast(constant(type.dtype, value), type.shape);
}

Value like(const Value& x, double value) { return full(x->type, value); }

std::optional<double> uniform_value(const Value& x) {
  const Node* node = x.get();
  while (is_view(node->op)) node = node->inputs[0].get();
  if (node->op != Op::Constant) return std::nullopt;
  if (is_half(node->dtype())) return widen_half(node->dtype(), node->as<ConstantBits>().bits);
  return dispatch(node->dtype(), [&]<class T>(T value) {
    std::memcpy(&value, &node->as<ConstantBits>().bits, sizeof value);
    return static_cast<double>(value);
  });
}

Value iota(int64_t count) { return make_node(Op::Iota, {DType::Int64, {count}}); }

Value unary(Op op, const Value& a) { return make_node(op, a->type, {a}); }

Value binary(Op op, const Value& a, const Value& b) {
  return make_node(op, {has(op, kCompares) ? DType::Bool : a->dtype(), a->shape()}, {a, b});
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  return make_node(Op::Select, if_true->type, {condition, if_true, if_false});
}

// One element of each is enough to order two kernels.
Value barrier(const Value& x, const Values& earlier) {
  Value token = constant(DType::Bool, 1);
  for (const Value& y : earlier) {
    const Value first = reshape(slice_axis(reshape(y, {y->size()}), 0, 0, 1), {});
    token = binary(Op::And, token, cast(first, DType::Bool));
  }
  return binary(Op::Barrier, x, broadcast(cast(token, x->dtype()), x->shape()));
}

Value cast(const Value& x, DType dtype) {
  if (x->dtype() == dtype) return x;
  if (is_complex(x->dtype()) || is_complex(dtype)) return complex_cast(x, dtype);
  if (x->weakness && x->dtype() == DType::Float32 && dtype == DType::Float64) return exact_value(x);
  const bool is_direct = x->dtype() == DType::Float32 || dtype == DType::Float32 ||
                         !(is_half(x->dtype()) || is_half(dtype));
  return make_node(Op::Cast, {dtype, x->shape()}, {is_direct ? x : cast(x, DType::Float32)});
}

Value widened(const Value& x) { return cast(x, working_type(x->dtype())); }

Value complex(const Value& real, const Value& imag) {
  return make_node(Op::Complex, {complex_type(real->dtype()), real->shape()}, {real, imag});
}

Value real_part(const Value& x) {
  if (!is_complex(x->dtype())) return x;
  return make_node(Op::Real, {part_type(x->dtype()), x->shape()}, {x});
}

Value imag_part(const Value& x) {
  if (!is_complex(x->dtype())) return like(x, 0);
  return make_node(Op::Imag, {part_type(x->dtype()), x->shape()}, {x});
}

Value bitcast(const Value& x, DType dtype) {
  return x->dtype() == dtype ? x : make_node(Op::Bitcast, {dtype, x->shape()}, {x});
}

Value check_index(const Value& indices, int64_t low, int64_t size, std::string_view operation) {
  if (!is_integer(indices->dtype())) {
    fail<TypeError>(operation, ": received indices of ", indices->dtype(), ", expected integers");
  }
  Value wide = indices;
  if (wide->dtype() == DType::UInt64) {  // A huge index must not pass as a negative one.
    const Value most = integer_constant(DType::UInt64, std::numeric_limits<int64_t>::max());
    wide = binary(Op::Min, wide, broadcast(most, wide->shape()));
  }
  wide = cast(wide, DType::Int64);
  return make_node(Op::CheckIndex, wide->type, {wide},
                   IndexCheck{low, size, text_number(operation)});
}

Value require(const Value& holds, std::string_view complaint) {
  const Value passed = cast(holds, DType::Int64);
  return make_node(Op::CheckIndex, passed->type, {binary(Op::Sub, passed, like(passed, 1))},
                   IndexCheck{0, 1, ~text_number(complaint)});
}

std::string describe_failure(int64_t operation, int64_t index, int64_t size) {
  const std::lock_guard lock(texts_mutex);
  if (operation < 0) return texts().at(~operation);
  return cat(texts().at(operation), ": index ", index, " is out of range for an axis of size ",
             size);
}

Value reshape(const Value& x, Shape shape) {
  if (x->shape() == shape) return x;
  if (x->op == Op::Reshape) return reshape(x->inputs[0], std::move(shape));
  return make_node(Op::Reshape, {x->dtype(), std::move(shape)}, {x});
}

Value transpose(const Value& x, std::vector<int64_t> order) {
  Shape shape;
  for (const int64_t axis : order) {
    shape.push_back(std::size_t(axis) < x->shape().size() ? x->shape()[axis] : 0);
  }
  const bool moves = !std::is_sorted(order.begin(), order.end());
  Value result =
      make_node(Op::Transpose, {x->dtype(), std::move(shape)}, {x}, Permutation{std::move(order)});
  return moves ? result : x;
}

Value broadcast(const Value& x, const Shape& shape) {
  if (x->shape() == shape) return x;
  Shape padded = x->shape();
  if (padded.size() < shape.size()) padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  const Value input = reshape(x, std::move(padded));
  return input->shape() == shape ? input : make_node(Op::Broadcast, {x->dtype(), shape}, {input});
}

Value slice(const Value& x, const Shape& starts, const Shape& steps, Shape shape) {
  Slicing slicing{starts, steps};
  for (std::size_t i = 0; i < std::min(shape.size(), steps.size()); ++i) {
    if (shape[i] <= 1) slicing.steps[i] = 1;  // It may be huge, and is unused.
  }
  const bool forwards = std::ranges::all_of(slicing.steps, [](int64_t step) { return step >= 0; });
  Value result = make_node(Op::Slice, {x->dtype(), std::move(shape)}, {x}, std::move(slicing));
  return forwards && result->shape() == x->shape() ? x : result;
}

Value slice_axis(const Value& x, std::size_t axis, int64_t start, int64_t count, int64_t step) {
  Shape shape = x->shape();
  Shape starts(shape.size(), 0);
  Shape steps(shape.size(), 1);
  shape.at(axis) = count;
  starts[axis] = start;
  steps[axis] = step;
  return slice(x, starts, steps, std::move(shape));
}

Value concat(const Values& parts, std::size_t axis) {
  if (parts.size() == 1) return parts[0];
  Type type = parts.at(0)->type;
  type.shape.at(axis) = 0;
  for (const Value& piece : parts) type.shape[axis] += piece->shape().at(axis);
  return make_node(Op::Concat, std::move(type), parts, Joining{axis});
}

Value gather(const Value& x, const Value& indices) {
  if (x->shape().empty()) fail("gather: received a scalar, expected an array with rows");
  return make_node(Op::Gather, {x->dtype(), joined(indices->shape(), without_leading(x->shape()))},
                   {x, indices});
}

Value clamp_indices(const Value& indices, int64_t rows) {
  if (indices->op == Op::CheckIndex && indices->as<IndexCheck>().size <= rows) return indices;
  const Value last = broadcast(integer_constant(DType::Int64, rows - 1), indices->shape());
  return binary(Op::Min, binary(Op::Max, indices, like(indices, 0)), last);
}

Value identity_of(Op combiner, DType dtype) {
  if (combiner == Op::Add || combiner == Op::Mul) return constant(dtype, combiner == Op::Mul);
  if (dtype == DType::Bool) return constant(dtype, combiner == Op::Min);
  return constant(dtype, combiner == Op::Min ? HUGE_VAL : -HUGE_VAL);
}

Value reduce(Op combiner, const Value& x, const std::vector<int64_t>& axes) {
  // A sum in several nodes rounds only once.
  if (is_half(x->dtype()) && !axes.empty() && axes.back() - axes[0] >= std::ssize(axes))
    return cast(reduce(combiner, widened(x), axes), x->dtype());
  Value result = x;
  // One node for each run of adjacent axes, innermost first.
  for (std::size_t end = axes.size(); end > 0;) {
    std::size_t begin = end - 1;
    while (begin > 0 && axes[begin - 1] + 1 == axes[begin]) --begin;
    const Value input = as_three_axes(result, axes[begin], axes[end - 1] + 1);
    Shape shape = result->shape();
    shape.erase(shape.begin() + axes[begin], shape.begin() + axes[end - 1] + 1);
    const Shape& from = input->shape();
    result = reshape(from[1] == 1 ? input
                                  : make_node(Op::Reduce, {x->dtype(), {from[0], from[2]}}, {input},
                                              Combining{combiner}),
                     std::move(shape));
    end = begin;
  }
  return result;
}

Value cumulative(Op combiner, const Value& x, std::size_t axis) {
  const Value input = as_three_axes(x, axis, axis + 1);
  return reshape(make_node(Op::Cumulative, input->type, {input}, Combining{combiner}), x->shape());
}

Value segment(Op combiner, const Value& values, const Value& indices, int64_t rows) {
  const std::size_t rank = indices->shape().size();
  if (part(values->shape(), 0, rank) != indices->shape()) {
    fail("segment: received values of shape ", values->shape(),
         ", expected one that starts with the indices' ", indices->shape());
  }
  const int64_t width = element_count(values->shape(), rank);
  const Value result =
      make_node(Op::Segment, {values->dtype(), {rows, width}},
                {reshape(values, {indices->size(), width}), reshape(indices, {indices->size()})},
                Combining{combiner});
  return reshape(result, with_leading(rows, part(values->shape(), rank)));
}

Value matmul(const Value& a, const Value& b) { return matrix_product(a, b, {}); }
Value coarse_matmul(const Value& a, const Value& b) {
  return matrix_product(a, b, {.allows_tf32 = true});
}

Value matrix_transpose(const Value& x) {
  std::vector<int64_t> order(x->shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.at(order.size() - 2), order.back());
  return transpose(x, std::move(order));
}

}  // namespace tindra::ir
