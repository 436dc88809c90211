// Linear algebra by OpenBLAS. LAPACK's matrices are column-major, so it sees ours transposed.
#include <cmath>
#include <numeric>

#include "backends/cpu/blas.h"
#include "backends/cpu/linalg/problems.h"
#include "core/text.h"

namespace tindra::cpu {
namespace {

using backend::Buffers;
using backend::kNone;

// One of Fortran's own entry points, as a distribution's OpenBLAS often lacks the C wrappers.
template <class T>
class Routine {
 public:
  explicit Routine(std::string_view name)
      : address_(openblas_symbol(cat(sizeof(T) == 4 ? 's' : 'd', name, '_'))) {
    if (!address_) fail<DeviceError>(openblas().path(), " lacks LAPACK's ", name);
  }

  // Takes integers by value, and adds the lengths of up to four options, which are one letter each.
  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const BlasTurn turn;
    call(Passed<Arguments>(arguments).get()...);
  }

  // The same for a routine whose last argument is its status, which is returned.
  template <class... Arguments>
  int status_of(Arguments... arguments) const {
    int status = 0;
    (*this)(arguments..., &status);
    return status;
  }

 private:
  template <class Argument>
  struct Passed {
    using Stored = std::conditional_t<std::is_integral_v<Argument>, int, Argument>;
    explicit Passed(Argument argument) : stored(static_cast<Stored>(argument)) {}
    auto get() {
      if constexpr (std::is_pointer_v<Stored>) {
        return stored;
      } else {
        return &stored;
      }
    }
    Stored stored;
  };

  template <class... Pointers>
  void call(Pointers... pointers) const {
    using Length = std::size_t;
    reinterpret_cast<void (*)(Pointers..., Length, Length, Length, Length)>(address_)(pointers...,
                                                                                      1, 1, 1, 1);
  }

  void* address_;
};

template <class T>
bool is_finite(const T* x, int64_t count) {
  return std::all_of(x, x + count, [](T element) { return std::isfinite(element); });
}

template <class T>
void fill_with_nan(T* x, int64_t count) {
  if (x) std::fill_n(x, count, static_cast<T>(NAN));
}

template <class T>
struct Cholesky : Problems<T> {
  using Problems<T>::Problems, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char*) const {
    T* l = this->result(buffers, 0, piece, n * n);
    copy_matrix<T>(n, n, {l, n, 1}, this->matrix(buffers, this->operand, piece));
    bool failed = factor.status_of("U", n, l, n) != 0;
    for (int64_t i = 0; i < n; ++i) failed |= !std::isfinite(l[i * n + i]);
    for (int64_t i = 0; i < n; ++i) {
      if (failed) fill_with_nan(l + i * n, i + 1);
      std::fill(l + i * n + i + 1, l + (i + 1) * n, 0);
    }
  }

  Routine<T> factor{"potrf"};
};

// A piece is a strip of columns. What BLAS solves is x' a' = b'.
template <class T>
struct Solve : Problems<T> {
  using Problems<T>::n, Problems<T>::operand;

  explicit Solve(const backend::Task& task)
      : Problems<T>(task),
        triangle(task.node->as<ir::Triangle>()),
        b(backend::Matrices::operand(task, 1)),
        k(task.node->shape()[2]),
        strip(round_up(ceil_div(k, ceil_div(thread_count(), this->pieces)), 32)),
        strips(ceil_div(k, strip)) {
    if (operand.column != 1) {
      operand = operand.transposed();
      triangle = {!triangle.lower, !triangle.transpose, triangle.unit};
    }
    this->pieces *= strips;
    this->cost = static_cast<double>(n * n) * static_cast<double>(std::min(k, strip));
  }

  void run(Buffers buffers, int64_t piece, char*) const {
    const int64_t which = piece / strips, first = piece % strips * strip;
    const int64_t columns = std::min(strip, k - first);
    const T* a = this->matrix(buffers, operand, which).at;
    T* x = this->result(buffers, 0, which, n * k) + first;
    copy_matrix<T>(n, columns, {x, k, 1}, this->matrix(buffers, b, which, first));
    const char *side = triangle.lower ? "U" : "L", *diagonal = triangle.unit ? "U" : "N";
    if (k == 1) return one(side, triangle.transpose ? "N" : "T", diagonal, n, a, operand.row, x, 1);
    many("R", side, triangle.transpose ? "T" : "N", diagonal, columns, n, T{1}, a, operand.row, x,
         k);
  }

  ir::Triangle triangle;
  backend::Matrices b;
  int64_t k, strip, strips;
  Routine<T> one{"trsv"}, many{"trsm"};
};

template <class T>
struct Lu : Problems<T> {
  using Problems<T>::Problems, Problems<T>::m, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    T* a = this->at(scratch, columns);
    int* swaps = this->template at<int>(scratch, pivots);
    copy_matrix<T>(m, n, {a, 1, m}, this->matrix(buffers, this->operand, piece));
    factor.status_of(m, n, a, m, swaps);  // It finishes a singular matrix too.
    if (T* out = this->result(buffers, 0, piece, m * n))
      copy_matrix<T>(m, n, {out, n, 1}, {a, 1, m});
    auto* order = this->template result<int64_t>(buffers, 1, piece, m);
    if (order) std::iota(order, order + m, 0);
    T sign = 1;
    for (int64_t i = 0; i < n; ++i) {
      if (order) std::swap(order[i], order[swaps[i] - 1]);
      if (swaps[i] - 1 != i) sign = -sign;
    }
    if (T* out = this->result(buffers, 2, piece, 1)) *out = sign;
  }

  Routine<T> factor{"getrf"};
  int64_t columns = this->reserve(m * n), pivots = this->template reserve<int>(n);
};

