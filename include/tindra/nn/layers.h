/// The built-in layers. Names, options, defaults and the layout of weights are Keras's.
/// An activation is named as there: "relu", "softmax", "tanh", "gelu" and so on.
#pragma once

#include "tindra/nn/layer.h"

namespace tindra::nn {

struct LayerOptions {
  std::string name{};
};

struct DenseOptions {
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  Regularizer activity_regularizer{};
  std::string name{};
};
/// Gives activation(x @ kernel + bias), which replaces the last axis by one of `units`.
Layer Dense(std::int64_t units, const std::string& activation = "linear",
            const DenseOptions& options = {});

struct EmbeddingOptions {
  /// Id 0 is padding, which the layers that follow skip.
  bool mask_zero = false;
  Initializer embeddings_initializer = "random_uniform";
  Regularizer embeddings_regularizer{};
  std::string name{};
};
/// An id outside [0, input_dim) is an IndexError.
Layer Embedding(std::int64_t input_dim, std::int64_t output_dim,
                const EmbeddingOptions& options = {});

struct DropoutOptions {
  /// The shape of the mask, where kAny stands for the input's extent. By default, the input's.
  std::optional<Shape> noise_shape{};
  std::optional<std::int64_t> seed{};
  std::string name{};
};
/// In training, zeroes each element with probability `rate`, and scales the rest by 1 / (1 - rate).
Layer Dropout(double rate, const DropoutOptions& options = {});
/// Drops a feature at all steps of a sequence at once.
Layer SpatialDropout1D(double rate, const LayerOptions& options = {});
/// Drops a channel at all places at once.
Layer SpatialDropout2D(double rate, const LayerOptions& options = {});
Layer SpatialDropout3D(double rate, const LayerOptions& options = {});
/// In training, adds normal noise.
Layer GaussianNoise(double stddev, const LayerOptions& options = {});
/// In training, multiplies by normal noise with the mean and the variance of dropout's.
Layer GaussianDropout(double rate, const LayerOptions& options = {});
/// Dropout that keeps the mean and the variance of what "selu" gives.
Layer AlphaDropout(double rate, const LayerOptions& options = {});

/// Masks, and zeroes, each step whose features all equal `mask_value`.
Layer Masking(double mask_value = 0, const LayerOptions& options = {});

/// Applies the activation of that name.
Layer Activation(const std::string& activation, const LayerOptions& options = {});
Layer ReLU(const LayerOptions& options = {});
Layer LeakyReLU(double negative_slope = 0.3, const LayerOptions& options = {});
Layer ELU(double alpha = 1, const LayerOptions& options = {});
Layer Softmax(std::int64_t axis = -1, const LayerOptions& options = {});
/// A leaky ReLU that learns a slope for each element of a row, or one along `shared_axes`.
Layer PReLU(const std::vector<std::int64_t>& shared_axes = {}, const LayerOptions& options = {});
/// x * scale + offset.
Layer Rescaling(double scale, double offset = 0, const LayerOptions& options = {});
/// With a scale and an offset for each position along the last axis.
Layer Rescaling(const std::vector<double>& scale, const std::vector<double>& offset,
                const LayerOptions& options = {});
/// (x - mean) / sqrt(variance), with a value of each for each position along the last axis.
Layer Normalization(const std::vector<double>& mean, const std::vector<double>& variance,
                    const LayerOptions& options = {});

/// A layer with no weights, which passes its mask on. It is code, so it cannot be saved.
Layer Lambda(std::function<Array(const Array&)> function, const LayerOptions& options = {});

// Recurrent layers take (batch, steps, features), and then optionally their initial states. They
// give the output, and then with `return_state` their final states.

/// Changing an option that is for another kind of layer is an error.
struct RecurrentLayerOptions {
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";  ///< Not for SimpleRNN.
  bool use_bias = true;
  bool unit_forget_bias = true;  ///< For LSTM.
  bool reset_after = true;       ///< For GRU.
  double dropout = 0;
  double recurrent_dropout = 0;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  std::optional<std::int64_t> seed{};
  std::string name{};
  /// Each batch starts from the last one's final states. The model's Input needs a `batch_size`.
  bool stateful = false;
};
/// Long short-term memory. It takes (batch, steps, features) and optionally its two initial states,
/// and skips masked steps. It gives (batch, units), or with `return_sequences` every step's output.
Layer LSTM(std::int64_t units, const RecurrentLayerOptions& options = {});
/// A gated recurrent unit. It is used as LSTM is, but has one state.
Layer GRU(std::int64_t units, const RecurrentLayerOptions& options = {});
/// Each step's state is activation(x @ kernel + state @ recurrent_kernel + bias). It is used as
/// GRU is.
Layer SimpleRNN(std::int64_t units, const RecurrentLayerOptions& options = {});

/// Two new layers with the settings of `layer`, one for each direction. `merge_mode` is "concat",
/// "sum", "mul", "ave", or "" for both outputs.
Layer Bidirectional(const Layer& layer, const std::string& merge_mode = "concat",
                    const LayerOptions& options = {});
/// Applies `layer` to each step of (batch, steps, ...).
Layer TimeDistributed(const Layer& layer, const LayerOptions& options = {});

struct MultiHeadAttentionOptions {
  std::optional<std::int64_t> value_dim{};  ///< By default, `key_dim`.
  /// Fewer heads for keys and values, which makes it Keras's GroupQueryAttention.
  std::optional<std::int64_t> num_key_value_heads{};
  double dropout = 0;
  bool use_bias = true;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  Initializer kernel_initializer = "glorot_uniform";
  Regularizer kernel_regularizer{};
  std::string name{};
};
/// It takes the query and the value, and then optionally the key, and after that bools of
/// (batch, queries, keys) that say which keys each query sees.
Layer MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                         const MultiHeadAttentionOptions& options = {});

