// Statistics, and the rarer functions of numbers.
#include "tindra/numeric.h"

#include "bindings.h"
#include "tindra/statistics.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<QuantileMethod> =
    Annotation("Literal['linear', 'lower', 'higher', 'midpoint', 'nearest']");

void bind_numeric(nb::module_& m) {
  const nb::kw_only named;
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  define(m, "bitcast", bitcast, "x"_a, "dtype"_a);
  define(m, "cbrt", tindra::cbrt, "x"_a);
  define(m, "divide_no_nan", divide_no_nan, "x1"_a, "x2"_a);
  define(m, "exp2", tindra::exp2, "x"_a);
  define(m, "fmax", tindra::fmax, "x1"_a, "x2"_a);
  define(m, "fmin", tindra::fmin, "x1"_a, "x2"_a);
  define(m, "fmod", tindra::fmod, "x1"_a, "x2"_a);
  define(m, "gcd", tindra::gcd, "x1"_a, "x2"_a);
  define(m, "heaviside", heaviside, "x1"_a, "x2"_a);
  define(m, "isclose", isclose, "a"_a, "b"_a, named, "rtol"_a = 1e-5, "atol"_a = 1e-8,
         "equal_nan"_a = false);
  define(m, "lcm", tindra::lcm, "x1"_a, "x2"_a);
  define(m, "ldexp", tindra::ldexp, "x1"_a, "x2"_a);
  define(m, "logaddexp2", logaddexp2, "x1"_a, "x2"_a);
  define(m, "nan_to_num", nan_to_num, "x"_a, named, "nan"_a = 0.0, none("posinf"), none("neginf"));
  define(m, "sinc", sinc, "x"_a);

  const auto axis = none("axis");
  const auto method = "method"_a = "linear";
  const auto keepdims = "keepdims"_a = false;
  define(m, "average", average, "x"_a, named, axis, none("weights"));
  define(m, "corrcoef", corrcoef, "x"_a);
  define(m, "cov", cov, "x"_a);
  define(m, "histogram", histogram, "x"_a, "bins"_a = 10, none("range"));
  define(m, "nanargmax", nanargmax, "x"_a, named, axis, keepdims);
  define(m, "nanargmin", nanargmin, "x"_a, named, axis, keepdims);
  define(m, "nanmax", nanmax, "x"_a, named, axis, keepdims);
  define(m, "nanmean", nanmean, "x"_a, named, axis, keepdims);
  define(m, "nanmin", nanmin, "x"_a, named, axis, keepdims);
  define(m, "nanquantile", nanquantile, "x"_a, "q"_a, named, axis, method, keepdims);
  define(m, "nanstd", nanstd, "x"_a, named, axis, keepdims);
  define(m, "nansum", nansum, "x"_a, named, axis, keepdims);
  define(m, "nanvar", nanvar, "x"_a, named, axis, keepdims);
  define(m, "quantile", quantile, "x"_a, "q"_a, named, axis, method, keepdims);
  define(m, "trapezoid", trapezoid, "y"_a, none("x"), named, "dx"_a = 1.0, "axis"_a = -1);
}

}  // namespace tindra::python
