#include "transforms/linalg/jacobi.h"

#include <bit>
#include <limits>

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

// A sweep pairs every two rows once, as a round-robin tournament does. The last of an even number
// stays out of the circle, and meets the row that would otherwise sit out.
int64_t rounds_in_sweep(int64_t n) { return n % 2 == 1 ? n : n - 1; }

// Convergence is quadratic in the end, but slower while values are clustered or widely spread.
int64_t rounds_for(const Expr& x) {
  const int64_t n = x.columns();
  const int64_t doublings = std::bit_width(static_cast<std::uint64_t>(n - 1));
  return rounds_in_sweep(n) *
         (x.value->dtype() == DType::Float64 ? 4 + 3 * doublings : 3 + 2 * doublings);
}

// The row of `x` that each row is paired with, which is itself if it sits out.
Expr partners(const Expr& x, const Expr& turn) {
  const Expr i = row_numbers(x), circle = integer(rounds_in_sweep(x.rows()));
  const Expr round = combine(Op::Rem, turn, circle);
  Expr opposite = combine(Op::Rem, round * 2 + circle - i, circle);
  if (x.rows() % 2 == 1) return opposite;
  return where(equal(i, circle), round, where(equal(i, round), circle, opposite));
}

// For each row, the smaller rotation that makes its pair's symmetric 2 by 2 matrix diagonal.
struct Rotation {
  Rotation(const Expr& paired, const Expr& diagonal, const Expr& between) : partner(paired) {
    const Expr i = row_numbers(diagonal), other = rows_at(diagonal, partner);
    const double epsilon = diagonal.value->dtype() == DType::Float64
                               ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<float>::epsilon();
    // Turning by what is only rounding would stir up rows of equal value for ever.
    const Expr negligible =
        magnitude(between) <= root(magnitude(diagonal)) * root(magnitude(other)) * epsilon;
    const Expr ratio = (other - diagonal) / (between * 2);
    const Expr size = 1 / (magnitude(ratio) + root(ratio * ratio + 1));
    const Expr is_negative = where(equal(ratio, 0), partner < i, ratio < 0);
    const Expr tangent =
        where(combine(Op::Or, negligible, equal(i, partner)), 0, where(is_negative, -size, size));
    const Expr secant = root(tangent * tangent + 1);
    sine = tangent / secant;
    half_tangent = tangent / (secant + 1);
  }

  // As a correction to `x`, which rounds less than a product with the cosine would.
  [[nodiscard]] Expr of_rows(const Expr& x) const {
    return x - sine * (rows_at(x, partner) + half_tangent * x);
  }

  Expr partner, sine = 0, half_tangent = 0;
};

// The rows of a column of `keys`, from the least key up.
Expr ascending_order(const Expr& keys) {
  const Expr i = row_numbers(keys), j = i.t();
  const Expr precedes = where(equal(keys.t(), keys), j < i, keys.t() < keys);
  const Expr rank = total(cast(precedes, DType::Int64), 2);
  return total(where(equal(rank.t(), i), j, 0), 2, Op::Max);
}

// Dividing by it keeps squares in range, and spreads a NaN or an infinity over the whole matrix.
Expr scale_of(const Expr& x) {
  return non_zero(total(total(magnitude(x), 2, Op::Max), 1, Op::Max));
}

}  // namespace

Values decompose_eigh(const Expr& x) {
  const int64_t n = x.rows();
  const Expr symmetric = mirrored(x), scale = scale_of(symmetric);
  const Values last = loop(
      rounds_for(x), {symmetric / scale, identity(x, n, n)},
      [&](const Expr& turn, const Values& state) -> Values {
        const Expr a = state[0], i = row_numbers(a), partner = partners(a, turn);
        // Both rows of a pair read the same element, so that they turn by the same angle.
        const Expr place = combine(Op::Max, i, partner) * integer(n) + combine(Op::Min, i, partner);
        const Rotation rotation(partner, diagonal_of(a), rows_at(as_column(as_vectors(a)), place));
        return {rotation.of_rows(rotation.of_rows(a).t()), rotation.of_rows(state[1])};
      });
  const Expr values = diagonal_of(last[0]) * scale, order = ascending_order(values);
  return {as_vectors(rows_at(values, order)), rows_at(last[1], order) + scale * 0};
}

// Rotates the columns until they are orthogonal. Their lengths are then the singular values.
Values decompose_svd(const Expr& x) {
  const int64_t n = x.columns();
  const Expr scale = scale_of(x);
  const Values last =
      loop(rounds_for(x), {x.t() / scale, identity(x, n, n)},
           [&](const Expr& turn, const Values& state) -> Values {
             const Expr a = state[0], partner = partners(a, turn);
             const Rotation rotation(partner, total(a * a, 2), total(a * rows_at(a, partner), 2));
             return {rotation.of_rows(a), rotation.of_rows(state[1])};
           });
  const Expr rotated = last[0], lengths = root(total(rotated * rotated, 2));
  const Expr order = ascending_order(-lengths);
  // Unlike a division by the lengths, this gives orthonormal columns where the rank is short too.
  const Values factors = qr(rows_at(rotated, order).t(), false);
  const Expr q = factors[0];
  return {where(diagonal_of(factors[1]).t() < 0, -q, q) + scale * 0,
          as_vectors(rows_at(lengths, order) * scale), rows_at(last[1], order) + scale * 0};
}

}  // namespace tindra::transforms
