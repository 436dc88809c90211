#include "prob/families/standard.h"

#include <cmath>
#include <numbers>

#include "tindra/defaults.h"
#include "tindra/nn/functions.h"
#include "tindra/special.h"

namespace tindra::distributions {
namespace {

using std::numbers::egamma;
using std::numbers::ln2;
using std::numbers::pi;

// Below this, a chance and its hazard differ by less than two terms of a series can tell.
constexpr double kLogRare = -20;

Term mirrored_quantile(const Tails& tails, Term (*size_beyond)(const Term& log_tail)) {
  const Term is_upper = tails.upper < tails.lower;
  const Term size = size_beyond(where(is_upper, tails.upper, tails.lower));
  return where(is_upper, size, -size);
}

// Where the tail itself would underflow, Newton's steps improve on the asymptotic form.
Term normal_size(const Term& log_tail) {
  Term far = std::numbers::sqrt2 * sqrt(-log_tail - 0.5 * log(-log_tail) - 0.5 * std::log(4 * pi));
  for (int step = 0; step < 3; ++step)
    far = far + (Term(special::log_ndtr((-far).array())) - log_tail) / (far + 1 / far);
  return where(log_tail < (default_float() == DType::Float64 ? -700 : -80), far,
               -Term(special::ndtri(exp(log_tail).array())));
}

Term cauchy_beyond(const Term& size) {
  return where(size > 1e8, -log(size), log(Term(atan2(1, size.array())))) - kLogPi;
}

Term cauchy_size(const Term& log_tail) {
  return where(log_tail < kLogRare, exp(-log_tail - kLogPi),
               1 / Term(tan((pi * exp(log_tail)).array())));
}

}  // namespace

Tails mirrored_tails(const Term& z, FunctionRef<Term(const Term& size)> log_beyond) {
  const Term is_upper = z > 0;
  return special::from_one_tail(is_upper.array(), log_beyond(where(is_upper, z, -z)).array());
}

Tails hazard_tails(const Term& hazard, const Term& log_hazard) {
  const Term lower = special::log1mexp((-hazard).array());
  return {where(log_hazard < kLogRare, log_hazard - 0.5 * hazard,
                where(equals(hazard, kInfinity), 0, lower)),
          -hazard};
}

Term log_hazard_of(const Tails& tails) {
  return where(tails.lower < kLogRare, tails.lower + 0.5 * exp(tails.lower), log(-tails.upper));
}

constinit const Standard kNormal{
    .constant = -kLogRootTwoPi,
    .stretch = 1 / std::numbers::sqrt2,
    .fall = [](const Term& z) { return z * z; },
    .draw = [](Source& source) { return source.normal(); },
    .tails =
        [](const Term& z) {
          return Tails(special::log_ndtr(z.array()), special::log_ndtr((-z).array()));
        },
    .quantile = [](const Tails& tails) { return mirrored_quantile(tails, normal_size); },
    .mean = 0,
    .stddev = 1,
    .entropy = kLogRootTwoPi + 0.5};

constinit const Standard kCauchy{
    .constant = -kLogPi,
    .stretch = 1,
    .fall = [](const Term& z) { return log1p_square(z); },
    .draw = [](Source& source) -> Term {
      // Half a turn would end on a rounded pi, where the sign may be wrong.
      const Term size = 1 / Term(tan((pi / 2 * source.uniform()).array()));
      return where(source.uniform() < 0.5, -size, size);
    },
    .tails =
        [](const Term& z) {
          return mirrored_tails(z, [](const Term& s) { return cauchy_beyond(s); });
        },
    .quantile = [](const Tails& tails) { return mirrored_quantile(tails, cauchy_size); },
    .mean = kNaN,
    .stddev = kNaN,
    .entropy = kLogPi + 2 * ln2};

constinit const Standard kLaplace{
    .constant = -ln2,
    .stretch = 1,
    .fall = [](const Term& z) { return abs(z); },
    .draw =
        [](Source& source) {
          const Term first = log(source.uniform());
          return first - log(source.uniform());
        },
    .tails =
        [](const Term& z) { return mirrored_tails(z, [](const Term& s) { return -s - ln2; }); },
    .quantile =
        [](const Tails& tails) {
          return mirrored_quantile(tails, [](const Term& log_tail) { return -log_tail - ln2; });
        },
    .mean = 0,
    .stddev = std::numbers::sqrt2,
    .entropy = 1 + ln2};

constinit const Standard kGumbel{
    .constant = 0,
    .stretch = 1,
    .fall = [](const Term& z) { return where(z < -1e3, kInfinity, z + exp(-z)); },
    .draw = [](Source& source) { return -log(source.exponential()); },
    .tails = [](const Term& z) { return hazard_tails(exp(-z), -z).swapped(); },
    .quantile = [](const Tails& tails) { return -log_hazard_of(tails.swapped()); },
    .mean = egamma,
    .stddev = pi / (std::numbers::sqrt2 * std::numbers::sqrt3),
    .entropy = 1 + egamma};

constinit const Standard kLogistic{
    .constant = 0,
    .stretch = 1,
    .fall =
        [](const Term& z) {
          const Term size = where(z > 0, z, -z);
          return size + 2 * log1p(exp(-size));
        },
    .draw =
        [](Source& source) {
          const Term first = source.exponential();
          return log(first / source.exponential());
        },
    .tails =
        [](const Term& z) {
          return Tails(nn::log_sigmoid(z.array()), nn::log_sigmoid((-z).array()));
        },
    .quantile = [](const Tails& tails) { return tails.lower - tails.upper; },
    .mean = 0,
    .stddev = pi / std::numbers::sqrt3,
    .entropy = 2};

}  // namespace tindra::distributions
