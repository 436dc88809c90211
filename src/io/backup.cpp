// The callbacks that write files.
#include <unistd.h>

#include <algorithm>

#include "core/sha256.h"
#include "core/shape.h"

#include "io/keras_model.h"
#include "io/messages.h"
#include "nn/config/config.h"
#include "nn/training/fit.h"
#include "tindra/io.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

// A run must not find out after an epoch that it cannot save.
void check_saving(const Model& model, const std::string& path) {
  io::check_extension(path);
  io::check_writable(path);
  describe_model(model);
}

class Checkpointing final : public Callback {
 public:
  Checkpointing(std::string path, const ModelCheckpointOptions& options) : path_(std::move(path)) {
    if (options.save_best_only) monitor_.emplace(options.monitor, options.goal, 0);
  }

  void on_train_begin(Training& training) override {
    check_saving(training.model, path_for(0));
    if (monitor_) monitor_->begin(training);
  }

  void on_epoch_end(Training& training, const Logs& logs) override {
    if (!monitor_ || monitor_->improves(logs)) training.model.save(path_for(training.epoch));
  }

  [[nodiscard]] CallbackState state() const override {
    return {monitor_ ? monitor_->best : Json()};
  }

  void restore(const CallbackState& state) override {
    if (monitor_) monitor_->best = state.values.as_number();
  }

 private:
  [[nodiscard]] std::string path_for(int64_t epoch) const {
    constexpr std::string_view kMark = "{epoch}";
    std::string path = path_;
    for (std::size_t at = path.find(kMark); at != std::string::npos; at = path.find(kMark))
      path.replace(at, kMark.size(), cat(epoch + 1));
    return path;
  }

  std::string path_;
  std::optional<Monitor> monitor_;
};

// Leaves out what differs between two builds of one model, and the rate, which a run changes.
Json essentials(const Json& value) {
  if (value.is_list()) {
    Json::List items;
    for (const Json& item : value.as_list()) items.push_back(essentials(item));
    return items;
  }
  if (!value.is_object()) return value;
  Json::Object members;
  for (const auto& [key, member] : value.as_object()) {
    if (key != "name" && key != "shared_object_id" && key != "keras_history" &&
        key != "learning_rate" && key != "input_layers" && key != "output_layers")
      members.emplace_back(key, essentials(member));
  }
  return members;
}

// Reading all of the data would take longer than an epoch of a small model.
std::string digest_of(const Arrays& data) {
  constexpr int64_t kSampleBytes = 1 << 20;
  std::string sample;
  for (const Array& x : data) {
    const int64_t rows = x.shape()[0], bytes = x.size() * static_cast<int64_t>(itemsize(x.dtype()));
    const int64_t stride = std::clamp<int64_t>(ceil_div(bytes, kSampleBytes), 1, rows);
    sample += cat(x.dtype(), x.shape(), io::to_host(subscript(x, {Slice{.step = stride}})).bytes);
  }
  return sha256(sample);
}

// What must be the same for a run to go on from a file, by what a message calls it.
Json fingerprint_of(const Run& run) {
  Json::List class_weights;
  for (const auto& [label, weight] : run.options.class_weight)
    class_weights.push_back(Json::list({label, weight}));
  return Json::object(
      {{"model", sha256(essentials(describe_layer(run.model)).dump())},
       {"optimizer, loss or metric", sha256(essentials(describe_compilation(run.model)).dump())},
       {"set of data", digest_of(run.data)},
       {"batch size", run.options.batch_size},
       {"validation split", run.options.validation_split},
       {"choice of shuffling", run.options.shuffle},
       {"set of class weights", class_weights},
       {"number of callbacks", run.callbacks.size()}});
}

class Backup final : public RunKeeper {
 public:
  Backup(std::string path, const BackupOptions& options)
      : path_(std::move(path)), options_(options) {}

  void attach(Run& run) override { run_ = &run; }

  void on_train_begin(Training& training) override {
    if (run_ != &training) fail("BackupAndRestore must be given to `fit` itself");
    check_saving(training.model, path_);
    fingerprint_ = fingerprint_of(*run_);
    first_rate_ = training.model.optimizer().learning_rate();
    if (access(path_.c_str(), F_OK) != 0) return;
    const io::KerasArchive archive = io::read_keras_archive(path_);
    io::reading(path_, [&] { resume(archive); });
    if (run_->options.verbose == Verbosity::Silent) return;
    notify_once(cat("resuming from ", path_, " after ", training.epoch, " epochs and ",
                    training.step, " steps"));
  }

  [[nodiscard]] int64_t steps_per_call() const override { return options_.every_steps; }
  void on_steps_end(Training& training, const Logs& /*logs*/) override {
    save(training.epoch, training.step);
  }
  void on_epoch_end(Training& training, const Logs& /*logs*/) override {
    save(training.epoch + 1, 0);
  }

