// tindra.linalg, but for the products that the main namespace has too.
#include "tindra/linalg.h"

#include "bindings.h"

namespace tindra::python {
namespace {

void bind_systems(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  define(m, "cholesky", linalg::cholesky, x, named, "upper"_a = false);
  define(m, "solve", linalg::solve);
  define(
      m, "solve_triangular",
      +[](const Array& a, const Array& b, bool lower, bool transpose, bool unit_diagonal) {
        return linalg::solve_triangular(a, b, {lower, transpose, unit_diagonal});
      },
      x, x, "lower"_a = true, "transpose"_a = false, "unit_diagonal"_a = false);
  define(m, "cho_solve", linalg::cho_solve, x, x, named, "upper"_a = false);
  define(m, "inv", linalg::inv);
  define(m, "det", linalg::det);
  define(
      m, "slogdet", +[](const Array& a) {
        const auto [sign, logabsdet] = linalg::slogdet(a);
        return Arrays{sign, logabsdet};
      });
}

}  // namespace

void bind_linalg(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  bind_systems(m);
  define(m, "diagonal", linalg::diagonal, x, named, "offset"_a = 0);
  define(m, "trace", linalg::trace, x, named, "offset"_a = 0, "dtype"_a = nb::none());
}

}  // namespace tindra::python
