// MultiHeadAttention and GroupedQueryAttention.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/config/constants.h"
#include "nn/layers/attention.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

// Takes (batch, places..., heads, width) to and from the four axes that `attention` has. The axes
// that are attended over become the steps, and the others join the batch.
class Folding {
 public:
  Folding(const Shape& given, int64_t rank) {
    for (const int64_t axis : given) attended_.push_back(inner_axis(axis, rank));
    for (int64_t axis = 1; given.empty() && axis < rank - 1; ++axis) attended_.push_back(axis);
    for (int64_t axis = 0; axis < rank - 1; ++axis) {
      if (std::ranges::count(attended_, axis) == 0) others_.push_back(axis);
    }
    order_ = joined(others_, attended_, Shape{rank - 1, rank});
  }

  [[nodiscard]] int64_t attended_rank() const { return std::ssize(attended_); }

  [[nodiscard]] Array folded(const Array& x) const {
    const Array moved = permute_dims(x, order_);
    const Shape& shape = moved.shape();
    return reshape(moved, {element_count(shape, 0, others_.size()), element_count(steps_of(x)),
                           shape.end()[-2], shape.back()});
  }

  [[nodiscard]] Array unfolded(const Array& y, const Array& query) const {
    Shape shape = permute_dims(query, order_).shape(), inverse(order_.size());
    shape.back() = y.shape().back();
    for (int64_t i = 0; i < std::ssize(order_); ++i) inverse[order_[i]] = i;
    return permute_dims(reshape(y, shape), inverse);
  }

  // As Keras has them: the other axes, the heads, the queries' axes and the keys'.
  [[nodiscard]] Shape scores_shape(const Array& query, const Array& key) const {
    const Shape batch = part(permute_dims(query, order_).shape(), 0, others_.size());
    return joined(batch, Shape{query.shape().end()[-2]}, steps_of(query), steps_of(key));
  }

 private:
  [[nodiscard]] Shape steps_of(const Array& x) const {
    return part(permute_dims(x, order_).shape(), others_.size(), attended_.size());
  }

  Shape attended_, others_, order_;
};

class MultiHead final : public Builtin {
 public:
  explicit MultiHead(Settings& settings)
      : Builtin(settings),
        is_grouped_(settings.class_name() != "MultiHeadAttention"),
        heads_(settings.integer(is_grouped_ ? "num_query_heads" : "num_heads", {}, 1)),
        key_heads_(is_grouped_ ? settings.integer("num_key_value_heads", {}, 1) : heads_),
        key_width_(settings.integer(is_grouped_ ? "head_dim" : "key_dim", {}, 1)),
        value_width_(is_grouped_ ? key_width_ : settings.integer("value_dim", key_width_, 1)),
        window_(settings.integer("sliding_window", 0, 1)),
        use_bias_(settings.flag("use_bias", true)),
        use_gate_(settings.flag("use_gate", false)),
        dropout_(settings.number("dropout", 0, 0, 1)),
        next_key_(add_random_keys(settings.optional_integer("seed"))) {
    if (heads_ % key_heads_ != 0)
      settings.expected("num_key_value_heads", "a number that divides the query's heads");
    for (const char* key : {"kernel_initializer", "bias_initializer", "kernel_regularizer",
                            "bias_regularizer", "activity_regularizer"})
      shared_ = shared_.with(key, settings.take(key));
    settings.ignore({"flash_attention"});
    Access::state(*this).keywords = attention_keywords();
    if (is_grouped_) return;
    Access::state(*this).activity = {};  // Only its projections have one.
    output_shape_ = settings.integers("output_shape", Shape{});
    axes_ = settings.integers("attention_axes", Shape{});
    if (output_shape_.size() > 8) settings.expected("output_shape", "at most 8 extents");
  }

  void build(const Shapes& shapes) override {
    check_count(shapes.size());
    const Shape &query = shapes[0], &value = shapes[1], &key = shapes[shapes.size() > 2 ? 2 : 1];
    if (query.size() < 3)
      fail("received the shape ", shape_text(query), ", expected (batch, steps, features)");
    // In the order of Keras's weights.
    parts_.clear();
    project("query", query, 1, {heads_, key_width_});
    project("key", key, 1, {key_heads_, key_width_});
    if (use_gate_) project("gate", query, 1, {heads_, value_width_});
    project("value", value, 1, {key_heads_, value_width_});
    project("output", {kAny, heads_, value_width_}, 2,
            output_shape_.empty() ? Shape{query.back()} : output_shape_);
  }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    check_count(inputs.size());
    const auto through = [&](const char* role, const Array& x) {
      return parts_.at(role)({{x}}, pass)[0].values;
    };
    const Array query = through("query", inputs[0].values);
    const Array key = through("key", inputs[inputs.size() > 2 ? 2 : 1].values);
    const Array value = through("value", inputs[1].values);
    const Folding folding(axes_, inputs[0].values.ndim());
    const Shape scores_shape = folding.scores_shape(query, key);
    const Arrays folded = {folding.folded(query), folding.folded(key), folding.folded(value)};

    AttentionOptions options{.mask = mask_for(inputs, pass)};
    const bool gives_scores = keyword(pass, "return_attention_scores");
    if (keyword(pass, "use_causal_mask")) {
      options.is_causal = !options.mask && !gives_scores && query.ndim() == 4;
      if (!options.is_causal)
        narrow(options.mask, steps_back(query.shape()[1], key.shape()[1]) >= 0);
    }
    if (options.mask) {
      Array& mask = *options.mask;
      while (mask.ndim() < std::ssize(scores_shape))
        mask = expand_dims(mask, -2 * folding.attended_rank() - 1);
      if (query.ndim() != 4) {
        mask = reshape(broadcast_to(mask, scores_shape),
                       {folded[0].shape()[0], heads_, folded[0].shape()[1], folded[1].shape()[1]});
      }
    }
    if (pass.training && dropout_ > 0) {
      options.dropout = dropout_;
      options.seed = next_key_();
    }
    const Arrays results =
        gives_scores ? with_scores(folded, options) : Arrays{fused(folded, options, query.ndim())};

