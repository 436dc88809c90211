#include "nn/training/fit.h"

#include <algorithm>
#include <cmath>

#include "array/replicas.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/host_collectives.h"
#include "distributed/world.h"
#include "nn/initializers.h"
#include "nn/settings.h"
#include "nn/training/class_weights.h"
#include "nn/training/optimizer.h"
#include "nn/training/progress.h"
#include "nn/training/sample_losses.h"

namespace tindra::nn {
namespace {

Array class_weights(const Model& model, const Array& y, const ClassWeights& by_class) {
  const Symbols outputs = model.outputs();
  if (outputs.size() != 1) fail("fit: class weights need a model with one output");
  for (const auto& [label, weight] : by_class) {
    if (!std::isfinite(weight) || weight < 0)
      fail("fit: received the weight ", weight, " for the class ", label);
  }
  const int64_t width = are_labels(y.shape(), outputs[0].shape()) ? 1 : y.shape().back();
  const std::vector<double> weights = weights_of(classes_of(y, width), by_class);
  Shape shape = y.shape();
  if (shape.size() > 1 && shape.back() == width) shape.pop_back();
  return {std::vector<float>(weights.begin(), weights.end()), shape};
}

int64_t training_rows(int64_t rows, const FitOptions& options) {
  const double share = options.validation_split;
  if (share == 0) return rows;
  if (options.validation_data) fail("fit: received both validation data and a validation split");
  const int64_t kept =
      share > 0 && share < 1 ? static_cast<int64_t>(static_cast<double>(rows) * (1 - share)) : 0;
  if (kept == 0 || kept == rows) {
    fail("fit: a validation split of ", share, " of ", rows,
         " rows leaves none for training or none for validation");
  }
  return kept;
}

// Refuses ranks whose models differ, and gives all of them rank 0's weights, random state and
// optimizer.
void start_alike(const Model& model) {
  constexpr std::string_view kFit = "fit";
  distributed::World* const world = distributed::world();
  if (!world) return;
  Variables variables = model.weights();
  for (const Layer& layer : all_layers(model)) extend(variables, state_of(layer).keys);
  extend(variables, Access::state(model.optimizer()).variables_for(model.trainable_weights()));
  distributed::start_alike(kFit, "", variables);
  Graph& graph = graph_of(model);
  world->broadcast(kFit, &graph.seed, sizeof graph.seed, 0);
  world->broadcast(kFit, &graph.epochs_trained, sizeof graph.epochs_trained, 0);
}

class EpochLoop {
 public:
  EpochLoop(const Model& model, const Dataset& data, const FitOptions& options)
      : owner_(graph_of(model).trainer),
        trainer_(*owner_),
        run_{{.model = model, .epochs = options.epochs}, options, options.callbacks},
        progress_(options.verbose, run_) {
    const Rows given(trainer_.arrays_of(data));
    const int64_t kept = training_rows(given.count, options), size = options.batch_size;
    for (std::size_t i = 0; i < data.y.items.size(); ++i) {
      if (const auto& loss = trainer_.objectives()[i].loss) warn_of_targets(*loss, data.y.items[i]);
    }
    Rows weighted = given;
    if (!options.class_weight.empty()) {
      if (data.sample_weight) fail("fit: received both class weights and sample weights");
      const Array& y = given.arrays.back();
      const DeviceScope scope(y.device());
      weighted.arrays.push_back(class_weights(model, y, options.class_weight).to(y.device()));
      evaluate(weighted.arrays);
    }
    feed_.emplace(trainer_.training.cursor, weighted, 0, kept, size);
    run_.steps_per_epoch = feed_->steps();
    run_.data = given.arrays;
    if (kept < given.count)
      validation_.emplace(trainer_.testing.cursor, given, kept, given.count - kept, size);
    run_.validates = validation_ || options.validation_data;
    if (options.validation_data) {
      const Rows held_out(trainer_.arrays_of(*options.validation_data));
      validation_.emplace(trainer_.testing.cursor, held_out, 0, held_out.count, size);
      extend(run_.data, held_out.arrays);
      // A mistake in it must not wait for the end of an epoch.
      within("the validation data", [&] { trainer_.check_shapes(held_out.arrays); });
    }
  }

