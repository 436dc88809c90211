// Running a test on every back end, and comparing arrays.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <optional>
#include <random>

#include "tindra/tindra.h"

namespace tindra::testing {

// Its tests run on each device that this machine has, and are skipped with the reason on the rest.
class OnEveryDevice : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      scope_.emplace(Device(GetParam()));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override { scope_.reset(); }

  // Standard normal float64 values, times `scale`.
  Array noise(const Shape& shape, double scale = 1) {
    std::vector<double> values(zeros(shape).size());
    for (double& value : values) value = std::normal_distribution(0.0, scale)(generator_);
    return {values, shape};
  }

 private:
  std::optional<DeviceScope> scope_;
  std::mt19937 generator_{7};
};

#define TINDRA_ON_EVERY_DEVICE(suite)                                             \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::Values("cpu", "opencl", "cuda"), \
                           [](const auto& test) { return std::string(test.param); })

inline ::testing::AssertionResult is_close(const std::vector<double>& got,
                                           const std::vector<double>& expected,
                                           double tolerance = 1e-10) {
  if (got.size() != expected.size()) return ::testing::AssertionFailure() << "the sizes differ";
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])))) {
      return ::testing::AssertionFailure()
             << "element " << i << " is " << got[i] << ", expected " << expected[i];
    }
  }
  return ::testing::AssertionSuccess();
}

inline std::vector<double> values_of(const Array& x) { return x.to_vector<double>(); }

}  // namespace tindra::testing
