// The fused sweeps against the recurrence's definition, which tests/keras compares with NumPy.
#include "support/decompositions.h"
#include "support/devices.h"
#include "support/messages.h"

namespace tindra {
namespace {

using testing::by_decomposition;
using testing::is_close;
using testing::throws_saying;
using testing::values_of;

struct Case {
  bool is_lstm;
  int64_t batch, steps, features, units;
  bool go_backwards, zero_output_for_mask, uses_sequence;
  nn::GateFunction activation;
};

class Recurrent : public testing::OnEveryDevice {
 protected:
  Arrays arguments(const Case& c) {
    const int64_t width = (c.is_lstm ? 4 : 3) * c.units;
    Arrays all{noise({c.batch, c.steps, c.features}), noise({c.features, width}, 0.5),
               noise({c.units, width}, 1 / std::sqrt(c.units)),
               noise(c.is_lstm ? Shape{width} : Shape{2, width})};
    for (int i = 0; i <= c.is_lstm; ++i) all.push_back(noise({c.batch, c.units}));
    return all;
  }

  // A loss that depends on every result. Rows are full, empty, and then padded or full of holes.
  Function loss(const Case& c) {
    const Array row = reshape(arange(0, c.batch), {c.batch, 1});
    const Array mask = (row == 0) | ((row != 1) & (noise({c.batch, c.steps}) > -0.3));
    evaluate({mask});
    return [c, mask](const Arrays& a) {
      const auto result =
          (c.is_lstm ? nn::lstm : nn::gru)(a[0], {a[1], a[2], a[3]},
                                           {mask, Arrays(a.begin() + 4, a.end()), c.go_backwards,
                                            c.zero_output_for_mask, c.activation});
      const Array total = sum(sin(result.output) + cos(result.state.back()));
      return Arrays{c.uses_sequence ? total + sum(sin(result.sequence + 1)) : total};
    };
  }

  static nn::RecurrentResult lstm(const Arrays& a, const nn::RecurrentOptions& options) {
    return nn::lstm(a[0], {a[1], a[2], a[3]}, options);
  }