struct AttentionLayerOptions {
  std::optional<bool> use_scale{};  ///< By default, only AdditiveAttention learns a scale.
  double dropout = 0;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  std::string name{};
};
/// Attention with no projections, by products and by sums under tanh. Each takes the query and the
/// value, and then optionally the key.
Layer Attention(const AttentionLayerOptions& options = {});
Layer AdditiveAttention(const AttentionLayerOptions& options = {});

// Convolution and pooling take (batch, space..., channels), with as many spatial axes as their
// names say. A size, a stride or a rate has an entry for each of those, or one for all. Padding is
// "valid" or "same", or for Conv1D "causal".

struct ConvOptions {
  Shape strides{1};
  std::string padding = "valid";
  Shape dilation_rate{1};
  std::int64_t groups = 1;            ///< Not for the transposed and the depthwise layers.
  std::int64_t depth_multiplier = 1;  ///< For the depthwise layers.
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  std::string name{};
};
/// A convolution of (batch, space..., channels) that gives `filters` channels.
Layer Conv1D(std::int64_t filters, const Shape& kernel_size,
             const std::string& activation = "linear", const ConvOptions& options = {});
Layer Conv2D(std::int64_t filters, const Shape& kernel_size,
             const std::string& activation = "linear", const ConvOptions& options = {});
Layer Conv3D(std::int64_t filters, const Shape& kernel_size,
             const std::string& activation = "linear", const ConvOptions& options = {});
/// A transposed convolution, whose strides enlarge the spatial axes.
Layer Conv1DTranspose(std::int64_t filters, const Shape& kernel_size,
                      const std::string& activation = "linear", const ConvOptions& options = {});
Layer Conv2DTranspose(std::int64_t filters, const Shape& kernel_size,
                      const std::string& activation = "linear", const ConvOptions& options = {});
Layer Conv3DTranspose(std::int64_t filters, const Shape& kernel_size,
                      const std::string& activation = "linear", const ConvOptions& options = {});
/// Convolves each channel by itself.
Layer DepthwiseConv1D(const Shape& kernel_size, const std::string& activation = "linear",
                      const ConvOptions& options = {});
Layer DepthwiseConv2D(const Shape& kernel_size, const std::string& activation = "linear",
                      const ConvOptions& options = {});

