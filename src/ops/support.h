// What the operations share. `name` is the public operation, for messages.
#pragma once

#include <optional>
#include <string_view>

#include "array/named.h"
#include "core/complex.h"
#include "core/function_ref.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "tindra/ops.h"

namespace tindra {
inline namespace ops {

using Name = std::string_view;
using Integers = std::vector<int64_t>;

using tindra::resolve_axis;
// An axis of `x`, counted from the start. Only a vector may leave it out.
std::size_t resolve_axis(Name name, std::optional<int64_t> axis, const Array& x);
// Distinct axes, in the order given.
Integers resolve_axes(Name name, const Axes& axes, std::size_t rank);
// The axes of `rank` that are not among `axes`, ascending.
Integers other_axes(const Integers& axes, std::size_t rank);
// The extents of `axes`.
Shape extents(const Shape& shape, const Integers& axes);

Shape broadcast_shapes(Name name, const Shape& a, const Shape& b);

DType common_type(const Operand& a, const Operand& b);
// `dtype` if it is floating, else the default float. These refuse complex types, and so does every
// function of real numbers that starts with one of them.
DType float_type(DType dtype);
Array to_float(const Array& x);
// The type that sums of the elements of `x` are kept in, so that those of narrow integers and
// counts of bools do not wrap.
DType total_type(const Array& x);
// `x` as floats of at least 32 bits.
inline Array wide_floats(const Array& x) { return array_of(ir::widened(node_of(to_float(x)))); }
// `f` of those, as floats of `x`'s type, so that many steps round a 16-bit result only once.
template <class F>
Array rounded_once(const Array& x, const F& f) {
  return astype(f(wide_floats(x)), float_type(x.dtype()));
}
// The signed integers with the bits of some floats.
inline Array bits_of(const Array& x) {
  const std::size_t size = itemsize(x.dtype());
  return array_of(ir::bitcast(node_of(x), size == 2   ? DType::Int16
                                          : size == 4 ? DType::Int32
                                                      : DType::Int64));
}
void require_integers(Name name, Name what, DType dtype);

// The value of an operand that is a number, which must be real.
std::optional<double> number_of(const Operand& x);
// Whether `convert` accepts it.
bool fits(const Operand& x, DType dtype);
// `x` as an array of `dtype`. Throws if it is an integer number that the type cannot hold.
Array convert(Name name, const Operand& x, DType dtype);
// The same, broadcast to `shape`.
Array stretch(Name name, const Operand& x, DType dtype, const Shape& shape);

// 0, 1, ... along `axis` of `shape`, with extent 1 on the other axes.
Array positions(const Shape& shape, std::size_t axis, DType dtype = DType::Int64);
// The narrowest of int32 and int64 that holds `count`.
DType position_type(int64_t count);
// `take` for int64 indices that are known to be in range.
Array gather_axis(const Array& x, const Array& indices, std::size_t axis);
// x[indices], with one array for each leading axis. An index out of range is an error.
Array gather_leading(Name name, const Array& x, const Arrays& indices);
// The position in an axis of `extent` that the padding at `at` copies. A constant is left to the
// caller.
Array padding_source(const Array& at, int64_t extent, PadMode mode);

// The elements that a slice picks from an axis.
struct SliceRange {
  int64_t start;
  int64_t count;
  int64_t step;
};
SliceRange resolve_slice(const Slice& slice, int64_t extent);

// While one lives, new arrays go where `x` is pinned, as they would if `x` were their input.
class InheritedDevice {
 public:
  explicit InheritedDevice(const Array& x) {
    if (node_of(x)->placement != ir::kAnywhere && ir::current_placement() == ir::kAnywhere) {
      scope_.emplace(x.device());
    }
  }

 private:
  std::optional<DeviceScope> scope_;
};

// A primitive of one operand.
Array primitive(ir::Op op, const Array& x);
// A reduction in the type of `x`. Over no elements it is the combiner's identity.
Array reduce(Name name, ir::Op combiner, const Array& x, const Axes& axes, bool keepdims);

// The named operation whose decomposition is `f` of `x`, and whose one option is `axes`.
Arrays along_axes(Name name, const Array& x, const Axes& axes, FunctionRef<Arrays(const Array&)> f);

// The inverse of erf at `y`, given 1 - |y| as `tail`, which may be the more precise of the two.
Array inverse_erf(const Array& y, const Array& tail);

}  // namespace ops
// Two operands in one floating-point type and one shape.
std::pair<Array, Array> as_floats(Name name, const Operand& a, const Operand& b);

}  // namespace tindra
