// Random numbers of the default float, and the samplers that several families share.
//
// Rejection runs a fixed number of rounds, so that nothing waits for the host. There are enough
// that all fail less than once in 10^12 draws, and such a draw is a value near the mode.
#pragma once

#include <functional>
#include <string_view>

#include "prob/term.h"

namespace tindra::distributions {

// The key that `key`, which may be a seed, stands for.
Array checked_key(std::string_view operation, const Operand& key);

// Each call gives fresh draws of one shape.
class Source {
 public:
  Source(std::string_view operation, const Operand& key, Shape shape);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  // An independent source, with more axes at the end.
  Source with_event(const Shape& event);
  // `count` keys, for sources of their own.
  Array keys(std::int64_t count);
  Array key();

  // In (0, 1), and as fine near 0 as a float64 draw is, whatever the type.
  Term uniform();
  Term exponential();
  Term normal();

  // Applies `round` to `state`, which is broadcast to the shape, in a loop with fresh draws.
  Arrays repeat(std::int64_t rounds, const Arrays& state,
                const std::function<Arrays(Source&, const Arrays&)>& round);

 private:
  Array key_;
  Shape shape_;
};

// A draw of the gamma distribution with rate 1 is factor * exp(exponent). For a small concentration
// that underflows, where the ratio of two draws does not.
struct GammaDraw {
  Term factor;
  Term exponent;

  [[nodiscard]] Term value() const { return factor * exp(exponent); }
  // With another rate, which may bring it back into range.
  [[nodiscard]] Term over(const Term& rate) const {
    const Term root = exp(0.5 * exponent);
    return factor * root / rate * root;
  }
};
GammaDraw draw_gamma(Source& source, const Term& concentration);

// The logit of a draw of the beta distribution.
inline Term draw_log_odds(Source& source, const Term& a, const Term& b) {
  const GammaDraw first = draw_gamma(source, a), second = draw_gamma(source, b);
  return log(first.factor / second.factor) + (first.exponent - second.exponent);
}

// Both are int64. The chance of a failure is given too, as either may be the one that is tiny.
Array draw_poisson(Source& source, const Term& rate);
Array draw_binomial(Source& source, const Term& trials, const Term& success, const Term& failure);

// `x`, moved off an end that it has been rounded to, so that its density is finite.
Term above_zero(const Term& x);
Term below_one(const Term& x);

}  // namespace tindra::distributions
