// Creation, manipulation, reductions, indexing, sorting and products.
#include "bindings.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<OutOfRange> = Annotation("Literal['error', 'drop']");
template <>
inline constexpr auto kAnnotation<Combine> =
    Annotation("Literal['set', 'add', 'multiply', 'max', 'min']");
template <>
inline constexpr auto kAnnotation<Side> = Annotation("Literal['left', 'right']");
template <>
inline constexpr auto kAnnotation<Overlap> = Annotation("Literal['valid', 'same', 'full']");

namespace {

using Type = std::optional<DType>;
using Place = std::optional<Device>;
using Axis = std::optional<int64_t>;

// `f` with one more parameter: the device that its result is pinned to, if there is one.
template <auto f, class... Parameters>
constexpr auto with_device(Array (* /*f*/)(Parameters...)) {
  return +[](Parameters... arguments, Place device) {
    std::optional<DeviceScope> scope;
    if (device) scope.emplace(*device);
    return f(arguments...);
  };
}
template <auto f>
constexpr auto kPlaced = with_device<f>(f);

// Arrays are immutable, so a copy is only a new Python object. Keeping the old one keeps the
// attributes that others have hung on it.
ArrayResult converted(const Argument& x, Type dtype, Place device, bool copy) {
  const Array array = to_array(x, dtype);
  if (device) return to_python(array.to(*device));
  const bool same = nb::isinstance<Array>(x.object) && x.as<Array>().dtype() == array.dtype();
  return same && !copy ? nb::borrow<ArrayResult>(x.object) : to_python(array);
}

ArrayResult as_array(const Given<"object">& x, Type dtype, Place device, std::optional<bool> copy) {
  if (copy == false) {
    const auto* array = nb::isinstance<Array>(x.object) ? nb::inst_ptr<Array>(x.object) : nullptr;
    if (array == nullptr || (dtype && dtype != array->dtype()) ||
        (device && device != array->device())) {
      fail("asarray: received copy=False, expected a Tindra array of the right type and device");
    }
  }
  return converted(x, dtype, device, copy.value_or(false));
}

// A bound of a range. It decides a shape, so an array is read.
Operand to_number(const Argument& x) {
  auto operand = x.as<Operand>();
  if (!operand.array()) return operand;
  require_real(x.operation, operand.dtype());
  return is_floating(operand.dtype()) ? Operand(x.as<double>()) : Operand(x.as<int64_t>());
}

Array range(const Given<"float">& start, const Given<"float">& stop, const Given<"float">& step,
            Type dtype) {
  const Operand first = stop.object.is_none() ? Operand(0) : to_number(start);
  return arange(first, to_number(stop.object.is_none() ? start : stop), to_number(step), dtype);
}

Array linspace_of_numbers(const Given<"complex">& start, const Given<"complex">& stop,
                          int64_t count, Type dtype, bool endpoint) {
  const auto end = [](const Argument& x) -> Operand {
    if (!is_array_like(x) || !is_complex(x.as<Operand>().dtype())) return x.as<double>();
    return Argument{x.operation, nb::builtins()["complex"](x.object)}.as<Operand>();
  };
  return linspace(end(start), end(stop), count, dtype, endpoint);
}

PadWidths to_widths(const Argument& widths) {
  const bool nested =
      widths.is_sequence()
          ? nb::len(widths.object) == 0 || PySequence_Check(nb::object(widths.object[0]).ptr()) != 0
          : nb::cast<int>(nb::getattr(widths.object, "ndim", nb::int_(0))) == 2;
  PadWidths pairs;
  for (const Integers& pair :
       nested ? widths.each<Integers>("widths") : std::vector<Integers>(1, widths.as<Integers>())) {
    if (pair.empty() || pair.size() > 2)
      fail("pad: received widths ", pair, ", expected one or two for an axis");
    pairs.emplace_back(pair.front(), pair.back());
  }
  return pairs;
}

void bind_creation(nb::module_& m) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const nb::kw_only named;
  define(m, "asarray", as_array, "obj"_a, named, dtype, device, "copy"_a = nb::none());
  define(
      m, "astype",
      +[](const Given<"ArrayLike">& a, const Given<"DTypeLike">& asked, bool copy, Place place) {
        // Python's own types ask for a kind, and must not narrow an array that is of it.
        const DType own = a.as<Operand>().dtype();
        const bool is_kept = itemsize(part_type(own)) == 8 &&
                             asked.object.is(nb::handle(is_complex(own)    ? &PyComplex_Type
                                                        : is_floating(own) ? &PyFloat_Type
                                                                           : &PyLong_Type));
        return converted(a, is_kept ? own : asked.as<DType>(), place, copy);
      },
      "x"_a, "dtype"_a, named, "copy"_a = true, device);
  for (const char* name : {"zeros", "empty"})
    define(m, name, kPlaced<zeros>, "shape"_a, named, dtype, device);
  define(m, "ones", kPlaced<ones>, "shape"_a, named, dtype, device);
  define(m, "full", kPlaced<full>, "shape"_a, "fill_value"_a, named, dtype, device);
  for (const char* name : {"zeros_like", "empty_like"})
    define(m, name, kPlaced<zeros_like>, "x"_a, named, dtype, device);
  define(m, "ones_like", kPlaced<ones_like>, "x"_a, named, dtype, device);
  define(m, "full_like", kPlaced<full_like>, "x"_a, "fill_value"_a, named, dtype, device);
  define(m, "arange", kPlaced<range>, "start"_a, "stop"_a = nb::none(), "step"_a = 1, named, dtype,
         device);
  define(m, "linspace", kPlaced<linspace_of_numbers>, "start"_a, "stop"_a, "num"_a, named, dtype,
         "endpoint"_a = true, device);
  define(m, "eye", kPlaced<eye>, "n_rows"_a, "n_cols"_a = nb::none(), named, "k"_a = 0, dtype,
         device);
  m.def(
      "meshgrid",
      [](const nb::args& vectors, nb::handle indexing) {
        const bool cartesian = Argument{"meshgrid", indexing}.choice({"xy", "ij"}) == 0;
        return to_python(meshgrid(Argument{"meshgrid", vectors}.as<Arrays>(), cartesian));
      },
      "arrays"_a, "indexing"_a = "xy",
      nb::sig("def meshgrid(*arrays: ArrayLike, indexing: Literal['xy', 'ij'] = 'xy') "
              "-> tuple[Array, ...]"),
      docstring("meshgrid").c_str());
  define(m, "tril", tril, "x"_a, named, "k"_a = 0);
  define(m, "triu", triu, "x"_a, named, "k"_a = 0);
}

