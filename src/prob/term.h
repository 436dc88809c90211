// Arithmetic that adds to the graph only what the host cannot work out.
//
// A sampler pays for each node of a log density at every step. So a formula is written once, with
// all its guards, and sheds what its operands make needless.
#pragma once

#include <optional>

#include "prob/operands.h"

namespace tindra::distributions {

// A number, or an array of bools or of the default float. A truth that is decided is the number 0
// or 1, so a result may have a smaller shape than its operands broadcast to.
class Term {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Term(double number);
  Term(Array array);
  // NOLINTEND(google-explicit-constructor)
  // Out of line, as the formulas have hundreds of temporaries.
  Term(const Term& other);
  Term& operator=(const Term& other);
  ~Term();

  // An argument of any type, with the range that its elements are known to lie in.
  static Term given(const Operand& x);

  [[nodiscard]] bool is_number() const { return !array_; }
  [[nodiscard]] bool is(double number) const { return !array_ && least_ == number; }
  [[nodiscard]] Array array() const;
  // As int64, exactly even where the default float could not hold what was given.
  [[nodiscard]] Array integers() const;

  friend Term operator-(const Term& a);
  friend Term operator+(const Term& a, const Term& b);
  friend Term operator-(const Term& a, const Term& b);
  // a - b, which is rounded only afterwards if both were given as integers.
  friend Term count_difference(const Term& a, const Term& b);
  // The number 0 times anything is 0.
  friend Term operator*(const Term& a, const Term& b);
  friend Term operator/(const Term& a, const Term& b);

  friend Term operator<(const Term& a, const Term& b);
  friend Term operator<=(const Term& a, const Term& b);
  friend Term operator>(const Term& a, const Term& b) { return b < a; }
  friend Term operator>=(const Term& a, const Term& b) { return b <= a; }
  friend Term equals(const Term& a, const Term& b);
  // True for NaN too.
  friend Term is_fractional(const Term& a);
  friend Term operator&(const Term& a, const Term& b);
  friend Term operator|(const Term& a, const Term& b);
  friend Term where(const Term& condition, const Term& a, const Term& b);

  friend Term abs(const Term& a);
  friend Term floor(const Term& a);
  friend Term sqrt(const Term& a);
  friend Term exp(const Term& a);
  // Undoes an exponential, such as the one that keeps a parameter positive.
  friend Term log(const Term& a);
  friend Term log1p(const Term& a);
  friend Term expm1(const Term& a);
  // log(1 + a^2).
  friend Term log1p_square(const Term& a);
  friend Term lgamma(const Term& a);
  friend Term sigmoid(const Term& a);

 private:
  [[nodiscard]] Operand operand() const;
  [[nodiscard]] Term map(double (*on_number)(double), Array (*on_array)(const Array&)) const;

  std::optional<Array> array_;
  std::optional<Array> integers_;
  // Of the elements that are not NaN. A number is both.
  double least_ = -kInfinity;
  double greatest_ = kInfinity;
  bool whole_ = false;
};

// `where`, which builds only the branches that the host cannot rule out.
template <class IfTrue, class IfFalse>
Term either(const Term& condition, IfTrue if_true, IfFalse if_false) {
  if (condition.is_number()) return condition.is(0) ? if_false() : if_true();
  return where(condition, if_true(), if_false());
}

// log(1 + a / b), even where the quotient overflows.
inline Term log1p_ratio(const Term& a, const Term& b) {
  const Term ratio = a / b;
  return where(ratio > 1e30, log(a) - log(b), log1p(ratio));
}

inline Term is_no_count(const Term& k) { return (k < 0) | is_fractional(k); }

// x log(y) and x log(1 - y), which are 0 where x is 0 and the logarithm is -inf.
inline Term xlogy(const Term& x, const Term& y) {
  return x * log(where(equals(x, 0) & (y <= 0), 1, y));
}
inline Term xlog1my(const Term& x, const Term& y) {
  return x * log1p(-where(equals(x, 0) & (y >= 1), 0, y));
}

// The same from a logarithm, for a count, which has no derivative to keep.
inline Term times_log(const Term& count, const Term& logarithm) {
  return count * where(equals(count, 0), 0, logarithm);
}

}  // namespace tindra::distributions
