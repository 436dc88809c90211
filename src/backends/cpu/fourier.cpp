// Fourier transforms, as many at once as a vector has lanes. Those are rows of the operand, or for
// long or few rows, the columns and then the rows of each as a matrix (Bailey's four steps).
#include "ir/fourier.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/text.h"
#include "transforms/fourier_stages.h"

namespace tindra::cpu {
namespace {

// The first `count` powers of a root of unity, `step` apart, as pairs of parts.
template <class T>
std::vector<T> roots_of_unity(int64_t order, int64_t count, int64_t step, bool is_inverse) {
  std::vector<T> parts;
  for (int64_t k = 0; k < count; ++k) {
    // Whole quarter turns are taken out, so that they are exact.
    const int64_t quarters = 4 * k * step, whole = (quarters + order / 2) / order;
    const double angle = std::numbers::pi / 2 * static_cast<double>(quarters - whole * order) /
                         static_cast<double>(order);
    const double c = std::cos(angle), s = std::sin(angle);
    const std::array turned{c, -s, -c, s};
    parts.push_back(static_cast<T>(turned[whole % 4]));
    parts.push_back(static_cast<T>(turned[(whole + (is_inverse ? 3 : 1)) % 4]));
  }
  return parts;
}

template <class T>
class FourierKernel final : public backend::Kernel {
 public:
  explicit FourierKernel(const backend::Task& task)
      : form_(task.node->as<ir::FourierForm>()),
        in_(task.node->inputs[0]->shape()),
        out_(task.node->shape()),
        operand_(task.operands[0].buffer),
        result_(task.results[0]),
        width_(form_.length) {
    const int64_t n = form_.length;
    if (n > kLongest || (n >= 1024 && in_[0] < 3)) {
      for (int64_t p = 2; p * p <= n; ++p) height_ = n % p == 0 ? p : height_;
      width_ = n / height_;
      column_roots_ = roots_of_unity<T>(height_, height_, 1, form_.is_inverse);
      fine_ = roots_of_unity<double>(n, kFine, 1, form_.is_inverse);
      coarse_ = roots_of_unity<double>(n, ceil_div(n, kFine), kFine, form_.is_inverse);
      // Each thread has a row of its own, unless they share rows that are few.
      scratch_bytes = (in_[0] < 2 * thread_count() ? 1 : thread_count()) * 2 * n * sizeof(T);
    }
    roots_ = roots_of_unity<T>(width_, width_, 1, form_.is_inverse);
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const T* in = elements<T>(buffers, operand_);
    T* out = elements<T>(buffers, result_);
    const int64_t rows = in_[0], in_row = in_[1] * in_[2], out_row = out_[1] * out_[2];
    if (height_ == 1) {
      return by_lanes(rows, width_, [&](int64_t row, int64_t count, T* x) {
        whole_rows(in + row * in_row, out + row * out_row, count, x);
      });
    }
    const int64_t shares = scratch_bytes / (2 * form_.length * sizeof(T));
    parallel_for(shares, [&](int64_t share) {
      T* middle = reinterpret_cast<T*>(scratch.pointer()) + share * 2 * form_.length;
      for (int64_t row = share; row < rows; row += shares) {
        by_lanes(width_, height_, [&](int64_t column, int64_t count, T* x) {
          down_columns(in + row * in_row, middle, column, count, x);
        });
        by_lanes(height_, width_, [&](int64_t line, int64_t count, T* x) {
          along_lines(middle, out + row * out_row, line, count, x);
        });
      }
    });
  }

 private:
  static constexpr int64_t kLongest = 8192;  // Longer signals in every lane leave the cache.
  static constexpr int64_t kFine = 1024;

  // Calls f(first signal, how many, room for twice `length` points of each lane).
  void by_lanes(int64_t signals, int64_t length, FunctionRef<void(int64_t, int64_t, T*)> f) const {
    parallel_ranges(signals, 8 * length, lanes_, [&](int64_t first, int64_t last) {
      thread_local AlignedMemory memory;
      T* x = reinterpret_cast<T*>(memory.reserve(4 * length * lanes_ * sizeof(T)));
      for (; first < last; first += lanes_) {
        if (last - first < lanes_) std::fill_n(x, 2 * length * lanes_, 0);
        f(first, std::min(lanes_, last - first), x);
      }
    });
  }

  const T* transformed(Signals signals, T* x) const {
    signals.data = x;
    signals.spare = x + 2 * signals.length * lanes_;
    return static_cast<const T*>(kernels_.fourier(dtype_of<T>(), signals));
  }

