// The kernels that only NVIDIA's later cards get compile, in both of their forms.
#include <gtest/gtest.h>

#include "array/access.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/device.h"
#include "runtime/executable.h"
#include "support/cardless_driver.h"
#include "tindra/tindra.h"

namespace tindra::gpu {
namespace {

class TensorCoreKernels : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    try {
      const auto nvrtc = std::make_shared<cuda::Nvrtc>(cuda::Target{GetParam(), 13});
      const backend::DeviceProperties card{.name = "cuda:0",
                                           .launch_cost = 1 << 20,
                                           .multiprocessors = is_hopper() ? 132 : 108,
                                           .warp_width = 32,
                                           .max_block_threads = 1024,
                                           .shared_bytes = 48 << 10,
                                           .more_shared_bytes = (is_hopper() ? 179 : 115) << 10,
                                           .registers_per_block = 64 << 10,
                                           .registers_per_thread = 255,
                                           .runs_blocks_together = true,
                                           .starts_kernels_early = is_hopper(),
                                           .has_clusters = is_hopper(),
                                           .has_tf32 = true,
                                           .splits_float32 = is_hopper()
                                                                 ? backend::TensorCores::WarpGroup
                                                                 : backend::TensorCores::Warp};
      device_ = make_device(
          testing::cardless_driver(card, Language::Cuda, [this, nvrtc](const std::string& source) {
            sources_ += source;
            return nvrtc->compile(source);
          }));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  static bool is_hopper() { return GetParam() == 90; }

  // Compiles the gradients of the sum of the squares of `f`, and returns how each task is done.
  std::string methods_of(const std::vector<Shape>& shapes,
                         const std::function<Array(const Arrays&)>& f,
                         DType dtype = DType::Float32) {
    Arrays inputs;
    for (const Shape& shape : shapes) inputs.push_back(placeholder(shape, dtype));
    const Arrays slopes = grad([&](const Arrays& x) { return Arrays{sum(square(f(x)))}; })(inputs);
    const runtime::Executable executable({nodes_of(inputs), nodes_of(slopes)}, {}, *device_);
    EXPECT_GT(device_->finish_preparing(), 0);
    std::string methods;
    for (const auto& launch : executable.launch_list())
      for (const backend::Part& part : launch.parts) methods += part.method + '\n';
    return methods;
  }

  [[nodiscard]] bool took_the_cards_form() const {
    return sources_.find(is_hopper() ? "#if 1\n  const u64 described"
                                     : "#if 0\n  const u64 described") != sources_.npos;
  }

  std::unique_ptr<backend::Device> device_;
  std::string sources_;
};

TEST_P(TensorCoreKernels, Convolutions) {
  const std::string methods = methods_of(
      {{64, 14, 14, 256}, {3, 3, 256, 256}},
      [](const Arrays& x) { return nn::conv(x[0], x[1], {.padding = {nn::Padding::Rule::Same}}); });
  EXPECT_TRUE(took_the_cards_form());
  EXPECT_NE(methods.find("tiles on tensor cores"), methods.npos) << methods;
  EXPECT_EQ(methods.find("shared out") != methods.npos, is_hopper()) << methods;
}

TEST_P(TensorCoreKernels, RecurrencesAndUnalignedProducts) {
  const std::string methods =
      methods_of({{64, 51, 33}, {33, 1000}, {250, 1000}}, [](const Arrays& x) {
        return nn::lstm(x[0], {x[1], x[2]}).sequence;
      });
  EXPECT_TRUE(took_the_cards_form());
  EXPECT_NE(methods.find("tiles on tensor cores"), methods.npos) << methods;
  EXPECT_NE(methods.find("blocks, on tensor cores"), methods.npos) << methods;
}

TEST_P(TensorCoreKernels, AttentionWithDropout) {
  const std::string methods = methods_of({{2, 100, 3, 16}}, [](const Arrays& x) {
    return nn::attention(x[0], x[0], x[0], {.dropout = 0.5, .seed = zeros({2}, DType::UInt32)});
  });
  EXPECT_NE(methods.find("on tensor cores, split"), methods.npos) << methods;
}

TEST_P(TensorCoreKernels, SixteenBitProductsAndAttention) {
  const std::string methods = methods_of(
      {{8, 200, 4, 64}, {256, 512}},
      [](const Arrays& x) {
        const Array attended = nn::attention(x[0], x[0], x[0], {.is_causal = true});
        return tanh(matmul(reshape(attended, {1600, 256}), x[1]));
      },
      DType::BFloat16);
  EXPECT_NE(methods.find("for keys and values"), methods.npos) << methods;
  EXPECT_EQ(methods.find("tiles on tensor cores") != methods.npos, is_hopper()) << methods;
}

TEST_P(TensorCoreKernels, AVectorTimesWeightsTakesClustersOnHopper) {
  methods_of({{1, 2048}, {2048, 512}}, [](const Arrays& x) { return matmul(x[0], x[1]); });
  EXPECT_EQ(sources_.find("CLUSTER(8)") != sources_.npos, is_hopper());
}

INSTANTIATE_TEST_SUITE_P(ForSm, TensorCoreKernels, ::testing::Values(80, 90),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tindra::gpu
