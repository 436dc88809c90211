#include "bench/training.h"

#include "tindra/nn/layers.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::cli::bench {
namespace {

using namespace nn;
using Cell = Layer (*)(std::int64_t, const RecurrentLayerOptions&);

Symbol ids_input(std::int64_t length) { return Input({length}, {.dtype = DType::Int32}); }

// Long texts, padded on the left, of which a quarter are positive.
TrainingWorkload long_texts(const char* name, Cell cell, bool is_padded) {
  const auto make = [=](std::int64_t batch) -> Network {
    constexpr std::int64_t kVocabulary = 23472, kShortest = 298, kLength = 2384;
    constexpr double kPositive = 0.25;
    const Array lengths =
        random::randint(0, {batch, 1}, is_padded ? kShortest : kLength, kLength + 1);
    const Array ids = random::randint(1, {batch, kLength}, 1, kVocabulary);
    const Array is_positive = random::bernoulli(2, Shape{batch}, kPositive);
    const Layer embedding =
        Embedding(kVocabulary, 32, {.mask_zero = true, .embeddings_regularizer = {.l2 = 0.01}});
    return {Sequential(ids_input(kLength), {embedding, cell(100, {}), Dense(1, "sigmoid")}),
            "binary_crossentropy",
            {"accuracy", AUC()},
            where(arange(0, kLength) < kLength - lengths, 0, ids),
            astype(is_positive, DType::Float32),
            where(is_positive, 0.5 / kPositive, 0.5 / (1 - kPositive))};
  };
  return {name, make, 128, "adam", 1e-4};
}

TrainingWorkload sized_lstm(const char* name, std::int64_t batch_size, std::int64_t length,
                            std::int64_t features, std::int64_t units) {
  const auto make = [=](std::int64_t batch) -> Network {
    constexpr std::int64_t kVocabulary = 20000;
    return {Sequential(ids_input(length),
                       {Embedding(kVocabulary, features), LSTM(units), Dense(1, "sigmoid")}),
            "binary_crossentropy",
            {"accuracy"},
            random::randint(0, {batch, length}, 1, kVocabulary),
            astype(random::bernoulli(1, Shape{batch}), DType::Float32)};
  };
  return {name, make, batch_size, "adam", 1e-4};
}

Network mlp(std::int64_t batch) {
  constexpr std::int64_t kPixels = 784, kClasses = 10;
  return {Sequential(Input({kPixels}), {Dense(512, "relu"), Dropout(0.2), Dense(512, "relu"),
                                        Dropout(0.2), Dense(kClasses, "softmax")}),
          "sparse_categorical_crossentropy",
          {"accuracy"},
          random::uniform(0, {batch, kPixels}),
          random::randint(1, {batch}, 0, kClasses)};
}

Network trivial(std::int64_t batch) {
  constexpr std::int64_t kSide = 227, kClasses = 1001;
  return {Sequential(Input({kSide, kSide, 3}),
                     {Flatten(), Dense(1, "relu"), Dense(4096, "relu"), Dense(kClasses)}),
          SparseCategoricalCrossentropy({.from_logits = true}),
          {},
          random::uniform(0, {batch, kSide, kSide, 3}, -1, 1),
          random::randint(1, {batch}, 0, kClasses)};
}

// As keras.applications has it.
Network resnet50(std::int64_t batch) {
  constexpr std::int64_t kSide = 224, kClasses = 1000;
  const auto normalised = [](const Symbol& x, std::int64_t filters, std::int64_t size,
                             std::int64_t stride, const char* padding = "valid") {
    const Layer convolution =
        Conv2D(filters, {size}, "linear", {.strides = {stride}, .padding = padding});
    return BatchNormalization({.epsilon = 1.001e-5})(convolution(x));
  };
  const Symbol images = Input({kSide, kSide, 3});
  Symbol x = ReLU()(normalised(ZeroPadding2D({3})(images), 64, 7, 2));
  x = MaxPooling2D({3}, {.strides = {2}})(ZeroPadding2D({1})(x));
  for (const auto& [filters, blocks] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block) {
      const int stride = block == 0 && filters > 64 ? 2 : 1, wide = 4 * filters;
      const Symbol shortcut = block == 0 ? normalised(x, wide, 1, stride) : x;
      x = ReLU()(normalised(x, filters, 1, stride));
      x = ReLU()(normalised(x, filters, 3, 1, "same"));
      x = ReLU()(Add()({shortcut, normalised(x, wide, 1, 1)}));
    }
  }
  return {Model(images, Dense(kClasses, "softmax")(GlobalAveragePooling2D()(x))),
          "sparse_categorical_crossentropy",
          {"accuracy"},
          random::uniform(0, {batch, kSide, kSide, 3}, -1, 1),
          random::randint(1, {batch}, 0, kClasses)};
}

}  // namespace

const std::vector<TrainingWorkload>& training_workloads() {
  static const std::vector<TrainingWorkload> all{
      long_texts("lstm", LSTM, true),
      long_texts("lstm-full", LSTM, false),
      long_texts("gru", GRU, true),
      sized_lstm("lstm-64", 32, 200, 128, 64),
      sized_lstm("lstm-128", 32, 200, 128, 128),
      sized_lstm("lstm-256", 64, 256, 256, 256),
      sized_lstm("lstm-512", 64, 256, 512, 512),
      sized_lstm("lstm-1024", 64, 128, 1024, 1024),
      {"mlp", mlp, 128, "rmsprop", 1e-3},
      {"resnet50", resnet50, 32, "momentum", 0.01},
      {"trivial", trivial, 32, "sgd", 0.005, 4e-5, 10, 100}};
  return all;
}

}  // namespace tindra::cli::bench
