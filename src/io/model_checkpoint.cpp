#include "io/checkpoints.h"

#include <fnmatch.h>

#include "core/format.h"
#include "io/file.h"
#include "io/keras_model.h"
#include "io/text_file.h"
#include "nn/config/config.h"
#include "nn/settings.h"
#include "nn/training/fit.h"
#include "tindra/io.h"

namespace tindra::nn {
namespace {

// `value` by one of Python's formats: a width and a precision of up to two digits, and d, e, f or
// g.
std::string by_python_format(double value, std::string_view format) {
  const char* const allowed = "?(0|?(0)[1-9]|[1-9][0-9])@(d|?(.[0-9]?([0-9]))[efg])";
  if (fnmatch(allowed, cat(format).c_str(), FNM_EXTMATCH) != 0)
    fail("the format '", format, "' is not one such as 02d or .3f");
  const bool is_whole = format.ends_with('d');
  return formatted(cat("{:", format.substr(0, format.size() - is_whole), is_whole ? ".0f}" : "}"),
                   value);
}

class Checkpointing final : public Callback {
 public:
  Checkpointing(std::string pattern, const ModelCheckpointOptions& options)
      : pattern_(std::move(pattern)) {
    if (options.save_best_only) monitor_.emplace(options.monitor, options.goal, 0);
  }

  [[nodiscard]] const std::string& pattern() const { return pattern_; }

  void on_train_begin(Training& training) override {
    Logs logs = expected_logs(training);
    if (monitor_) {
      monitor_->begin(training);
      logs.entries.emplace_back(monitor_->name(), 0);
    }
    check_saving(training.model, path_for(0, logs));
  }

  void on_epoch_end(Training& training, Logs& logs) override {
    if (!monitor_ || monitor_->improves(logs)) training.model.save(path_for(training.epoch, logs));
  }

  [[nodiscard]] CallbackState state() const override {
    return {monitor_ ? monitor_->best : Json()};
  }

  void restore(const CallbackState& state) override {
    if (monitor_) monitor_->best = state.values.as_number();
  }

 private:
  [[nodiscard]] std::string path_for(int64_t epoch, const Logs& logs) const {
    std::string path;
    std::string_view rest = pattern_;
    within(cat("ModelCheckpoint, in '", pattern_, "'"), [&] {
      for (std::size_t open = rest.find('{'); open != rest.npos; open = rest.find('{')) {
        const std::size_t close = rest.find('}', open);
        if (close == rest.npos) fail("a '{' is not closed");
        const std::string_view field = rest.substr(open + 1, close - open - 1);
        const std::size_t colon = field.find(':');
        const std::string_view name = field.substr(0, colon);
        const bool is_epoch = name == "epoch";
        const std::string_view usual = is_epoch ? "d" : "g";
        path += rest.substr(0, open);
        path += by_python_format(is_epoch ? static_cast<double>(epoch + 1) : logs[name],
                                 colon == field.npos ? usual : field.substr(colon + 1));
        rest.remove_prefix(close + 1);
      }
    });
    return cat(path, rest);
  }

  std::string pattern_;
  std::optional<Monitor> monitor_;
};

}  // namespace

void check_saving(const Model& model, const std::string& path) {
  io::check_extension(path);
  io::check_writable(path);
  describe_model(model);
}

bool saves_to(const Callback& callback, const std::string& path) {
  const auto* saver = dynamic_cast<const Checkpointing*>(&callback);
  return saver && io::is_same_file(saver->pattern(), path);
}

std::shared_ptr<Callback> ModelCheckpoint(const std::string& path,
                                          const ModelCheckpointOptions& options) {
  return std::make_shared<Checkpointing>(path, options);
}

}  // namespace tindra::nn
