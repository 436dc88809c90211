// Attention of a few queries, as in decoding, whose time is that of reading the keys and values.
// They are read where they lie, once for a group of heads, and only as far as the mask allows.
// Threads take runs of keys, whose softmaxes are then merged (Flash-Decoding).
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/float16.h"
#include "ir/attention.h"

namespace tindra::cpu {
namespace {

using backend::Buffers;
using namespace ir;

constexpr int64_t kKeyRun = 64, kMostQueries = 4;

class CachedAttention final : public backend::Kernel {
 public:
  explicit CachedAttention(backend::Task task)
      : task_(std::move(task)),
        a_(attention_of(*task_.node)),
        runs_(ceil_div(a_.keys, kKeyRun)),
        share_size_(kSums + a_.value_width) {
    scratch_bytes = 4 * a_.batch * a_.queries * runs_ * a_.heads * share_size_;
  }

  void launch(Buffers buffers, backend::Address scratch) override {
    auto* shares = reinterpret_cast<float*>(scratch.pointer());
    const int64_t queries = a_.batch * a_.queries;
    parallel_ranges(
        queries * runs_ * a_.key_heads, kKeyRun * (a_.width + a_.value_width), 1,
        [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) {
            const int64_t query = i / a_.key_heads / runs_;
            attend(buffers, {query / a_.queries, query % a_.queries, i % a_.key_heads * a_.group()},
                   i / a_.key_heads % runs_ * kKeyRun, shares + i * a_.group() * share_size_);
          }
        });
    parallel_ranges(queries * a_.heads, runs_ * share_size_, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t query = i / a_.heads, head = i % a_.heads;
        merge(buffers, {query / a_.queries, query % a_.queries, head},
              shares + (query * runs_ * a_.heads + head) * share_size_);
      }
    });
  }

 private:
  // The places in what one run of keys gives one head: its top score, the total of its weights, and
  // from there on its weighted values.
  static constexpr int kTop = 0, kTotal = 1, kSums = 2;
  static constexpr float kLowest = std::numeric_limits<float>::lowest();

  struct Query {
    int64_t batch, step, head;
  };

  struct Lines {
    const float* data;
    int64_t stride;
  };

  // `count` vectors of an operand along `axis`, from this place on. 16-bit ones go to `room`.
  Lines lines(Buffers buffers, int which, Query at, int axis, int64_t count, float* room) const {
    const auto& [buffer, offset, strides] = task_.operands[which];
    const int64_t first =
        offset + at.batch * strides[0] + at.step * strides[1] + at.head * strides[2];
    if (!is_half(a_.dtype)) return {elements<float>(buffers, buffer) + first, strides[axis]};
    const int64_t width = task_.node->inputs[which]->shape()[3];
    kernels_.decode(
        {.kind = a_.dtype == DType::Float16 ? Codes::Kind::Float16 : Codes::Kind::BFloat16,
         .data = buffers[buffer].pointer() + 2 * first,
         .line_bytes = 2 * strides[axis],
         .lines = count,
         .last = width,
         .ahead = 2 * width},
        room, width);
    return {room, width};
  }

  // A query's row of the bias or of the flags, and the step along it.
  template <class T>
  [[nodiscard]] std::pair<const T*, int64_t> over_keys(Buffers buffers, int which, Query q) const {
    const Shape& shape = task_.node->inputs[which]->shape();
    const auto& [buffer, offset, strides] = task_.operands[which];
    return {elements<T>(buffers, buffer) + offset + q.batch % shape[0] * strides[0] +
                q.head % shape[1] * strides[1] + q.step % shape[2] * strides[2],
            shape[3] > 1};
  }

  // The keys of [first, last), less those at its ends that have no weight for any head of a group.
  [[nodiscard]] std::pair<int64_t, int64_t> weighed_keys(Buffers buffers, Query q, int64_t first,
                                                         int64_t last) const {
    // A hidden key has weight if no score is higher.
    if (a_.has_bias) return {first, last};
    const int64_t end = a_.is_causal ? std::min(a_.keys, q.step + 1) : a_.keys;
    int64_t low = last, high = first;
    for (const int64_t stop = q.head + a_.group(); q.head < stop; ++q.head) {
      const auto [flags, step] = over_keys<std::uint8_t>(buffers, kSeen, q);
      int64_t from = first, to = std::min(last, end);
      while (from < to && flags[from * step] == 0) ++from;
      while (from < to && flags[(to - 1) * step] == 0) --to;
      if (from < to) {
        low = std::min(low, from);
        high = std::max(high, to);
      } else if (const auto* all = flags + (step ? end : 1); std::find(flags, all, 1) == all) {
        return {first, last};
      }
    }
    return {low, high};
  }

  // Turns a query's products with some keys into their weights.
  void weigh(Buffers buffers, Query q, int64_t first, int64_t count, float* row,
             float* share) const {
    const auto [bias, bias_step] = over_keys<float>(buffers, kBias, q);
    const auto [flags, flag_step] = over_keys<std::uint8_t>(buffers, kSeen, q);
    const auto scale = static_cast<float>(a_.scale);
    float top = kLowest;
    for (int64_t key = first; key < first + count; ++key) {
      const bool is_seen = flags[key * flag_step] != 0 && (!a_.is_causal || key <= q.step);
      float& score = row[key - first];
      score = is_seen ? score * scale + bias[key * bias_step] : static_cast<float>(kMaskedScore);
      top = std::max(top, score);
    }
    for (int64_t i = 0; i < count; ++i) row[i] -= top;
    exp_(count, row, row, nullptr, nullptr);
    share[kTop] = top;
    sum_(1, count, share + kTotal, row);
  }

  // For the heads of a group, from `q.head` on, and the run of keys from `start`.
  void attend(Buffers buffers, Query q, int64_t start, float* shares) const {
    const auto [first, last] = weighed_keys(buffers, q, start, std::min(a_.keys, start + kKeyRun));
    const int64_t count = last - first, group = a_.group();
    for (int64_t h = 0; h < group; ++h) {
      shares[h * share_size_ + kTop] = kLowest;
      shares[h * share_size_ + kTotal] = 0;
    }
    if (count <= 0) return;
    thread_local AlignedMemory memory;
    auto* room = reinterpret_cast<float*>(
        memory.reserve(4 * (kKeyRun * (a_.width + a_.value_width) + group * a_.width)));
    const Query place{q.batch, first, q.head / group};
    const Lines keys = lines(buffers, kKey, place, 1, count, room);
    const Lines values = lines(buffers, kValue, place, 1, count, room += kKeyRun * a_.width);
    const Lines queries = lines(buffers, kQuery, q, 2, group, room + kKeyRun * a_.value_width);
    std::array<float, Thin::kMostRows * kKeyRun> weights;
    for (int64_t h = 0; h < group; h += Thin::kMostRows) {
      const int64_t few = std::min<int64_t>(Thin::kMostRows, group - h);
      float* own = shares + h * share_size_;
      kernels_.thin(DType::Float32,
                    {few, count, a_.width, queries.data + h * queries.stride, queries.stride,
                     keys.data, keys.stride, true, weights.data(), kKeyRun});
      for (int64_t i = 0; i < few; ++i) {
        weigh(buffers, {q.batch, q.step, q.head + h + i}, first, count, &weights[i * kKeyRun],
              own + i * share_size_);
      }
      kernels_.thin(DType::Float32, {few, a_.value_width, count, weights.data(), kKeyRun,
                                     values.data, values.stride, false, own + kSums, share_size_});
    }
  }

  void merge(Buffers buffers, Query q, const float* shares) const {
    const int64_t stride = a_.heads * share_size_, width = a_.value_width;
    thread_local AlignedMemory memory;
    auto* sums = reinterpret_cast<float*>(memory.reserve(4 * width));
    std::fill_n(sums, width, 0.0F);
    float top = kLowest, total = 0;
    for (int64_t run = 0; run < runs_; ++run) top = std::max(top, shares[run * stride + kTop]);
    for (int64_t run = 0; run < runs_; ++run, shares += stride) {
      if (shares[kTotal] == 0) continue;
      const float weight = std::exp(shares[kTop] - top);
      total += weight * shares[kTotal];
      for (int64_t j = 0; j < width; ++j) sums[j] += weight * shares[kSums + j];
    }
    for (int64_t j = 0; j < width; ++j) sums[j] /= total;
    if (char* out = elements<char>(buffers, task_.results[0])) {
      const int64_t at = ((q.batch * a_.queries + q.step) * a_.heads + q.head) * width;
      kernels_.cast(DType::Float32, a_.dtype)(width, out + at * itemsize(a_.dtype), sums, nullptr,
                                              nullptr);
    }
    const int64_t at = (q.batch * a_.heads + q.head) * a_.queries + q.step;
    if (auto* tops = elements<float>(buffers, task_.results[1])) tops[at] = top;
    if (auto* totals = elements<float>(buffers, task_.results[2])) totals[at] = total;
  }

  const VectorKernels& kernels_ = vector_kernels();
  TileFunction exp_ = kernels_.elementwise(Op::Exp, DType::Float32);
  FoldFunction sum_ = kernels_.fold(Op::Add, DType::Float32);
  backend::Task task_;
  Attention a_;
  int64_t runs_, share_size_;
};

}  // namespace

backend::Implementation cached_attention() {
  return {.name = "runs of keys",
          .op = Op::Attention,
          .refusal =
              [](const Node& node) {
                const Attention a = attention_of(node);
                const bool suits = a.queries <= kMostQueries && a.rate == 0 &&
                                   working_type(a.dtype) == DType::Float32;
                return suits ? "" : backend::kNotItsKind;
              },
          .make_kernel =
              [](const backend::Task& task) { return std::make_unique<CachedAttention>(task); },
          .takes_strides = true,
          .takes_16_bits = true};
}

}  // namespace tindra::cpu
