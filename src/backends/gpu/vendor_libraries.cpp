#include "backends/gpu/vendor_libraries.h"

#include <algorithm>
#include <numeric>

#include "core/float16.h"
#include "ir/builder.h"
#include "ir/convolution.h"
#include "ir/fourier.h"
#include "transforms/convolution_rules.h"
#include "transforms/windows.h"

namespace tindra::gpu {
namespace {

// Below these many multiply-adds our own kernel, with its epilogue, is as quick, and a library
// takes a part of a second to load.
constexpr double kLeastProduct = 1e8, kLeastConvolution = 1e9;
// Our kernels use no tensor cores, so for 16-bit floats a library pays sooner.
constexpr double k16BitFactor = 16;

class VendorKernel : public backend::Kernel {
 public:
  VendorKernel(std::shared_ptr<VendorPlan> plan, const backend::Task& task)
      : operands_(task.operands),
        result_(task.results[0]),
        size_(static_cast<int64_t>(itemsize(task.node->dtype()))),
        plan_(std::move(plan)) {
    scratch_bytes = plan_->workspace_bytes();
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    std::vector<backend::Address> operands;
    operands.reserve(operands_.size());
    for (const backend::Operand& x : operands_)
      operands.push_back(buffers[x.buffer] + x.offset * size_);
    plan_->launch(operands, buffers[result_], scratch);
  }