  void whole_rows(const T* in, T* out, int64_t count, T* x) const {
    const int64_t n = form_.length, given = in_[1] * in_[2], wanted = out_[1] * out_[2];
    const bool from_real = n % 2 == 0 && in_[2] < out_[2], to_real = n % 2 == 0 && in_[2] > out_[2];
    // Real numbers lie where only the real parts do, or else pair up as complex ones.
    const bool skips_in = in_[2] == 1 && !from_real, skips_out = out_[2] == 1 && !to_real;
    if (!to_real)
      std::fill(x + (skips_in ? 0 : given * lanes_), x + (from_real ? n : 2 * n) * lanes_, 0);
    kernels_.transpose(sizeof(T), count, given, x, skips_in ? 2 * lanes_ : lanes_, in, given);
    const T* y = transformed(
        {n, roots_.data(), form_.scale, from_real, to_real, from_real ? out_[1] : in_[1]}, x);
    kernels_.transpose(sizeof(T), wanted, count, out, wanted, y, skips_out ? 2 * lanes_ : lanes_);
  }

  void down_columns(const T* in, T* middle, int64_t column, int64_t count, T* x) const {
    constexpr int64_t kAhead = 8;  // Rows are too far apart for the processor to guess the next.
    const int64_t lanes = lanes_, parts = in_[2];
    for (int64_t i = 0; i < height_; ++i) {
      const int64_t first = i * width_ + column, given = in_[1] - first;
      if (given > kAhead * width_) __builtin_prefetch(in + (first + kAhead * width_) * parts);
      for (int64_t j = 0; j < count; ++j) {
        x[2 * i * lanes + j] = j < given ? in[(first + j) * parts] : 0;
        x[(2 * i + 1) * lanes + j] = j < given && parts == 2 ? in[(first + j) * 2 + 1] : 0;
      }
    }
    const T* y = transformed({height_, column_roots_.data()}, x);
    for (int64_t i = 0; i < height_; ++i, y += 2 * lanes) {
      T* to = middle + 2 * (i * width_ + column);
      if (i + kAhead < height_) __builtin_prefetch(to + 2 * kAhead * width_, 1);
      for (int64_t j = 0; j < count; ++j) {
        const auto power = static_cast<std::size_t>(i * (column + j));
        const double *a = &coarse_[2 * (power / kFine)], *b = &fine_[2 * (power % kFine)];
        const double real = a[0] * b[0] - a[1] * b[1], imag = a[0] * b[1] + a[1] * b[0];
        to[2 * j] = static_cast<T>(y[j] * real - y[lanes + j] * imag);
        to[2 * j + 1] = static_cast<T>(y[j] * imag + y[lanes + j] * real);
      }
    }
  }

  void along_lines(const T* middle, T* out, int64_t line, int64_t count, T* x) const {
    const int64_t lanes = lanes_, parts = out_[2];
    kernels_.transpose(sizeof(T), count, 2 * width_, x, lanes, middle + 2 * line * width_,
                       2 * width_);
    const T* y = transformed({width_, roots_.data(), form_.scale}, x);
    for (int64_t first = line; first < out_[1]; first += height_, y += 2 * lanes) {
      for (int64_t j = 0, wanted = std::min(count, out_[1] - first); j < wanted; ++j) {
        out[(first + j) * parts] = y[j];
        if (parts == 2) out[(first + j) * 2 + 1] = y[lanes + j];
      }
    }
  }

  const VectorKernels& kernels_ = vector_kernels();
  int64_t lanes_ = kernels_.vector_bytes / static_cast<int64_t>(sizeof(T));
  ir::FourierForm form_;
  Shape in_, out_;
  int operand_, result_;
  int64_t height_ = 1, width_;  // Of a row, as a matrix.
  std::vector<T> roots_, column_roots_;
  std::vector<double> fine_, coarse_;  // Any root of the whole length is a product of two of these.
};

std::string fourier_refusal(const ir::Node& node) {
  int64_t rest = node.as<ir::FourierForm>().length;
  for (int64_t p = 2; p <= Signals::kLargestRadix; ++p) {
    while (rest % p == 0) rest /= p;
  }
  return rest == 1 ? "" : cat("the length has a prime factor above ", Signals::kLargestRadix);
}

}  // namespace

backend::Implementation stockham_fourier() {
  return {.name = "Stockham FFT",
          .op = ir::Op::Fourier,
          .refusal = fourier_refusal,
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            if (task.node->dtype() == DType::Float32)
              return std::make_unique<FourierKernel<float>>(task);
            return std::make_unique<FourierKernel<double>>(task);
          },
          .reference =
              [](const ir::Node& node, const ir::Values& operands) {
                const ir::Value y =
                    transforms::decompose_fourier(*ir::with_inputs(node, operands), DType::Float64);
                return backend::ReferenceResults{{y}, {nullptr}};
              }};
}

}  // namespace tindra::cpu