void bind_manipulation(nb::module_& m) {
  const auto first_axis = "axis"_a = 0;
  const auto no_axis = "axis"_a = nb::none();
  const nb::kw_only named;
  define(
      m, "reshape",
      +[](const Array& a, const Shape& shape, std::optional<bool> /*copy*/) {
        return reshape(a, shape);
      },
      "x"_a, "shape"_a, named, "copy"_a = nb::none());
  define(
      m, "permute_dims",
      +[](const Array& a, const Integers& axes) { return permute_dims(a, axes); }, "x"_a, "axes"_a);
  define(m, "matrix_transpose", matrix_transpose, "x"_a);
  define(m, "moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a);
  define(m, "expand_dims", expand_dims, "x"_a, first_axis);
  define(m, "squeeze", squeeze, "x"_a, "axis"_a.none());
  define(m, "broadcast_to", broadcast_to, "x"_a, "shape"_a);
  m.def(
      "broadcast_arrays",
      [](const nb::args& arrays) {
        return to_python(broadcast_arrays(Argument{"broadcast_arrays", arrays}.as<Arrays>()));
      },
      nb::sig("def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]"),
      docstring("broadcast_arrays").c_str());
  define(m, "concat", concat, "arrays"_a, named, "axis"_a.none() = 0);
  define(m, "stack", stack, "arrays"_a, named, first_axis);
  define(m, "unstack", unstack, "x"_a, named, first_axis);
  define(
      m, "split",
      +[](const Array& a, const Given<"IntOrInts">& cuts, int64_t axis) {
        const bool count = !cuts.is_sequence() && cuts.as<Operand>().shape().empty();
        return count ? split(a, cuts.as<int64_t>(), axis) : split_at(a, cuts.as<Integers>(), axis);
      },
      "x"_a, "indices_or_sections"_a, named, first_axis);
  define(m, "flip", flip, "x"_a, named, no_axis);
  define(m, "roll", roll, "x"_a, "shift"_a, named, no_axis);
  define(m, "tile", tile, "x"_a, "repetitions"_a);
  define(
      m, "repeat",
      +[](const Array& a, const Given<"IntOrInts | Array">& counts, Axis axis) {
        return repeat(a, counts.as<Integers>(), axis);
      },
      "x"_a, "repeats"_a, named, no_axis);
  define(
      m, "pad",
      +[](const Array& a, const Given<"IntOrInts | Sequence[Sequence[int]]">& widths, PadMode mode,
          const Operand& value) { return pad(a, to_widths(widths), mode, value); },
      "x"_a, "pad_width"_a, named, "mode"_a = "constant", "constant_values"_a = 0);
}

void bind_reductions(nb::module_& m) {
  const auto axis = "axis"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  const nb::kw_only named;
  define(m, "sum", sum, "x"_a, named, axis, keepdims, dtype);
  define(m, "prod", prod, "x"_a, named, axis, keepdims, dtype);
  define(m, "mean", mean, "x"_a, named, axis, keepdims);
  define(m, "var", var, "x"_a, named, axis, keepdims, "correction"_a = 0.0);
  define(m, "std", stddev, "x"_a, named, axis, keepdims, "correction"_a = 0.0);
  define(m, "logsumexp", logsumexp, "x"_a, named, axis, keepdims);
  define(m, "max", max, "x"_a, named, axis, keepdims);
  define(m, "min", min, "x"_a, named, axis, keepdims);
  define(m, "argmax", argmax, "x"_a, named, axis, keepdims);
  define(m, "argmin", argmin, "x"_a, named, axis, keepdims);
  define(m, "any", any, "x"_a, named, axis, keepdims);
  define(m, "all", all, "x"_a, named, axis, keepdims);
  define(m, "vecdot", vecdot, "x1"_a, "x2"_a, named, "axis"_a = -1);
  define(m, "count_nonzero", count_nonzero, "x"_a, named, axis, keepdims);
  define(m, "diff", diff, "x"_a, named, "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(),
         "append"_a = nb::none());
  define(m, "cumulative_sum", cumulative_sum, "x"_a, named, axis, dtype,
         "include_initial"_a = false);
  define(m, "cumulative_prod", cumulative_prod, "x"_a, named, axis, dtype,
         "include_initial"_a = false);
}

void bind_indexing(nb::module_& m) {
  const auto mode = "mode"_a = "error";
  const nb::kw_only named;
  define(m, "take", take, "x"_a, "indices"_a, named, "axis"_a = nb::none(), mode,
         "fill_value"_a = 0);
  define(m, "take_along_axis", take_along_axis, "x"_a, "indices"_a, named, "axis"_a = -1, mode,
         "fill_value"_a = 0);
  define(
      m, "dynamic_slice",
      +[](const Array& a, const Given<"ArrayLike">& starts, const Shape& shape) {
        return dynamic_slice(a, starts.each<Operand>("a start for each axis"), shape);
      },
      "x"_a, "starts"_a, "shape"_a);
  define(
      m, "dynamic_update_slice",
      +[](const Array& a, const Array& update, const Given<"ArrayLike">& starts) {
        return dynamic_update_slice(a, update, starts.each<Operand>("a start for each axis"));
      },
      "x"_a, "update"_a, "starts"_a);
  define(
      m, "scatter",
      +[](const Array& a, const Given<"ArrayLike">& indices, const Operand& updates,
          Combine combine, OutOfRange how) {
        const Arrays arrays = PyTuple_Check(indices.object.ptr()) ? indices.as<Arrays>()
                                                                  : Arrays{indices.as<Array>()};
        return scatter(a, arrays, updates, combine, how);
      },
      "x"_a, "indices"_a, "updates"_a, named, "combine"_a = "set", mode);
  define(m, "gather_nd", gather_nd, "x"_a, "indices"_a, "batch_dims"_a = 0, named, mode,
         "fill_value"_a = 0);
  define(m, "unravel_index", unravel_index, "indices"_a, "shape"_a);
  define(m, "scatter_nd", scatter_nd, "indices"_a, "updates"_a, "shape"_a, named, mode);
  define(m, "bincount", bincount, "x"_a, "weights"_a = nb::none(), "minlength"_a = 0,
         "length"_a = nb::none(), named, mode);
  define(m, "segment_sum", segment_sum, "data"_a, "segment_ids"_a, "num_segments"_a, named, mode);
  define(m, "segment_prod", segment_prod, "data"_a, "segment_ids"_a, "num_segments"_a, named, mode);
  define(m, "segment_max", segment_max, "data"_a, "segment_ids"_a, "num_segments"_a, named, mode);
  define(m, "segment_min", segment_min, "data"_a, "segment_ids"_a, "num_segments"_a, named, mode);
}

// The sort is stable whether or not that is asked for.
template <auto f>
Array sorting(const Array& a, int64_t axis, bool descending, bool /*stable*/) {
  return f(a, axis, descending);
}

void bind_sorting(nb::module_& m) {
  const nb::kw_only named;
  for (const auto& [name, f] :
       {std::pair{"sort", &sorting<sort>}, std::pair{"argsort", &sorting<argsort>}}) {
    define(m, name, f, "x"_a, named, "axis"_a = -1, "descending"_a = false, "stable"_a = true);
  }
  define(m, "searchsorted", searchsorted, "x1"_a, "x2"_a, named, "side"_a = "left",
         "sorter"_a = nb::none());
  define(m, "top_k", top_k, "x"_a, "k"_a);
  define(m, "in_top_k", in_top_k, "scores"_a, "targets"_a, "k"_a);
  define(m, "digitize", digitize, "x"_a, "bins"_a);
  define(m, "isin", isin, "x"_a, "members"_a);
  define(m, "nonzero", nonzero, "x"_a);
}

void bind_products(nb::module_& m) {
  define(m, "matmul", matmul, "x1"_a, "x2"_a);
  define(m, "kron", kron, "a"_a, "b"_a);
  define(m, "correlate", correlate, "a"_a, "v"_a, "mode"_a = "valid");
  define(m, "cdist", cdist, "a"_a, "b"_a);
  define(m, "diag", diag, "x"_a, "k"_a = 0);
  define(
      m, "tensordot",
      +[](const Array& a, const Array& b, const Given<"int | Sequence[IntOrInts]">& axes) {
        if (!axes.is_sequence()) return tensordot(a, b, axes.as<int64_t>());
        const auto lists = axes.each<Integers>("axes");
        if (lists.size() != 2)
          fail("tensordot: received ", lists.size(), " lists of axes, expected 2");
        return tensordot(a, b, lists[0], lists[1]);
      },
      "x1"_a, "x2"_a, nb::kw_only(), "axes"_a = 2);
  m.def(
      "einsum",
      [](const char* subscripts, const nb::args& operands) {
        return einsum(subscripts, Argument{"einsum", operands}.as<Arrays>());
      },
      nb::sig("def einsum(subscripts: str, /, *operands: ArrayLike) -> Array"),
      docstring("einsum").c_str());
}

}  // namespace

void bind_operations(nb::module_& m) {
  bind_creation(m);
  bind_manipulation(m);
  bind_reductions(m);
  bind_indexing(m);
  bind_sorting(m);
  bind_products(m);
}

}  // namespace tindra::python
