// The CPU's kernels.
#pragma once

#include "core/thread_pool.h"
#include "device/device.h"

namespace tindra::cpu {

using KernelPointer = std::unique_ptr<backend::Kernel>;

// Rows [first, last) of work that is taken as `of` equal rows.
struct RowRange {
  int64_t first, last, of;
};

// A kernel that can also do some of its rows, on the calling thread.
class RowKernel : public backend::Kernel {
 public:
  virtual void run_rows(backend::Buffers buffers, backend::Address scratch,
                        RowRange rows) const = 0;
};

std::unique_ptr<RowKernel> make_loop(const backend::Task& task, backend::Fault& fault);
std::unique_ptr<RowKernel> make_reduce(const backend::Task& task, backend::Fault& fault);
KernelPointer make_row_chain(const std::vector<const backend::Task*>& tasks, backend::Fault& fault);
// Null unless the loop reads an array across its rows.
KernelPointer make_transposing_loop(const backend::Loop& loop, backend::Fault& fault);
KernelPointer make_running_totals(const backend::Task& task);
backend::Implementation panel_matmul(backend::Fault& fault);
backend::Implementation strip_convolution(backend::Fault& fault);
backend::Implementation depthwise_convolution(backend::Fault& fault);
backend::Implementation strip_attention(ir::Op op);
backend::Implementation cached_attention();
backend::Implementation packed_weights_matmul();
backend::Implementation stockham_fourier();
backend::Implementation gemv();
backend::Implementation blas_matmul();
std::vector<backend::Implementation> fused_recurrence();
std::vector<backend::Implementation> linalg_implementations();
std::vector<backend::Implementation> bfloat16_matmuls();
// Whether one of those takes a product of these sizes.
bool multiplies_bfloat16(int64_t rows, int64_t depth, int64_t columns);

// Calls `body` on ranges that cover [0, count), in parallel if there is work enough. An item costs
// about `cost` additions, and ranges start at multiples of `unit`.
void parallel_ranges(int64_t count, int64_t cost, int64_t unit,
                     FunctionRef<void(int64_t, int64_t)> body);

template <class T>
T* elements(backend::Buffers buffers, int buffer) {
  return buffer == backend::kNone ? nullptr : reinterpret_cast<T*>(buffers[buffer].pointer());
}

// See Device::prepare_whole_loop.
KernelPointer make_small_loop(const ir::Node& loop, backend::Device& device);

}  // namespace tindra::cpu
