#include "backends/cpu/argsort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "backends/cpu/kernels.h"
#include "backends/cpu/radix_sort.h"
#include "core/dispatch.h"

namespace tindra::cpu {
namespace {

// An integer that is ordered as the elements are, so that one sort serves every type.
template <class Key, class T>
Key ordered_key(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;
    const auto bits = std::bit_cast<Bits>(x + T{0});  // The sum has no negative zero.
    constexpr Bits kMost = std::numeric_limits<Bits>::max();
    return ordered_key<Key>(std::isnan(x) ? kMost : bits ^ (bits >> (8 * sizeof(T) - 1) & kMost));
  } else {
    return static_cast<Key>(x) - static_cast<Key>(std::numeric_limits<T>::min());
  }
}

// `Key` can hold an element and a position.
template <class Key>
class ArgsortKernel : public backend::Kernel {
 public:
  explicit ArgsortKernel(const backend::Task& task)
      : task_(task),
        length_(task.node->inputs[0]->shape()[1]),
        count_(task.node->shape()[1]),
        inner_(task.node->shape()[2]),
        lines_(task.node->shape()[0] * inner_),
        room_(4 * count_ + 2 * kRun < length_ ? 2 * count_ + 2 * kRun : length_) {
    scratch_bytes = lines_ * 2 * room_ * static_cast<int64_t>(sizeof(Item));
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    auto* out = elements<int64_t>(buffers, task_.results[0]);
    const auto sort_lines = [&](int64_t first, int64_t last) {
      Item* items = reinterpret_cast<Item*>(scratch.pointer()) + first * 2 * room_;
      for (int64_t line = first; line < last; ++line) {
        const auto start = [&](int64_t n) { return line / inner_ * n * inner_ + line % inner_; };
        int64_t size = length_;
        if (room_ < length_) {
          size = select(buffers, start(length_), items);
        } else {
          by_runs(length_, [&](int64_t from, int64_t to) {
            read(buffers, start(length_), from, to, items + from);
          });
          RadixSort<Key>::sort(std::span(items, length_), items + room_);
        }
        by_runs(count_, [&, places = out + start(count_), kept = items + size - count_,
                         inner = inner_](int64_t from, int64_t to) {
          for (int64_t i = from; i < to; ++i) places[i * inner] = kept[i].position;
        });
      }
    };
    // Where there are few long lines, the threads share each.
    if (lines_ < thread_count() && room_ > kLong) return sort_lines(0, lines_);
    parallel_ranges(lines_, (room_ < length_ ? 4 : 32) * length_, 1, sort_lines);
  }

 private:
  using Item = Keyed<Key>;
  static constexpr int64_t kRun = 64, kLong = 1 << 17;

  static void by_runs(int64_t count, FunctionRef<void(int64_t, int64_t)> body) {
    count > kLong ? parallel_ranges(count, 4, kRun, body) : body(0, count);
  }

  void read(backend::Buffers buffers, int64_t start, int64_t first, int64_t last, Item* to) const {
    dispatch(task_.node->inputs[0]->dtype(), [&, inner = inner_]<class T>(T) {
      const T* in = elements<T>(buffers, task_.operands[0].buffer) + start;
      for (int64_t i = first; i < last; ++i)
        to[i - first] = {ordered_key<Key>(in[i * inner]), static_cast<Key>(i)};
    });
  }

  // Leaves a sorted few that end in the line's greatest, and returns how many. It reads from the
  // end, so that an element which only equals those kept is out at once.
  int64_t select(backend::Buffers buffers, int64_t start, Item* items) const {
    int64_t size = 2 * count_, left = length_ - size;
    read(buffers, start, left, length_, items);
    while (left > 0) {
      std::nth_element(items, items + count_ - 1, items + size, std::greater());
      size = count_;
      const Key bar = items[size - 1].key;
      dispatch(task_.node->inputs[0]->dtype(), [&, inner = inner_]<class T>(T) {
        const T* in = elements<T>(buffers, task_.operands[0].buffer) + start;
        // One comparison of elements rules most of them out.
        const T least = in[items[size - 1].position * inner];
        int64_t i = left, kept = size;
        for (const int64_t room = room_; i > 0 && kept < room;) {
          const T x = in[--i * inner];
          if (x <= least) continue;
          if (const Key key = ordered_key<Key>(x); key > bar)
            items[kept++] = {key, static_cast<Key>(i)};
        }
        left = i, size = kept;
      });
    }
    std::sort(items, items + size);
    return size;
  }

  backend::Task task_;
  int64_t length_, count_, inner_, lines_;
  int64_t room_;  // For the items of a line, and as many spare.
};

}  // namespace

backend::Implementation line_sort() {
  return {.name = "a sort of each line",
          .op = ir::Op::Argsort,
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            const ir::Value& x = task.node->inputs[0];
            if (itemsize(x->dtype()) <= 4 && x->shape()[1] <= UINT32_MAX)
              return std::make_unique<ArgsortKernel<std::uint32_t>>(task);
            return std::make_unique<ArgsortKernel<std::uint64_t>>(task);
          }};
}

}  // namespace tindra::cpu
