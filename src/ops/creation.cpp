#include <algorithm>
#include <cmath>

#include "ir/weak.h"
#include "ops/support.h"

namespace tindra {

namespace {

// Column minus row, for the last two axes of `shape`.
Array diagonal_numbers(const Shape& shape) {
  const Shape matrix = part(shape, shape.size() - 2);
  return positions(matrix, 1) - positions(matrix, 0);
}

const Shape& matrices(Name name, const Array& x) {
  if (x.ndim() < 2) fail(name, ": received shape ", x.shape(), ", expected at least two axes");
  return x.shape();
}

// A type that was asked for by name is no default.
Array typed_if(std::optional<DType> dtype, const Array& x) {
  return dtype ? array_of(ir::strong(node_of(x))) : x;
}

Array counting(Name name, int64_t count, DType dtype) {
  check_shape(name, {count});
  return positions({count}, 0, dtype);
}

// Unsigned arithmetic keeps the span exact even where it exceeds int64.
Array integer_range(int64_t start, int64_t stop, int64_t step, DType dtype) {
  const auto bits = [](int64_t n) { return static_cast<std::uint64_t>(n); };
  if (step > 0 ? stop <= start : stop >= start) return zeros({0}, dtype);
  const std::uint64_t span = step > 0 ? bits(stop) - bits(start) : bits(start) - bits(stop);
  const std::uint64_t steps = (span - 1) / (step > 0 ? bits(step) : 0 - bits(step));
  const auto last = static_cast<int64_t>(bits(start) + steps * bits(step));
  if (!fits(start, dtype) || !fits(last, dtype)) {
    fail("arange: received values from ", start, " to ", last, ", expected ones that ", dtype,
         " can hold");
  }
  const auto count = static_cast<int64_t>(std::min(steps, bits(INT64_MAX - 1)) + 1);
  return astype(counting("arange", count, DType::Int64) * step + start, dtype);
}

Array spaced(double start, double stop, int64_t count, DType dtype, bool endpoint) {
  const Array steps = counting("linspace", count, DType::Int64);
  const int64_t intervals = std::max<int64_t>(endpoint ? count - 1 : count, 1);
  const double step = (stop - start) / static_cast<double>(intervals);
  const Array values =
      convert("linspace", steps, is_floating(dtype) ? working_type(dtype) : DType::Float64) * step +
      start;
  const Array exact = where(steps == intervals, stop, values);
  return astype(is_floating(dtype) ? exact : floor(exact), dtype);
}

}  // namespace

Array asarray(const Operand& x, std::optional<DType> dtype) {
  return typed_if(dtype, convert("asarray", x, dtype.value_or(x.dtype())));
}

Array astype(const Array& x, DType dtype) {
  return x.dtype() == dtype ? x : array_of(ir::cast(node_of(x), dtype));
}

Array zeros(const Shape& shape, DType dtype) { return stretch("zeros", 0, dtype, shape); }
Array ones(const Shape& shape, DType dtype) { return stretch("ones", 1, dtype, shape); }

Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  return typed_if(dtype, stretch("full", value, dtype.value_or(value.dtype()), shape));
}

Array zeros_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Array ones_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Array full_like(const Array& x, const Operand& value, std::optional<DType> dtype) {
  const InheritedDevice device(x);
  return stretch("full_like", value, dtype.value_or(x.dtype()), x.shape());
}

Array arange(const Operand& start, const Operand& stop, const Operand& step,
             std::optional<DType> dtype) {
  const auto from = number_of(start);
  const auto to = number_of(stop);
  const auto by = number_of(step);
  if (!from || !to || !by) fail<TypeError>("arange: received an array, expected numbers");
  if (*by == 0 || !std::isfinite(*from) || !std::isfinite(*to) || !std::isfinite(*by)) {
    fail("arange: received start ", *from, ", stop ", *to, " and step ", *by,
         ", expected finite numbers and a step other than 0");
  }
  const DType type = dtype.value_or(result_type({start, stop, step}));
  const auto integer = [](const Operand& x) { return std::get_if<int64_t>(&x.number()); };
  if (integer(start) && integer(stop) && integer(step)) {
    return integer_range(*integer(start), *integer(stop), *integer(step), type);
  }
  const auto count = static_cast<int64_t>(std::clamp(std::ceil((*to - *from) / *by), 0.0, 0x1p62));
  const DType working = is_floating(type) ? working_type(type) : DType::Float64;
  return astype(counting("arange", count, working) * *by + *from, type);
}

Array linspace(const Operand& start, const Operand& stop, int64_t count, std::optional<DType> dtype,
               bool endpoint) {
  if (start.array() || stop.array())
    fail<TypeError>("linspace: received an array, expected numbers");
  const DType ends = common_type(start, stop);
  const DType type = dtype.value_or(is_complex(ends) ? ends : default_float());
  const auto real_part = [](const Operand& x) {
    return std::visit([](auto number) { return static_cast<double>(number); }, x.number());
  };
  Array reals = spaced(real_part(start), real_part(stop), count, part_type(type), endpoint);
  if (!is_complex(type)) {
    require_real("linspace", ends);
    return reals;
  }
  return make_complex(reals, spaced(start.imag().value_or(0), stop.imag().value_or(0), count,
                                    part_type(type), endpoint));
}

Array eye(int64_t rows, std::optional<int64_t> columns, int64_t k, DType dtype) {
  const Shape shape{rows, columns.value_or(rows)};
  check_shape("eye", shape);
  return convert("eye", diagonal_numbers(shape) == k, dtype);
}

Arrays meshgrid(const Arrays& vectors, bool cartesian) {
  Arrays apart;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    const Array& x = vectors[i];
    if (x.ndim() != 1) fail("meshgrid: received shape ", x.shape(), ", expected vectors");
    Shape shape(vectors.size(), 1);
    shape[cartesian && i < 2 && vectors.size() > 1 ? 1 - i : i] = x.size();
    apart.push_back(reshape(x, shape));
  }
  return broadcast_arrays(apart);
}

Array tril(const Array& x, int64_t k) {
  return where(diagonal_numbers(matrices("tril", x)) <= k, x, false);
}

Array triu(const Array& x, int64_t k) {
  return where(diagonal_numbers(matrices("triu", x)) >= k, x, false);
}

}  // namespace tindra
