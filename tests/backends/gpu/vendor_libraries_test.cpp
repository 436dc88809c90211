// A vendor's library that cannot plan, on a stand-in above OpenCL.
#include <gtest/gtest.h>

#include "array/access.h"
#include "array/contexts.h"
#include "array/self_check.h"
#include "support/driver_with_properties.h"
#include "tindra/tindra.h"

namespace tindra::gpu {
namespace {

class DriverThatCannotPlan : public testing::DriverWithProperties {
 public:
  using DriverWithProperties::DriverWithProperties;

  std::string library_refusal(Library /*library*/) override { return ""; }
  std::unique_ptr<VendorPlan> vendor_matmul(const MatmulShape& /*shape*/,
                                            int /*alignment*/) override {
    ++plans;
    throw DeviceError("it has no algorithm");
  }

  int plans = 0;
};

enum class FirstToAsk : std::uint8_t { UncheckedProgram, Program, SelfCheck };

class VendorLibrary : public ::testing::TestWithParam<FirstToAsk> {};

TEST_P(VendorLibrary, ThatCannotPlanGivesWayToOurKernel) {
  std::unique_ptr<Driver> real;
  try {
    real = kOpenClKind.open(0);
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const backend::DeviceProperties properties = real->properties();
  auto driver = std::make_unique<DriverThatCannotPlan>(std::move(real), properties);
  const int& plans = driver->plans;
  std::unique_ptr<GpuDevice> owner = make_device(std::move(driver));
  GpuDevice& device = *owner;
  if (GetParam() != FirstToAsk::UncheckedProgram) {
    ASSERT_EQ(health::self_check(device, kOpenClKind.about(0)), "");
  }
  if (GetParam() == FirstToAsk::SelfCheck) {
    const auto& all = device.implementations();
    device.validate(*std::ranges::find(all, "the vendor's matmul", &backend::Implementation::name),
                    DType::Float16);
  }
  const DeviceScope scope(detail::Access::device(add_device(std::move(owner))));

  // The library takes 16-bit products from this size on.
  constexpr std::int64_t kSize = 200;
  std::vector<float> values(kSize * kSize);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 3) - 1;
  const Array a = astype(Array(values, {kSize, kSize}), DType::Float16);
  const std::vector<float> product = astype(matmul(a, a), DType::Float32).to_vector<float>();
  for (std::int64_t i = 0; i < kSize * kSize; i += 97) {
    float expected = 0;
    for (std::int64_t k = 0; k < kSize; ++k)
      expected += values[i / kSize * kSize + k] * values[k * kSize + i % kSize];
    ASSERT_EQ(product[i], expected) << i;
  }
  EXPECT_EQ(plans, 1);
  EXPECT_EQ(device.disabled,
            (decltype(device.disabled){{"the vendor's matmul", "it has no algorithm"}}));
}

INSTANTIATE_TEST_SUITE_P(Asked, VendorLibrary,
                         ::testing::Values(FirstToAsk::UncheckedProgram, FirstToAsk::Program,
                                           FirstToAsk::SelfCheck));

}  // namespace
}  // namespace tindra::gpu
