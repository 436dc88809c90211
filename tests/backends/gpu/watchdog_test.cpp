// A card with a watchdog, imitated on OpenCL with a limit so short that small work passes it.
#include <gtest/gtest.h>

#include "backends/gpu/device.h"
#include "backends/gpu/driver_kinds.h"
#include "core/vectors.h"
#include "runtime/executable.h"
#include "runtime/explain.h"
#include "support/devices.h"
#include "support/driver_with_properties.h"

namespace tindra::gpu {
namespace {

class Watchdog : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      auto real = kOpenClKind.open(0);
      backend::DeviceProperties properties = real->properties();
      properties.multiprocessors = 2;
      properties.watchdog = 1e-5;
      device_ = make_device(
          std::make_unique<testing::DriverWithProperties>(std::move(real), std::move(properties)));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  DeviceScope cpu_{Device("cpu")};
  std::unique_ptr<GpuDevice> device_;
};

TEST_F(Watchdog, ALongProductTakesSeveralLaunches) {
  constexpr int64_t kRows = 2000, kSide = 40;
  const Array a = placeholder({kRows, kSide}, DType::Float32);
  const Array b = placeholder({kSide, kSide}, DType::Float32);
  runtime::Executable program({nodes_of({a, b}), nodes_of({matmul(a, b)})}, {}, *device_);
  device_->finish_preparing();
  program.load();
  EXPECT_GT(program.launches(), 1);

  std::vector<float> x(kRows * kSide), got(x.size(), NAN);
  for (int64_t i = 0; i < std::ssize(x); ++i) x[i] = static_cast<float>(i % 23);
  backend::Queue& queue = device_->queue();
  const int64_t bytes = 4 * std::ssize(x);
  std::vector<backend::Address> buffers;
  for (const auto* values : {&x, &x, &got, &got}) {
    buffers.push_back({queue.allocate(std::max(bytes, program.arena_bytes()))});
    queue.upload(buffers.back(), values->data(), bytes);
  }
  program.launch(program.bind(part(buffers, 0, 3), buffers[3]), buffers[3]);
  queue.download(got.data(), buffers[2], bytes);
  for (const backend::Address& buffer : buffers) queue.release(buffer.base);
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    float expected = 0;
    for (int64_t k = 0; k < kSide; ++k) expected += x[i - i % kSide + k] * x[k * kSide + i % kSide];
    ASSERT_EQ(got[i], expected) << i;
  }
}

TEST_F(Watchdog, ALongRecurrenceHasLaunchesAtEachStep) {
  const auto plan = [&](int64_t steps) {
    Arrays x;
    for (const Shape& shape : {Shape{2, steps, 3}, {3, 16}, {4, 16}, {16}})
      x.push_back(placeholder(shape, DType::Float32));
    const Array sequence = nn::lstm(x[0], {x[1], x[2], x[3]}).sequence;
    const runtime::Executable program({nodes_of(x), nodes_of({sequence})}, {}, *device_);
    return runtime::explain("", program, {}).details;
  };
  EXPECT_EQ(plan(2).find("watchdog"), std::string::npos);
  EXPECT_NE(plan(50).find("might trip the card's watchdog"), std::string::npos);
  EXPECT_NE(plan(50).find("with launches at each step"), std::string::npos);
}

}  // namespace
}  // namespace tindra::gpu
