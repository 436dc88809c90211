// Statistics, and the rarer functions of numbers.
#include "tindra/numeric.h"

#include "bindings.h"
#include "tindra/statistics.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<QuantileMethod> =
    Annotation("Literal['linear', 'lower', 'higher', 'midpoint', 'nearest']");

void bind_numeric(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  define(m, "bitcast", bitcast);
  define(m, "cbrt", tindra::cbrt);
  define(m, "divide_no_nan", divide_no_nan);
  define(m, "fmax", tindra::fmax);
  define(m, "fmin", tindra::fmin);
  define(m, "fmod", tindra::fmod);
  define(m, "gcd", tindra::gcd);
  define(m, "heaviside", heaviside);
  define(m, "isclose", isclose, x, x, named, "rtol"_a = 1e-5, "atol"_a = 1e-8,
         "equal_nan"_a = false);
  define(m, "lcm", tindra::lcm);
  define(m, "ldexp", tindra::ldexp);
  define(m, "logaddexp2", logaddexp2);
  define(m, "nan_to_num", nan_to_num, x, named, "nan"_a = 0.0, none("posinf"), none("neginf"));
  define(m, "sinc", sinc);

  const auto axis = none("axis");
  const auto method = "method"_a = "linear";
  const auto keepdims = "keepdims"_a = false;
  define(m, "average", average, x, named, axis, none("weights"));
  define(m, "corrcoef", corrcoef);
  define(m, "cov", cov);
  define(m, "histogram", histogram, x, "bins"_a = 10, none("range"));
  define(m, "nanargmax", nanargmax, x, named, axis, keepdims);
  define(m, "nanargmin", nanargmin, x, named, axis, keepdims);
  define(m, "nanmax", nanmax, x, named, axis, keepdims);
  define(m, "nanmean", nanmean, x, named, axis, keepdims);
  define(m, "nanmin", nanmin, x, named, axis, keepdims);
  define(m, "nanquantile", nanquantile, x, x, named, axis, method, keepdims);
  define(m, "nanstd", nanstd, x, named, axis, keepdims);
  define(m, "nansum", nansum, x, named, axis, keepdims);
  define(m, "nanvar", nanvar, x, named, axis, keepdims);
  define(m, "quantile", quantile, x, x, named, axis, method, keepdims);
  define(m, "trapezoid", trapezoid, x, none("x"), named, "dx"_a = 1.0, "axis"_a = -1);
}

}  // namespace tindra::python
