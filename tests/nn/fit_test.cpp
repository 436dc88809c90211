// `fit`, its callbacks and its metrics.
#include <algorithm>
#include <numeric>

#include "nn/training/feed.h"
#include "support/devices.h"
#include "support/environment.h"
#include "support/messages.h"

namespace tindra::nn {
namespace {

using testing::throws_saying;

class Fit : public testing::OnEveryDevice {};
TINDRA_ON_EVERY_DEVICE(Fit);

FitOptions quiet(FitOptions options) {
  options.verbose = Verbosity::Silent;
  return options;
}

// y = w * x, from w = 0.
Model line(double rate, std::uint64_t seed = 0) {
  set_seed(seed);
  Model model = Sequential(
      Input({1}), {Dense(1, "linear", {.use_bias = false, .kernel_initializer = "zeros"})});
  model.compile(SGD({.learning_rate = rate}), "mse");
  return model;
}

float slope_of(const Model& model) { return model.weights()[0].value().item<float>(); }

// The rows in the order in which a feed gives them.
std::vector<int> rows_fed(bool streams, bool shuffles, int64_t first, int64_t count) {
  const Variable seen(zeros({count}, DType::Int32)), filled(asarray(0));
  Stepper stepper(
      [&](const Arrays& batch) {
        seen.assign(dynamic_update_slice(seen.value(), subscript(batch[0], {Slice{}, 0}),
                                         {filled.value()}));
        filled.assign(filled.value() + batch[0].shape()[0]);
        return Arrays{};
      },
      shuffles);
  Rows rows({broadcast_to(reshape(arange(0, 40), {40, 1}), {40, 2})});
  rows.stay_on_host = streams;
  // As if seven rows filled a part.
  rows.bytes = rows.device.memory() / 16 / 7 * 40;
  Feed feed(stepper.cursor, rows, first, count, 3);
  if (shuffles) feed.shuffle(1);
  stepper.run(feed, 0, 3);
  stepper.run(feed, 3, feed.steps());
  return seen.value().to_vector<int>();
}

TEST_P(Fit, AFeedGivesEachRowOnceWhetherOrNotItStreams) {
  std::vector<int> in_order(26);
  std::iota(in_order.begin(), in_order.end(), 5);
  const std::vector<int> shuffled = rows_fed(false, true, 5, 26);
  EXPECT_NE(shuffled, in_order);
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, in_order));
  EXPECT_EQ(rows_fed(true, true, 5, 26), shuffled);
  EXPECT_EQ(rows_fed(false, false, 5, 26), in_order);
  EXPECT_EQ(rows_fed(true, false, 5, 26), in_order);
}

TEST_P(Fit, FeedsThatShareACursorKeepTheirOwnPlaces) {
  Stepper stepper([](const Arrays& batch) { return batch; }, true);
  const Rows rows({arange(0, 4)});
  Feed forwards(stepper.cursor, rows, 0, 4, 2), backwards(stepper.cursor, rows, 0, 4, 2);
  backwards.reorder({3, 2, 1, 0});
  EXPECT_EQ(stepper.run(backwards, 0, 1)[0].to_vector<int>(), (std::vector{3, 2}));
  EXPECT_EQ(stepper.run(forwards, 0, 1)[0].to_vector<int>(), (std::vector{0, 1}));
  EXPECT_EQ(stepper.run(backwards, 1, 2)[0].to_vector<int>(), (std::vector{1, 0}));
  EXPECT_THROW(forwards.reorder({0, 1}), ValueError);
  EXPECT_THROW(forwards.next(1, 3), ValueError);
}

TEST_P(Fit, ClassWeightsTakeAnyIntegerForAClassAndNoNaN) {
  const Model model = line(0);
  const Array y(std::vector<float>{-1, 1}, {2, 1});
  EXPECT_EQ(model.fit(y, y, quiet({.class_weight = {{-1, 5}}}))[0]["loss"], (5 + 1) / 2);

  const Model pair = Sequential(Input({2}), {Dense(2)});
  pair.compile("sgd", "mse");
  const Array hot(std::vector<float>{1, 0, 0, NAN}, {2, 2});
  EXPECT_THROW(pair.fit(ones({2, 2}), hot, quiet({.class_weight = {{1, 2}}})), IndexError);
}