 private:
  std::vector<backend::Operand> operands_;
  int result_;
  int64_t size_;
  std::shared_ptr<VendorPlan> plan_;
};

bool is_large(DType dtype, double work, double least) {
  return work * (is_half(dtype) ? k16BitFactor : 1) >= least;
}

std::unique_ptr<VendorPlan> plan_product(Driver& driver, const backend::Task& task) {
  const ir::Node& node = *task.node;
  const Shape& shape = node.shape();
  const backend::Operand &a = task.operands[0], &b = task.operands[1];
  const int64_t bytes = std::gcd(std::gcd(a.offset, b.offset), task.operands.back().offset) *
                        static_cast<int64_t>(itemsize(node.dtype()));
  return driver.vendor_matmul(
      {node.dtype(), shape[0], shape[1], shape[2], node.inputs[0]->shape()[2], a.strides, b.strides,
       node.as<ir::Precision>().allows_tf32 && driver.properties().has_tf32,
       node.op == ir::Op::BiasedMatmul},
      static_cast<int>(std::gcd(bytes, 256)));
}

// With the same padding at both ends of each axis, and a larger or smaller input in place of the
// rest.
ir::Convolution evenly_padded(ir::Convolution form) {
  for (ir::ConvolutionAxis& a : form.axes) {
    // Up to a stride more at the end changes nothing.
    const int64_t after =
        std::clamp(a.padding, a.padding_after(), a.padding_after() + a.stride - 1);
    const int64_t even = std::clamp<int64_t>(std::min(a.padding, after), 0, a.span() - 1);
    a.space += a.padding + after - 2 * even;
    a.padding = even;
  }
  return form;
}

bool is_padded_evenly(const ir::Convolution& form) {
  const ir::Convolution even = evenly_padded(form);
  return std::ranges::all_of(
      std::array{&ir::ConvolutionAxis::space, &ir::ConvolutionAxis::padding},
      [&](auto which) { return form.extents(which) == even.extents(which); });
}

ir::Values pad_evenly(const ir::Value& node) {
  const ir::Convolution form = ir::convolution_of(*node), even = evenly_padded(form);
  const auto converted = [](ir::Value x, const ir::Convolution& from, const ir::Convolution& to) {
    for (int i = 0; i < ir::kSpatialAxes; ++i) {
      const int64_t before = from.axes[i].padding - to.axes[i].padding;
      x = transforms::padded(x, i + 1, before, to.axes[i].space - from.axes[i].space - before);
    }
    return x;
  };
  const ir::Value &first = node->inputs[0], &second = node->inputs[1];
  switch (form.gives) {
    case ir::Convolved::Output:
      return {ir::convolution(even, converted(first, form, even), second)};
    case ir::Convolved::Input: return {converted(ir::convolution(even, first, second), even, form)};
    default: return {ir::convolution(even, first, converted(second, form, even))};
  }
}

std::string convolution_refusal(Driver& driver, const ir::Node& node, bool wants_even) {
  const ir::Convolution form = ir::convolution_of(node);
  if (is_padded_evenly(form) != wants_even || !transforms::why_plain_convolution(node).empty())
    return backend::kNotItsKind;
  if (!is_large(form.dtype, form.multiply_adds(), kLeastConvolution))
    return "the convolution is small";
  if (std::string why = driver.library_refusal(Library::Convolution); !why.empty()) return why;
  try {
    if (driver.vendor_convolution(evenly_padded(form))) return "";
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "it has no method for this one that is exact and repeatable";
}

// The shapes of the operand and of the result that the library takes in place of the node's.
std::pair<Shape, Shape> whole_transform(const ir::Node& node) {
  const auto& form = node.as<ir::FourierForm>();
  const int64_t rows = node.shape()[0], half = form.length / 2 + 1;
  if (node.inputs[0]->shape()[2] == 1 && !form.is_inverse && node.shape()[1] <= half)
    return {{rows, form.length, 1}, {rows, half, 2}};
  return {{rows, form.length, 2}, {rows, form.length, 2}};
}

std::string fourier_refusal(Driver& driver, const ir::Node& node, bool wants_whole) {
  const auto& form = node.as<ir::FourierForm>();
  const bool is_whole =
      form.scale == 1 && whole_transform(node) == std::pair(node.inputs[0]->shape(), node.shape());
  if (is_whole != wants_whole) return backend::kNotItsKind;
  if (form.length < 16 || node.shape()[0] * form.length < 1 << 18) return "the transform is small";
  return driver.library_refusal(Library::Fourier);
}

ir::Values as_whole_transform(const ir::Value& node) {
  const auto& form = node->as<ir::FourierForm>();
  const auto [from, to] = whole_transform(*node);
  ir::Value x = node->inputs[0];
  for (const int axis : {1, 2}) x = transforms::padded(x, axis, 0, from[axis] - x->shape()[axis]);
  const ir::Value y = ir::slice(ir::fourier_transform(x, {form.length, form.is_inverse}, to[1], 2),
                                {0, 0, 0}, {1, 1, 1}, node->shape());
  return {ir::binary(ir::Op::Mul, y, ir::like(y, form.scale))};
}

}  // namespace

backend::Implementation fourier_for_vendor(Driver& driver) {
  return {
      .name = "a whole transform, for the vendor's",
      .op = ir::Op::Fourier,
      .refusal = [&driver](const ir::Node& node) { return fourier_refusal(driver, node, false); },
      .expand = as_whole_transform};
}

backend::Implementation vendor_fourier(Driver& driver) {
  return {
      .name = "the vendor's Fourier transform",
      .op = ir::Op::Fourier,
      .refusal = [&driver](const ir::Node& node) { return fourier_refusal(driver, node, true); },
      .make_kernel = [&driver](const backend::Task& task) { return driver.vendor_kernel(task); },
      .library_version = [&driver] { return driver.library_version(Library::Fourier); }};
}

backend::Implementation vendor_matmul(Driver& driver) {
  return {.name = "the vendor's matmul",
          .op = ir::Op::Matmul,
          .refusal = [&driver](const ir::Node& node) -> std::string {
            if (!is_floating(node.dtype())) return "it multiplies only floats";
            const double work =
                static_cast<double>(node.size()) * static_cast<double>(node.inputs[0]->shape()[2]);
            if (!is_large(node.dtype(), work, kLeastProduct)) return "the product is small";
            if (node.dtype() == DType::BFloat16 && !driver.properties().has_tf32)
              return "this card has no tensor cores for bfloat16";
            return driver.library_refusal(Library::Matmul);
          },
          .make_kernel =
              [&driver](const backend::Task& task) {
                return std::make_unique<VendorKernel>(plan_product(driver, task), task);
              },
          .takes_strides = true,
          .takes_16_bits = true,
          .library_version = [&driver] { return driver.library_version(Library::Matmul); }};
}

// It keeps the plain product's name, so that the two are switched off together.
backend::Implementation vendor_biased_matmul(Driver& driver) {
  backend::Implementation biased = vendor_matmul(driver);
  biased.op = ir::Op::BiasedMatmul;
  biased.refusal = [plain = biased.refusal](const ir::Node& node) -> std::string {
    // cuBLAS has kernels with a bias for every ordinary shape, but not for all.
    constexpr int64_t kMostRows = 1 << 20;
    const Shape& shape = node.shape();
    const bool is_ordinary = shape[0] == 1 && shape[1] > 1 && shape[1] <= kMostRows &&
                             shape[2] % 8 == 0 && node.inputs[0]->shape()[2] % 8 == 0;
    return is_ordinary ? plain(node) : backend::kNotItsKind;
  };
  return biased;
}

// Given uneven padding, cuDNN 9.19 returns wrong float32 filter gradients, with no error.
backend::Implementation even_padding(Driver& driver) {
  return {.name = "even padding, for the vendor's convolution",
          .op = ir::Op::Convolution,
          .refusal =
              [&driver](const ir::Node& node) { return convolution_refusal(driver, node, false); },
          .expand = pad_evenly,
          .takes_16_bits = true};
}

backend::Implementation vendor_convolution(Driver& driver) {
  return {.name = "the vendor's convolution",
          .op = ir::Op::Convolution,
          .refusal =
              [&driver](const ir::Node& node) { return convolution_refusal(driver, node, true); },
          .make_kernel =
              [&driver](const backend::Task& task) {
                return std::make_unique<VendorKernel>(
                    driver.vendor_convolution(ir::convolution_of(*task.node)), task);
              },
          .takes_16_bits = true,
          .library_version = [&driver] { return driver.library_version(Library::Convolution); }};
}

}  // namespace tindra::gpu
