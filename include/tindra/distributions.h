/// Probability distributions: normalised log densities, and draws.
///
/// Parameters broadcast together, and numbers among them are weak. One that is out of range throws
/// if it is a number or already in host memory, and otherwise gives NaN. Nothing waits for a
/// device.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tindra/ops/arguments.h"

namespace tindra::distributions {

/// A batch of distributions of one family. Copies share their contents.
class Distribution {
 public:
  struct Definition;
  /// Use the functions below instead.
  explicit Distribution(Definition definition);

  /// The shape that the parameters broadcast to, without the axes of a vector or a matrix.
  [[nodiscard]] const Shape& batch_shape() const;
  /// The shape of one outcome.
  [[nodiscard]] const Shape& event_shape() const;

  /// The log density or mass of each outcome in `value`, whose last axes are the event's and whose
  /// others broadcast with the batch. Outside the support it is -inf, with a gradient of 0.
  [[nodiscard]] Array log_prob(const Operand& value) const;

  /// Draws of shape `shape`, batch, event; see random.h for keys. Continuous ones have the
  /// parameters' floating-point type, else the default, and are differentiable with respect to
  /// them. Discrete ones are int64, and -1 where a parameter is out of range.
  [[nodiscard]] Array sample(const Operand& key, const Shape& shape = {}) const;

  /// Such as "Normal(loc=0, scale=float32(3,))".
  [[nodiscard]] std::string describe() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// On the real line.

Distribution normal(const Operand& loc, const Operand& scale);
Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale);
Distribution cauchy(const Operand& loc, const Operand& scale);
Distribution laplace(const Operand& loc, const Operand& scale);
/// That of maxima, with the long tail on the right.
Distribution gumbel(const Operand& loc, const Operand& scale);

// On the positive numbers.

Distribution half_normal(const Operand& scale);
Distribution half_cauchy(const Operand& scale);
/// `loc` and `scale` are those of the logarithm.
Distribution log_normal(const Operand& loc, const Operand& scale);
Distribution exponential(const Operand& rate);
/// The mean is concentration / rate.
Distribution gamma(const Operand& concentration, const Operand& rate);
/// The reciprocal of gamma(concentration, scale).
Distribution inverse_gamma(const Operand& concentration, const Operand& scale);

// On an interval, with its ends.

/// The mean is a / (a + b).
Distribution beta(const Operand& a, const Operand& b);
Distribution uniform(const Operand& low, const Operand& high);

// On vectors and matrices.

/// On the simplex of the last axis.
Distribution dirichlet(const Operand& concentration);
/// `loc` broadcasts to a vector. Only the lower triangle of the matrix is read.
Distribution multivariate_normal(const Operand& loc, const Operand& covariance);
/// The same, from the covariance's lower Cholesky factor.
Distribution multivariate_normal_tril(const Operand& loc, const Operand& scale_tril);
/// On lower Cholesky factors of (n, n) correlation matrices, where a matrix's density is in
/// proportion to its determinant to the power concentration - 1.
Distribution lkj_cholesky(std::int64_t n, const Operand& concentration);

// On counts. A value may have any type, and is outside the support unless it is whole.

Distribution bernoulli(const Operand& probs);
Distribution bernoulli_logits(const Operand& logits);
Distribution binomial(const Operand& total_count, const Operand& probs);
Distribution binomial_logits(const Operand& total_count, const Operand& logits);
Distribution poisson(const Operand& rate);
Distribution poisson_log(const Operand& log_rate);
/// The variance is mean + mean^2 / concentration.
Distribution negative_binomial(const Operand& mean, const Operand& concentration);
/// The successes, each of chance `probs`, before `total_count` failures, which need not be whole.
Distribution negative_binomial_probs(const Operand& total_count, const Operand& probs);

/// A position along the last axis. `probs` are scaled to a sum of 1, and a logit may be -inf.
Distribution categorical(const Operand& probs);
Distribution categorical_logits(const Operand& logits);
/// How often each position comes up in `total_count` such draws.
Distribution multinomial(const Operand& total_count, const Operand& probs);
Distribution multinomial_logits(const Operand& total_count, const Operand& logits);

}  // namespace tindra::distributions