TEST_P(Fit, ABadLabelIsAnErrorAndLeavesTheWeights) {
  const Model model = Sequential(Input({1}), {Dense(3, "softmax")});
  model.compile("adam", "sparse_categorical_crossentropy");
  const std::vector<float> before = model.weights()[0].value().to_vector<float>();
  for (const double label : {3.0, -1.0, 0.5})
    EXPECT_THROW(model.fit(ones({4, 1}), full({4}, label), quiet({})), IndexError) << label;
  EXPECT_EQ(model.weights()[0].value().to_vector<float>(), before);
}

TEST_P(Fit, LaterEpochsCompileNothing) {
  const Model model = line(0.01);
  const FitOptions options = quiet({.batch_size = 4, .epochs = 2, .validation_split = 0.3});
  const Array x(std::vector<float>(20, 1), {20, 1});
  model.fit(x, x, options);
  const int64_t programs = current_device().statistics().programs_compiled;
  model.optimizer().set_learning_rate(0.02);
  model.fit(x, x, options);
  EXPECT_EQ(current_device().statistics().programs_compiled, programs);
}

TEST_P(Fit, NoFractionOrNaNIsTakenForAnIdOrALabel) {
  for (const double bad : {0.5, double{NAN}}) {
    const Array x = full({2, 1}, bad);
    const auto is_refused = [](const std::function<void()>& work) {
      return throws_saying<IndexError>(work, {"must be whole numbers"});
    };
    for (const DType dtype : {DType::Float32, DType::Int32}) {
      const Model lookup = Sequential(Input({1}, {.dtype = dtype}), {Embedding(3, 1)});
      EXPECT_TRUE(is_refused([&] { testing::values_of(lookup.predict(x)); }));
    }
    EXPECT_TRUE(is_refused([&] {
      line(0).fit(ones({2, 1}), x, quiet({.class_weight = {{1, 2}}}));
    }));
  }
}

TEST_P(Fit, ASoftLabelIsAPositiveAndANegativeInShares) {
  const Model model = Sequential(Input({1}), {Activation("linear")});
  model.compile("sgd", "mse", {"precision", "recall"});
  const Array scores(std::vector<float>{0.25, 0.75}, {2, 1});
  const Logs logs = model.evaluate(scores, Array(std::vector<float>{0.3F, 0.9F}, {2, 1}));
  EXPECT_NEAR(logs["precision"], 0.9, 1e-6);
  EXPECT_NEAR(logs["recall"], 0.9 / 1.2, 1e-6);
  for (const double bad : {-1.0, 2.0, double{NAN}}) {
    EXPECT_TRUE(throws_saying<IndexError>(
        [&] {
          static_cast<void>(model.evaluate(scores, full({2, 1}, bad)));
        },
        {"from 0 to 1"}));
  }
}

TEST_P(Fit, AClassThatTheLossIgnoresCostsItsMetricNothing) {
  const Model model = Sequential(Input({2}), {Activation("linear")});
  model.compile("sgd",
                Loss("SparseCategoricalCrossentropy", Json::object({{"ignore_class", -100}})),
                {"accuracy", "sparse_categorical_crossentropy"});
  const Logs logs = model.evaluate(Array(std::vector<float>{0.5, 0.5, 0.25, 0.75}, {2, 2}),
                                   Array(std::vector<std::int32_t>{-100, 1}, {2}));
  EXPECT_NEAR(logs["loss"], -std::log(0.75), 1e-6);
  EXPECT_NEAR(logs["sparse_categorical_crossentropy"], -std::log(0.75) / 2, 1e-6);
  EXPECT_EQ(logs["accuracy"], 0.5);
}

