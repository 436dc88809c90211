/// Activations and losses. Values and gradients stay finite however large a logit is.
/// Unlike Keras's functions, these losses take the scores first, and as logits by default.
#pragma once

#include "tindra/defaults.h"
#include "tindra/ops/arguments.h"

namespace tindra::nn {

/// max(x, 0). Its derivative at 0 is 0.
Array relu(const Array& x);
/// min(max(x, 0), 6). Its derivative at 0 and at 6 is 0.
Array relu6(const Array& x);
/// x, or slope * x below 0. The activation "leaky_relu" has Keras's slope, 0.2.
Array leaky_relu(const Array& x, const Operand& slope = 0.01);
/// x above 0, else alpha * (exp(x) - 1).
Array elu(const Array& x, const Operand& alpha = 1.0);
/// `elu`, with the alpha and the scale that preserve a mean of 0 and a variance of 1.
Array selu(const Array& x);
/// x times the normal distribution function of x, or of its usual approximation by tanh.
Array gelu(const Array& x, bool approximate = false);
/// 1 / (1 + exp(-x)).
Array sigmoid(const Array& x);
Array log_sigmoid(const Array& x);
/// relu6(x + 3) / 6.
Array hard_sigmoid(const Array& x);
/// x * sigmoid(x).
Array silu(const Array& x);
/// x * hard_sigmoid(x).
Array hard_silu(const Array& x);
/// log(1 + exp(x)).
Array softplus(const Array& x);
/// x / (1 + |x|).
Array softsign(const Array& x);

Array softmax(const Array& x, const Axes& axes = -1);
Array log_softmax(const Array& x, const Axes& axes = -1);

struct Moments {
  Array mean, variance;
};
/// Along `axes`, which they keep with extent 1. For 16-bit floats they are float32.
Moments moments(const Array& x, const Axes& axes);
/// (x - mean) / sqrt(variance + epsilon) * scale + offset, in the type of `x`. The others broadcast
/// to it.
Array normalize(const Array& x, const Moments& moments, double epsilon,
                const std::optional<Array>& scale = {}, const std::optional<Array>& offset = {});

struct AttentionOptions {
  /// Added to the scores. It broadcasts to their shape, (batch, heads, queries, keys).
  std::optional<Array> bias{};
  /// Whether each query sees each key, likewise. One that sees none weighs them all alike.
  std::optional<Array> mask{};
  std::optional<double> scale{};  ///< Of the products. By default, 1 / sqrt(width).
  bool is_causal = false;         ///< Whether query i sees only the keys up to i.
  /// The share of the weights to drop. The key `seed` decides which, alike on every device.
  double dropout = 0;
  std::optional<Array> seed{};
};
/// For each query, the mean of the values, weighted by the softmax of its products with the keys.
/// All three are (batch, steps, heads, width). Keys and values may have fewer heads, each of which
/// then serves several in a row. Memory grows only linearly with the steps, in the gradient too,
/// and dropout stores no mask.
Array attention(const Array& query, const Array& key, const Array& value,
                const AttentionOptions& options = {});

/// The rows of `table` that `ids` name. Unlike for `take`, a negative id is out of range.
Array embedding(const Array& table, const Array& ids);

/// Adds `axis`, of extent `classes`, with a one at each index. An index outside [0, classes), such
/// as -1, gives only zeros.
Array one_hot(const Array& indices, std::int64_t classes, std::int64_t axis = -1,
              DType dtype = default_float());

/// What the scores of a cross-entropy are.
struct ScoreOptions {
  /// If false they are probabilities, which the categorical losses first scale to a sum of 1.
  bool from_logits = true;
  /// Probabilities are clipped to [epsilon, 1 - epsilon].
  double epsilon = 1e-7;
};

/// The loss of each element. `targets` are in [0, 1] and have the shape of `scores`.
Array binary_cross_entropy(const Array& scores, const Array& targets,
                           const ScoreOptions& options = {});
/// The loss of each distribution along `axis`. `targets` has the shape of `scores`.
Array categorical_cross_entropy(const Array& scores, const Array& targets, std::int64_t axis = -1,
                                const ScoreOptions& options = {});
/// The same for integer `labels`, which lack `axis`. One outside [0, classes) is an IndexError.
Array sparse_categorical_cross_entropy(const Array& scores, const Array& labels,
                                       std::int64_t axis = -1, const ScoreOptions& options = {});

}  // namespace tindra::nn
