/// Probability distributions: densities, draws, tails, quantiles and moments.
///
/// Parameters broadcast together, and numbers among them are weak. One that is out of range throws
/// if it is a number or already in host memory, and otherwise gives NaN. Nothing waits for a
/// device. docs/reference/distributions.md has the details.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tindra/bijectors.h"

namespace tindra::distributions {

/// Where the outcomes of a distribution lie.
struct Support {
  enum class Kind : std::uint8_t {
    Continuous,
    Integer,
    Mixed,  ///< Continuous, but for some points that have a mass of their own.
  };

  /// The bounds of each element.
  Operand low = -std::numeric_limits<double>::infinity();
  Operand high = std::numeric_limits<double>::infinity();
  Kind kind = Kind::Continuous;
};

/// A batch of distributions of one family. Copies share their contents.
///
/// A method that the family lacks throws UnsupportedError.
class Distribution {
 public:
  struct Definition;
  explicit Distribution(Definition definition);

  /// The shape that the parameters broadcast to, without the axes of a vector or a matrix.
  [[nodiscard]] const Shape& batch_shape() const;
  /// The shape of one outcome.
  [[nodiscard]] const Shape& event_shape() const;
  [[nodiscard]] Support support() const;
  /// The map from all reals onto a continuous support, which `mcmc::constraint` takes.
  [[nodiscard]] bijectors::Bijector default_bijector() const;

  /// The log density or mass of each outcome in `value`, whose last axes are the event's and whose
  /// others broadcast with the batch. Outside the support it is -inf, with a gradient of 0.
  [[nodiscard]] Array log_prob(const Operand& value) const;
  [[nodiscard]] Array prob(const Operand& value) const;

  /// Draws of shape `shape`, batch, event; see random.h for keys. Continuous ones have the
  /// parameters' floating-point type, else the default, and are differentiable with respect to
  /// them. Discrete ones are int64, and -1 where a parameter is out of range.
  [[nodiscard]] Array sample(const Operand& key, const Shape& shape = {}) const;
  /// Independent draws of shape `batch`, event, where this one's batch broadcasts to `batch`.
  [[nodiscard]] Array sample_broadcast(const Operand& key, const Shape& batch) const;

  /// The chance of an outcome of at most `value`, and that of a greater one.
  [[nodiscard]] Array cdf(const Operand& value) const;
  [[nodiscard]] Array log_cdf(const Operand& value) const;
  [[nodiscard]] Array survival(const Operand& value) const;
  [[nodiscard]] Array log_survival(const Operand& value) const;
  /// The least outcome whose `cdf` is at least `p`, as a float. It is NaN unless `p` is in [0, 1].
  [[nodiscard]] Array quantile(const Operand& p) const;
  /// The same from the logarithms of `p` and of 1 - `p`, which reach further into the tails.
  [[nodiscard]] Array quantile_of_logs(const Array& log_cdf, const Array& log_survival) const;

  /// These are of each element. A moment that diverges is infinite, or NaN if it has no sign.
  [[nodiscard]] Array mean() const;
  [[nodiscard]] Array variance() const;
  [[nodiscard]] Array stddev() const;
  [[nodiscard]] Array mode() const;
  /// Of outcomes that are vectors.
  [[nodiscard]] Array covariance() const;
  [[nodiscard]] Array entropy() const;

  /// Such as "Normal(loc=0, scale=float32(3,))".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] const Definition& definition() const { return *definition_; }
  /// Throws ValueError if there is none of that name.
  [[nodiscard]] const Operand& parameter(std::string_view name) const;

 private:
  std::shared_ptr<const Definition> definition_;
};

/// What makes a family. Any function may be left out. Each runs with the result's type as the
/// default float, and may return what only broadcasts to the result's shape.
struct Distribution::Definition {
  using Statistic = std::function<Array()>;

  /// The family's, by which messages and `register_kl` know it.
  std::string name;
  /// These, and those of the `parts`, decide the type of a result.
  std::vector<std::pair<std::string, Operand>> parameters{};
  Shape batch_shape{};
  Shape event_shape{};
  /// By default, all reals.
  std::function<Support()> support{};
  /// For a support that its bounds do not describe, such as a simplex.
  std::function<bijectors::Bijector()> default_bijector{};

  /// It gets floats. What it gives beyond the bounds of the support, or between its integers, is
  /// replaced by -inf.
  std::function<Array(const Array& x)> log_prob{};
  /// In its place, a function that gets the value as it was given, and sees to that itself.
  std::function<Array(const Operand& value)> log_prob_anywhere{};
  /// Draws of shape `batch`, event, where the parameters broadcast to `batch`. By default, they are
  /// the quantiles of uniform draws.
  std::function<Array(const Array& key, const Shape& batch)> sample{};

  /// Any one of these four gives the others, though only both logarithms keep both tails precise.
  /// They get floats, which are whole for a support of integers. What they give beyond the bounds
  /// of the support is ignored.
  std::function<Array(const Array&x)> cdf{}, log_cdf{}, survival{}, log_survival{};
  /// Either gives the other. With neither, a quantile is found by bisection.
  std::function<Array(const Array& p)> quantile{};
  std::function<Array(const Array& log_cdf, const Array& log_survival)> quantile_of_logs{};

  /// `stddev` gives `variance` and the reverse, and `covariance` gives both.
  Statistic mean{}, variance{}, stddev{}, mode{}, covariance{}, entropy{};

  /// For a continuous one whose quantiles jump, as a mixture's do: the quantiles of each smooth
  /// piece of it that lies between two bounds, which have the shape of the batch. They are at the
  /// `log_odds`, of shape (n, 1, 1...). Moments of a truncated distribution are integrals over
  /// them.
  struct Pieces {
    Array points;      ///< (n, pieces, batch...)
    Array log_masses;  ///< (pieces, batch...)
  };
  std::function<Pieces(const Array& log_odds, const Array& low, const Array& high)> pieces{};

