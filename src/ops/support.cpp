#include "ops/support.h"

#include <algorithm>
#include <limits>

#include "core/dispatch.h"
#include "ir/weak.h"

namespace tindra {
namespace {

int kind(DType dtype) {
  if (is_complex(dtype)) return 3;
  return is_floating(dtype) ? 2 : static_cast<int>(is_integer(dtype));
}

// Arrays and numbers promote apart, and the numbers count only if they are of a higher kind.
class Promotion {
 public:
  void add(const Operand& x) {
    DType& type = x.array() ? arrays_ : numbers_;
    type = promote_types(type, x.dtype());
    if (!x.array()) number_kind_ = std::max(number_kind_, kind(x.dtype()));
  }
  [[nodiscard]] DType result() const {
    if (number_kind_ <= kind(arrays_)) return arrays_;
    if (number_kind_ == 3) return complex_type(float_type(arrays_));
    if (number_kind_ == 2) return default_float();
    // Only an integer past int64, beside a smaller one, promotes to a float.
    return is_floating(numbers_) ? DType::UInt64 : numbers_;
  }

 private:
  DType arrays_ = DType::Bool;
  DType numbers_ = DType::Bool;
  int number_kind_ = 0;
};

}  // namespace

const Shape& Operand::shape() const {
  static const Shape kScalar;
  return array_ ? array_->shape() : kScalar;
}

DType Operand::dtype() const {
  if (array_) return array_->dtype();
  if (imag_) return complex_type(default_float());
  if (std::holds_alternative<bool>(number_)) return DType::Bool;
  if (std::holds_alternative<double>(number_)) return default_float();
  if (std::holds_alternative<std::uint64_t>(number_)) return DType::UInt64;
  return std::in_range<std::int32_t>(std::get<int64_t>(number_)) ? DType::Int32 : DType::Int64;
}

DType result_type(const std::vector<Operand>& operands) {
  if (operands.empty()) fail("result_type: received no operands, expected at least one");
  Promotion promotion;
  for (const Operand& operand : operands) promotion.add(operand);
  return promotion.result();
}

inline namespace ops {

std::size_t resolve_axis(Name name, std::optional<int64_t> axis, const Array& x) {
  if (!axis && x.ndim() != 1) {
    fail(name, ": received shape ", x.shape(), " and no axis, expected an axis or a vector");
  }
  return resolve_axis(name, axis.value_or(0), x.shape().size());
}

Integers resolve_axes(Name name, const Axes& axes, std::size_t rank) {
  const auto& list = axes.list();
  if (!list) return other_axes({}, rank);
  Integers resolved;
  for (const int64_t given : *list) {
    const auto axis = static_cast<int64_t>(resolve_axis(name, given, rank));
    if (std::ranges::count(resolved, axis) != 0) {
      fail(name, ": received axes ", *list, ", expected no axis twice");
    }
    resolved.push_back(axis);
  }
  return resolved;
}

Integers other_axes(const Integers& axes, std::size_t rank) {
  Integers others;
  for (int64_t axis = 0; axis < static_cast<int64_t>(rank); ++axis) {
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  }
  return others;
}

Shape extents(const Shape& shape, const Integers& axes) {
  Shape result;
  for (const int64_t axis : axes) result.push_back(shape[axis]);
  return result;
}

Shape broadcast_shapes(Name name, const Shape& a, const Shape& b) {
  if (a == b) return a;
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  const std::size_t offset = result.size() - shorter.size();
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    int64_t& extent = result[offset + i];
    if (extent == 1) {
      extent = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != extent) {
      fail(name, ": received shapes ", a, " and ", b, ", expected shapes that broadcast together");
    }
  }
  check_shape(name, result);
  return result;
}

DType common_type(const Operand& a, const Operand& b) {
  Promotion promotion;
  promotion.add(a);
  promotion.add(b);
  return promotion.result();
}

DType float_type(DType dtype) {
  return is_floating(require_real({}, dtype)) ? dtype : default_float();
}

Array to_float(const Array& x) { return convert({}, x, float_type(x.dtype())); }

DType total_type(const Array& x) {
  if (is_floating(x.dtype())) return x.dtype();
  if (x.dtype() == DType::Bool) return position_type(x.size());
  return is_unsigned(x.dtype()) ? DType::UInt64 : DType::Int64;
}

void require_integers(Name name, Name what, DType dtype) {
  if (!is_integer(dtype)) {
    fail<TypeError>(name, ": received ", what, " of ", dtype, ", expected an integer type");
  }
}

std::optional<double> number_of(const Operand& x) {
  if (x.array()) return std::nullopt;
  require_real({}, x.dtype());
  return std::visit([](auto number) { return static_cast<double>(number); }, x.number());
}

bool fits(const Operand& x, DType dtype) {
  if (x.array() || !is_integer(x.dtype()) || !is_integer(dtype)) return true;
  const auto* number = std::get_if<int64_t>(&x.number());
  if (number == nullptr) return dtype == DType::UInt64;
  return dispatch(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return std::in_range<T>(*number);
    } else {
      return true;
    }
  });
}

