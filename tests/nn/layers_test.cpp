// Noise, states and attention, by their definitions. test_nn_exchange.py compares them with Keras.
#include "support/devices.h"
#include "support/messages.h"

namespace tindra::nn {
namespace {

using testing::is_close;
using testing::throws_saying;
using testing::values_of;

class Layers : public ::testing::Test {
  DefaultFloatScope wide_{DType::Float64};
};

TEST_F(Layers, NoiseHasItsMomentsInTrainingAndIsAbsentOtherwise) {
  const Array x = random::normal(1, {200, 500});
  const auto check = [&](const Layer& layer, double variance) {
    const Array y = layer(x, true);
    EXPECT_NEAR(mean(y).item<double>(), 0, 0.02) << layer.class_name();
    EXPECT_NEAR(var(y).item<double>(), variance, 0.03) << layer.class_name();
    EXPECT_GT(mean(abs(y - x)).item<double>(), 0.1) << layer.class_name();
    EXPECT_EQ(values_of(layer(x)), values_of(x));
  };
  check(GaussianNoise(0.5), 1.25);
  check(GaussianDropout(0.2), 1.25);
  check(AlphaDropout(0.2), 1);
}

TEST_F(Layers, SpatialDropoutDropsWholeChannels) {
  const Array y = SpatialDropout2D(0.5)(ones({8, 3, 4, 8}), true);
  EXPECT_EQ(values_of(max(y, {1, 2})), values_of(min(y, {1, 2})));
  EXPECT_EQ(min(y).item<double>(), 0);
  EXPECT_EQ(max(y).item<double>(), 2);
}

TEST_F(Layers, AStatefulLayerTakesASequenceInParts) {
  const Layer carrying = LSTM(3, {.stateful = true}), plain = LSTM(3);
  const Model model =
      Sequential(Input({kAny, 2}, {.dtype = DType::Float64, .batch_size = 2}), {carrying});
  plain.build({{kAny, kAny, 2}});
  for (std::size_t i = 0; i < 3; ++i) plain.weights()[i].assign(carrying.weights()[i].value());
  const Array x = random::normal(1, {2, 6, 2});
  const Arrays halves = split(x, 2, 1);

  const auto first = values_of(model.predict(halves[0]));
  EXPECT_TRUE(is_close(values_of(model.predict(halves[1])), values_of(plain(x))));
  model.reset_states();
  EXPECT_EQ(values_of(model.predict(halves[0])), first);
  EXPECT_TRUE(throws_saying<ValueError>(
      [&] {
        static_cast<void>(model.predict(ones({3, 1, 2})));
      },
      {"3 rows", "the 2 of"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { GRU(2, {.stateful = true})(x); }, {"batch size"}));
}

TEST_F(Layers, CausalAttentionSeesNoLaterStep) {
  const Array x = random::normal(1, {2, 5, 4});
  const auto start_of = [](const Array& y) { return subscript(y, {Slice{}, Slice{0, 3}}); };
  for (const Layer& layer : {MultiHeadAttention(2, 3, {.use_causal_mask = true}),
                             Attention({.use_causal_mask = true})}) {
    Pass pass;
    const Array whole = layer({{x}, {x}}, pass)[0].values;
    const Array start = layer({{start_of(x)}, {start_of(x)}}, pass)[0].values;
    EXPECT_TRUE(is_close(values_of(start), values_of(start_of(whole))));
  }
}

TEST_F(Layers, EachOutputHasANameOfItsOwn) {
  const Symbol x = Input({2, 2});
  const Symbols both = GRU(2, {.return_state = true, .name = "a"}).apply({x});
  const Model model(x, {both[0], both[1], Flatten({"a_1"})(x)});
  EXPECT_EQ(model.output_names(), (std::vector<std::string>{"a", "a_2", "a_1"}));
}

TEST_F(Layers, WhatDoesNotFitIsNamed) {
  const Symbol image = Input({4, 4, 6});
  EXPECT_TRUE(throws_saying<ValueError>([&] { GroupNormalization(4)(image); }, {"4 groups"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Cropping2D({2})(image); }, {"leaves nothing"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { MultiHeadAttention(2, 2)(image); }, {"a value"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Normalization({0, 0}, {1, 1})(image); }, {"shape"}));
  EXPECT_TRUE(throws_saying<UnsupportedError>([] { Resizing(2, 2, "area"); }, {"area"}));
}

}  // namespace
}  // namespace tindra::nn
