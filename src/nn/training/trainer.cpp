#include "nn/training/trainer.h"

#include <algorithm>

#include "array/access.h"
#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/layers/builtin.h"
#include "nn/settings.h"
#include "nn/training/optimizer.h"
#include "tindra/distributed.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

MetricAccumulators accumulators_for(const Model& model, const std::vector<Objective>& objectives) {
  const Symbols outputs = model.outputs();
  if (objectives.size() != outputs.size())
    fail("compile: received ", objectives.size(), " objectives for ", outputs.size(), " outputs");
  return {objectives, model.output_names(), promote_types(outputs[0].dtype(), DType::Float32)};
}

}  // namespace

Trainer::Trainer(const Model& model, Optimizer optimizer, std::vector<Objective> objectives)
    : train_scores(accumulators_for(model, objectives)),
      test_scores(accumulators_for(model, objectives)),
      training([this](const Arrays& batch) { return step(batch, true), Arrays{}; }, true),
      testing([this](const Arrays& batch) { return step(batch, false), Arrays{}; }, false),
      graph_(graph_of(model)),
      optimizer_(std::move(optimizer)),
      objectives_(std::move(objectives)) {}

const Optimizer& Trainer::optimizer() const {
  if (optimizer_refusal.empty()) return optimizer_;
  fail<UnsupportedError>(optimizer_refusal, "; to train or save the model, compile it again");
}

Arrays Trainer::arrays_of(const Dataset& data) const {
  if (std::ranges::none_of(objectives_, [](const Objective& o) { return o.loss.has_value(); }))
    fail("the model has no loss; compile it with one");
  if (data.x.items.size() != graph_.inputs.size() || data.y.items.size() != graph_.outputs.size()) {
    fail("received ", data.x.items.size(), " inputs and ", data.y.items.size(),
         " targets, expected ", graph_.inputs.size(), " and ", graph_.outputs.size());
  }
  Arrays arrays = joined(data.x.items, data.y.items);
  if (data.sample_weight) arrays.push_back(*data.sample_weight);
  return arrays;
}

void Trainer::check_shapes(const Arrays& arrays) const {
  const Trace trace;
  const Probing probing;
  Arrays batch;
  for (const Array& x : arrays) batch.push_back(placeholder(x.shape(), x.dtype()));
  step(batch, false);
}

void Trainer::refresh() {
  const Layer model = borrowed(graph_);
  std::vector<bool> are_trainable;
  for (const Layer& layer : all_layers(model)) are_trainable.push_back(layer.trainable());
  if (are_trainable == were_trainable_) return;
  were_trainable_ = are_trainable;
  // Moments that a trace made would have it traced twice.
  Access::state(optimizer_).variables_for(model.trainable_weights());
  training.retrace();
  testing.retrace();
  on_batch_ = jit([this](Arrays batch) {
    for (Array& x : batch) x = distributed::split(x);
    return step(batch, true), Arrays{};
  });
}

void Trainer::step(const Arrays& batch, bool is_training) const {
  const Layer model = borrowed(graph_);
  const std::size_t first_target = graph_.inputs.size();
  const bool has_weights = batch.size() > first_target + objectives_.size();
  std::vector<Scored> outputs;
  const auto forward = [&] {
    Tensors inputs;
    for (const Array& x : part(batch, 0, first_target)) inputs.push_back({x});
    Pass pass{.training = is_training};
    Tensors predictions = model(inputs, pass);
    for (Tensor& prediction : predictions) prediction.values = widened(prediction.values);
    Arrays losses = {model.penalty()};
    for (const Array& loss : pass.losses) losses[0] = losses[0] + sum(loss);
    outputs.clear();
    for (std::size_t i = 0; i < objectives_.size(); ++i) {
      outputs.push_back({batch[first_target + i], predictions[i],
                         has_weights ? std::optional(batch.back()) : std::nullopt});
      const std::optional<Loss>& loss = objectives_[i].loss;
      if (!loss) continue;
      outputs[i].ignored_class = ignored_class_of(*loss);
      within(cat("the loss of '", Access::source(graph_.outputs[i]).layer.name(), "'"),
             [&] { losses.push_back(batch_loss(*loss, outputs[i])); });
      losses[0] = losses[0] + objectives_[i].loss_weight * losses.back();
    }
    return losses;
  };
  if (!is_training) return test_scores.add(forward(), outputs);

  // A layer that is called in inference mode may be trained all the same.
  for (const Layer& layer : all_layers(model)) check_trainable(layer);
  const Variables weights = model.trainable_weights();
  if (weights.empty()) fail("the model has no trainable weights");
  const auto [losses, gradients] = value_and_grad(forward, weights);
  optimizer().apply(gradients, weights);
  train_scores.add(losses, outputs);
}

Logs Trainer::train_on_batch(const Arrays& batch, int64_t steps) {
  if (steps < 1) fail("train_on_batch: received ", steps, " steps, expected at least 1");
  count_rows(batch);
  const DeviceScope scope(current_device());
  refresh();
  train_scores.reset();
  static_cast<void>(on_batch_.value().repeat(batch, steps));
  return train_scores.read();
}

Logs Trainer::test(Feed& feed) const {
  test_scores.reset();
  testing.run(feed, 0, feed.steps());
  return test_scores.read();
}

Trainer& trainer_of(const Model& model) {
  const auto& trainer = graph_of(model).trainer;
  if (!trainer) fail("the model '", model.name(), "' has not been compiled");
  return *trainer;
}

}  // namespace tindra::nn
