// The kernels of linear algebra compile for an older AMD card, and fit its registers.
#include "support/linalg.h"

#include "backends/gpu/device.h"
#include "backends/gpu/hip/hiprtc.h"
#include "runtime/executable.h"
#include "support/cardless_driver.h"

namespace tindra::gpu {
namespace {

TEST(HipLinalg, KernelsDoNotSpill) {
  std::optional<hip::Hiprtc> compiler;
  try {
    compiler.emplace("gfx803");
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const auto compile = [&](const std::string& source) {
    std::string code = compiler->compile(source);
    for (const hip::KernelUse& kernel : compiler->comgr().kernels_of(code))
      EXPECT_EQ(kernel.scratch_bytes, 0) << kernel.name;
    return code;
  };
  const backend::DeviceProperties properties{
      .multiprocessors = 36, .max_block_threads = 1024, .shared_bytes = 64 << 10};
  const auto device = make_device(testing::cardless_driver(properties, Language::Hip, compile));
  const runtime::Executable executable(testing::graph_of(testing::eliminations(2, 64, 64)), {},
                                       *device);
  EXPECT_GE(device->finish_preparing(), 2);
}

}  // namespace
}  // namespace tindra::gpu
