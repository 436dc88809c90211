#include "prob/source.h"

#include "ops/support.h"
#include "tindra/defaults.h"
#include "tindra/random.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

bool is_single() { return default_float() == DType::Float32; }

}  // namespace

Array checked_key(Name operation, const Operand& key) {
  require_integers(operation, "a key", key.dtype());
  if (!key.shape().empty() && key.shape() != Shape{2}) {
    fail(operation, ": received a key of shape ", key.shape(), ", expected shape (2,) or a seed");
  }
  return random::key(key);
}

Source::Source(Name operation, const Operand& key, Shape shape)
    : key_(checked_key(operation, key)), shape_(std::move(shape)) {}

Array Source::key() {
  const Arrays pair = unstack(random::split(key_));
  key_ = pair[0];
  return pair[1];
}

Array Source::keys(int64_t count) { return random::split(key(), count); }

Source Source::with_event(const Shape& event) { return {"sample", key(), joined(shape_, event)}; }

Term Source::uniform() {
  const auto draw = [&] { return random::uniform(key(), shape_, 0.0, 1.0, default_float()); };
  const Array coarse = draw();
  if (!is_single()) return maximum(coarse, 0x1p-54);
  return minimum(coarse + (draw() + 0x1p-25) * 0x1p-24, 1 - 0x1p-24);
}

// The fine end of the uniform goes to the short waits, which decide whether a rare event happens.
Term Source::exponential() { return -log1p(-uniform()); }

Term Source::normal() { return random::normal(key(), shape_, default_float()); }

Arrays Source::repeat(int64_t rounds, const Arrays& state,
                      const std::function<Arrays(Source&, const Arrays&)>& round) {
  Arrays initial;
  for (const Array& array : state) initial.push_back(broadcast_to(array, shape_));
  const auto body = [&](const Arrays& carry, const Arrays& inputs) {
    Source fresh("sample", inputs[0], shape_);
    return Scanned{round(fresh, carry), {}};
  };
  return scan(body, initial, {keys(rounds)}, {.fuse = false}).carry;
}

Term above_zero(const Term& x) {
  const double least =
      is_single() ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return where(x < least, least, x);
}

Term below_one(const Term& x) { return where(x >= 1, 1 - (is_single() ? 0x1p-24 : 0x1p-53), x); }

}  // namespace tindra::distributions
