// Student's t distribution, and its magnitude.
#include <numbers>

#include "prob/families/gammas.h"
#include "prob/families/standard.h"

namespace tindra::distributions {
namespace {

using std::numbers::ln2;

Term log_student_peak(const Term& df) { return log_rising_excess(0.5 * df, 0.5) - kLogRootTwoPi; }

Term log_student_density(const Term& distance, const Term& df, const Term& scale) {
  const Term z = distance * (1 / (sqrt(df) * scale));
  return (log_student_peak(df) - log(scale)) - (0.5 * df + 0.5) * log1p_square(z);
}

Term draw_student(Source& source, const Term& df, const Term& scale) {
  const GammaDraw g = draw_gamma(source, 0.5 * df);
  return scale * source.normal() * sqrt(0.5 * df / g.factor) * exp(-0.5 * g.exponent);
}

// Of the magnitude, whose square over df is the odds of a beta variable.
Tails magnitude_tails(const Term& size, const Term& df) {
  const Term z = size / sqrt(df), is_far = z > 1e15, is_near = z < 1e-15;
  const Term log_failure = where(is_far, log(df) - 2 * log(size), -log1p_square(z));
  const Term log_success = where(z > 1, -log1p_square(1 / z), 2 * log(z) + log_failure);
  const Term success = 1 / (1 + (1 / z) * (1 / z)), failure = 1 / (1 + z * z);
  return beta_tails(0.5, 0.5 * df,
                    {where(is_far, 1, where(is_near, z * z, success)),
                     where(is_far, exp(log_failure), failure), log_success, log_failure});
}

// At 0 the beta function's slope is infinite, so a series takes over there.
Tails student_tails(const Term& z, const Term& df) {
  return mirrored_tails(z, [&](const Term& size) {
    const Term bend = size * size * (1 + 1 / df);
    const Term within = 2 * exp(log_student_peak(df)) * size * (1 - bend * (1.0 / 6));
    return where(bend < 1e-7, log1p(-within), magnitude_tails(size, df).upper) - ln2;
  });
}

Term student_variance(const Term& df) { return where(df > 2, df / (df - 2), kInfinity); }

Term student_entropy(const Term& df) {
  return by_size(
      0.5 * df,
      [&](const Term& half) {
        return (half + 0.5) * (digamma_of(half + 0.5) - digamma_of(half)) - log_student_peak(df);
      },
      [&](const Term&) {
        const Term r = 1 / df;
        return kNormal.entropy + r * (1 + r * (0.25 - r * (1.0 / 6 + r * (0.125 - r * 0.3))));
      });
}

Term mean_magnitude(const Term& df) {
  return where(df > 1, 2 * exp(log_student_peak(df)) * (df / (df - 1)), kInfinity);
}

}  // namespace

Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale) {
  return define(
      {"StudentT",
       {{"df", df, Range::Scale}, {"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) { return log_student_density(x - p[1], p[0], p[2]); },
       [](Source& source, const Terms& p) { return p[1] + draw_student(source, p[0], p[2]); }},
      {.tails = [](const Term& x,
                   const Terms& p) { return student_tails((x - p[1]) / p[2], p[0]); },
       .mean = [](const Terms& p) { return where(p[0] > 1, p[1], kNaN); },
       .stddev =
           [](const Terms& p) {
             return where(p[0] > 1, p[2] * sqrt(student_variance(p[0])), kNaN);
           },
       .mode = [](const Terms& p) { return p[1]; },
       .entropy = [](const Terms& p) { return student_entropy(p[0]) + log(p[2]); }});
}

Distribution half_student_t(const Operand& df, const Operand& scale) {
  const auto stddev = [](const Terms& p) {
    const Term mean = mean_magnitude(p[0]);
    return where(p[0] > 2, p[1] * sqrt(student_variance(p[0]) - mean * mean), kInfinity);
  };
  return define(
      {"HalfStudentT",
       {{"df", df, Range::Scale}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) {
         return unless(x < 0, log_student_density(x, p[0], p[1]) + ln2);
       },
       [](Source& source, const Terms& p) { return abs(draw_student(source, p[0], p[1])); }},
      {.support = {0},
       .tails = [](const Term& x, const Terms& p) { return magnitude_tails(x / p[1], p[0]); },
       .mean = [](const Terms& p) { return p[1] * mean_magnitude(p[0]); },
       .stddev = stddev,
       .mode = always(0),
       .entropy = [](const Terms& p) { return student_entropy(p[0]) - ln2 + log(p[1]); }});
}

}  // namespace tindra::distributions
