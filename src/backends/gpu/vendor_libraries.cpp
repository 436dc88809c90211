#include "backends/gpu/vendor_libraries.h"

#include <numeric>

#include "core/halves.h"
#include "device/precedents.h"
#include "ir/convolution.h"
#include "transforms/convolution_rules.h"

namespace tindra::gpu {
namespace {

// Below these many multiply-adds our own kernel, with its epilogue, is as quick, and a library
// takes a part of a second to load.
constexpr double kLeastProduct = 1e8, kLeastConvolution = 1e9;
// Our kernels use no tensor cores, so for 16-bit floats a library pays sooner.
constexpr double kHalvesFactor = 16;

class VendorKernel : public backend::Kernel {
 public:
  VendorKernel(std::shared_ptr<VendorPlan> plan, const backend::Task& task)
      : a_(task.operands[0]),
        b_(task.operands[1]),
        result_(task.results[0]),
        size_(static_cast<int64_t>(itemsize(task.node->dtype()))),
        plan_(std::move(plan)) {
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
  std::shared_ptr<VendorPlan> plan_;
};

// Near the threshold either will do, and staying with one needs no new kernel.
bool is_large(const char* question, DType dtype, double work, double least) {
  if (is_half(dtype)) work *= kHalvesFactor;
  return backend::follow_precedent(question, work >= least, [&](int was_large) {
           return was_large == 1 ? work >= least / 64 : work < 2 * least;
         }) == 1;
}

std::unique_ptr<VendorPlan> plan_product(Driver& driver, const backend::Task& task) {
  const ir::Node& node = *task.node;
  const Shape& shape = node.shape();
  const backend::Operand &a = task.operands[0], &b = task.operands[1];
  const int64_t bytes = std::gcd(a.offset, b.offset) * static_cast<int64_t>(itemsize(node.dtype()));
  return driver.vendor_matmul(
      {node.dtype(), shape[0], shape[1], shape[2], node.inputs[0]->shape()[2], a.strides, b.strides,
       !node.attributes.empty() && driver.facts().has_tf32},
      static_cast<int>(std::gcd(bytes, 256)));
}

std::string convolution_refusal(Driver& driver, const ir::Node& node) {
  const ir::Convolution form = ir::convolution_of(node);
  if (!transforms::why_plain_convolution(node).empty()) return backend::kNotItsKind;
  if (!is_large("vendor convolution", form.dtype, form.multiply_adds(), kLeastConvolution))
    return "the convolution is small";
  if (std::string why = driver.library_refusal(Library::Convolution); !why.empty()) return why;
  return driver.vendor_convolution(form)
             ? ""
             : "it has no method for this one that is exact and repeatable";
}

}  // namespace

backend::Implementation vendor_matmul(Driver& driver) {
  return {.name = "the vendor's matmul",
          .op = ir::Op::Matmul,
          .refusal = [&driver](const ir::Node& node) -> std::string {
            if (!is_floating(node.dtype())) return "it multiplies only floats";
            const double work =
                static_cast<double>(node.size()) * static_cast<double>(node.inputs[0]->shape()[2]);
            if (!is_large("vendor", node.dtype(), work, kLeastProduct))
              return "the product is small";
            if (node.dtype() == DType::BFloat16 && !driver.facts().has_tf32)
              return "this card has no tensor cores for bfloat16";
            return driver.library_refusal(Library::Matmul);
          },
          .make_kernel =
              [&driver](const backend::Task& task) {
                return std::make_unique<VendorKernel>(plan_product(driver, task), task);
              },
          .takes_strides = true,
          .takes_halves = true,
          .library_version = [&driver] { return driver.library_version(Library::Matmul); }};
}

backend::Implementation vendor_convolution(Driver& driver) {
  return {.name = "the vendor's convolution",
          .op = ir::Op::Convolution,
          .refusal = [&driver](const ir::Node& node) { return convolution_refusal(driver, node); },
          .make_kernel =
              [&driver](const backend::Task& task) {
                return std::make_unique<VendorKernel>(
                    driver.vendor_convolution(ir::convolution_of(*task.node)), task);
              },
          .takes_halves = true,
          .library_version = [&driver] { return driver.library_version(Library::Convolution); }};
}

}  // namespace tindra::gpu