    Array y = folding.unfolded(results[0], query);
    if (use_gate_) y = y * through("gate", inputs[0].values);
    Tensors outputs = {{through("output", y), inputs[0].mask}};
    if (gives_scores) outputs.push_back({reshape(results[1], scores_shape)});
    for (std::size_t i = 0; !is_grouped_ && i < std::min<std::size_t>(inputs.size(), 3); ++i)
      pass.unmasked.push_back(inputs[i].values);
    return outputs;
  }

 private:
  static void check_count(std::size_t count) {
    if (count < 2 || count > 4)
      fail("received ", count, " inputs, expected a query, a value, and perhaps a key and a mask");
  }

  // Adds the layer that takes the last `summed` axes of `input` to `extents`.
  void project(const std::string& role, const Shape& input, std::size_t summed,
               const Shape& extents) {
    const std::string from = std::string("ab").substr(0, summed);
    const std::string to = std::string("cdefghij").substr(0, extents.size());
    const DefaultFloatScope scope(dtype());
    const Layer layer = make_builtin(
        "EinsumDense", shared_.with("name", role == "output" ? "attention_output" : role)
                           .with("equation", cat("...", from, ",", from, to, "->...", to))
                           .with("output_shape", extents)
                           .with("bias_axes", use_bias_ ? to : "")
                           .with("activation", role == "gate" ? "sigmoid" : "linear"));
    state_of(layer).mixed = Access::state(*this).mixed;
    layer.set_trainable(trainable());
    layer.build({input});
    const bool is_private = is_grouped_ || role == "gate";
    parts_.emplace(role, add_layer(cat(is_private ? "_" : "", role, "_dense"), layer));
  }

  // All that hides a key from a query, but for causality.
  [[nodiscard]] std::optional<Array> mask_for(const Tensors& inputs, const Pass& pass) const {
    std::optional<Array> mask;
    for (std::size_t i = 0; i < std::min<std::size_t>(inputs.size(), 3); ++i) {
      if (const auto& own = inputs[i].mask) narrow(mask, expand_dims(*own, i == 0 ? -1 : -2));
    }
    if (window_ > 0)
      narrow(mask,
             abs(steps_back(inputs[0].values.shape()[1], inputs[1].values.shape()[1])) < window_);
    if (inputs.size() > 3) narrow(mask, inputs[3].values);
    if (const Json& constant = pass.keywords["attention_mask"]; !constant.is_null())
      narrow(mask, constant_of(constant, dtype()));
    return mask;
  }

  // A query that sees no key weighs them all alike only where Keras uses its fused operation.
  [[nodiscard]] Array fused(const Arrays& x, const AttentionOptions& options, int rank) const {
    Array y = attention(x[0], x[1], x[2], options);
    if (!options.mask || (dropout_ == 0 && rank == 4)) return y;
    return where(moveaxis(any(*options.mask, -1, true), 1, 2), y, 0);
  }

  [[nodiscard]] Arrays with_scores(const Arrays& x, const AttentionOptions& options) const {
    const auto for_each_head = [&](const Array& y) { return repeat(y, {heads_ / key_heads_}, 2); };
    const Array scores =
        einsum("bqhw,bkhw->bhqk", {x[0] / std::sqrt(key_width_), for_each_head(x[1])});
    const Array weights =
        options.mask ? masked_softmax(scores, *options.mask, {-1}) : softmax(scores);
    const Array kept = options.seed ? random::dropout(*options.seed, weights, dropout_) : weights;
    return {einsum("bhqk,bkhw->bqhw", {kept, for_each_head(x[2])}), weights};
  }

  bool is_grouped_;
  int64_t heads_, key_heads_, key_width_, value_width_, window_;
  bool use_bias_, use_gate_;
  double dropout_;
  std::function<Array()> next_key_;
  Json shared_ = Json::object();  // The settings that its projections get from it.
  Shape output_shape_, axes_;
  std::map<std::string, Layer> parts_;
};

}  // namespace

LayerKinds multi_head_kinds() {
  return {{"MultiHeadAttention", make_kind<MultiHead>},
          {"GroupedQueryAttention", make_kind<MultiHead>}};
}

bool has_heads(const Layer& layer) {
  return dynamic_cast<const MultiHead*>(&Access::base(layer)) != nullptr;
}

Layer MultiHeadAttention(int64_t num_heads, int64_t key_dim,
                         const MultiHeadAttentionOptions& options) {
  const bool is_grouped = options.num_key_value_heads.has_value();
  Json config = Json::object({{"name", options.name},
                              {is_grouped ? "num_query_heads" : "num_heads", num_heads},
                              {is_grouped ? "head_dim" : "key_dim", key_dim},
                              {"dropout", options.dropout},
                              {"use_bias", options.use_bias},
                              {"kernel_initializer", to_json(options.kernel_initializer)},
                              {"kernel_regularizer", to_json(options.kernel_regularizer)}});
  if (options.value_dim) config = config.with("value_dim", options.value_dim);
  if (is_grouped) config = config.with("num_key_value_heads", options.num_key_value_heads);
  Layer layer = make_builtin(is_grouped ? "GroupedQueryAttention" : "MultiHeadAttention", config);
  state_of(layer).keywords =
      attention_keywords(options.use_causal_mask, options.return_attention_scores);
  return layer;
}

}  // namespace tindra::nn
