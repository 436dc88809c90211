// What loading a model refuses, and what only Tindra keeps in a file.
#include "io/keras_model.h"

#include "support/gate_layer.h"
#include "support/messages.h"

namespace tindra::io {
namespace {

using namespace nn;
using testing::throws_saying;

Model small_model() {
  Model model = Sequential(
      Input({3, 2}), {LSTM(2, {.name = "rnn"}), Dropout(0.5), Dense(1, "linear", {.name = "out"})});
  model.compile("adam", "mse", {AveragePrecision()});
  return model;
}

KerasArchive edited(KerasArchive archive, const std::string& old, const std::string& replacement) {
  const std::size_t at = archive.config.find(old);
  EXPECT_NE(at, std::string::npos) << old;
  archive.config.replace(at, old.size(), replacement);
  return archive;
}

template <class E>
::testing::AssertionResult refuses(const KerasArchive& archive, std::string_view words) {
  return throws_saying<E>([&] { model_from_archive(archive); }, {words});
}

TEST(KerasModel, UnsupportedPartsAreRefusedByName) {
  const KerasArchive archive = archive_of(small_model());
  const auto with = [&](const std::string& setting) {
    return edited(archive, R"("units": 2)", R"("units": 2, )" + setting);
  };
  EXPECT_TRUE(
      refuses<UnsupportedError>(edited(archive, R"("Dropout")", R"("ConvLSTM1D")"), "ConvLSTM1D"));
  EXPECT_TRUE(refuses<UnsupportedError>(edited(archive, R"("Dropout")", R"("Lambda")"), "Lambda"));
  EXPECT_TRUE(
      refuses<UnsupportedError>(edited(archive, R"("Dropout")", R"("Hashing")"), "model.export"));
  EXPECT_TRUE(refuses<UnsupportedError>(with(R"("future_option": 3)"), "future_option=3"));
  EXPECT_TRUE(refuses<UnsupportedError>(
      edited(
          archive, R"("seed": null, "recurrent_activation": "sigmoid")",
          R"("recurrent_activation": {"module": "mine", "class_name": "function", "config": "tanh"})"),
      "recurrent_activation=tanh"));
}

TEST(KerasModel, WhatOnlyTrainingNeedsIsPassedOverAndNeverLost) {
  const Model model = small_model();
  const KerasArchive archive = archive_of(model);
  const Array x = ones({2, 3, 2}), y = ones({2, 1});
  const auto only_evaluates = [&](const KerasArchive& changed, std::string_view cause) {
    Model copy = model_from_archive(changed);
    EXPECT_EQ(copy.evaluate(x, y).entries, model.evaluate(x, y).entries);
    EXPECT_TRUE(throws_saying<UnsupportedError>([&] { copy.train_on_batch(x, y); }, {cause}));
    return copy;
  };
  const std::string constraint = R"("kernel_constraint": {"class_name": "MaxNorm"})";
  const Model constrained = only_evaluates(
      edited(archive, R"("units": 2)", R"("units": 2, )" + constraint), "constraint=MaxNorm");
  EXPECT_NE(archive_of(constrained).config.find(constraint), std::string::npos);
  constrained.layer("rnn").set_trainable(false);
  constrained.compile("sgd", "mse");
  EXPECT_NO_THROW(constrained.train_on_batch(x, y));

  const Model flipping =
      only_evaluates(edited(archive, R"("Dropout")", R"("RandomFlip")"), "RandomFlip");
  EXPECT_NE(archive_of(flipping).config.find("RandomFlip"), std::string::npos);

  const Model nadam = only_evaluates(edited(archive, R"("Adam")", R"("Nadam")"), "Nadam");
  EXPECT_TRUE(throws_saying<UnsupportedError>([&] { archive_of(nadam); }, {"compile it again"}));
}

TEST(KerasModel, OnlyABackupKeepsTheStatesOfStatefulLayers) {
  const Model model = Sequential(Input({3, 2}, {.batch_size = 1}), {GRU(2, {.stateful = true})});
  const auto next = [](const Model& m) { return sum(m.predict(ones({1, 3, 2}))).item<float>(); };
  const float first = next(model);
  EXPECT_EQ(Json::parse(archive_of(model).config)["build_config"]["input_shape"],
            Json::list({1, 3, 2}));
  EXPECT_EQ(next(model_from_archive(archive_of(model))), first);
  const float second = next(model_from_archive(archive_of(model, Json::object())));
  EXPECT_NE(second, first);
  EXPECT_EQ(second, next(model));
}

TEST(KerasModel, WeightsMustMatchTheLayers) {
  const KerasArchive whole = archive_of(small_model());
  EXPECT_TRUE(
      refuses<FileError>(edited(whole, R"("units": 2)", R"("units": 500000)"), "of shape (2, 8)"));
  KerasArchive archive = whole;
  archive.arrays["layers/dense/vars/2"] = archive.arrays["layers/dense/vars/1"];
  EXPECT_TRUE(refuses<FileError>(archive, "no layer takes"));
  archive = whole;
  archive.arrays.erase("layers/dense/vars/1");
  EXPECT_TRUE(refuses<FileError>(archive, "lacks 'bias' of 'out'"));
  archive = whole;
  archive.arrays.erase("optimizer/vars/5");
  EXPECT_TRUE(refuses<FileError>(archive, "its optimizer has 11"));
}

TEST(KerasModel, ARateThatFloat32CannotHoldIsRefused) {
  const KerasArchive archive = edited(archive_of(small_model()), R"("learning_rate": )",
                                      R"("learning_rate": 1e308, "name": )");
  EXPECT_TRUE(refuses<FileError>(archive, "learning_rate=1e+308"));
}

TEST(KerasModel, ALaterFormatIsRefused) {
  KerasArchive archive = archive_of(small_model());
  archive.metadata = R"({"keras_version": "3.16.0", "tindra": {"version": 3}})";
  EXPECT_TRUE(refuses<UnsupportedError>(archive, "later Tindra"));
}

TEST(KerasModel, ModelsThatCallEachOtherHaveALimit) {
  Layer inner = ReLU();
  for (int depth = 0; depth < 12; ++depth) {
    const Symbol x = Input({1});
    inner = Model(x, inner(inner(x)));
  }
  EXPECT_TRUE(refuses<FileError>(archive_of(Sequential(Input({1}), {inner})), "limit of 10000"));
}

TEST(KerasModel, ACopyTrainsOnWithTheSameShufflesAndMasks) {
  const Model model = small_model();
  const Array x = reshape(sin(arange(0.0, 60.0)), {10, 3, 2}), y = arange(0, 10) % 2;
  const FitOptions options{.batch_size = 3, .verbose = Verbosity::Silent};
  model.fit(x, y, options);
  const Model copy = model_from_archive(archive_of(model));
  EXPECT_EQ(copy.fit(x, y, options)[0].entries, model.fit(x, y, options)[0].entries);
}

TEST(KerasModel, CodeIsNeverSaved) {
  const auto twice = [](const Array& x) { return 2 * x; };
  EXPECT_TRUE(throws_saying<UnsupportedError>(
      [&] { archive_of(Sequential(Input({1}), {Lambda(twice)})); }, {"Lambda", "LayerBase"}));

  const Model model = small_model();
  model.compile("sgd", Loss([](const Array& y, const Array& p) { return abs(y - p); }));
  const Model copy = model_from_archive(archive_of(model));
  EXPECT_TRUE(throws_saying<ValueError>(
      [&] {
        copy.fit(ones({1, 3, 2}), ones({1, 1}));
      },
      {"no loss"}));

  const KerasArchive own = archive_of(Sequential(Input({1}), {make_layer<testing::Gate>(1.0)}));
  EXPECT_TRUE(refuses<UnsupportedError>(edited(edited(own, "Gate", "Door"), "Gate", "Door"),
                                        "register_layer"));
}

}  // namespace
}  // namespace tindra::io
