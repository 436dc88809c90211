// How the transforms read in C++. The Python tests check them on every device.
#include <gtest/gtest.h>

#include "tindra/tindra.h"

namespace tindra {
namespace {

using Doubles = std::vector<double>;

class Transforms : public ::testing::Test {
 protected:
  DeviceScope device_{Device("cpu")};
  DefaultFloatScope precision_{DType::Float64};
  Array x_ = arange(1.0, 4.0);
};

TEST_F(Transforms, VmapSharesTheArgumentsThatHaveNoAxis) {
  const Function scaled = [](const Arrays& a) { return Arrays{a[0] * sum(a[1]), sum(a[1])}; };
  const Arrays results = vmap(scaled, {0, std::nullopt}, {0, std::nullopt})({x_, x_});
  EXPECT_EQ(results[0].to_vector<double>(), (Doubles{6, 12, 18}));
  EXPECT_EQ(results[1].item<double>(), 6);
  EXPECT_THROW(vmap(scaled, {0, 0, 0})({x_, x_}), ValueError);
}

TEST_F(Transforms, ACustomRuleReplacesTheDerivative) {
  const Function rounded =
      custom_vjp([](const Arrays& a) { return Arrays{round(a[0])}; },
                 [](const Arrays& a, const Arrays& g) { return Arrays{g[0] * a[0]}; });
  EXPECT_EQ(vmap(grad(rounded))({x_})[0].to_vector<double>(), (Doubles{1, 2, 3}));
}

TEST_F(Transforms, TangentsGoThroughALoopWithNoBound) {
  const Function doubled = [](const Arrays& start) {
    return while_loop([](const Arrays& a) { return a[0] < 5; },
                      [](const Arrays& a) { return Arrays{a[0] * 2}; }, start);
  };
  const Linearised result = jvp(vmap(doubled), {x_}, {ones({3})});
  EXPECT_EQ(result.values[0].to_vector<double>(), (Doubles{8, 8, 6}));
  EXPECT_EQ(result.tangents[0].to_vector<double>(), (Doubles{8, 4, 2}));
  EXPECT_THROW(grad(doubled)({asarray(1.0)}), UnsupportedError);
}

TEST_F(Transforms, DLPackGoesBothWays) {
  EXPECT_EQ(from_dlpack(to_dlpack(x_)).to_vector<double>(), (Doubles{1, 2, 3}));
  EXPECT_EQ(from_dlpack(to_legacy_dlpack(sort(-x_))).to_vector<double>(), (Doubles{-3, -2, -1}));
}

}  // namespace
}  // namespace tindra
