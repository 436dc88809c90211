// Attention, a head at a time and a strip of its queries at a time, whose scores stay in the cache.
#include "ir/attention.h"

#include <algorithm>
#include <array>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"

namespace tindra::cpu {
namespace {

using backend::Buffers;
using namespace ir;

constexpr int64_t kQueryStrip = 48;

// One thread's work on one head.
template <class T>
class Head {
 public:
  Head(const backend::Task& task, const Attention& form, Buffers buffers, int64_t number)
      : task_(task), a_(form), buffers_(buffers), number_(number), keys_(pitch(a_.keys)) {
    thread_local AlignedMemory memory;
    const int64_t widths = pitch(a_.width) + pitch(a_.value_width);
    const int64_t count =
        3 * keys_ * widths + kQueryStrip * (2 * keys_ + 2 * widths) + keys_ + widths;
    free_ = reinterpret_cast<T*>(memory.reserve(count * sizeof(T)));
    turned_keys_ = turned(kKey, a_.width);
    weights_ = take(kQueryStrip * keys_);
    queries_ = take(kQueryStrip * pitch(a_.width));
    sums_ = take(kQueryStrip * pitch(std::max(a_.width, a_.value_width)));
    same_ = take(keys_ + widths);
  }

  void attend(int64_t first, int64_t last) {
    const T* values = packed(kValue, 0, a_.keys, take(keys_ * pitch(a_.value_width)));
    for (int64_t rows = 0; first < last; first += rows) {
      rows = std::min(kQueryStrip, last - first);
      const int64_t seen = score(first, rows);
      std::array<T, kQueryStrip> totals;
      for (int64_t r = 0; r < rows; ++r) {
        T *row = weights_ + r * keys_, top;
        kernels_.fold(Op::Max, a_.dtype)(1, seen, &top, row);
        exponentiate(row, seen, top);
        kernels_.fold(Op::Add, a_.dtype)(1, seen, &totals[r], row);
        if (T* tops = elements<T>(buffers_, task_.results[1]))
          tops[number_ * a_.queries + first + r] = top;
        if (T* all = elements<T>(buffers_, task_.results[2]))
          all[number_ * a_.queries + first + r] = totals[r];
        drop(row, first + r, seen);
      }
      multiply({rows, a_.value_width, seen, weights_, keys_, 1, values}, sums_);
      for (int64_t r = 0; r < rows; ++r)
        apply(Op::Div, sums_ + r * pitch(a_.value_width), a_.value_width, totals[r]);
      store(0, first, rows, sums_);
    }
  }

  // The heads of a group go one after another on a thread, and add to the same keys and values.
  void pull_back() {
    const int64_t width = pitch(a_.width), value_width = pitch(a_.value_width);
    const T* keys = packed(kKey, 0, a_.keys, take(keys_ * width));
    const T* turned_values = turned(kValue, a_.value_width);
    T *to_keys = take(keys_ * width), *to_values = take(keys_ * value_width);
    std::fill_n(to_keys, keys_ * (width + value_width), 0);
    T *pulled = take(kQueryStrip * keys_), *g = take(kQueryStrip * value_width);
    for (int64_t first = 0, rows = 0; first < a_.queries; first += rows) {
      rows = std::min(kQueryStrip, a_.queries - first);
      const int64_t seen = score(first, rows);
      packed(kAttentionCotangent, first, rows, g);
      across_keys(g, rows, a_.value_width, turned_values, seen, pulled);
      for (int64_t r = 0; r < rows; ++r) {
        T *weights = weights_ + r * keys_, *row = pulled + r * keys_, mean;
        const int64_t query = number_ * a_.queries + first + r;
        exponentiate(weights, seen, operand<T>(kTopScores)[query]);
        apply(Op::Mul, weights, seen, 1 / operand<T>(kTotals)[query]);
        combine(Op::Mul, a_.value_width, sums_, g + r * value_width, row_of(kAttended, first + r));
        kernels_.fold(Op::Add, a_.dtype)(1, a_.value_width, &mean, sums_);
        drop(row, first + r, seen);
        apply(Op::Sub, row, seen, mean);
        combine(Op::Mul, seen, row, row, weights);
        hide(row, first + r, seen, 0);
        drop(weights, first + r, seen);
      }
      multiply({seen, a_.value_width, rows, weights_, 1, keys_, g}, to_values, true);
      multiply({seen, a_.width, rows, pulled, 1, keys_, queries_}, to_keys, true);
      multiply({rows, a_.width, seen, pulled, keys_, 1, keys}, sums_);
      for (int64_t r = 0; r < rows; ++r) apply(Op::Mul, sums_ + r * width, a_.width, a_.scale);
      store(kQuery, first, rows, sums_);
    }
    store(kKey, 0, a_.keys, to_keys, number_ % a_.group() > 0);
    store(kValue, 0, a_.keys, to_values, number_ % a_.group() > 0);
  }

