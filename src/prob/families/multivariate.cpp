// The distributions of real vectors and matrices.
#include "prob/families/gammas.h"
#include "tindra/defaults.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"

namespace tindra::distributions {
namespace {

Term is_not_one(const Term& sum) { return abs(sum - 1) > kSumTolerance; }

Distribution gaussian(const Operand& loc, const Operand& matrix, bool is_factor) {
  constexpr Name kName = "MultivariateNormal";
  const Name matrix_name = is_factor ? "scale_tril" : "covariance";
  const int64_t n = vector_size(kName, matrix_name, matrix);
  const Shape& shape = matrix.shape();
  if (shape.size() < 2 || shape[shape.size() - 2] != n) {
    fail(kName, ": received ", matrix_name, " of shape ", shape, ", expected square matrices");
  }
  if (!loc.shape().empty() && loc.shape().back() != 1 && loc.shape().back() != n) {
    fail(kName, ": received loc of shape ", loc.shape(), ", expected a last axis of ", n);
  }
  const auto factor_of = [=](const Term& x) {
    return is_factor ? x.array() : linalg::cholesky(x.array());
  };
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Array factor = factor_of(p[1]);
    const Term z = on_vectors(factor, (x - p[0]).array(), [](const Array& l, const Array& b) {
      return linalg::solve_triangular(l, b);
    });
    const Term log_volume = event_sum(log(linalg::diagonal(factor)), {n});
    return (-kLogRootTwoPi * static_cast<double>(n) - log_volume) - 0.5 * event_sum(z * z, {n});
  };
  const auto sample = [=](Source& source, const Terms& p) {
    const Array factor = tril(factor_of(p[1]));
    const Term x = p[0] + on_vectors(factor, source.with_event({n}).normal().array(), matmul);
    return where(all(linalg::diagonal(factor) > 0, -1, true), x, kNaN);
  };
  const auto covariance = [=](const Terms& p) {
    const Array lower = tril(p[1].array());
    return is_factor ? matmul(lower, matrix_transpose(lower))
                     : lower + matrix_transpose(tril(lower, -1));
  };
  const auto entropy = [=](const Terms& p) {
    return event_sum((kLogRootTwoPi + 0.5) + log(Term(linalg::diagonal(factor_of(p[1])))), {n});
  };
  return define({kName,
                 {{"loc", loc, Range::Real, 1}, {matrix_name, matrix, Range::Real, 2}},
                 log_prob,
                 sample,
                 {n}},
                {.mean = [](const Terms& p) { return p[0]; },
                 .mode = [](const Terms& p) { return p[0]; },
                 .covariance = covariance,
                 .entropy = entropy});
}

// The square of row i's diagonal element is beta-distributed, with this and i / 2 as parameters.
Term row_concentrations(const Term& concentration, int64_t n) {
  return per_event(concentration) + 0.5 * (n - 1 - positions({n}, 0, default_float()));
}

}  // namespace

Distribution dirichlet(const Operand& concentration) {
  const Shape event{vector_size("Dirichlet", "concentration", concentration)};
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term outside = event_any(x < 0, event) | is_not_one(event_sum(x, event));
    // A value that is known to be positive is safe as it is, and keeps what is known of it.
    const Term y = (x <= 0).is(0) ? x : kept_inside(per_event(outside), x, 1);
    const Term total = event_sum(p[0], event);
    if (is_large(p[0]).is(0)) {
      const Term constant = lgamma(total) - event_sum(lgamma(p[0]), event);
      return unless(outside,
                    unless_impossible(x <= 0, constant + event_sum(xlogy(p[0] - 1, y), event)));
    }
    // The usual formula has this term too, which is 0 but for rounding. It is kept while that is
    // harmless, for the sake of the usual gradient across the simplex.
    const Term slack =
        where(event_any(is_large(p[0]), event), 0, total) * (event_sum(y, event) - 1);
    const Term shares = event_sum(log_gamma_density(y, p[0], per_event(total)), event);
    return unless(outside, unless_impossible(x <= 0, log_share_constant(total) + shares + slack));
  };
  const auto sample = [=](Source& source, const Terms& p) {
    Source wide = source.with_event(event);
    const GammaDraw g = draw_gamma(wide, p[0]);
    const Term logits = log(g.factor / max(g.factor.array(), -1, true)) + g.exponent;
    return above_zero(nn::softmax(logits.array()));
  };
  const auto whole = [=](const Terms& p) { return per_event(event_sum(p[0], event)); };
  const auto mean = [=](const Terms& p) { return p[0] / whole(p); };
  const auto mode = [=](const Terms& p) {
    return where(per_event(event_any(p[0] < 1, event)), kNaN, mean({p[0] - 1}));
  };
  const auto covariance = [=](const Terms& p) {
    return per_event(mean(p) / (whole(p) + 1)) *
           Term(eye(event[0]) - expand_dims(mean(p).array(), -2));
  };
  const auto entropy = [=](const Terms& p) {
    const Term all = event_sum(p[0], event);
    return event_sum(gamma_entropy(p[0]), event) - gamma_entropy(all) -
           static_cast<double>(event[0] - 1) * digamma_of(all);
  };
  return define(
      {"Dirichlet",
       {{"concentration", concentration, Range::Positive, 1}},
       log_prob,
       sample,
       event},
      {.support = {0, 1},
       .default_bijector = bijectors::simplex,
       .mean = mean,
       .variance = [=](const Terms& p) { return mean(p) * (1 - mean(p)) / (whole(p) + 1); },
       .mode = mode,
       .covariance = covariance,
       .entropy = entropy});
}

