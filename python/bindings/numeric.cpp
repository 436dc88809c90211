// Quantiles, the rarer functions of numbers, and remat.
#include "tindra/numeric.h"

#include "bindings.h"
#include "ops/distinct_rows.h"
#include "tindra/remat.h"

namespace tindra::python {
namespace {

template <auto Quantile>
Array quantile_by_name(const Array& x, const Operand& q, const Axes& axes,
                       const Given<"_Method">& method, bool keepdims) {
  const std::size_t choice = method.choice({"linear", "lower", "higher", "midpoint", "nearest"});
  return Quantile(x, q, axes, static_cast<QuantileMethod>(choice), keepdims);
}

FourResult distinct_rows_as_list(const Array& matrix, int64_t size) {
  const auto [values, indices, inverse, counts] = distinct_rows(matrix, size);
  return to_python(Arrays{values, indices, inverse, counts});
}

// `f` has its arguments already, as the very objects that the caller passed.
Arrays call_with_remat(const Given<"Callable[[], Sequence[Array]]">& f, const Arrays& arguments) {
  return remat([&](const Arrays&) {
    return Argument{"remat", f.object()}.as<Arrays>();
  })(arguments);
}

}  // namespace

void bind_numeric(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  define(m, "fmod", tindra::fmod);
  define(m, "gcd", tindra::gcd);
  define(m, "ldexp", tindra::ldexp);
  define(m, "bitcast", bitcast);
  define(m, "i0", special::i0);
  const auto axis = "axis"_a = nb::none();
  const auto method = "method"_a = "linear";
  const auto keepdims = "keepdims"_a = false;
  define(m, "quantile", quantile_by_name<quantile>, x, x, named, axis, method, keepdims);
  define(m, "nanquantile", quantile_by_name<nanquantile>, x, x, named, axis, method, keepdims);
  define(m, "distinct_rows", distinct_rows_as_list);
  define(m, "remat", call_with_remat);
}

}  // namespace tindra::python
