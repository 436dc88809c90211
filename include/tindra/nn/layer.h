/// Layers: how to call them, join them into a graph, and write your own.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tindra/array.h"
#include "tindra/json.h"
#include "tindra/variable.h"

namespace tindra::nn {

namespace detail {
struct Access;
struct Application;
struct LayerState;
}  // namespace detail

/// In the shape of a Symbol, an extent that may differ from call to call.
inline constexpr std::int64_t kAny = -1;

using Shapes = std::vector<Shape>;

/// Restarts the sequence of seeds that this thread's new layers take for their initial weights and
/// their dropout, and new models for their shuffling. It starts as after `set_seed(0)`.
void set_seed(std::uint64_t seed);

/// How a weight starts: one of Keras's initializers, such as "he_normal".
class Initializer {
 public:
  Initializer(const char* name);
  /// For instance `{"random_normal", Json::object({{"stddev", 0.1}})}`.
  Initializer(const std::string& name, const Json& settings = Json::object());

 private:
  friend struct detail::Access;
  Json config_;
};

/// Adds l1 * sum(|w|) + l2 * sum(w * w) to the loss.
struct Regularizer {
  double l1 = 0;
  double l2 = 0;
};

struct WeightOptions {
  Initializer initializer = "glorot_uniform";
  Regularizer regularizer{};
  /// If false no optimizer changes it, though the layer may.
  bool trainable = true;
};

/// What passes between layers.
struct Tensor {
  Array values;
  /// Bools, with the leading axes of `values`. False marks padding.
  std::optional<Array> mask{};
};
using Tensors = std::vector<Tensor>;

/// One pass of a batch through a model.
struct Pass {
  bool training = false;
  /// Scalars that layers add to the loss.
  Arrays losses{};
  /// Keras's keywords for the call under way, such as `use_causal_mask`. A model sets them.
  Json keywords{};
  /// Values whose masks a MultiHeadAttention has used up, so that a model passes them on no more.
  Arrays unmasked{};
};

/// Stands for a model's input, or for what layers will make of it.
class Symbol {
 public:
  /// Its first extent, that of the batch, is kAny.
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;

 private:
  friend struct detail::Access;
  Symbol() = default;
  std::shared_ptr<const detail::Application> source_;
  std::size_t index_ = 0;
};
using Symbols = std::vector<Symbol>;

struct InputOptions {
  DType dtype = DType::Float32;
  std::string name{};
  /// The rows of every batch. Only stateful layers need it, and only they hold a model to it.
  std::optional<std::int64_t> batch_size{};
};

/// An input of a model, whose rows have `shape`. An extent may be kAny.
Symbol Input(const Shape& shape, const InputOptions& options = {});

class LayerBase;

/// A handle to a layer. Copies refer to the same weights, which are made at its first call.
class Layer {
 public:
  explicit Layer(std::shared_ptr<LayerBase> layer);

  /// Adds a call to a graph. A layer with several results is called through `apply`.
  Symbol operator()(const Symbol& input) const;
  Symbol operator()(const Symbols& inputs) const;
  /// `training` fixes the mode of this call, as for a frozen base or for dropout in predictions.
  [[nodiscard]] Symbols apply(const Symbols& inputs, std::optional<bool> training = {}) const;

  /// Computes with arrays. It works under `jit` and `value_and_grad`.
  Array operator()(const Array& input, bool training = false) const;
  Tensors operator()(const Tensors& inputs, Pass& pass) const;

  /// Makes the weights for inputs of these shapes, unless they are made already.
  void build(const Shapes& input_shapes) const;

  /// Unique within a model. By default it is the class and a number, such as "dense_1".
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const std::string& class_name() const;

  /// Its own weights and then those of the layers in it, in the order of Keras's `get_weights`.
  [[nodiscard]] Variables weights() const;
  [[nodiscard]] Variables trainable_weights() const;
  /// The sum of its regularisers' penalties.
  [[nodiscard]] Array penalty() const;

  /// Zeroes what the stateful layers in it carry from one batch to the next.
  void reset_states() const;

  [[nodiscard]] bool trainable() const;
  /// Freezes or thaws it and the layers in it. It takes effect at the next step.
  void set_trainable(bool trainable) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<LayerBase> layer_;
};

/// What a layer of your own derives from. `make_layer` gives its handle.
class LayerBase {
 public:
  virtual ~LayerBase();
  LayerBase(const LayerBase&) = delete;
  LayerBase& operator=(const LayerBase&) = delete;

  /// Adds the weights. It is called once, before the first `call`. An extent may be kAny.
  virtual void build(const Shapes& input_shapes);
  /// It is traced, so it cannot read its inputs' values. Its results' shapes are inferred.
  virtual Tensors call(const Tensors& inputs, Pass& pass) = 0;
  /// The settings to save, as an object. The function given to `register_layer` gets them back.
  [[nodiscard]] virtual Json settings() const;

 protected:
  /// An empty `name` stands for the default.
  explicit LayerBase(const std::string& class_name, const std::string& name = "");

  Variable add_weight(const std::string& name, const Shape& shape,
                      const WeightOptions& options = {});
  /// Makes `layer` a part of this one, to be trained and saved with it. `call` may use no other
  /// layer that has weights or random state, unless that is frozen. In a file it goes under
  /// `attribute`, which in Keras is the name of the attribute that holds it.
  Layer add_layer(const std::string& attribute, const Layer& layer);
  /// Adds state for random numbers, and returns the function that gives a new key at each call.
  std::function<Array()> add_random_keys(std::optional<std::int64_t> seed = {});

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] bool trainable() const;
  /// The type of its weights: the default float when it was made.
  [[nodiscard]] DType dtype() const;

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::LayerState> state_;
};

template <std::derived_from<LayerBase> T, class... Arguments>
Layer make_layer(Arguments&&... arguments) {
  return Layer(std::make_shared<T>(std::forward<Arguments>(arguments)...));
}

/// Lets `load_model` make layers of `class_name` from their settings.
void register_layer(const std::string& class_name,
                    const std::function<Layer(const Json& settings)>& make);

}  // namespace tindra::nn
