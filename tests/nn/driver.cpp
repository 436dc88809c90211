// The C++ side of test_nn_exchange.py and test_nn_resume.py.
//
//   continue FOLDER NAME...   Trains NAME.keras on NAME.npz, as keras_side.py does.
//   make FOLDER               Builds and saves models with every public factory.
//   resume FOLDER             A run with a backup, to be killed.
#include <cstdio>
#include <fstream>

#include "support/gate_layer.h"
#include "tindra/io.h"
#include "tindra/random.h"

namespace {

using namespace tindra;
using namespace tindra::nn;

Arrays numbered(const std::map<std::string, Array>& data, const std::string& prefix) {
  Arrays arrays;
  while (data.contains(prefix + std::to_string(arrays.size())))
    arrays.push_back(data.at(prefix + std::to_string(arrays.size())));
  return arrays;
}

Json json_of(const Logs& logs) { return Json::Object(logs.entries.begin(), logs.entries.end()); }

void write_history(const std::string& path, const History& history) {
  Json::List list;
  for (const Logs& logs : history) list.push_back(json_of(logs));
  std::ofstream(path) << Json(list).dump();
}

void train_on(const std::string& stem) {
  const Model model = load_model(stem + ".keras");
  const auto data = io::read_npz(stem + ".npz");
  const Arrays x = numbered(data, "x"), y = numbered(data, "y");
  std::map<std::string, Array> predictions;
  for (const Array& p : model.predict_outputs(x, 4))
    predictions.emplace("p" + std::to_string(predictions.size()), p);
  io::write_npz(stem + "-cpp.npz", predictions);

  FitOptions options{.batch_size = stem.ends_with("classifier") ? 4 : 3,
                     .epochs = 2,
                     .validation_split = data.contains("only_trains") ? 0 : 0.25,
                     .shuffle = false};
  if (data.contains("sample_weight")) options.sample_weight = data.at("sample_weight");
  if (data.contains("class_weight")) options.class_weight = {{0, 0.5}, {1, 3}};
  write_history(stem + "-cpp.json", model.fit(x, y, options));
  model.save(stem + "-cpp.keras");
}

void save_with_data(const Model& model, const std::string& stem, const Arrays& x, const Arrays& y) {
  model.fit(x, y, {.batch_size = 8});
  model.save(stem + ".keras");
  std::map<std::string, Array> data;
  for (std::size_t i = 0; i < x.size(); ++i) data.emplace("x" + std::to_string(i), x[i]);
  for (std::size_t i = 0; i < y.size(); ++i) data.emplace("y" + std::to_string(i), y[i]);
  io::write_npz(stem + ".npz", data);
}

Model text_model() {
  const RecurrentLayerOptions gru{.dropout = 0.2, .recurrent_dropout = 0.1};
  return Sequential(Input({kAny}, {.dtype = DType::Int32}),
                    {Embedding(9, 4, {.mask_zero = true}), SpatialDropout1D(0.1),
                     Bidirectional(GRU(3, gru)), Dropout(0.3), BatchNormalization(),
                     Dense(1, "sigmoid", {.kernel_regularizer = {.l2 = 0.01}})});
}

Model vision_model() {
  const Symbol x = Input({3, 3, 2});
  Symbol h = x;
  for (const Layer& layer : {Rescaling({1, 2}, {0, 1}),
                             Normalization({0, 1}, {2, 3}),
                             Resizing(5, 6),
                             CenterCrop(4, 4),
                             UpSampling2D(),
                             Cropping2D({3}),
                             GroupNormalization(1),
                             PReLU({1, 2}),
                             SpatialDropout2D(0.1),
                             Reshape({1, 2, 2, 2}),
                             UpSampling3D(),
                             Cropping3D({0, 1, 1}),
                             SpatialDropout3D(0.1),
                             Reshape({-1, 4}),
                             UpSampling1D(),
                             Cropping1D({1}),
                             GaussianNoise(0.1),
                             GaussianDropout(0.1),
                             AlphaDropout(0.1),
                             RMSNormalization(),
                             UnitNormalization()})
    h = layer(h);
  const Symbol causal = MultiHeadAttention(2, 3, {.dropout = 0.1, .use_causal_mask = true})({h, h});
  const Symbol grouped = MultiHeadAttention(4, 2, {.num_key_value_heads = 2})({causal, h, h});
  const Symbol scored =
      AdditiveAttention()({Attention({.use_causal_mask = true})({grouped, h}), h});
  return {x, Dense(1)(Flatten()(Concatenate()({causal, grouped, scored})))};
}

void make(const std::string& folder) {
  const Array ids = random::randint(1, {8, 5}, 0, 9), labels = random::randint(2, {8}, 0, 2);
  const Model text = text_model();
  text.compile(AdamW({.clip = {.norm = 1}}), BinaryCrossentropy(), {"accuracy", AUC()});
  save_with_data(text, folder + "/made_text", {ids}, {labels});

  const Model vision = vision_model();
  vision.compile("adam", "mse");
  save_with_data(vision, folder + "/made_vision", {random::normal(6, {8, 3, 3, 2})}, {labels});

  const Symbol series = Input({4, 3}), row = Input({3});
  const Layer shared = Dense(3, "tanh", {.kernel_initializer = "he_normal"});
  const Symbols states = LSTM(3, {.return_state = true}).apply({Masking()(series)});
  const Symbol steps = SimpleRNN(3, {.return_sequences = true})({RepeatVector(4)(row), states[2]});
  const Symbol a = GlobalAveragePooling1D()(TimeDistributed(Dense(3))(steps));
  const Symbol b = shared(GlobalMaxPooling1D()(Permute({2, 1})(Reshape({3, -1})(series))));
  const Symbol c = shared(LayerNormalization()(make_layer<testing::Gate>(0.5)(row)));
  const Symbol inner = Input({3});
  const Model nested(inner, Softmax()(ELU()(Dense(3)(inner))));
  const Symbol image = ZeroPadding2D()(Reshape({2, 3, 2})(series));
  const Symbol drawn = Conv2DTranspose(
      2, {2}, "tanh", {.strides = {2, 1}})(DepthwiseConv2D({2}, "linear", {.depth_multiplier = 2})(
      Conv2D(2, {3, 2}, "tanh", {.padding = "same", .groups = 2})(image)));
  const Symbol seen = GlobalAveragePooling2D()(MaxPooling2D({2}, {.strides = {1}})(drawn));
  const Symbol merged = Concatenate()({seen, Add()({a, b}), Subtract()({a, c}), Multiply()({b, c}),
                                       Average()({a, b, c}), ReLU()(Maximum()({a, b})),
                                       LeakyReLU()(Minimum()({b, c})), Dot(1, true)({a, c}),
                                       Activation("gelu")(Flatten()(Rescaling(2, 1)(steps)))});
  const Model graph({series, row}, {Dense(2)(merged), nested(states[0])});
  graph.compile_outputs(SGD({.momentum = 0.5}),
                        {{.loss = Huber(0.5), .loss_weight = 2, .metrics = {"mae"}},
                         {.loss = SparseCategoricalCrossentropy(), .metrics = {"accuracy"}}});
  save_with_data(graph, folder + "/made_graph",
                 {random::normal(3, {8, 4, 3}), random::normal(4, {8, 3})},
                 {random::normal(5, {8, 2}), labels});
}

void resume(const std::string& folder) {
  const Model model = text_model();
  model.compile("adam", "binary_crossentropy", {"accuracy", AveragePrecision()});
  const Callbacks callbacks = {
      BackupAndRestore(folder + "/backup.keras", {.every_steps = 2}),
      LearningRateScheduler([](std::int64_t, double rate) { return rate * 0.9; }),
      EarlyStopping({.patience = 100, .restore_best_weights = true}),
      ModelCheckpoint(folder + "/best.keras", {.save_best_only = true})};
  write_history(
      folder + "/history.json",
      model.fit(random::randint(1, {50, 6}, 0, 9), random::randint(2, {50}, 0, 2),
                {.batch_size = 6, .epochs = 12, .validation_split = 0.2, .callbacks = callbacks}));
  model.save(folder + "/final.keras");
}

}  // namespace

int main(int count, char** given) try {
  const std::vector<std::string> words(given + 1, given + count);
  testing::Gate::register_class();
  if (words.at(0) == "make") make(words.at(1));
  if (words.at(0) == "resume") resume(words.at(1));
  for (std::size_t i = 2; i < words.size(); ++i) train_on(words[1] + "/" + words[i]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