TEST_P(Fit, AveragePrecisionAndAreaAgreeWithTheirDefinitions) {
  std::mt19937 generator(1);
  std::vector<float> scores, labels;
  for (int i = 0; i < 300; ++i) {
    scores.push_back(0.0025F + 0.01F * static_cast<float>(generator() % 100));
    labels.push_back(static_cast<float>(generator() % 100) < 100 * scores.back() ? 1 : 0);
  }
  double precisions = 0, positives = 0, wins = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    double above = 0, right = 0;
    for (std::size_t j = 0; labels[i] == 1 && j < scores.size(); ++j) {
      above += scores[j] >= scores[i];
      right += scores[j] >= scores[i] && labels[j] == 1;
      if (labels[j] == 0) wins += scores[i] == scores[j] ? 0.5 : scores[i] > scores[j];
    }
    if (labels[i] == 1) precisions += right / above;
    positives += labels[i];
  }
  const Model model = Sequential(Input({1}), {Activation("linear")});
  model.compile("sgd", "mse", {"average_precision", "auc"});
  const Logs logs = model.evaluate(Array(scores, {300}), Array(labels, {300}));
  EXPECT_NEAR(logs["average_precision"], precisions / positives, 1e-9);
  EXPECT_NEAR(logs["auc"], wins / positives / (300 - positives), 1e-9);
  EXPECT_TRUE(std::isnan(model.evaluate(full({4}, NAN), ones({4}))["auc"]));
}

// Each step takes w a fifth of the way to 1, and the validation data wants 0.5.
TEST(Callbacks, EarlyStoppingRestoresTheBestWeights) {
  const Model model = line(0.1);
  const Array x = ones({2, 1});
  const History history = model.fit(
      x, x,
      quiet({.epochs = 50,
             .validation_data = Dataset{x, x / 2},
             .callbacks = {EarlyStopping({.patience = 2, .restore_best_weights = true})}}));
  EXPECT_EQ(history.size(), 5);
  EXPECT_NEAR(slope_of(model), 1 - std::pow(0.8, 3), 1e-6);
}

TEST(Callbacks, CheckpointsKeepOnlyImprovements) {
  const testing::TemporaryFolder folder;
  const Array x = ones({2, 1});
  const auto saver = ModelCheckpoint(folder.path() + "/{epoch}.keras", {.save_best_only = true});
  line(0.1).fit(x, x,
                quiet({.epochs = 6, .validation_data = Dataset{x, x / 2}, .callbacks = {saver}}));
  EXPECT_EQ(folder.files().size(), 3);
  EXPECT_NEAR(slope_of(load_model(folder.path() + "/2.keras")), 1 - 0.8 * 0.8, 1e-6);
}

TEST(Callbacks, TheBestCheckpointOutlastsAWorseFit) {
  const testing::TemporaryFolder folder;
  const std::string path = folder.path() + "/best.keras";
  const Array x = ones({2, 1});
  const Model model = line(0.1);
  const FitOptions options =
      quiet({.epochs = 3,
             .validation_data = Dataset{x, x / 2},
             .callbacks = {ModelCheckpoint(path, {.save_best_only = true})}});
  model.fit(x, x, options);
  model.fit(x, x, options);
  EXPECT_NEAR(slope_of(load_model(path)), 1 - std::pow(0.8, 3), 1e-6);
}

