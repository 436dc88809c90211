#include "ops/truncated_normal.h"

#include <numbers>

#include "ops/precision.h"

namespace tindra::random {
namespace {

using std::numbers::sqrt2;

// erf keeps the digits of a mass near the centre, and erfc those of one in the upper tail.
Array by_inverse_erf(const Array& share, const Array& near, const Array& far) {
  const auto between = [&](Array (*f)(const Array&)) {
    const Array end = f(far / sqrt2);
    return end + share * (f(near / sqrt2) - end);
  };
  const Array tail = between(erfc);
  return inverse_erf(between(erf), minimum(tail, 2 - tail)) * sqrt2;
}

// Where the masses underflow, their logarithms do not. Beyond `near`, that of the tail falls by the
// hazard's integral, which Newton's method inverts.
Array by_hazard(const Array& share, const Array& near, const Array& far) {
  const auto hazard = [](const Array& x) { return x + hazard_excess(x); };
  const Array first = hazard(near);
  const auto fall = [&](const Array& d) {
    return d * (near + 0.5 * d) +
           log1p((d + (hazard_excess(near + d) - hazard_excess(near))) / first);
  };
  const Array width = minimum(far - near, 100);
  const Array wanted = -log1p((1 - share) * expm1(-fall(width)));
  Array d = 2 * wanted / (first + sqrt(square(first) + 2 * wanted));
  for (int step = 0; step < 3; ++step) d = d - (fall(d) - wanted) / hazard(near + d);
  return near + d;
}

}  // namespace

Array truncated_quantile(const Array& share, const Array& from, const Array& to, double reach) {
  const Array mirrored = from + to < 0;
  const Array near = where(mirrored, -to, from), far = where(mirrored, -from, to);
  const double tail = normal_tail_start(share);
  Array x = by_inverse_erf(share, near, far);
  if (reach > tail)
    x = where(near > tail, by_hazard(share, maximum(near, tail), maximum(far, tail)), x);
  return clip(where(mirrored, -x, x), from, to);
}

}  // namespace tindra::random