  /// The distributions that this one is made from.
  std::vector<Distribution> parts{};
  /// What `describe` shows after the parts and the parameters that have names.
  std::string note{};
  /// Anything else that a rule for `kl_divergence` needs.
  std::shared_ptr<const void> context{};
};

/// The Kullback-Leibler divergence: the mean under `p` of log(p / q), for each of the batch.
Array kl_divergence(const Distribution& p, const Distribution& q);
using KlRule = std::function<Array(const Distribution& p, const Distribution& q)>;
/// Has `kl_divergence` use `rule` for the families of these names, in place of any earlier one.
void register_kl(const std::string& p, const std::string& q, KlRule rule);

// Made from others.

/// Takes the last `rank` axes of the batch for axes of the event.
Distribution independent(const Distribution& base, std::int64_t rank = 1);
/// That of `bijector.forward` of a draw from `base`, which is continuous.
Distribution transformed(const Distribution& base, const bijectors::Bijector& bijector);
/// A draw of `weights`, such as a categorical, picks a position along the last axis of the batch of
/// `components`. The gradient of a draw leaves out the weights.
Distribution mixture(const Distribution& weights, const Distribution& components);
/// The same, where it picks one of a list.
Distribution mixture(const Distribution& weights, const std::vector<Distribution>& components);
/// `base`, given that it lies in [low, high]. A bound may be infinite.
Distribution truncated(const Distribution& base, const Operand& low, const Operand& high);
/// That of a draw of `base` clipped to [low, high]. At a bound, `log_prob` is a log mass.
Distribution censored(const Distribution& base, const Operand& low, const Operand& high);

// On the real line.

Distribution normal(const Operand& loc, const Operand& scale);
Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale);
Distribution cauchy(const Operand& loc, const Operand& scale);
Distribution laplace(const Operand& loc, const Operand& scale);
/// That of maxima, with the long tail on the right.
Distribution gumbel(const Operand& loc, const Operand& scale);
Distribution logistic(const Operand& loc, const Operand& scale);

// On the positive numbers.

Distribution half_normal(const Operand& scale);
Distribution half_cauchy(const Operand& scale);
Distribution half_student_t(const Operand& df, const Operand& scale);
/// `loc` and `scale` are those of the logarithm.
Distribution log_normal(const Operand& loc, const Operand& scale);
Distribution exponential(const Operand& rate);
/// The mean is concentration / rate.
Distribution gamma(const Operand& concentration, const Operand& rate);
/// The reciprocal of gamma(concentration, scale).
Distribution inverse_gamma(const Operand& concentration, const Operand& scale);
Distribution chi_squared(const Operand& df);
/// The chance of exceeding x is exp(-(x / scale)^concentration).
Distribution weibull(const Operand& concentration, const Operand& scale);
/// The chance of exceeding an x above `scale` is (scale / x)^concentration.
Distribution pareto(const Operand& concentration, const Operand& scale);

// On an interval, with its ends.

/// The mean is a / (a + b).
Distribution beta(const Operand& a, const Operand& b);
Distribution uniform(const Operand& low, const Operand& high);
/// Of an angle from -pi to pi. Its mean and variance are the circular ones.
Distribution von_mises(const Operand& loc, const Operand& concentration);

// On vectors and matrices.

/// On the simplex of the last axis.
Distribution dirichlet(const Operand& concentration);
/// `loc` broadcasts to a vector. Only the lower triangle of the matrix is read.
Distribution multivariate_normal(const Operand& loc, const Operand& covariance);
/// The same, from the covariance's lower Cholesky factor.
Distribution multivariate_normal_tril(const Operand& loc, const Operand& scale_tril);
/// The same with independent elements. `loc` and `scale_diag` broadcast to a vector.
Distribution multivariate_normal_diag(const Operand& loc, const Operand& scale_diag);
/// On lower Cholesky factors of (n, n) correlation matrices, where a matrix's density is in
/// proportion to its determinant to the power concentration - 1.
Distribution lkj_cholesky(std::int64_t n, const Operand& concentration);

// On counts. A value may have any type, and is outside the support unless it is whole.

Distribution bernoulli(const Operand& probs);
Distribution bernoulli_logits(const Operand& logits);
Distribution binomial(const Operand& total_count, const Operand& probs);
Distribution binomial_logits(const Operand& total_count, const Operand& logits);
/// A binomial whose chance is drawn from beta(a, b).
Distribution beta_binomial(const Operand& total_count, const Operand& a, const Operand& b);
/// The failures before the first success.
Distribution geometric(const Operand& probs);
Distribution geometric_logits(const Operand& logits);
Distribution poisson(const Operand& rate);
Distribution poisson_log(const Operand& log_rate);
/// The variance is mean + mean^2 / concentration.
Distribution negative_binomial(const Operand& mean, const Operand& concentration);
/// The successes, each of chance `probs`, before `total_count` failures, which need not be whole.
Distribution negative_binomial_probs(const Operand& total_count, const Operand& probs);

/// A position along the last axis. `probs` are scaled to a sum of 1, and a logit may be -inf.
Distribution categorical(const Operand& probs);
Distribution categorical_logits(const Operand& logits);
/// How many of the `cutpoints`, which increase along the last axis, lie below logistic(loc, 1).
Distribution ordered_logistic(const Operand& cutpoints, const Operand& loc);
/// How often each position comes up in `total_count` such draws.
Distribution multinomial(const Operand& total_count, const Operand& probs);
Distribution multinomial_logits(const Operand& total_count, const Operand& logits);

}  // namespace tindra::distributions
