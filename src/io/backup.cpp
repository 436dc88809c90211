// BackupAndRestore.
#include <unistd.h>

#include "io/checkpoints.h"
#include "io/keras_model.h"
#include "io/text_file.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

class Backup final : public RunKeeper {
 public:
  Backup(std::string path, const BackupOptions& options)
      : path_(std::move(path)), options_(options) {}

  void attach(Run& run) override { run_ = &run; }

  void on_train_begin(Training& training) override {
    if (run_ != &training) fail("BackupAndRestore must be given to `fit` itself");
    check_saving(training.model, path_);
    for (const auto& callback : run_->callbacks) {
      if (saves_to(*callback, path_))
        fail("ModelCheckpoint and BackupAndRestore would overwrite each other's ", path_);
    }
    fingerprint_ = fingerprint_of(*run_);
    start_ = start_of(training.model);
    const bool resumes = access(path_.c_str(), F_OK) == 0;
    if (resumes) {
      const io::KerasArchive archive = io::read_keras_archive(path_);
      io::reading(path_, [&] { resume(archive); });
    }
    graph_of(training.model).start_of_run = start_;
    if (!resumes || run_->options.verbose == Verbosity::Silent) return;
    notify_once(cat("resuming from ", path_, " after ", training.epoch, " epochs and ",
                    training.step, " steps"));
  }

  [[nodiscard]] int64_t steps_per_call() const override { return options_.every_steps; }
  void on_steps_end(Training& training, const Logs& /*logs*/) override {
    save(training.epoch, training.step);
  }
  void on_epoch_end(Training& training, Logs& /*logs*/) override { save(training.epoch + 1, 0); }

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
    io::KerasArchive archive =
        io::archive_of(run_->model, Json::object({{"fingerprint", fingerprint_},
                                                  {"start", start_},
                                                  {"now", start_of(run_->model)},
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

  void check_same_run(const Json& saved, const Json& config) const {
    const auto refuse = [](std::string_view what) {
      fail<FileError>("it is the backup of a run with another ", what,
                      "; remove it to start afresh");
    };
    if (saved.is_null())
      fail<FileError>("it is a model, not the backup of a run, so it is left alone");
    const Json fingerprint = renewed_fingerprint(saved["fingerprint"], config, run_->model);
    for (const auto& [what, value] : fingerprint_.as_object()) {
      if (fingerprint[what] != value) refuse(what);
    }
    // The model may be the one that the earlier run left, in memory or in the file.
    const bool is_same_rate =
        start_["rate"] == saved["start"]["rate"] || start_["rate"] == saved["now"]["rate"];
    if (!is_same_rate) refuse("learning rate");
    if (!options_.check_start || graph_of(run_->model).start_of_run == saved["start"]) return;
    if (start_["seed"] != saved["start"]["seed"]) refuse("seed");
    if (!have_same_weights(start_, saved["start"]) && !have_same_weights(start_, saved["now"]))
      refuse("set of starting weights");
  }

  void resume(const io::KerasArchive& archive) {
    const Json saved = io::run_of(archive);
    check_same_run(saved, Json::parse(archive.config));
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
        arrays.push_back(at->second.to_array());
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
    start_ = saved["start"];
  }

  std::string path_;
  BackupOptions options_;
  Run* run_ = nullptr;
  Json fingerprint_, start_;
};

}  // namespace

std::shared_ptr<Callback> BackupAndRestore(const std::string& path, const BackupOptions& options) {
  return std::make_shared<Backup>(path, options);
}

}  // namespace tindra::nn
