#include "backends/cpu/device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>

#include "backends/cpu/argsort.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/text.h"
#include "core/vectors.h"
#include "device/sums.h"
#include "runtime/profiler.h"

namespace tindra::cpu {
namespace {

using backend::Address;

// Work runs as it is queued, so there is never anything to wait for.
class HostQueue : public backend::Queue {
 public:
  [[nodiscard]] bool is_host() const override { return true; }

  void* allocate(int64_t bytes) override {
    constexpr int64_t kHugePage = 2 << 20;
    void* base = nullptr;
    if (posix_memalign(&base, bytes < kHugePage ? 256 : kHugePage, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    if (bytes >= kHugePage) madvise(base, bytes, MADV_HUGEPAGE);
#endif
    return base;
  }

  void release(void* base) override { std::free(base); }
  void upload(Address to, const void* from, int64_t bytes) override {
    std::memcpy(to.pointer(), from, bytes);
  }
  void download(void* to, Address from, int64_t bytes) override {
    std::memcpy(to, from.pointer(), bytes);
  }
  void copy(Address to, Address from, int64_t bytes) override { upload(to, from.pointer(), bytes); }
  void synchronize() override {}
  void throttle() override {}

  void time(int row, FunctionRef<void()> work) override {
    const double start = runtime::Profiler::now();
    work();
    runtime::Profiler::get()->add_span(row, start, runtime::Profiler::now() - start);
  }
};

// Linux grants more than this, and then kills the process that touches it.
int64_t usable_memory() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t quota = 0;
  std::ifstream("/sys/fs/cgroup/memory.max") >> quota;
  return quota > 0 ? std::min(quota, physical) : physical;
}

class CpuDevice : public backend::Device {
 public:
  CpuDevice() {
    properties_.name = "cpu";
    properties_.description = cat(thread_count(), thread_count() == 1 ? " thread, " : " threads, ",
                                  vector_kernels().name);
    properties_.memory = usable_memory();
    properties_.launch_cost = 2048;
    implementations_ = {
        gemv(),
        panel_matmul(fault_),
        blas_matmul(),
        packed_weights_matmul(),
        depthwise_convolution(fault_),
        strip_convolution(fault_),
        backend::host_callback(queue_),
        cached_attention(),
        strip_attention(ir::Op::Attention),
        strip_attention(ir::Op::AttentionGrad),
        line_sort(),
        stockham_fourier(),
        {.name = "tree reduction",
         .op = ir::Op::Reduce,
         .make_kernel = [this](const backend::Task& task) { return make_reduce(task, fault_); }},
        {.name = "running total", .op = ir::Op::Cumulative, .make_kernel = make_running_totals},
        {.name = "sorted segments", .op = ir::Op::Segment, .make_kernel = make_running_totals},
    };
    extend(implementations_, bfloat16_matmuls());
    extend(implementations_, linalg_implementations());
    extend(implementations_, fused_recurrence());
    extend(implementations_, backend::sums_across_ranks(queue_, {&fault_, 0}));
  }

  [[nodiscard]] const backend::DeviceProperties& properties() const override { return properties_; }
  backend::Queue& queue() override { return queue_; }
  Address fault() override { return {&fault_, 0}; }
  [[nodiscard]] const std::vector<backend::Implementation>& implementations() const override {
    return implementations_;
  }

  std::vector<backend::Prepared> prepare(std::span<const backend::Task> stage,
                                         backend::CompileContext* /*context*/) override {
    std::vector<backend::Prepared> kernels;
    std::map<int, std::vector<const backend::Task*>> chains;
    for (const backend::Task& task : stage) {
      // The tasks of any other chain just run in their order.
      if (task.chain.rows >= int64_t{4} * thread_count()) {
        chains[task.chain.number].push_back(&task);
      } else if (task.node) {
        kernels.push_back(backend::prepare_whole(task));
      } else {
        KernelPointer blocked = make_transposing_loop(task.loop, fault_);
        kernels.push_back({blocked ? std::move(blocked) : make_loop(task, fault_), {{&task}}});
      }
    }
    for (const auto& [number, tasks] : chains) {
      kernels.push_back({make_row_chain(tasks, fault_), {}});
      for (const backend::Task* task : tasks) kernels.back().parts.push_back({task});
    }
    return kernels;
  }

  KernelPointer prepare_whole_loop(const ir::Node& loop) override {
    return make_small_loop(loop, *this);
  }

 private:
  backend::DeviceProperties properties_;
  HostQueue queue_;
  backend::Fault fault_;
  std::vector<backend::Implementation> implementations_;
};

}  // namespace

std::unique_ptr<backend::Device> make_device() { return std::make_unique<CpuDevice>(); }

}  // namespace tindra::cpu
