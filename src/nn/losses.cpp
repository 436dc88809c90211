#include "ops/precision.h"
#include "tindra/nn/functions.h"
#include "tindra/special.h"

namespace tindra::nn {

namespace {

// Broadcasting (n) against (n, 1) would give a loss of (n, n) that trains without complaint.
void check_targets(Name name, const Array& scores, const Array& targets, const Shape& expected) {
  if (targets.shape() != expected) {
    fail(name, ": received targets of shape ", targets.shape(), " for scores of shape ",
         scores.shape(), ", expected ", expected);
  }
}

Array clipped(Name name, const Array& probabilities, double epsilon) {
  if (!(epsilon >= 0 && epsilon < 0.5)) {
    fail(name, ": received epsilon ", epsilon, ", expected one in [0, 0.5)");
  }
  return clip(probabilities, epsilon, 1 - epsilon);
}

}  // namespace

Array binary_cross_entropy(const Array& scores, const Array& targets, const ScoreOptions& options) {
  constexpr Name kName = "binary_cross_entropy";
  check_targets(kName, scores, targets, scores.shape());
  const DType dtype = float_type(common_type(scores, targets));
  if (is_half(dtype))
    return astype(binary_cross_entropy(wide_floats(scores), targets, options), dtype);
  const Array x = astype(scores, dtype);
  const Array t = astype(targets, dtype);
  if (options.from_logits) {
    // softplus(x) - x * t, arranged so that nothing large cancels.
    const Array above = x > 0;
    const Array missed = where(above, 1 - t, -t);
    return where(isinf(x) & (missed == 0), 0, x) * missed + log1p(exp(where(above, -x, x)));
  }
  const Array p = clipped(kName, x, options.epsilon);
  return -(special::xlogy(t, p) + special::xlog1py(1 - t, -p));
}

Array categorical_cross_entropy(const Array& scores, const Array& targets, int64_t axis,
                                const ScoreOptions& options) {
  constexpr Name kName = "categorical_cross_entropy";
  resolve_axis(kName, axis, scores.shape().size());
  check_targets(kName, scores, targets, scores.shape());
  if (is_half(scores.dtype())) {
    return astype(categorical_cross_entropy(wide_floats(scores), targets, axis, options),
                  common_type(scores, targets));
  }
  const Array x = to_float(scores);
  const Array logs = options.from_logits
                         ? log_softmax(x, axis)
                         : log(clipped(kName, x / sum(x, axis, true), options.epsilon));
  // A class that a logit of minus infinity rules out adds nothing, unless it is a target.
  return -sum(targets * where(isinf(logs) & (targets == 0), 0, logs), axis);
}

Array sparse_categorical_cross_entropy(const Array& scores, const Array& labels, int64_t axis,
                                       const ScoreOptions& options) {
  constexpr Name kName = "sparse_categorical_cross_entropy";
  const Shape& shape = scores.shape();
  const std::size_t along = resolve_axis(kName, axis, shape.size());
  require_integers(kName, "labels", labels.dtype());
  check_targets(kName, scores, labels, joined(part(shape, 0, along), part(shape, along + 1)));
  const int64_t classes = shape[along];
  if (classes == 0)
    fail(kName, ": received scores of shape ", shape, ", expected at least one class");

  // A comparison picks the label's score, so that its gradient is element-wise and not a scatter.
  const Array checked = array_of(ir::check_index(node_of(labels), 0, classes, kName));
  const Array chosen = one_hot(astype(checked, position_type(classes)), classes, axis, DType::Bool);
  const auto pick = [&](const Array& values) { return sum(where(chosen, values, 0), axis); };
  return rounded_once(scores, [&](const Array& x) {
    if (!options.from_logits) return -log(clipped(kName, pick(x) / sum(x, axis), options.epsilon));
    const Array shifted = x - max(primitive(ir::Op::StopGradient, x), axis, true);
    return squeeze(log_total(shifted, axis), axis) - pick(shifted);
  });
}

}  // namespace tindra::nn
