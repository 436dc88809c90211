#include "backends/gpu/vendor_matmul.h"

#include <numeric>

#include "device/precedents.h"

namespace tindra::gpu {
namespace {

// Below this many multiply-adds our own kernel, with its epilogue, is as quick, and the library
// takes a sixth of a second to load.
constexpr double kLeastWork = 1e8;

class VendorKernel : public backend::Kernel {
 public:
  VendorKernel(Driver& driver, const backend::Task& task)
      : a_(task.operands[0]),
        b_(task.operands[1]),
        result_(task.results[0]),
        size_(static_cast<int64_t>(itemsize(task.node->dtype()))) {
    const Shape& shape = task.node->shape();
    const int64_t alignment = std::gcd(std::gcd(a_.offset, b_.offset) * size_, 256);
    plan_ = driver.vendor_matmul({task.node->dtype(), shape[0], shape[1], shape[2],
                                  task.node->inputs[0]->shape()[2], a_.strides, b_.strides},
                                 static_cast<int>(alignment));
    scratch_bytes = plan_->workspace_bytes();
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    plan_->launch(buffers[a_.buffer] + a_.offset * size_, buffers[b_.buffer] + b_.offset * size_,
                  buffers[result_], scratch);
  }

 private:
  backend::Operand a_, b_;
  int result_;
  int64_t size_;
  std::unique_ptr<VendorMatmul> plan_;
};

}  // namespace

backend::Implementation vendor_matmul(Driver& driver) {
  return {.name = "the vendor's matmul",
          .op = ir::Op::Matmul,
          .refusal = [&driver](const ir::Node& node) -> std::string {
            if (!is_floating(node.dtype())) return "it multiplies only floats";
            const double work =
                static_cast<double>(node.size()) * static_cast<double>(node.inputs[0]->shape()[2]);
            // Near the threshold either will do, and staying with one needs no new kernel.
            const int is_large =
                backend::follow_precedent("vendor", work >= kLeastWork, [&](int was_large) {
                  return was_large == 1 ? work >= kLeastWork / 64 : work < 2 * kLeastWork;
                });
            return is_large == 1 ? driver.vendor_matmul_refusal() : "the product is small";
          },
          .make_kernel =
              [&driver](const backend::Task& task) {
                return std::make_unique<VendorKernel>(driver, task);
              },
          .takes_strides = true};
}

}  // namespace tindra::gpu
