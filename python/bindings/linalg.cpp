// tindra.linalg, but for the products that the main namespace has too.
#include "tindra/linalg.h"

#include "bindings.h"
#include "tindra/linalg/lu.h"

namespace tindra::python {
namespace {

void bind_systems(nb::module_& m) {
  const nb::kw_only named;
  define(m, "cholesky", linalg::cholesky, "x"_a, named, "upper"_a = false);
  define(m, "solve", linalg::solve, "x1"_a, "x2"_a);
  define(
      m, "solve_triangular",
      +[](const Array& a, const Array& b, bool lower, bool transpose, bool unit_diagonal) {
        return linalg::solve_triangular(a, b, {lower, transpose, unit_diagonal});
      },
      "a"_a, "b"_a, "lower"_a = true, "transpose"_a = false, "unit_diagonal"_a = false);
  define(m, "cho_solve", linalg::cho_solve, "factor"_a, "b"_a, named, "upper"_a = false);
  define(m, "inv", linalg::inv, "x"_a);
  define(m, "det", linalg::det, "x"_a);
  define(m, "slogdet", linalg::slogdet);
  define(m, "lu_factor", linalg::lu_factor, "x"_a);
  define(
      m, "qr",
      +[](const Array& a, const Given<"str">& mode) {
        return linalg::qr(a, mode.choice({"reduced", "complete"}) == 1);
      },
      nb::arg(), named, "mode"_a = "reduced");
}

void bind_spectra(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  define(m, "eigh", linalg::eigh);
  define(m, "eigvalsh", linalg::eigvalsh, "x"_a);
  define(m, "svd", linalg::svd, x, named, "full_matrices"_a = true);
  define(m, "svdvals", linalg::svdvals, "x"_a);
  define(m, "matrix_rank", linalg::matrix_rank, "x"_a, named, "rtol"_a = nb::none());
  define(m, "pinv", linalg::pinv, "x"_a, named, "rtol"_a = nb::none());
}

Array matrix_norm(const Array& x, bool keepdims,
                  const Given<"float | Literal['fro', 'nuc']">& ord) {
  if (!nb::isinstance<nb::str>(ord.object))
    return linalg::matrix_norm(x, ord.as<double>(), keepdims);
  return linalg::matrix_norm(x, static_cast<linalg::MatrixNorm>(ord.choice({"fro", "nuc"})),
                             keepdims);
}

}  // namespace

void bind_linalg(nb::module_& m) {
  const nb::kw_only named;
  bind_systems(m);
  bind_spectra(m);
  const auto keepdims = "keepdims"_a = false;
  define(m, "vector_norm", linalg::vector_norm, "x"_a, named, "axis"_a = nb::none(), keepdims,
         "ord"_a = 2);
  define(m, "matrix_norm", matrix_norm, "x"_a, named, keepdims, "ord"_a = "fro");
  define(m, "outer", linalg::outer, "x1"_a, "x2"_a);
  define(m, "cross", linalg::cross, "x1"_a, "x2"_a, named, "axis"_a = -1);
  define(m, "matrix_power", linalg::matrix_power, "x"_a, "n"_a);
  define(m, "expm", linalg::expm, "x"_a);
  define(m, "diagonal", linalg::diagonal, "x"_a, named, "offset"_a = 0);
  define(m, "trace", linalg::trace, "x"_a, named, "offset"_a = 0, "dtype"_a = nb::none());
}

}  // namespace tindra::python