 private:
  static int64_t pitch(int64_t width) { return round_up(width, kGemmPadding); }
  T* take(int64_t count) { return std::exchange(free_, free_ + count); }

  template <class E>
  [[nodiscard]] const E* operand(int which) const {
    return elements<E>(buffers_, task_.operands[which].buffer);
  }

  [[nodiscard]] int64_t place(const Shape& shape, int64_t step) const {
    const int64_t head = number_ % a_.heads * shape[2] / a_.heads;
    return ((number_ / a_.heads * shape[1] + step) * shape[2] + head) * shape[3];
  }

  [[nodiscard]] const T* row_of(int which, int64_t step) const {
    return operand<T>(which) + place(task_.node->inputs[which]->shape(), step);
  }

  T* packed(int which, int64_t first, int64_t rows, T* to) const {
    const int64_t width = task_.node->inputs[which]->shape()[3];
    if (width != pitch(width)) std::fill_n(to, rows * pitch(width), 0);
    for (int64_t r = 0; r < rows; ++r)
      std::copy_n(row_of(which, first + r), width, to + r * pitch(width));
    return to;
  }

  // The keys or the values as columns, in panels whose rows are short.
  const T* turned(int which, int64_t width) {
    T* to = take(keys_ * width);
    for (int64_t key = 0; key < a_.keys; key += kPanel) {
      const int64_t count = std::min(kPanel, a_.keys - key);
      if (count != pitch(count)) std::fill_n(to + key * width, pitch(count) * width, 0);
      kernels_.transpose(sizeof(T), count, width, to + key * width, pitch(count),
                         row_of(which, key), a_.key_heads * width);
    }
    return to;
  }

  void store(int which, int64_t first, int64_t rows, const T* from, bool adds = false) const {
    const Shape& shape = task_.node->results[which].shape;
    T* to = elements<T>(buffers_, task_.results[which]);
    for (int64_t r = 0; to && r < rows; ++r, from += pitch(shape[3])) {
      T* row = to + place(shape, first + r);
      if (adds) {
        combine(Op::Add, shape[3], row, row, from);
      } else {
        std::copy_n(from, shape[3], row);
      }
    }
  }

  // The rows of b and of `to` are padded.
  void multiply(Gemm product, T* to, bool accumulate = false) const {
    product.b_row = product.c_row = pitch(product.n);
    product.c = to;
    product.accumulate = accumulate;
    kernels_.gemm(a_.dtype, product);
  }

  void across_keys(const T* rows, int64_t count, int64_t width, const T* columns, int64_t seen,
                   T* to) const {
    for (int64_t key = 0; key < seen; key += kPanel) {
      const int64_t panel = std::min(kPanel, a_.keys - key);
      kernels_.gemm(a_.dtype, {count, panel, width, rows, pitch(width), 1, columns + key * width,
                               pitch(panel), to + key, keys_, false});
    }
  }

  void combine(Op op, int64_t count, T* out, const T* a, const T* b) const {
    kernels_.elementwise(op, a_.dtype)(count, out, a, b, b);
  }

  void apply(Op op, T* row, int64_t count, T number) const {
    kernels_.fill(count, sizeof(T), same_, &number);
    combine(op, count, row, row, same_);
  }

  void exponentiate(T* row, int64_t count, T top) const {
    apply(Op::Sub, row, count, top);
    combine(Op::Exp, count, row, row, row);
  }

  // A query's row of the bias or of flags, and the step along it.
  template <class E>
  [[nodiscard]] std::pair<const E*, int64_t> over_keys(int which, int64_t query) const {
    const Shape& s = task_.node->inputs[which]->shape();
    const int64_t row =
        (number_ / a_.heads % s[0] * s[1] + number_ % a_.heads % s[1]) * s[2] + query % s[2];
    return {operand<E>(which) + row * s[3], s[3] > 1};
  }

