// Building models, and what their layers compute. test_nn_exchange.py compares them with Keras.
#include "support/devices.h"
#include "support/gate_layer.h"
#include "support/messages.h"

namespace tindra::nn {
namespace {

using testing::is_close;
using testing::throws_saying;
using testing::values_of;

class Models : public testing::OnEveryDevice {
  DefaultFloatScope wide_{DType::Float64};
};
TINDRA_ON_EVERY_DEVICE(Models);

TEST_P(Models, PaddingChangesNothingInAStackOfRecurrentLayers) {
  const Model model = Sequential(
      Input({kAny}, {.dtype = DType::Int32}),
      {Embedding(5, 3, {.mask_zero = true}), Bidirectional(LSTM(2, {.return_sequences = true})),
       TimeDistributed(Dense(2)), GRU(2, {.return_sequences = true}), GlobalAveragePooling1D()});
  const Array plain(std::vector{3, 1, 4}, {1, 3}), padded(std::vector{0, 3, 1, 4, 0, 0}, {1, 6});
  EXPECT_TRUE(is_close(values_of(model.predict(padded)), values_of(model.predict(plain))));
}

TEST_P(Models, PredictionsKeepTheOrderOfRowsAcrossBatches) {
  const Model model = Sequential(Input({2}, {.dtype = DType::Float64}), {Rescaling(2, 1)});
  const Array x = noise({7, 2});
  std::vector<double> expected = values_of(x);
  for (double& value : expected) value = 2 * value + 1;
  for (const int batch_size : {1, 3, 100})
    EXPECT_TRUE(is_close(values_of(model.predict(x, batch_size)), expected));
}

TEST(Model, InfersShapesWithOpenExtents) {
  const Symbol x = Input({kAny, 4});
  EXPECT_EQ(LSTM(3, {.return_sequences = true})(x).shape(), (Shape{kAny, kAny, 3}));
  EXPECT_EQ(Bidirectional(GRU(3))(x).shape(), (Shape{kAny, 6}));
  EXPECT_EQ(Reshape({-1, 2})(x).shape(), (Shape{kAny, kAny, 2}));
  EXPECT_EQ(Flatten()(Input({2, 3})).shape(), (Shape{kAny, 6}));
}

TEST(Model, SummaryListsShapesAndParameters) {
  const Model model = Sequential(
      Input({784}, {.name = "pixels"}),
      {Dense(512, "relu", {.name = "wide"}), BatchNormalization({.name = "norm"})}, "digits");
  EXPECT_EQ(model.summary(),
            "Model: digits\n"
            "Layer                      Output shape  Parameters\n"
            "pixels (InputLayer)        (None, 784)            0\n"
            "wide (Dense)               (None, 512)      401,920\n"
            "norm (BatchNormalization)  (None, 512)        2,048\n"
            "Parameters: 403,968, of which 402,944 are trainable\n");
}

TEST(Model, SharedAndNestedLayersCountOnce) {
  const Layer shared = Dense(2), gate = make_layer<testing::Gate>(0.0);
  const Symbol x = Input({2});
  const Model model(x, gate(shared(shared(x))));
  EXPECT_EQ(model.weights().size(), 5);
  gate.set_trainable(false);
  EXPECT_EQ(model.trainable_weights().size(), 2);
}

TEST(Model, CanBeCutAtALayer) {
  const Model whole = Sequential(Input({1}), {Rescaling(2, 0, {"twice"}), Rescaling(5)});
  const Model front(whole.inputs(), whole.outputs_of("twice"));
  EXPECT_EQ(front.predict(ones({1, 1})).item<float>(), 2);
}

TEST(Model, MistakesNameTheLayerAndTheCause) {
  const Symbol x = Input({3}, {.name = "x"}), other = Input({4}, {.name = "other"});
  const Layer dense = Dense(2, "linear", {.name = "d"});
  const Model model(x, dense(x));
  EXPECT_TRUE(throws_saying<ValueError>([&] { dense(other); }, {"'d'", "4 features", "3"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { LSTM(2)(x); }, {"LSTM", "(None, 3)", "steps"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Dense(2)(Input({kAny})); }, {"must be fixed"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Add()({x, other}); }, {"Add"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Model(x, Concatenate()({x, other})); }, {"'other'"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { Model({x, other}, dense(x)); }, {"no output"}));
  EXPECT_TRUE(throws_saying<ValueError>(
      [&] {
        Sequential(x, {dense, ReLU({"d"})});
      },
      {"two layers"}));
  EXPECT_TRUE(throws_saying<ValueError>(
      [&] {
        (void)model.predict(ones({5, 4}));
      },
      {"'x'", "(None, 4)", "(None, 3)"}));
  EXPECT_TRUE(throws_saying<ValueError>([] { Dense(0); }, {"units=0"}));
  EXPECT_TRUE(throws_saying<ValueError>([] { Dropout(1.5); }, {"rate=1.5"}));
  EXPECT_TRUE(throws_saying<UnsupportedError>([] { Dense(1, "rleu"); }, {"activation", "rleu"}));
  EXPECT_TRUE(throws_saying<UnsupportedError>([] { Optimizer("lion"); }, {"lion", "adamw"}));
  EXPECT_TRUE(throws_saying<ValueError>([] { LSTM(1, {.reset_after = false}); }, {"reset_after"}));
  EXPECT_TRUE(throws_saying<ValueError>([] { LayerNormalization({.momentum = 0}); }, {"momentum"}));
}

TEST(Model, ALayerMayNotHideAnothersWeights) {
  const Symbol x = Input({3});
  const Layer hidden = Dense(2, "linear", {.name = "hidden"});
  const auto wrapped = [&](const Layer& layer) {
    return Lambda([layer](const Array& values) { return layer(values); })(x);
  };
  EXPECT_TRUE(throws_saying<ValueError>([&] { wrapped(hidden); }, {"'hidden'", "add_layer"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { wrapped(Dropout(0.5)); }, {"Dropout", "add_layer"}));
  EXPECT_EQ(wrapped(ReLU()).shape(), x.shape());
  hidden.set_trainable(false);
  EXPECT_EQ(wrapped(hidden).shape(), (Shape{kAny, 2}));
}

TEST(Model, ACallCanFixItsMode) {
  const Symbol x = Input({100});
  const Model always(x, Dropout(0.5).apply({x}, true)), never(x, Dropout(0.5).apply({x}, false));
  EXPECT_EQ(max(always.predict(ones({1, 100}))).item<float>(), 2);
  EXPECT_EQ(min(never(ones({1, 100}), true)).item<float>(), 1);
}

std::vector<double> first_values(const Initializer& initializer, const Shape& shape) {
  const DefaultFloatScope wide(DType::Float64);
  const Layer layer = Dense(shape[1], "linear", {.kernel_initializer = initializer});
  layer.build({{kAny, shape[0]}});
  return values_of(layer.weights()[0].value());
}

TEST(Initializers, HaveTheVarianceOfTheirDefinition) {
  const std::vector<std::pair<Initializer, double>> cases = {
      {"glorot_uniform", 2.0 / 400},
      {"glorot_normal", 2.0 / 400},
      {"he_uniform", 2.0 / 100},
      {"he_normal", 2.0 / 100},
      {"lecun_normal", 1.0 / 100},
      {"random_uniform", 0.01 / 12},
      {{"random_normal", Json::object({{"stddev", 3}})}, 9}};
  for (const auto& [initializer, variance] : cases) {
    double squares = 0;
    for (const double value : first_values(initializer, {100, 300})) squares += value * value;
    EXPECT_NEAR(squares / 30000 / variance, 1, 0.04);
  }
}

TEST(Initializers, OrthogonalRowsAreOrthonormal) {
  const std::vector<double> w = first_values("orthogonal", {3, 8});
  for (int a = 0; a < 3; ++a) {
    for (int b = 0; b < 3; ++b) {
      double product = 0;
      for (int k = 0; k < 8; ++k) product += w[a * 8 + k] * w[b * 8 + k];
      EXPECT_NEAR(product, a == b, 1e-12);
    }
  }
}

TEST(Initializers, FollowTheSeed) {
  const auto drawn = [](std::uint64_t seed) {
    set_seed(seed);
    return first_values("glorot_uniform", {2, 2});
  };
  EXPECT_EQ(drawn(5), drawn(5));
  EXPECT_NE(drawn(5), drawn(6));
}

TEST(Initializers, OpenAnLstmsForgetGate) {
  const Layer layer = LSTM(2);
  layer.build({{kAny, 3, 1}});
  EXPECT_EQ(layer.weights()[2].value().to_vector<float>(),
            (std::vector<float>{0, 0, 1, 1, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace tindra::nn