struct PoolingLayerOptions {
  Shape strides{};  ///< By default, the pool's size.
  std::string padding = "valid";
  std::string name{};
};
/// The maximum of each window of (batch, space..., channels).
Layer MaxPooling1D(const Shape& pool_size = {2}, const PoolingLayerOptions& options = {});
Layer MaxPooling2D(const Shape& pool_size = {2}, const PoolingLayerOptions& options = {});
Layer MaxPooling3D(const Shape& pool_size = {2}, const PoolingLayerOptions& options = {});
/// The mean of each window.
Layer AveragePooling1D(const Shape& pool_size, const PoolingLayerOptions& options = {});
Layer AveragePooling2D(const Shape& pool_size, const PoolingLayerOptions& options = {});
Layer AveragePooling3D(const Shape& pool_size, const PoolingLayerOptions& options = {});
/// The mean over all spatial axes.
Layer GlobalAveragePooling2D(const LayerOptions& options = {});
Layer GlobalAveragePooling3D(const LayerOptions& options = {});
/// The maximum over all spatial axes.
Layer GlobalMaxPooling2D(const LayerOptions& options = {});
Layer GlobalMaxPooling3D(const LayerOptions& options = {});
/// Adds so many zeros at both ends of each spatial axis.
Layer ZeroPadding1D(const Shape& padding = {1}, const LayerOptions& options = {});
Layer ZeroPadding2D(const Shape& padding = {1}, const LayerOptions& options = {});
Layer ZeroPadding3D(const Shape& padding = {1}, const LayerOptions& options = {});
/// Removes so many places from both ends of each spatial axis.
Layer Cropping1D(const Shape& cropping, const LayerOptions& options = {});
Layer Cropping2D(const Shape& cropping, const LayerOptions& options = {});
Layer Cropping3D(const Shape& cropping, const LayerOptions& options = {});
/// Repeats each place. An `interpolation` is "nearest", "bilinear", "bicubic", "lanczos3" or
/// "lanczos5".
Layer UpSampling1D(std::int64_t size = 2, const LayerOptions& options = {});
Layer UpSampling2D(const Shape& size = {2}, const std::string& interpolation = "nearest",
                   const LayerOptions& options = {});
Layer UpSampling3D(const Shape& size = {2}, const LayerOptions& options = {});
Layer Resizing(std::int64_t height, std::int64_t width,
               const std::string& interpolation = "bilinear", const LayerOptions& options = {});
/// An image that is too small is cut to the same proportions, and stretched.
Layer CenterCrop(std::int64_t height, std::int64_t width, const LayerOptions& options = {});

// Reshaping. Shapes leave out the batch.

/// Joins all axes but the batch into one.
Layer Flatten(const LayerOptions& options = {});
/// One extent may be -1, for whatever is left.
Layer Reshape(const Shape& target_shape, const LayerOptions& options = {});
/// `dims` counts from 1.
Layer Permute(const std::vector<std::int64_t>& dims, const LayerOptions& options = {});
/// Turns (batch, features) into (batch, n, features).
Layer RepeatVector(std::int64_t n, const LayerOptions& options = {});
/// The mean of the steps that are not masked.
Layer GlobalAveragePooling1D(const LayerOptions& options = {});
/// The maximum of all steps: as in Keras, it ignores the mask.
Layer GlobalMaxPooling1D(const LayerOptions& options = {});

// Merging. Each takes a list.

/// This layer and the next five combine a list of inputs element by element.
Layer Add(const LayerOptions& options = {});
Layer Subtract(const LayerOptions& options = {});
Layer Multiply(const LayerOptions& options = {});
Layer Average(const LayerOptions& options = {});
Layer Maximum(const LayerOptions& options = {});
Layer Minimum(const LayerOptions& options = {});
/// Joins a list of inputs along `axis`.
Layer Concatenate(std::int64_t axis = -1, const LayerOptions& options = {});
/// For each row, the products of two inputs summed along `axis`; with `normalize`, their cosine.
Layer Dot(std::int64_t axis, bool normalize = false, const LayerOptions& options = {});

struct NormalizationOptions {
  std::int64_t axis = -1;
  double momentum = 0.99;  ///< For BatchNormalization.
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Regularizer beta_regularizer{};
  Regularizer gamma_regularizer{};
  std::string name{};
};
/// Scales to a mean of 0 and a variance of 1 along `axis`, and learns a scale and an offset.
Layer LayerNormalization(const NormalizationOptions& options = {});
/// Once frozen, it uses its moving statistics in training too.
Layer BatchNormalization(const NormalizationOptions& options = {});
/// With -1 `groups`, each channel is a group.
Layer GroupNormalization(std::int64_t groups = 32, const NormalizationOptions& options = {});
/// Divides by the root of the mean square along the last axis, and learns a scale.
Layer RMSNormalization(double epsilon = 1e-6, const LayerOptions& options = {});
/// Scales to a length of 1 along `axis`.
Layer UnitNormalization(std::int64_t axis = -1, const LayerOptions& options = {});

}  // namespace tindra::nn