// Room for LAPACK to work on panels of this many columns.
constexpr int64_t kPanel = 64;

template <class T>
struct Qr : Problems<T> {
  using Problems<T>::m, Problems<T>::n;

  explicit Qr(const backend::Task& task)
      : Problems<T>(task), width(task.node->results[0].shape[2]) {}

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    T *a = this->at(scratch, columns), *tau = this->at(scratch, weights);
    copy_matrix<T>(m, n, {a, 1, m}, this->matrix(buffers, this->operand, piece));
    reflect.status_of(m, n, a, m, tau, this->at(scratch, work), work_size);
    if (T* r = this->result(buffers, 1, piece, width * n)) {
      copy_matrix<T>(width, n, {r, n, 1}, {a, 1, m});
      for (int64_t i = 0; i < width; ++i) std::fill_n(r + i * n, std::min(i, n), 0);
    }
    if (T* q = this->result(buffers, 0, piece, m * width)) {
      expand.status_of(m, width, std::min(m, n), a, m, tau, this->at(scratch, work), work_size);
      copy_matrix<T>(m, width, {q, width, 1}, {a, 1, m});
    }
  }

  Routine<T> reflect{"geqrf"}, expand{"orgqr"};
  int64_t width, work_size = kPanel * std::max(n, width);
  int64_t columns = this->reserve(m * std::max(n, width)), weights = this->reserve(n);
  int64_t work = this->reserve(work_size);
};

template <class T>
struct Eigh : Problems<T> {
  using Problems<T>::Problems, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    T* values = this->result(buffers, 0, piece, n, this->at(scratch, spare_values));
    T* a = this->result(buffers, 1, piece, n * n, this->at(scratch, spare_vectors));
    copy_matrix<T>(n, n, {a, n, 1}, this->matrix(buffers, this->operand, piece));
    // What is not finite may keep LAPACK iterating, or make it print.
    bool failed = false;
    for (int64_t i = 0; i < n; ++i) failed |= !is_finite(a + i * n, i + 1);
    if (failed ||
        decompose.status_of(has_vectors ? "V" : "N", "U", n, a, n, values, this->at(scratch, work),
                            work_size, this->template at<int>(scratch, integers), 3 + 5 * n) != 0) {
      fill_with_nan(values, n);
      fill_with_nan(a, n * n);
    }
  }

  Routine<T> decompose{"syevd"};
  bool has_vectors = this->results[1] != kNone;
  int64_t work_size = 1 + (6 + kPanel) * n + (has_vectors ? 2 * n * n : 0);
  int64_t spare_values = this->reserve(n), spare_vectors = this->reserve(has_vectors ? 0 : n * n);
  int64_t work = this->reserve(work_size), integers = this->template reserve<int>(3 + 5 * n);
};

// The transpose has the same values, and the two sets of vectors the other way round.
template <class T>
struct Svd : Problems<T> {
  using Problems<T>::Problems, Problems<T>::m, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    T* a = this->at(scratch, copy);
    T* u = this->result(buffers, 0, piece, m * n, this->at(scratch, spare_u));
    T* values = this->result(buffers, 1, piece, n, this->at(scratch, spare_values));
    T* vt = this->result(buffers, 2, piece, n * n, this->at(scratch, spare_vt));
    copy_matrix<T>(m, n, {a, n, 1}, this->matrix(buffers, this->operand, piece));
    if (is_finite(a, m * n) &&
        decompose.status_of(has_vectors ? "S" : "N", n, m, a, n, values, vt, n, u, n,
                            this->at(scratch, work), work_size,
                            this->template at<int>(scratch, integers)) == 0) {
      return;
    }
    fill_with_nan(values, n);
    fill_with_nan(u, has_vectors ? m * n : 0);
    fill_with_nan(vt, has_vectors ? n * n : 0);
  }

  Routine<T> decompose{"gesdd"};
  bool has_vectors = this->results[0] != kNone || this->results[2] != kNone;
  int64_t work_size = m + (10 + 3 * kPanel) * n + (has_vectors ? 4 * n * n : 0);
  int64_t copy = this->reserve(m * n), spare_values = this->reserve(n);
  int64_t spare_u = this->reserve(has_vectors && this->results[0] == kNone ? m * n : 0);
  int64_t spare_vt = this->reserve(has_vectors && this->results[2] == kNone ? n * n : 0);
  int64_t work = this->reserve(work_size), integers = this->template reserve<int>(8 * n);
};

std::string refusal(const ir::Node& node) {
  const Shape& shape = node.inputs.back()->shape();
  const bool iterates = node.op == ir::Op::Eigh || node.op == ir::Op::Svd;
  if (std::max(shape[1], shape[2]) > INT32_MAX / kPanel || (iterates && shape[2] > 23000))
    return "its work space is past a 32-bit limit";
  return openblas_symbol("dgesdd_") ? "" : cat(openblas().path(), " was built without it");
}

}  // namespace

std::vector<backend::Implementation> lapack_implementations() {
  using ir::Op;
  return {piecewise<Cholesky>("LAPACK", Op::Cholesky, refusal),
          piecewise<Solve>("LAPACK", Op::TriangularSolve, refusal),
          piecewise<Lu>("LAPACK", Op::Lu, refusal),
          piecewise<Qr>("LAPACK", Op::Qr, refusal),
          piecewise<Eigh>("LAPACK", Op::Eigh, refusal),
          piecewise<Svd>("LAPACK", Op::Svd, refusal)};
}

}  // namespace tindra::cpu
