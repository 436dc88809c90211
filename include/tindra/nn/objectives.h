/// What a model is trained for, and what is reported of it.
#pragma once

#include <functional>
#include <string>

#include "tindra/nn/layer.h"

namespace tindra::nn {

/// From a batch's targets and predictions to a value for each row, or for each step of each row.
/// Targets that differ from the predictions only by a last axis of extent 1 come in their shape.
using Measure = std::function<Array(const Array& targets, const Array& predictions)>;

class Loss {
 public:
  /// "mse", "mae", "mape", "msle", "huber", "log_cosh", "binary_crossentropy",
  /// "categorical_crossentropy", "sparse_categorical_crossentropy", "kl_divergence", "poisson",
  /// "hinge", "squared_hinge" or "cosine_similarity". Keras's longer names serve too.
  Loss(const char* name);
  /// `settings` are keyword arguments of Keras's class. One that Tindra lacks is refused.
  Loss(const std::string& name, const Json& settings = Json::object());
  /// A loss of your own. It is code, so a model saved with it must be compiled again once loaded.
  explicit Loss(Measure measure);

  /// The loss of a batch: by default the mean.
  Array operator()(const Array& targets, const Array& predictions) const;
  /// The same as in `fit`: it skips the steps that the mask marks, and weighs the rest.
  Array operator()(const Array& targets, const Tensor& predictions,
                   const std::optional<Array>& sample_weight = {}) const;

 private:
  friend struct detail::Access;
  Json config_;
  Measure measure_;
};

struct CrossentropyOptions {
  bool from_logits = false;
  double label_smoothing = 0;
};
Loss BinaryCrossentropy(const CrossentropyOptions& options = {});
Loss CategoricalCrossentropy(const CrossentropyOptions& options = {});
Loss SparseCategoricalCrossentropy(const CrossentropyOptions& options = {});
Loss Huber(double delta = 1);

/// What to report. The running totals belong to the model that is compiled with it.
class Metric {
 public:
  /// "accuracy", which suits itself to the shapes; "binary_accuracy", "categorical_accuracy",
  /// "sparse_categorical_accuracy", "auc", "average_precision", "precision", "recall",
  /// "root_mean_squared_error", or the name of a loss other than "huber".
  Metric(const char* name);
  /// `settings` are keyword arguments of Keras's class. One that Tindra lacks is refused.
  Metric(const std::string& name, const Json& settings = Json::object());
  /// The mean of a measure of your own. It is code, so it is left out of a saved model.
  Metric(const std::string& name, Measure measure);

 private:
  friend struct detail::Access;
  Json config_;
  Measure measure_;
};

struct AUCOptions {
  std::int64_t num_thresholds = 200;
  std::string curve = "ROC";  ///< Or "PR".
  bool from_logits = false;
  std::string name = "auc";
};
/// The area under a curve through evenly spaced thresholds, as in Keras.
Metric AUC(const AUCOptions& options = {});

/// The mean, over the positives, of the precision at each one's score. Scores count as tied if
/// their logits are within 0.005 or beyond 16 of zero. Keras has no such metric, so there a saved
/// one becomes the area under the precision-recall curve.
Metric AveragePrecision(bool from_logits = false);

}  // namespace tindra::nn