  History run() {
    const auto keeper = [](const auto& callback) {
      return dynamic_cast<RunKeeper*>(callback.get());
    };
    std::ranges::stable_partition(run_.callbacks, std::not_fn(keeper));
    trainer_.refresh();
    for (const auto& callback : run_.callbacks) {
      if (!callback) fail("fit: received a null callback");
      if (keeper(callback)) keeper(callback)->attach(run_);
    }
    start_alike(run_.model);
    distributed::compare_data("fit", run_.data);
    for (const auto& callback : run_.callbacks) callback->on_train_begin(run_);
    distributed::require_alike(
        "fit", "runs",
        cat(run_.callbacks.size(), " callbacks\n", run_.epochs, " epochs of ", run_.steps_per_epoch,
            " steps\nresumed after ", run_.epoch, " epochs and ", run_.step, " steps"));
    agree_to_stop();
    while (run_.epoch < run_.epochs && (run_.step > 0 || !run_.stop)) epoch();
    for (const auto& callback : run_.callbacks) callback->on_train_end(run_);
    return run_.history;
  }

 private:
  // A callback may decide by what only its own rank sees, such as the time.
  void agree_to_stop() { run_.stop = distributed::on_any_rank("a callback of fit", run_.stop); }

  void epoch() {
    Graph& graph = graph_of(run_.model);
    if (run_.step == 0) {
      for (const auto& callback : run_.callbacks) callback->on_epoch_begin(run_);
      agree_to_stop();
      if (run_.stop) return;
      trainer_.train_scores.reset();
    }
    progress_.begin_epoch();
    auto passes = static_cast<std::uint64_t>(graph.epochs_trained);
    if (run_.options.shuffle) feed_.value().shuffle(graph.seed ^ next_bits(passes));
    while (run_.step < run_.steps_per_epoch && !run_.stop) advance();

    Logs logs = trainer_.train_scores.read();
    if (!std::isfinite(logs["loss"]))
      notify_once("the loss is not finite; look for NaN in the data, or lower the learning rate");
    if (validation_) {
      for (const auto& [name, value] : trainer_.test(*validation_).entries)
        logs.entries.emplace_back("val_" + name, value);
    }
    ++graph.epochs_trained;
    run_.history.push_back(logs);
    progress_.end_epoch(logs);
    for (const auto& callback : run_.callbacks) {
      callback->on_epoch_end(run_, run_.history.back());
      agree_to_stop();
    }
    ++run_.epoch;
    run_.step = 0;
  }

  // Takes steps until someone wants to look.
  void advance() {
    int64_t last = run_.steps_per_epoch;
    if (progress_.has_bar()) last = std::min(last, run_.step + progress_.steps_per_draw());
    for (const auto& callback : run_.callbacks) {
      if (const int64_t period = callback->steps_per_call(); period > 0)
        last = std::min(last, (run_.step / period + 1) * period);
    }
    if (graph_of(run_.model).trainer != owner_) fail("fit: the model was compiled again meanwhile");
    trainer_.refresh();
    trainer_.training.run(feed_.value(), run_.step, last);
    run_.step = last;
    const Logs logs = trainer_.train_scores.read();
    if (progress_.has_bar()) progress_.draw(logs);
    for (const auto& callback : run_.callbacks) {
      if (const int64_t period = callback->steps_per_call(); period > 0 && last % period == 0) {
        callback->on_steps_end(run_, logs);
        agree_to_stop();
      }
    }
  }

  std::shared_ptr<Trainer> owner_;
  Trainer& trainer_;
  Run run_;
  Progress progress_;
  std::optional<Feed> feed_, validation_;
};

}  // namespace

History Model::fit(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
                   const FitOptions& options) const {
  if (options.epochs < 0) fail("fit: received ", options.epochs, " epochs, expected at least 0");
  trainer_of(*this);
  return EpochLoop(*this, {x, y, options.sample_weight}, options).run();
}

}  // namespace tindra::nn
