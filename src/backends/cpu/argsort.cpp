#include "backends/cpu/argsort.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "core/dispatch.h"

namespace tindra::cpu {
namespace {

// A key and the position that it came from, which breaks ties.
using Item = std::pair<std::uint64_t, int64_t>;

// An integer that is ordered as the elements are, so that one sort serves every type.
template <class T>
std::uint64_t ordered_key(T x) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(x)) return UINT64_MAX;
    const auto bits = std::bit_cast<std::uint64_t>(x == 0 ? 0.0 : double{x});
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::uint64_t>(int64_t{x}) ^ kSign;
  } else {
    return x;
  }
}

class ArgsortKernel : public backend::Kernel {
 public:
  explicit ArgsortKernel(const backend::Task& task) : task_(task) {
    scratch_bytes = task.node->size() * static_cast<int64_t>(sizeof(Item));
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const Shape& shape = task_.node->shape();
    const int64_t length = shape[1], inner = shape[2];
    auto* out = elements<int64_t>(buffers, task_.results[0]);
    parallel_ranges(shape[0] * inner, 64 * length, 1, [&](int64_t first, int64_t last) {
      Item* items = reinterpret_cast<Item*>(scratch.pointer()) + first * length;
      for (int64_t line = first; line < last; ++line) {
        const int64_t start = line / inner * length * inner + line % inner;
        dispatch(task_.node->inputs[0]->dtype(), [&]<class T>(T) {
          const T* in = elements<T>(buffers, task_.operands[0].buffer) + start;
          for (int64_t i = 0; i < length; ++i) items[i] = {ordered_key(in[i * inner]), i};
        });
        std::sort(items, items + length);
        for (int64_t i = 0; i < length; ++i) out[start + i * inner] = items[i].second;
      }
    });
  }

 private:
  backend::Task task_;
};

}  // namespace

backend::Implementation line_sort() {
  return {.name = "a sort of each line",
          .op = ir::Op::Argsort,
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            return std::make_unique<ArgsortKernel>(task);
          }};
}

}  // namespace tindra::cpu
