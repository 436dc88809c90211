// What the bijectors share, and what lets one be a part of something else.
#pragma once

#include "prob/events.h"
#include "prob/operands.h"
#include "tindra/bijectors.h"

namespace tindra::bijectors {

// The value, and the log determinant for events of `event_rank` axes. `x` keeps its type.
Mapped map_events(const Bijector& bijector, const Array& x, std::size_t event_rank);

// The log determinant of a map that preserves volume.
inline Array no_change(const Array& x) { return zeros({}, x.dtype()); }

// -|x|. Unlike abs, a choice leaves second derivatives right at 0.
inline Array minus_size(const Array& x) { return where(x > 0, -x, x); }

// The logarithm of the logistic function's slope.
inline Array log_slope(const Array& x) {
  const Array small = minus_size(x);
  return small - 2 * log1p(exp(small));
}

inline Array everywhere() { return asarray(true); }

}  // namespace tindra::bijectors
