#include "backends/gpu/vendor_factorisations.h"

#include <cmath>

#include "core/text.h"
#include "core/vectors.h"
#include "transforms/linalg/formula.h"

namespace tindra::gpu {
namespace {

using ir::Op;
using ir::Type;
using ir::Values;
using transforms::formula::Expr;

// The call's results, of which the first is like its operand and the last is made a (count, 1, 1)
// bool that says whether it succeeded.
Values factorise(const Factorisation& form, const Expr& x, const std::vector<Type>& more = {}) {
  std::vector<Type> types = joined(std::vector{x.value->type}, more);
  types.push_back({DType::Int32, {x.count(), 1, 1}});
  Values results = ir::make_results(Op::Factorise, std::move(types), {x}, form, nullptr);
  results.back() = equal(Expr(results.back()), 0);
  return results;
}

// The routines neither scale their operand nor promise to return on one that is not finite.
struct Normalised {
  explicit Normalised(const Expr& x)
      : size(non_zero(total(total(magnitude(x), 2, Op::Max), 1, Op::Max))),
        is_finite(size < INFINITY),
        matrix(where(is_finite, x / size, 0)) {}

  Expr size, is_finite, matrix;
};

Values vendor_form(const ir::Value& node) {
  namespace f = transforms::formula;
  const Expr x = node->inputs[0];
  const DType dtype = x.value->dtype();
  const int64_t count = x.count(), m = x.rows(), n = x.columns();
  switch (node->op) {
    case Op::Cholesky: {
      const Values r = factorise({Op::Cholesky}, x.t());
      // A NaN does not always fail it, but reaches the diagonal.
      const Expr is_sound = Expr(r[1]) & (total(f::diagonal_of(r[0]), 1) < INFINITY);
      return {lower_part(where(is_sound, Expr(r[0]).t(), NAN))};
    }
    case Op::Lu: {
      const Values r = factorise({Op::Lu}, x.t(), part(node->results, 1));
      return {Expr(r[0]).t(), r[1], r[2]};
    }
    case Op::Qr: {
      const int64_t width = node->results[0].shape[2];
      const Values r = factorise({Op::Qr, width}, x.t(), {{dtype, {count, width, m}}});
      return {Expr(r[1]).t(), upper_part(row_range(Expr(r[0]).t(), 0, width))};
    }
    case Op::Eigh: {
      const Normalised own(lower_part(x));
      const Values r = factorise({Op::Eigh}, own.matrix, {{dtype, {count, n, 1}}});
      const Expr is_sound = own.is_finite & r.back();
      return {as_vectors(where(is_sound, own.size * r[1], NAN)), where(is_sound, r[0], NAN)};
    }
    default: {
      // The polar method is the quickest, but moves a matrix that is near singular by some 100,000
      // roundings. So it gets float32 as float64, and float64 takes the QR iteration.
      const bool is_polar = dtype == DType::Float32;
      const Normalised own(ir::cast(x, DType::Float64));
      const Values r = factorise({.op = Op::Svd, .is_polar = is_polar}, own.matrix.t(),
                                 {{DType::Float64, {count, n, m}},
                                  {DType::Float64, {count, n, 1}},
                                  {DType::Float64, {count, n, n}}});
      const auto result = [&](const Expr& y) {
        return ir::cast(where(own.is_finite & r.back(), y, NAN), dtype);
      };
      return {result(Expr(r[1]).t()), f::as_vectors(result(own.size * r[2])),
              result(is_polar ? Expr(r[3]) : Expr(r[3]).t())};
    }
  }
}

}  // namespace

std::vector<backend::Implementation> vendor_factorisations(Driver& driver) {
  const auto version = [&driver] { return driver.library_version(Library::Solver); };
  std::vector<backend::Implementation> all;
  // The library takes one matrix after another, and our kernels all at once. It needs a side of
  // `least`, and `each` for every matrix.
  const auto add = [&](Op op, int64_t least, int64_t each) {
    const auto refusal = [=, &driver](const ir::Node& node) -> std::string {
      const Shape& shape = node.inputs[0]->shape();
      const int64_t side = std::min(shape[1], shape[2]);
      const int64_t widest = op == Op::Qr ? node.results[0].shape[2] : 0;
      if (side < std::max(least, each * shape[0]) ||
          shape[1] * std::max(shape[2], widest) > INT32_MAX)
        return backend::kNotItsKind;
      return driver.library_refusal(Library::Solver);
    };
    all.push_back({.name = cat("the vendor's ", ir::op_name(op)),
                   .op = op,
                   .refusal = refusal,
                   .expand = vendor_form,
                   .library_version = version});
  };
  add(Op::Cholesky, 1024, 1024);
  add(Op::Lu, 512, 256);
  add(Op::Qr, 256, 32);
  add(Op::Eigh, 64, 8);
  add(Op::Svd, 64, 16);
  all.push_back(
      {.name = "the vendor's LAPACK",
       .op = Op::Factorise,
       .make_kernel = [&driver](const backend::Task& task) { return driver.vendor_kernel(task); }});
  return all;
}

}  // namespace tindra::gpu
