#include <algorithm>

#include "array/watch.h"
#include "ir/graph.h"
#include "ops/linalg_support.h"

namespace tindra::linalg {
namespace {

// Whether a derivative is being taken through `x`. Transforms mark their arguments with a Copy.
bool is_watched(const Array& x) {
  return Watch::is_active() &&
         std::ranges::any_of(ir::topological_order({node_of(x)}), [](const ir::Value& node) {
           return node->op == ir::Op::Copy && is_floating(node->dtype());
         });
}

QR factors_of(const Array& x, bool complete) {
  const Matrices matrices("qr", x);
  const ir::Values results = ir::qr(matrices.stack, complete);
  return {matrices.unstacked(results[0]), matrices.unstacked(results[1])};
}

// The same values as a new array, which belongs to the current scope's device if there is one.
Array afresh(const Array& x) {
  if (x.dtype() == DType::Float64) return {x.to_vector<double>(), x.shape()};
  return {x.to_vector<float>(), x.shape()};
}

// An initialiser's one large matrix needs no kernels compiled this way, and its weights are the
// same on every device.
QR factors_on_host(const Array& x, bool complete) {
  const QR factors = [&]() -> QR {
    evaluate({x});
    const DeviceScope host(Device("cpu"));
    const auto [q, r] = factors_of(astype(afresh(x), DType::Float64), complete);
    const Arrays rounded{astype(q, x.dtype()), astype(r, x.dtype())};
    evaluate(rounded);
    return {rounded[0], rounded[1]};
  }();
  const InheritedDevice device(x);
  return {afresh(factors.q), afresh(factors.r)};
}

}  // namespace

QR qr(const Array& x, bool complete) {
  const Matrices checked("qr", x);
  if (is_half(x.dtype())) {
    const auto [q, r] = qr(wide_floats(x), complete);
    return {astype(q, x.dtype()), astype(r, x.dtype())};
  }
  if (x.is_traced() || is_watched(x)) return factors_of(x, complete);
  return factors_on_host(to_float(x), complete);
}

}  // namespace tindra::linalg
