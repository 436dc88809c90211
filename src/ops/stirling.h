// What is left of lgamma(x) after (x - 1/2) log x - x + log(2 pi) / 2. Large lgammas that cancel
// are safer written with it.
#pragma once

namespace tindra {

// From here on `stirling_rest` is within 1e-15.
inline constexpr double kStirlingFrom = 10;

template <class Real>
Real stirling_rest(const Real& x) {
  const Real r = 1.0 / x, s = r * r;
  const Real far = 1.0 / 1680 - s * (1.0 / 1188 - s * (691.0 / 360360));
  return r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * far)));
}

}  // namespace tindra
