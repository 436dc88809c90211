// How the operations read in C++. tests/support/operation_table.py checks their values on every
// device.
#include <gtest/gtest.h>

#include <complex>

#include "tindra/tindra.h"

namespace tindra {
namespace {

using Floats = std::vector<float>;

class Ops : public ::testing::Test {
 protected:
  DeviceScope scope_{Device("cpu")};
  Array x_{Floats{1, 2, 3, 4, 5, 6}, {2, 3}};
};

TEST_F(Ops, NumbersAreWeak) {
  const Array bytes = ones({2}, DType::UInt8);
  EXPECT_EQ((x_ * 0.5).dtype(), DType::Float32);
  EXPECT_EQ((std::int64_t{3} + bytes).dtype(), DType::UInt8);
  EXPECT_EQ((bytes / 2).to_vector<float>(), (Floats{0.5, 0.5}));
  EXPECT_EQ(asarray(UINT64_MAX).item<std::uint64_t>(), UINT64_MAX);
  EXPECT_THROW(bytes + 256, ValueError);
}

TEST_F(Ops, ComplexNumbersAreTheStandardLibrarys) {
  using Complex = std::complex<float>;
  const Array z(std::vector<Complex>{{1, 2}, {3, -4}}, {2});
  EXPECT_EQ((z * std::complex(0.0, 1.0)).to_vector<Complex>(),
            (std::vector<Complex>{{-2, 1}, {4, 3}}));
  EXPECT_EQ(sum(make_complex(x_, 1)).item<Complex>(), Complex(21, 6));
  EXPECT_THROW(max(z), TypeError);
}

TEST_F(Ops, OperatorsAreElementWise) {
  EXPECT_EQ(where((x_ > 2) & (x_ != 5), -x_ % 4, 9).to_vector<float>(), (Floats{9, 9, 1, 0, 9, 2}));
}

TEST_F(Ops, AxesAreOneSeveralOrAll) {
  EXPECT_EQ(sum(x_).item<float>(), 21);
  EXPECT_EQ(sum(x_, 0).to_vector<float>(), (Floats{5, 7, 9}));
  EXPECT_EQ(sum(x_, {-1}).to_vector<float>(), (Floats{6, 15}));
  EXPECT_EQ(max(x_, {0, 1}, true).shape(), (Shape{1, 1}));
  EXPECT_EQ(min(x_, {}, true).shape(), (Shape{1, 1}));
  EXPECT_EQ(squeeze(expand_dims(x_, {0, -1})).shape(), x_.shape());
}

TEST_F(Ops, Subscripts) {
  EXPECT_EQ(subscript(x_, {-1, Slice{.step = -2}}).to_vector<float>(), (Floats{6, 4}));
  EXPECT_EQ(subscript(x_, {NewAxis{}, Ellipsis{}, arange(0, 2)}).shape(), (Shape{1, 2, 2}));
  EXPECT_THROW(static_cast<void>(take(x_, asarray(3), 1).to_vector<float>()), IndexError);
}

TEST_F(Ops, AClassifierLearns) {
  const Array inputs = random::normal(1, {64, 4});
  const Array labels = argmax(inputs, -1);
  const Variable weights(zeros({4, 4}));
  const auto loss = [&] {
    return Arrays{
        mean(nn::sparse_categorical_cross_entropy(matmul(inputs, weights.value()), labels))};
  };
  const Compiled step = jit([&](const Arrays&) {
    const auto [values, gradients] = value_and_grad(loss, Variables{weights});
    weights.assign(weights.value() - gradients[0]);
    return values;
  });
  EXPECT_NEAR(step({})[0].item<float>(), 1.3862944, 1e-5);  // log(4)
  EXPECT_LT(step.repeat({}, 300)[0].item<float>(), 0.25);
}

}  // namespace
}  // namespace tindra