Distribution multivariate_normal(const Operand& loc, const Operand& covariance) {
  return gaussian(loc, covariance, false);
}
Distribution multivariate_normal_tril(const Operand& loc, const Operand& scale_tril) {
  return gaussian(loc, scale_tril, true);
}

Distribution multivariate_normal_diag(const Operand& loc, const Operand& scale_diag) {
  constexpr Name kName = "MultivariateNormalDiag";
  if (broadcast_shapes(kName, loc.shape(), scale_diag.shape()).empty())
    fail(kName, ": received a loc and a scale_diag of shape (), expected one to be a vector");
  Definition d = independent(normal(loc, scale_diag)).definition();
  d.name = kName;
  d.parameters = {{"loc", loc}, {"scale_diag", scale_diag}};
  d.parts.clear();
  return Distribution(std::move(d));
}

// The rows are independent. Each points the way of a vector of normals that ends in a chi variate.
Distribution lkj_cholesky(int64_t n, const Operand& concentration) {
  if (n < 1) fail("LKJCholesky: received n = ", n, ", expected at least 1");
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term diagonal = linalg::diagonal(x.array());
    const Term above = event_sum(abs(triu(x.array(), 1)), {n});
    const Term outside =
        event_any((diagonal <= 0) | (above > 0) | is_not_one(event_sum(x * x, {n})), {n});
    const auto rows = static_cast<double>(n);
    const Term alpha = row_concentrations(p[1], n), large = is_large(p[1]);
    const Term constant =
        event_sum(large.is(0) ? lgamma(per_event(p[1]) + (rows - 1) / 2) - lgamma(alpha)
                              : log_rising(alpha, 0.5 * positions({n}, 0, default_float())),
                  {n}) -
        rows * (rows - 1) / 4 * kLogPi;
    Term logs = log(kept_inside(per_event(outside), diagonal, 1));
    if (!large.is(0)) {
      // A diagonal element rounds to 1 while the rest of its row still tells how far short it is.
      const Term rest = event_sum(square(tril(x.array(), -1)), {n});
      const Term near = per_event(large) & (rest < 0.5);
      logs = where(near, 0.5 * log1p(-where(near, rest, 0)), logs);
    }
    return unless(outside, constant + event_sum((2 * alpha - 2) * logs, {n}));
  };
  const auto sample = [=](Source& source, const Terms& p) -> Term {
    Source of_rows = source.with_event({n});
    const Term chi = sqrt(2 * above_zero(draw_gamma(of_rows, row_concentrations(p[1], n)).value()));
    const Array rows = tril(source.with_event({n, n}).normal().array(), -1) +
                       per_event(chi).array() * eye(n, n, 0, default_float());
    return rows / sqrt(sum(square(rows), -1, true));
  };
  return define({"LKJCholesky",
                 {{"n", n, Range::Count}, {"concentration", concentration, Range::Positive}},
                 log_prob,
                 sample,
                 {n, n}},
                {.support = {-1, 1}, .default_bijector = bijectors::corr_cholesky});
}

}  // namespace tindra::distributions
