// Quantiles, and the rarer functions of numbers.
#include "tindra/numeric.h"

#include "bindings.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<QuantileMethod> =
    Annotation("Literal['linear', 'lower', 'higher', 'midpoint', 'nearest']");

void bind_numeric(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  define(m, "fmod", tindra::fmod);
  define(m, "gcd", tindra::gcd);
  define(m, "ldexp", tindra::ldexp);
  define(m, "bitcast", bitcast);
  const auto axis = "axis"_a = nb::none();
  const auto method = "method"_a = "linear";
  const auto keepdims = "keepdims"_a = false;
  define(m, "quantile", quantile, x, x, named, axis, method, keepdims);
  define(m, "nanquantile", nanquantile, x, x, named, axis, method, keepdims);
}

}  // namespace tindra::python
