// What the built-in layers share. Each is made from Keras's settings for its class, whether those
// come from a file or from a function of tindra/nn/layers.h.
#pragma once

#include "nn/access.h"
#include "nn/settings.h"
#include "tindra/nn/layers.h"
#include "tindra/recurrent.h"

namespace tindra::nn {

class Builtin : public LayerBase {
 public:
  [[nodiscard]] Json settings() const override { return settings_; }

 protected:
  explicit Builtin(Settings& settings);

  [[nodiscard]] DType compute_dtype() const { return Access::state(*this).compute_dtype(); }
  // An input or a weight, in that type.
  [[nodiscard]] Array computed(const Array& x) const;
  [[nodiscard]] Array computed(const Variable& weight) const { return computed(weight.value()); }
  // Adds a weight that starts as `value`, whatever the initializer of `options`.
  Variable add_weight_of(const std::string& name, const Array& value, WeightOptions options);
  // One of the flags in `LayerState::keywords`, for the call under way.
  [[nodiscard]] bool keyword(const Pass& pass, std::string_view key) const;

 private:
  Json settings_;
};

struct LayerKind {
  const char* class_name;
  Layer (*make)(Settings&);
};
using LayerKinds = std::vector<LayerKind>;

template <class T>
Layer make_kind(Settings& settings) {
  return make_layer<T>(settings);
}

// One for each file of this folder.
LayerKinds core_kinds();
LayerKinds activation_kinds();
LayerKinds recurrent_kinds();
LayerKinds reshaping_kinds();
LayerKinds merging_kinds();
LayerKinds normalization_kinds();
LayerKinds convolution_kinds();
LayerKinds pooling_kinds();
LayerKinds resampling_kinds();
LayerKinds scaling_kinds();
LayerKinds category_kinds();
LayerKinds noise_kinds();
LayerKinds augmentation_kinds();
LayerKinds einsum_kinds();
LayerKinds multi_head_kinds();
LayerKinds attention_kinds();
LayerKinds application_kinds();

// Refuses a class or a setting that Tindra lacks.
Layer make_builtin(const std::string& class_name, const Json& config);
// The same, for a function of the public API.
Layer make_builtin(const std::string& class_name, const std::string& name,
                   std::initializer_list<std::pair<std::string_view, Json>> settings = {});

// The call of an InputLayer with these settings.
Symbol make_input(const Json& config);
// With the two layers as they are.
Layer make_bidirectional(const Layer& forward, const Layer& backward, const std::string& merge_mode,
                         const std::string& name);
// A function of keras.ops, with the constants among its `arguments` and `keywords`, which are
// nests.
Layer make_operation(const Json& entry, const Json& arguments, const Json& keywords);
// Whether it is an LSTM, a GRU or a SimpleRNN, whose weights Keras keeps in a cell.
bool holds_cell_weights(const Layer& layer);
// Whether it is a MultiHeadAttention or a GroupedQueryAttention.
bool has_heads(const Layer& layer);
// Whether its inputs after the first are initial states.
bool takes_states(const Layer& layer);

// Layers with no weights.
Layer stateless(Settings& settings, std::function<Tensors(const Tensors&)> function);
enum class Mask : std::uint8_t { Keep, Drop };
Layer unary(Settings& settings, Mask mask, std::function<Array(const Array&)> function);

// The only input, which must have at least `least_rank` axes.
const Tensor& only_input(const Tensors& inputs, int least_rank = 0);
// `mask` with trailing axes, so that it broadcasts to `x`.
Array aligned(const Array& mask, const Array& x);
// `axis` of an array of `rank` axes, counted from 0. It cannot be the batch's.
int64_t inner_axis(int64_t axis, int64_t rank);

// `x`, in float32 if it has 16-bit floats.
Array widened(const Array& x);

// With zeros where `kept` is false, even if it is so everywhere.
Array masked_softmax(const Array& x, const Array& kept, const Shape& axes);
// Empty if Tindra has none of that name.
GateFunction activation_named(std::string_view name);
GateFunction activation_of(Settings& settings, std::string_view key, const std::string& fallback);
Regularizer regularizer_of(Settings& settings, std::string_view key);
// Reads the settings that begin with `weight`, such as "kernel_initializer".
WeightOptions weight_options(Settings& settings, const std::string& weight,
                             const char* initializer);

// With null for kAny.
Json open_extents(const Shape& shape);
Json to_json(const Initializer& initializer);
Json to_json(const Regularizer& regularizer);

}  // namespace tindra::nn