TEST(Callbacks, CheckpointsAreNamedAsInPython) {
  const testing::TemporaryFolder folder;
  const Array x = ones({2, 1});
  const auto run = [&](const std::string& name) {
    line(0.1).fit(x, x, quiet({.epochs = 2, .callbacks = {ModelCheckpoint(folder.path() + name)}}));
  };
  run("/{epoch:02d}-{loss:.2f}-{loss}.keras");
  EXPECT_NEAR(slope_of(load_model(folder.path() + "/02-0.64-0.64.keras")), 0.36, 1e-6);
  EXPECT_TRUE(throws_saying<ValueError>([&] { run("/{val_loss}.keras"); }, {"'val_loss'"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { run("/{epoch:s}.keras"); }, {"format 's'"}));
  EXPECT_TRUE(throws_saying<ValueError>([&] { run("/{epoch.keras"); }, {"not closed"}));
  EXPECT_EQ(folder.files().size(), 2);
}

TEST(Callbacks, AResultThatOneAddsCanBeMonitored) {
  struct Distance : Callback {
    void on_epoch_end(Training& training, Logs& logs) override {
      logs.entries.emplace_back("distance", std::abs(slope_of(training.model) - 0.5));
    }
  };
  const Array x = ones({2, 1});
  const Callbacks callbacks = {std::make_shared<Distance>(),
                               EarlyStopping({.monitor = "distance", .goal = Goal::Min})};
  const History history = line(0.1).fit(x, x, quiet({.epochs = 9, .callbacks = callbacks}));
  ASSERT_EQ(history.size(), 4);
  EXPECT_NEAR(history[0]["distance"], 0.3, 1e-6);
}

TEST(Callbacks, ABackupKnowsWhereItsRunStarted) {
  const testing::TemporaryFolder folder;
  const std::string path = folder.path() + "/run.keras";
  const auto run = [&](const Model& model, int64_t epochs, bool check_start = true) {
    const Callbacks backup = {
        BackupAndRestore(path, {.delete_when_done = false, .check_start = check_start})};
    model.fit(ones({2, 1}), ones({2, 1}), quiet({.epochs = epochs, .callbacks = backup}));
    return slope_of(model);
  };
  const auto from = [](double slope) {
    Model model = line(0.1);
    model.weights()[0].assign(full({1, 1}, slope));
    return model;
  };
  const Model first = line(0.1);
  run(first, 1);
  EXPECT_TRUE(throws_saying<FileError>([&] { run(line(0.1, 7), 2); }, {"another seed"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { run(from(3), 2); }, {"starting weights"}));
  EXPECT_NEAR(run(from(1e-7), 2), 1 - std::pow(0.8, 2), 1e-6);
  EXPECT_NEAR(run(first, 3), 1 - std::pow(0.8, 3), 1e-6);
  EXPECT_NEAR(run(load_model(path), 4), 1 - std::pow(0.8, 4), 1e-6);
  EXPECT_NEAR(run(from(3), 5, false), 1 - std::pow(0.8, 5), 1e-6);
}

TEST(Callbacks, ABackupKnowsItsModelsWiring) {
  const testing::TemporaryFolder folder;
  const auto run = [&](bool skips_from_input) {
    set_seed(0);
    const Symbol x = Input({1}), a = Dense(1)(x), b = Dense(1)(a);
    const Model model(x, Add()({b, skips_from_input ? x : a}));
    model.compile("sgd", "mse");
    const Callbacks backup = {
        BackupAndRestore(folder.path() + "/run.keras", {.delete_when_done = false})};
    model.fit(ones({2, 1}), ones({2, 1}), quiet({.callbacks = backup}));
  };
  run(true);
  run(true);
  EXPECT_TRUE(throws_saying<FileError>([&] { run(false); }, {"another model"}));
}

TEST(Callbacks, ABackupGoesOnOnlyWithItsOwnRun) {
  const testing::TemporaryFolder folder;
  const std::string path = folder.path() + "/run.keras";
  const auto run = [&](const Model& model, double y, int64_t epochs, int64_t batch_size = 32) {
    const Callbacks backup = {BackupAndRestore(path, {.delete_when_done = false})};
    return model.fit(ones({2, 1}), full({2, 1}, y),
                     quiet({.batch_size = batch_size, .epochs = epochs, .callbacks = backup}));
  };
  run(line(0.1), 1, 2);
  EXPECT_TRUE(throws_saying<FileError>([&] { run(line(0.1), 2, 3); }, {path, "data"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { run(line(0.1), 1, 3, 1); }, {"batch size"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { run(line(0.2), 1, 3); }, {"learning rate"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { run(line(0.1), 1, 1); }, {"past the 1 epochs"}));
  const Model model = line(0.1);
  EXPECT_EQ(run(model, 1, 3).size(), 3);
  EXPECT_NEAR(slope_of(model), 1 - std::pow(0.8, 3), 1e-6);
  model.save(path);
  EXPECT_TRUE(throws_saying<FileError>([&] { run(model, 1, 4); }, {"not the backup"}));
}

TEST(Training, FreezingALayerTakesEffectAtOnce) {
  const Model model = Sequential(Input({1}), {Dense(1), Dense(1)});
  model.compile("adam", "mse");
  const Array x = ones({2, 1});
  model.train_on_batch(x, x * 5);
  model.layers()[0].set_trainable(false);
  const float frozen = slope_of(model), other = model.weights()[2].value().item<float>();
  model.train_on_batch(x, x * 5, {.steps = 3});
  EXPECT_EQ(slope_of(model), frozen);
  EXPECT_NE(model.weights()[2].value().item<float>(), other);
  EXPECT_EQ(model.optimizer().iterations(), 4);
}

TEST(Training, AMeasureOfYourOwnGetsTargetsThatDoNotBroadcast) {
  const Measure error = [](const Array& y, const Array& p) { return mean(abs(y - p), -1); };
  const Model model = Sequential(Input({1}), {Activation("linear")});
  model.compile("sgd", Loss(error), {Metric("error", error)});
  const Logs logs =
      model.evaluate(Array(std::vector{1.F, 5.F}, {2, 1}), Array(std::vector{1.F, 4.F}, {2}));
  EXPECT_EQ(logs["loss"], 0.5);
  EXPECT_EQ(logs["error"], 0.5);
}

TEST(Training, ALossTakesAMaskAndWeights) {
  const Tensor predictions{Array(std::vector{1.F, 2.F, 9.F}, {1, 3, 1}),
                           arange(0, 3) < full({1, 1}, 2)};
  EXPECT_EQ(Loss("mae")(zeros({1, 3, 1}), predictions).item<float>(), 1.5);
  EXPECT_EQ(Loss("mae")(zeros({1, 3, 1}), predictions, full({1}, 4.0)).item<float>(), 6);
}

TEST(Training, MistakesAreRefusedBeforeTheFirstStep) {
  const Model model = line(0.1);
  const Array x = ones({4, 1});
  const auto refuses = [&](const Array& y, const FitOptions& options, std::string_view words) {
    return throws_saying<Error>([&] { model.fit(x, y, quiet(options)); }, {words});
  };
  EXPECT_TRUE(refuses(ones({3}), {}, "4 and of 3 rows"));
  EXPECT_TRUE(refuses(ones({4, 2}), {}, "targets of shape (None, 2)"));
  EXPECT_TRUE(refuses(x, {.batch_size = 0}, "batch size of 0"));
  EXPECT_TRUE(refuses(x, {.validation_split = 0.9}, "leaves none"));
  EXPECT_TRUE(refuses(x, {.validation_data = Dataset{ones({2, 3}), ones({2})}}, "validation data"));
  EXPECT_TRUE(refuses(x, {.class_weight = {{1, -2}}}, "weight -2"));
  EXPECT_TRUE(refuses(x, {.callbacks = {EarlyStopping()}}, "no validation data"));
  EXPECT_TRUE(refuses(x, {.callbacks = {EarlyStopping({.monitor = "lost"})}}, "there are loss"));
  EXPECT_TRUE(refuses(x, {.callbacks = {ModelCheckpoint("/no/such/folder.keras")}}, "/no/such"));
  const testing::TemporaryFolder folder;
  const Callbacks rivals = {ModelCheckpoint(folder.path() + "/a.keras"),
                            BackupAndRestore(folder.path() + "/./a.keras")};
  EXPECT_TRUE(refuses(x, {.callbacks = rivals}, "overwrite each other"));
  EXPECT_EQ(model.optimizer().iterations(), 0);
}

}  // namespace
}  // namespace tindra::nn
