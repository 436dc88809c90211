// The kernels of large recurrences fit AMD's older cards. test_cli_kernels.py has the workloads'.
#include "array/access.h"
#include "backends/gpu/device.h"
#include "backends/gpu/hip/hiprtc.h"
#include "backends/gpu/hip/targets.h"
#include "core/text.h"
#include "core/vectors.h"
#include "runtime/executable.h"
#include "support/cardless_driver.h"

#include "tindra/tindra.h"

namespace tindra::gpu {
namespace {

using hip::KernelUse;

class HipKernels : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      compiler_ = std::make_unique<hip::Hiprtc>(GetParam());
    } catch (const DeviceError& error) {
      GTEST_SKIP() << "hiprtc is missing (libamdhip64-dev on Debian): " << error.what();
    }
  }

  std::vector<KernelUse> compile(const Arrays& parameters, const Arrays& results) {
    std::vector<KernelUse> kernels;
    const auto device = make_device(
        testing::cardless_driver(properties_, Language::Hip, [&](const std::string& source) {
          std::string code = compiler_->compile(source);
          extend(kernels, compiler_->comgr().kernels_of(code));
          return code;
        }));
    const runtime::Executable executable({nodes_of(parameters), nodes_of(results)}, {}, *device);
    device->finish_preparing();
    return kernels;
  }

  // An embedding, a masked layer, and a step of gradient descent.
  std::vector<KernelUse> compile_training_step(bool is_lstm, int64_t units) {
    const int64_t width = (is_lstm ? 4 : 3) * units;
    const Array ids = placeholder({128, 2384}, DType::Int32);
    Arrays weights;
    for (const Shape& shape : {Shape{23472, 32}, Shape{32, width}, Shape{units, width},
                               is_lstm ? Shape{width} : Shape{2, width}})
      weights.push_back(placeholder(shape, DType::Float32));
    Arrays updated = grad([&](const Arrays& w) {
      const auto layer = is_lstm ? nn::lstm : nn::gru;
      return Arrays{mean(layer(take(w[0], ids, 0), {w[1], w[2], w[3]}, {.mask = ids != 0}).output)};
    })(weights);
    for (std::size_t i = 0; i < weights.size(); ++i) updated[i] = weights[i] - 0.01 * updated[i];
    weights.push_back(ids);
    return compile(weights, updated);
  }

  void expect_to_fit(const KernelUse& k) const {
    SCOPED_TRACE(k.name);
    EXPECT_EQ(k.vector_spills, 0);
    EXPECT_EQ(k.scalar_spills, 0);
    EXPECT_EQ(k.scratch_bytes, 0);
    EXPECT_LE(k.vector_registers, properties_.registers_per_thread);
    // Wavefronts are dealt to four SIMDs, which give out registers in fours.
    EXPECT_LE(round_up(k.vector_registers, 4) * round_up(k.threads, 4 * properties_.warp_width),
              properties_.registers_per_block);
    EXPECT_LE(k.shared_bytes, properties_.shared_bytes);
  }

  // `sweep` is the label of the template that both passes should take.
  void check_training_step(bool is_lstm, int64_t units, std::string_view sweep) {
    std::string names;
    for (const KernelUse& kernel : compile_training_step(is_lstm, units)) {
      expect_to_fit(kernel);
      names += kernel.name + ' ';
    }
    for (const std::string& label :
         {cat("forward_", sweep), cat("backward_", sweep), cat("matmul")})
      EXPECT_NE(names.find(label), names.npos) << label << " is not among " << names;
  }

 private:
  backend::DeviceProperties properties_ = hip::properties_of_target(GetParam());
  std::unique_ptr<hip::Hiprtc> compiler_;
};

// A Radeon RX 580 and a Radeon VII.
INSTANTIATE_TEST_SUITE_P(For, HipKernels, ::testing::Values("gfx803", "gfx906"),
                         [](const auto& test) { return test.param; });

TEST_P(HipKernels, LstmOnTheGridDoesNotSpill) { check_training_step(true, 1024, "grid_sweep"); }
TEST_P(HipKernels, GruOnTheGridDoesNotSpill) { check_training_step(false, 1024, "grid_sweep"); }

TEST_P(HipKernels, RunningTotalsDoNotSpill) {
  const Array x = placeholder({30'000'000}, DType::Float32);
  const std::vector<KernelUse> kernels = compile({x}, {cumulative_sum(x)});
  EXPECT_EQ(kernels.size(), 2);
  for (const KernelUse& kernel : kernels) expect_to_fit(kernel);
}

}  // namespace
}  // namespace tindra::gpu
