// A chain by rows, such as a softmax: a few rows go through all of its tasks while they are in the
// cache. The arithmetic is that of the tasks' own kernels.
#include <algorithm>

#include "backends/cpu/kernels.h"

namespace tindra::cpu {
namespace {

constexpr int64_t kCachedElements = 32768;

class RowChain final : public backend::Kernel {
 public:
  RowChain(const std::vector<const backend::Task*>& tasks, backend::Fault& fault)
      : rows_(tasks[0]->chain.rows) {
    for (const backend::Task* task : tasks) {
      links_.push_back(task->node ? make_reduce(*task, fault) : make_loop(*task, fault));
      offsets_.push_back(scratch_bytes);
      scratch_bytes += round_up(links_.back()->scratch_bytes, 64);
      widest_ = std::max(widest_, task->loop.size() / rows_);
    }
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const int64_t together = ceil_div(kCachedElements, widest_);
    parallel_ranges(rows_, 4 * widest_ * std::ssize(links_), 1, [&](int64_t first, int64_t last) {
      for (; first < last; first += together) {
        const RowRange some{first, std::min(last, first + together), rows_};
        for (std::size_t i = 0; i < links_.size(); ++i)
          links_[i]->run_rows(buffers, scratch + offsets_[i], some);
      }
    });
  }

 private:
  int64_t rows_, widest_ = 1;
  std::vector<std::unique_ptr<RowKernel>> links_;
  std::vector<int64_t> offsets_;  // Of each link's scratch.
};

}  // namespace

KernelPointer make_row_chain(const std::vector<const backend::Task*>& tasks,
                             backend::Fault& fault) {
  return std::make_unique<RowChain>(tasks, fault);
}

}  // namespace tindra::cpu
