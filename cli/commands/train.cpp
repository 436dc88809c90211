// tindra train
#include <cmath>
#include <cstdio>

#include "class_weights.h"
#include "command.h"
#include "core/text.h"
#include "core/vectors.h"
#include "data.h"
#include "io/file.h"
#include "model_flags.h"

namespace tindra::cli {
namespace {

// Ends a run that can only go on to ruin the weights, before its checkpoint is replaced.
class RequireFiniteLoss : public nn::Callback {
  void on_epoch_end(nn::Training& training, nn::Logs& logs) override {
    const auto require = [&](const char* name, const char* advice) {
      if (std::isfinite(logs[name])) return;
      fail("the ", name, " is ", logs[name], " in epoch ", training.epoch + 1,
           ", so no model is saved; look for NaN or large values in the ", advice);
    };
    require("loss", "data, or lower --learning-rate");
    if (training.validates) require("val_loss", "validation data, or lower --learning-rate");
  }
};

void check_companions(const Arguments& arguments) {
  constexpr std::pair<const char*, const char*> kNeeds[] = {
      {"optimizer", "loss"},
      {"monitor", "early-stopping"},
      {"min-delta", "early-stopping"},
      {"checkpoint-every", "checkpoint"},
      {"validation-targets", "validation-data"},
      {"validation-x", "validation-data"},
      {"validation-y", "validation-data"},
  };
  for (const auto& [flag, needed] : kNeeds) {
    if (arguments.has(flag) && !arguments.has(needed)) {
      fail<UsageError>("--", flag, " needs --", needed);
    }
  }
  if (arguments.has("validation-split") && arguments.has("validation-data")) {
    fail<UsageError>("give --validation-split or --validation-data, not both");
  }
}

std::shared_ptr<nn::Callback> early_stopping(const Arguments& arguments, bool validates) {
  const char* usual = validates ? "val_loss" : "loss";
  return nn::EarlyStopping({.monitor = arguments.has("monitor") ? arguments.text("monitor") : usual,
                            .patience = arguments.integer("early-stopping", 0),
                            .min_delta = arguments.number("min-delta", 0, 1e30),
                            .restore_best_weights = true});
}

// Those that do not depend on the data.
nn::FitOptions fit_options(const Arguments& arguments, const std::string& checkpoint) {
  nn::FitOptions options{
      .batch_size = arguments.integer("batch-size", 1),
      .epochs = arguments.integer("epochs", 1),
      .validation_split = arguments.number("validation-split", 0, 1),
      .shuffle = arguments.is_on("shuffle"),
      .callbacks = {std::make_shared<RequireFiniteLoss>()},
      .verbose = arguments.is_on("quiet") ? nn::Verbosity::Silent : nn::Verbosity::Auto,
  };
  if (arguments.has("early-stopping")) {
    const bool validates = options.validation_split > 0 || arguments.has("validation-data");
    options.callbacks.push_back(early_stopping(arguments, validates));
  }
  if (checkpoint.empty()) return options;
  // The file stays until the result is safe.
  options.callbacks.push_back(nn::BackupAndRestore(
      checkpoint,
      {.every_steps = arguments.integer("checkpoint-every", 0), .delete_when_done = false}));
  return options;
}

void require_optimizer(const nn::Model& model) {
  try {
    static_cast<void>(model.optimizer());
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(error.what(), " (give --loss for that)");
  }
}

Outcome run_train(const Arguments& arguments) {
  check_companions(arguments);
  const std::string out = output_path(arguments, "out", {".keras"});
  const std::string checkpoint =
      arguments.has("checkpoint") ? output_path(arguments, "checkpoint", {".keras"}) : "";
  if (!checkpoint.empty() && io::is_same_file(out, checkpoint)) {
    fail<UsageError>("--checkpoint is removed at the end, so it must differ from --out");
  }
  nn::FitOptions options = fit_options(arguments, checkpoint);

  const DeviceScope scope(chosen_device(arguments));
  const nn::Model model = load_compiled(arguments, arguments.text("optimizer"));
  require_optimizer(model);
  options.batch_size = batch_size_for(arguments, model);
  if (arguments.has("seed")) model.reseed(arguments.integer("seed", 0, INT64_MAX));
  if (arguments.has("learning-rate")) {
    model.optimizer().set_learning_rate(arguments.number("learning-rate", 0, 1e30));
  }
  const Data data = read_data(arguments, model, Purpose::Train);
  remember_columns(model, data);
  if (arguments.has("validation-data")) {
    const Data held_out = read_data(arguments, model, Purpose::Validate);
    check_validation(arguments, data, held_out);
    options.validation_data = nn::Dataset{held_out.x.arrays, held_out.y.arrays};
  }
  const auto rows = static_cast<std::int64_t>(data.rows() * (1 - options.validation_split));
  options.class_weight = class_weights(arguments, data.y.arrays[0], rows);

  const nn::History history = model.fit(data.x.arrays, data.y.arrays, options);
  model.save(out);
  if (!checkpoint.empty()) std::remove(checkpoint.c_str());

  Json::List epochs;
  for (const nn::Logs& logs : history) epochs.push_back(json_of(logs));
  return {
      Json::object({{"out", out}, {"rows", rows}, {"epochs", epochs.size()}, {"history", epochs}}),
      cat("Saved ", out, " after ", epochs.size(), " of ", options.epochs, " epochs\n")};
}

const std::vector<Flag> kTrainFlags{
    {"out", "FILE", "The .keras file to write (required)"},
    {"epochs", "N", "Passes over the data", "1"},
    {"seed", "N", "Restart shuffling and dropout from this seed"},
    {"shuffle", nullptr, "Shuffle before each epoch; --no-shuffle not to", "true"},
    {"class-weight", "WEIGHTS", "Such as 0=1,1=6.5, or balanced"},
    {"validation-split", "SHARE", "Validate on this share of the rows, from the end", "0"},
    {"early-stopping", "N", "Stop after N epochs with no gain, and keep the best weights"},
    {"monitor", "NAME", "What must gain (default: val_loss if validating, else loss)"},
    {"min-delta", "X", "The least change that is a gain", "0"},
    {"checkpoint", "FILE", "Save the run here after each epoch, and resume from it"},
    {"checkpoint-every", "N", "Also save it every N steps", "0"},
    {"quiet", nullptr, "Print nothing for each epoch"},
    {"learning-rate", "X", "Replace the optimizer's"},
    {"optimizer", "NAME", "With --loss: sgd, rmsprop, adam or adamw", "adam"},
};

const Registration kTrain(
    {"train", "MODEL INPUT [TARGETS] --out FILE", 2, 3,
     "Train a .keras model, and save it as a new file", data_help(Purpose::Train),
     joined(kTrainFlags, objective_flags(), run_flags(), data_flags(Purpose::Train)), run_train});

}  // namespace
}  // namespace tindra::cli