Array convert(Name name, const Operand& x, DType dtype) {
  if (!is_complex(dtype) && dtype != DType::Bool) require_real(name, x.dtype());
  if (const std::optional<double> imag = x.imag()) {
    const DType each = part_type(dtype);
    const double real = std::get<double>(x.number());
    if (dtype == DType::Bool) return convert(name, real != 0 || *imag != 0, dtype);
    return array_of(ir::complex(ir::constant(each, real), ir::constant(each, *imag)));
  }
  if (const auto& array = x.array()) {
    const bool is_weak =
        dtype == DType::Float32 && !is_floating(array->dtype()) && !array->is_traced();
    return is_weak ? array_of(ir::weak_cast(node_of(*array))) : astype(*array, dtype);
  }
  if (!fits(x, dtype)) {
    fail(name, ": received the integer ", std::visit([](auto n) { return cat(n); }, x.number()),
         ", expected one that ", dtype, " can hold");
  }
  if (is_integer(x.dtype()) && is_integer(dtype)) {
    const auto bits = std::visit([](auto n) { return static_cast<int64_t>(n); }, x.number());
    return array_of(ir::integer_constant(dtype, bits));
  }
  const double number = number_of(x).value_or(0);
  return array_of(dtype == DType::Float32 ? ir::weak_constant(number)
                                          : ir::constant(dtype, number));
}

Array stretch(Name name, const Operand& x, DType dtype, const Shape& shape) {
  const Shape& from = x.shape();
  if (from == shape) return convert(name, x, dtype);
  check_shape(name, shape);
  if (from.size() > shape.size() ||
      !std::equal(from.rbegin(), from.rend(), shape.rbegin(),
                  [](int64_t given, int64_t wanted) { return given == 1 || given == wanted; })) {
    fail(name, ": received shape ", from, ", expected one that broadcasts to ", shape);
  }
  return array_of(ir::broadcast(node_of(convert(name, x, dtype)), shape));
}

Array positions(const Shape& shape, std::size_t axis, DType dtype) {
  Shape along(shape.size(), 1);
  along[axis] = shape[axis];
  return reshape(convert({}, array_of(ir::iota(shape[axis])), dtype), along);
}

DType position_type(int64_t count) { return Operand(count).dtype(); }

Array gather_axis(const Array& x, const Array& indices, std::size_t axis) {
  const auto at = static_cast<int64_t>(axis);
  const Array rows = array_of(ir::gather(node_of(moveaxis(x, at, 0)), node_of(indices)));
  const Integers picked = other_axes({}, indices.shape().size());
  Integers places = picked;
  for (int64_t& place : places) place += at;
  return moveaxis(rows, picked, places);
}

SliceRange resolve_slice(const Slice& slice, int64_t extent) {
  if (slice.step == 0) fail("subscript: received a slice with step 0, expected any other step");
  const int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = extent + low;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const int64_t start = bound(slice.start, step > 0 ? low : high);
  const int64_t stop = bound(slice.stop, step > 0 ? high : low);
  const int64_t span = step > 0 ? stop - start : start - stop;
  if (span <= 0) return {0, 0, 1};
  const int64_t count = ceil_div(span, step > 0 ? step : -step);
  return {start, count, count == 1 ? 1 : step};
}

Array primitive(ir::Op op, const Array& x) { return array_of(ir::unary(op, node_of(x))); }

}  // namespace ops
std::pair<Array, Array> as_floats(Name name, const Operand& a, const Operand& b) {
  const DType dtype = float_type(common_type(a, b));
  const Shape shape = broadcast_shapes(name, a.shape(), b.shape());
  return {stretch(name, a, dtype, shape), stretch(name, b, dtype, shape)};
}

}  // namespace tindra
