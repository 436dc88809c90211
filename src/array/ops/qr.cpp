#include <algorithm>
#include <climits>

#include "array/evaluate.h"
#include "array/ops/support.h"
#include "backends/cpu/blas.h"
#include "ir/graph.h"
#include "tindra/linalg.h"

namespace tindra::linalg {

namespace {

// LAPACK's own entry points: a distribution's OpenBLAS often lacks the C wrappers.
using Factor = void(const int* m, const int* n, double* a, const int* stride, double* scales,
                    double* work, const int* work_size, int* info);
using Expand = void(const int* m, const int* n, const int* k, double* a, const int* stride,
                    const double* scales, double* work, const int* work_size, int* info);

// Factors the column-major (m, n) matrix `a` into a row-major (m, width) `q` and (width, n) `r`.
// `a` has room for max(n, width) columns, and `r` starts as zeros.
void factor(int m, int n, int width, double* a, double* q, double* r) {
  auto* const reflect = reinterpret_cast<Factor*>(cpu::openblas_symbol("dgeqrf_"));
  auto* const expand = reinterpret_cast<Expand*>(cpu::openblas_symbol("dorgqr_"));
  if (reflect == nullptr || expand == nullptr) {
    fail<DeviceError>("qr: ", cpu::openblas().path(), " was built without LAPACK");
  }
  constexpr int kPanel = 64;
  const int k = std::min(m, n);
  const int work_size = kPanel * std::max({n, width, 1});
  std::vector<double> scales(std::max(k, 1));
  std::vector<double> work(work_size);
  int info = 0;
  reflect(&m, &n, a, &m, scales.data(), work.data(), &work_size, &info);
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = i; j < n; ++j) r[i * n + j] = a[j * m + i];
  }
  if (info == 0) expand(&m, &width, &k, a, &m, scales.data(), work.data(), &work_size, &info);
  if (info != 0) fail<DeviceError>("qr: LAPACK refused its argument ", -info);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < width; ++j) q[i * width + j] = a[j * m + i];
  }
}

// Whether a derivative is being taken through `x`. Transforms mark their arguments with a Copy.
bool is_watched(const Array& x) {
  return KeepGraphs::is_active() &&
         std::ranges::any_of(ir::topological_order({node_of(x)}), [](const ir::Value& node) {
           return node->op == ir::Op::Copy && is_floating(node->dtype());
         });
}

// Converting on the host serves devices that have no float64.
std::vector<double> download(const Array& x) {
  if (x.dtype() == DType::Float64) return x.to_vector<double>();
  const std::vector<float> values = x.to_vector<float>();
  return {values.begin(), values.end()};
}

Array upload(const std::vector<double>& values, const Shape& shape, DType dtype) {
  if (dtype == DType::Float64) return {values, shape};
  return {std::vector<float>(values.begin(), values.end()), shape};
}

}  // namespace

QR qr(const Array& x, bool complete) {
  if (x.ndim() < 2) fail("qr: received shape ", x.shape(), ", expected at least two axes");
  if (x.is_traced() || is_watched(x)) {
    fail<UnsupportedError>(
        "qr: received a traced array, expected one whose values are known: "
        "call it outside jit, scan and grad");
  }
  const Shape batch = part(x.shape(), 0, x.shape().size() - 2);
  const int64_t m = x.shape()[batch.size()];
  const int64_t n = x.shape().back();
  if (std::max(m, n) > INT_MAX / 64) {
    fail<UnsupportedError>("qr: received shape ", x.shape(), ", expected extents below 2^25");
  }
  const int64_t width = complete ? m : std::min(m, n);
  const int64_t count = element_count(batch);
  const Array real = to_float(x);
  const std::vector<double> rows = download(real);
  std::vector<double> columns(m * std::max(n, width));
  std::vector<double> q(count * m * width);
  std::vector<double> r(count * width * n);
  for (int64_t b = 0; b < count && m > 0; ++b) {
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j) columns[j * m + i] = rows[(b * m + i) * n + j];
    }
    factor(static_cast<int>(m), static_cast<int>(n), static_cast<int>(width), columns.data(),
           q.data() + b * m * width, r.data() + b * width * n);
  }
  const InheritedDevice device(x);
  return {upload(q, joined(batch, Shape{m, width}), real.dtype()),
          upload(r, joined(batch, Shape{width, n}), real.dtype())};
}

}  // namespace tindra::linalg