  void hide(T* row, int64_t query, int64_t seen, T otherwise) const {
    if (a_.is_causal && query < seen) std::fill(row + query + 1, row + seen, otherwise);
    if (!a_.has_mask) return;
    const auto [flags, step] = over_keys<std::uint8_t>(kSeen, query);
    if (step == 0 && !*flags) std::fill_n(row, seen, otherwise);
    if (step == 0) return;
    kernels_.fill(seen, sizeof(T), same_, &otherwise);
    kernels_.elementwise(Op::Select, a_.dtype)(seen, row, flags, row, same_);
  }

  void drop(T* row, int64_t query, int64_t seen) const {
    if (a_.rate == 0) return;
    const std::uint32_t own = *over_keys<std::uint32_t>(kQueryDraws, query).first,
                        threshold = a_.threshold();
    const std::uint32_t* others = over_keys<std::uint32_t>(kKeyDraws, query).first;
    const auto gain = static_cast<T>(a_.gain());
    for (int64_t key = 0; key < seen; ++key) {
      const T kept = row[key] * gain;
      row[key] = own * others[key] > threshold ? kept : 0;
    }
  }

  // Leaves the scaled queries and their scores, and returns how many keys have any weight.
  int64_t score(int64_t first, int64_t rows) {
    // Under a mask a query may see nothing, and then weighs even the later keys.
    const int64_t seen =
        a_.is_causal && !a_.has_mask && !a_.has_bias ? std::min(a_.keys, first + rows) : a_.keys;
    packed(kQuery, first, rows, queries_);
    for (int64_t r = 0; r < rows; ++r)
      apply(Op::Mul, queries_ + r * pitch(a_.width), a_.width, a_.scale);
    across_keys(queries_, rows, a_.width, turned_keys_, seen, weights_);
    for (int64_t r = 0; r < rows; ++r) {
      T* row = weights_ + r * keys_;
      if (a_.has_bias) {
        const auto [bias, step] = over_keys<T>(kBias, first + r);
        step == 0 ? apply(Op::Add, row, seen, *bias) : combine(Op::Add, seen, row, row, bias);
      }
      hide(row, first + r, seen, kMaskedScore);
    }
    return seen;
  }

  static constexpr int64_t kPanel = 64;

  const VectorKernels& kernels_ = vector_kernels();
  const backend::Task& task_;
  const Attention& a_;
  Buffers buffers_;
  int64_t number_;
  int64_t keys_;  // With their padding.
  T* free_;
  const T* turned_keys_;
  T *weights_, *queries_, *sums_;
  T* same_;  // A row of one number.
};

template <class T>
class AttentionKernel final : public backend::Kernel {
 public:
  explicit AttentionKernel(backend::Task task)
      : task_(std::move(task)), a_(attention_of(*task_.node)) {}

  void launch(Buffers buffers, backend::Address /*scratch*/) override {
    const int64_t heads = a_.batch * a_.heads;
    // Only the forward pass can share a head among threads, as the other sums over its queries.
    const bool is_forward = task_.node->op == Op::Attention;
    const int64_t share =
        is_forward
            ? round_up(ceil_div(a_.queries, ceil_div(4 * thread_count(), heads)), kQueryStrip)
            : a_.queries;
    const int64_t shares = ceil_div(a_.queries, share), together = is_forward ? 1 : a_.group();
    parallel_ranges(heads * shares / together, together * share * a_.keys * a_.width, 1,
                    [&](int64_t first, int64_t last) {
                      for (int64_t i = first * together; i < last * together; ++i) {
                        Head<T> head(task_, a_, buffers, i / shares);
                        is_forward ? head.attend(i % shares * share,
                                                 std::min(a_.queries, (i % shares + 1) * share))
                                   : head.pull_back();
                      }
                    });
  }

 private:
  backend::Task task_;
  Attention a_;
};

}  // namespace

backend::Implementation strip_attention(Op op) {
  return {.name = "strips of queries",
          .op = op,
          .refusal =
              [](const Node& node) {
                return attention_of(node).wants_bias ? "the bias needs a gradient" : "";
              },
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            if (task.node->inputs[0]->dtype() == DType::Float32)
              return std::make_unique<AttentionKernel<float>>(task);
            return std::make_unique<AttentionKernel<double>>(task);
          }};
}

}  // namespace tindra::cpu