  void on_train_end(Training& /*training*/) override {
    if (options_.delete_when_done) unlink(path_.c_str());
    run_ = nullptr;
  }

 private:
  static std::string place(std::size_t owner, std::size_t index) {
    return cat("tindra/run/", owner, "/", index);
  }

  // Each callback's, and then the totals of the epoch so far.
  [[nodiscard]] std::vector<CallbackState> states() const {
    std::vector<CallbackState> all;
    for (const auto& callback : run_->callbacks) all.push_back(callback->state());
    all.emplace_back();
    for (const Variable& totals : trainer_of(run_->model).train_scores.totals())
      all.back().arrays.push_back(totals.value());
    return all;
  }

  void save(int64_t epoch, int64_t step) const {
    Json::List history, values;
    for (const Logs& logs : run_->history)
      history.emplace_back(Json::Object(logs.entries.begin(), logs.entries.end()));
    const std::vector<CallbackState> all = states();
    for (const CallbackState& state : all) values.push_back(state.values);
    const Json rates = Json::list({first_rate_, run_->model.optimizer().learning_rate()});
    io::KerasArchive archive =
        io::archive_of(run_->model, Json::object({{"fingerprint", fingerprint_},
                                                  {"rates", rates},
                                                  {"epoch", epoch},
                                                  {"step", step},
                                                  {"stop", run_->stop},
                                                  {"history", history},
                                                  {"states", values}}));
    for (std::size_t owner = 0; owner < all.size(); ++owner) {
      for (std::size_t i = 0; i < all[owner].arrays.size(); ++i)
        archive.arrays[place(owner, i)] = io::to_host(all[owner].arrays[i]);
    }
    io::write_keras_archive(path_, archive);
  }

  void check_same_run(const Json& saved) const {
    const auto refuse = [](std::string_view what) {
      fail<FileError>("it is the backup of a run with another ", what,
                      "; remove it to start afresh");
    };
    if (saved.is_null())
      fail<FileError>("it is a model, not the backup of a run, so it is left alone");
    for (const auto& [what, value] : fingerprint_.as_object()) {
      if (saved["fingerprint"][what] != value) refuse(what);
    }
    // The model is either new, or the one that the earlier run left.
    if (std::ranges::count(saved["rates"].as_list(), Json(first_rate_)) == 0)
      refuse("learning rate");
  }

  void resume(const io::KerasArchive& archive) {
    const Json saved = io::run_of(archive);
    check_same_run(saved);
    const int64_t epoch = saved["epoch"].as_integer(), step = saved["step"].as_integer();
    const Json::List& values = saved["states"].as_list();
    if (epoch != std::ssize(saved["history"].as_list()) || step < 0 ||
        step > run_->steps_per_epoch || values.size() != run_->callbacks.size() + 1)
      fail<FileError>("its record of the run is damaged");
    if (epoch + (step > 0) > run_->epochs) {
      fail<FileError>("its run is past the ", run_->epochs,
                      " epochs that are asked for; ask for more, or remove it to start afresh");
    }
    std::vector<CallbackState> all;
    for (const Json& value : values) {
      Arrays arrays;
      for (auto at = archive.arrays.find(place(all.size(), 0)); at != archive.arrays.end();
           at = archive.arrays.find(place(all.size(), arrays.size())))
        arrays.emplace_back(at->second.bytes.data(), at->second.shape, at->second.dtype);
      all.push_back({value, arrays});
    }
    const Variables totals = trainer_of(run_->model).train_scores.totals();
    if (all.back().arrays.size() != totals.size()) fail<FileError>("it has other metrics");

    io::restore_model(run_->model, archive);
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i].assign(all.back().arrays[i]);
    for (std::size_t i = 0; i < run_->callbacks.size(); ++i) run_->callbacks[i]->restore(all[i]);
    for (const Json& logs : saved["history"].as_list()) {
      run_->history.emplace_back();
      for (const auto& [name, value] : logs.as_object())
        run_->history.back().entries.emplace_back(name, value.as_number());
    }
    run_->epoch = epoch;
    run_->step = step;
    run_->stop = saved["stop"].as_bool();
    first_rate_ = saved["rates"].as_list().front().as_number();
  }

  std::string path_;
  BackupOptions options_;
  Run* run_ = nullptr;
  Json fingerprint_;
  double first_rate_ = 0;
};

}  // namespace

std::shared_ptr<Callback> ModelCheckpoint(const std::string& path,
                                          const ModelCheckpointOptions& options) {
  return std::make_shared<Checkpointing>(path, options);
}

std::shared_ptr<Callback> BackupAndRestore(const std::string& path, const BackupOptions& options) {
  return std::make_shared<Backup>(path, options);
}

}  // namespace tindra::nn