  void check(const Case& c) {
    const Arrays given = arguments(c);
    const Function f = loss(c);
    Differentiated fused = value_and_grad(f, given);
    fused.gradients.push_back(fused.values[0]);
    const Arrays plain = by_decomposition(fused.gradients);
    evaluate(fused.gradients);
    evaluate(plain);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      EXPECT_TRUE(is_close(values_of(fused.gradients[i]), values_of(plain[i]))) << "result " << i;
    }
    // With no gradient there is no tape.
    EXPECT_TRUE(is_close(values_of(f(given)[0]), values_of(plain.back())));
  }
};
TINDRA_ON_EVERY_DEVICE(Recurrent);

TEST_P(Recurrent, LstmWithManyRows) { check({true, 131, 9, 3, 5, false, false, true}); }
TEST_P(Recurrent, GruBackwardsWithZeroOutputs) { check({false, 4, 70, 17, 6, true, true, true}); }
TEST_P(Recurrent, LstmWiderThanTheRegisters) { check({true, 3, 4, 2, 130, true, false, false}); }
TEST_P(Recurrent, GruOfOneUnit) { check({false, 1, 1, 1, 1, false, false, false}); }

TEST_P(Recurrent, ActivationsThatBranch) {
  check({true, 4, 5, 2, 3, false, false, true,
         [](const Array& x) { return where(x > 0, x, x * 0.1); }});
}

TEST_P(Recurrent, SecondDerivativeMatchesADifferenceOfGradients) {
  const Case c{false, 3, 4, 2, 3, false, false, true};
  const Arrays given = arguments(c);
  const Function f = loss(c);
  const auto slope = [&](const Arrays& scale) {
    Arrays scaled = given;
    scaled[2] = given[2] * scale[0];
    return Arrays{sum(value_and_grad(f, scaled).gradients[1])};
  };
  const auto at = [](double scale) { return Arrays{Array(std::vector{scale}, {})}; };
  const double difference = (slope(at(1 + 1e-6))[0] - slope(at(1 - 1e-6))[0]).item<double>() / 2e-6;
  EXPECT_TRUE(is_close(values_of(grad(slope)(at(1))[0]), {difference}, 1e-6));
}

TEST_P(Recurrent, IsFusedAndSaysSo) {
  const Case c{true, 2, 3, 2, 3, false, false, false};
  const std::string text = jit(grad(loss(c))).explain(arguments(c));
  EXPECT_NE(text.find("recurrence_grad of 3 units, 4 gates, 2 rows and 3 steps, skipping masked "
                      "ones: fused recurrence"),
            text.npos)
      << text;
  // The value and the gradient share one forward sweep.
  const char* forward = GetParam() == std::string("cpu") ? "forward sweep" : "sweep: forward";
  EXPECT_NE(text.find(forward), text.npos) << text;
  EXPECT_EQ(text.find(forward), text.rfind(forward)) << text;
}

TEST_P(Recurrent, LengthsAreAMaskOfEachRowsFirstSteps) {
  const Arrays given = arguments({true, 3, 4, 2, 3});
  const Array lengths(std::vector{4, 0, 2}, {3});
  const Array mask = arange(0, 4) < reshape(lengths, {3, 1});
  for (const bool backwards : {false, true}) {
    const auto got = lstm(given, {.go_backwards = backwards, .lengths = lengths});
    const auto expected = lstm(given, {.mask = mask, .go_backwards = backwards});
    EXPECT_TRUE(is_close(values_of(got.sequence), values_of(expected.sequence)));
    EXPECT_TRUE(is_close(values_of(got.state[1]), values_of(expected.state[1])));
  }
}

TEST_P(Recurrent, ALengthOutOfRangeIsAnIndexError) {
  const Arrays given = arguments({true, 3, 4, 2, 3});
  for (const int length : {5, -1}) {
    const Array lengths(std::vector{4, length, 2}, {3});
    EXPECT_TRUE(
        throws_saying<IndexError>([&] { values_of(lstm(given, {.lengths = lengths}).sequence); },
                                  {"lstm: a length is not from 0", std::to_string(length)}));
  }
}

TEST_P(Recurrent, LengthsAreOneIntegerForEachRowAndExcludeAMask) {
  const Arrays given = arguments({true, 3, 4, 2, 3});
  const Array lengths = zeros({3}, DType::Int32);
  EXPECT_TRUE(throws_saying<ValueError>(
      [&] {
        lstm(given, {.mask = zeros({3, 4}, DType::Bool), .lengths = lengths});
      },
      {"both a mask and lengths"}));
  EXPECT_TRUE(throws_saying<TypeError>([&] { lstm(given, {.lengths = zeros({3})}); },
                                       {"lengths of float32", "integers"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { lstm(given, {.lengths = zeros({4}, DType::Int32)}); },
                                        {"lengths of shape (4,)", "(3,)"}));
}

TEST_P(Recurrent, TimeMajorSwapsTheAxesOfInputsMaskAndSequence) {
  Arrays given = arguments({true, 3, 4, 2, 3});
  const Array lengths(std::vector{4, 0, 2}, {3});
  const Array mask = arange(0, 4) < reshape(lengths, {3, 1});
  const Array expected = moveaxis(lstm(given, {.mask = mask, .go_backwards = true}).sequence, 0, 1);
  given[0] = moveaxis(given[0], 0, 1);
  for (nn::RecurrentOptions options :
       {nn::RecurrentOptions{.mask = moveaxis(mask, 0, 1)}, {.lengths = lengths}}) {
    options.go_backwards = options.time_major = true;
    const Array got = lstm(given, options).sequence;
    EXPECT_EQ(got.shape(), (Shape{4, 3, 3}));
    EXPECT_TRUE(is_close(values_of(got), values_of(expected)));
  }
}

TEST_P(Recurrent, AnActivationThatMixesUnitsIsALoopThatSaysWhy) {
  const Arrays given = arguments({true, 2, 3, 2, 3});
  const nn::GateFunction mix = [](const Array& x) { return tanh(flip(x, 1)); };
  const Compiled f = jit([&](const Arrays& a) { return lstm(a, {.activation = mix}).state; });
  const std::string text = f.explain(given);
  EXPECT_NE(text.find("not fused, because its state goes through a slice"), text.npos) << text;

  Array h = zeros({2, 3}, DType::Float64), c = h;
  for (const Array& x : split(given[0], 3, 1)) {
    const Arrays z =
        split(matmul(reshape(x, {2, 2}), given[1]) + matmul(h, given[2]) + given[3], 4, 1);
    c = nn::sigmoid(z[1]) * c + nn::sigmoid(z[0]) * mix(z[2]);
    h = nn::sigmoid(z[3]) * mix(c);
  }
  EXPECT_TRUE(is_close(values_of(f(given)[0]), values_of(h)));
}

// In a process of its own, because a process gives each warning once.
TEST(RecurrentDeathTest, ALoopWarnsWithItsReason) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    const DeviceScope cpu(Device("cpu"));
    const nn::GateFunction mix = [](const Array& x) { return flip(x, 1); };
    evaluate(nn::gru(ones({2, 3, 2}), {ones({2, 9}), ones({3, 9})}, {.activation = mix}).state);
    std::_Exit(0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0),
              "runs as a loop of small kernels.*because its state .* not element-wise");
}

}  // namespace
}  // namespace tindra
