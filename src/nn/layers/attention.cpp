// Attention and AdditiveAttention, which project nothing.
#include "nn/layers/attention.h"

#include "core/text.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

class Scoring final : public Builtin {
 public:
  explicit Scoring(Settings& settings)
      : Builtin(settings),
        is_additive_(settings.class_name() == "AdditiveAttention"),
        is_concat_(!is_additive_ && settings.take("score_mode") == Json("concat")),
        uses_scale_(settings.flag("use_scale", is_additive_)),
        dropout_(settings.number("dropout", 0, 0, 1)),
        next_key_(add_random_keys(settings.optional_integer("seed"))) {
    if (!is_additive_ && !is_concat_) settings.only("score_mode", "dot");
    Access::state(*this).keywords = attention_keywords();
  }

  void build(const Shapes& shapes) override {
    if (shapes[0].size() < 3)
      fail("received the shape ", shape_text(shapes[0]), ", expected (batch, steps, features)");
    if (uses_scale_) {
      scale_ = is_additive_ ? add_weight("scale", {shapes[0].back()})
                            : add_weight("scale", {}, {"ones"});
    }
    if (is_concat_) weight_ = add_weight("concat_score_weight", {}, {"ones"});
  }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    if (inputs.size() < 2 || inputs.size() > 3)
      fail("received ", inputs.size(), " inputs, expected a query, a value and perhaps a key");
    const Tensor &query = inputs[0], &value = inputs[1];
    const Array scores = scores_of(computed(query.values), computed(inputs.back().values));
    std::optional<Array> seen;
    if (value.mask) narrow(seen, expand_dims(*value.mask, -2));
    if (keyword(pass, "use_causal_mask"))
      narrow(seen, steps_back(scores.shape().end()[-2], scores.shape().back()) >= 0);
    Array weights = seen ? masked_softmax(scores, *seen, {-1}) : softmax(scores);
    if (pass.training && dropout_ > 0) weights = random::dropout(next_key_(), weights, dropout_);
    Array y = matmul(weights, computed(value.values));
    if (query.mask) y = where(aligned(*query.mask, y), y, 0);
    if (!keyword(pass, "return_attention_scores")) return {{y, query.mask}};
    return {{y, query.mask}, {weights}};
  }

 private:
  [[nodiscard]] Array scores_of(const Array& query, const Array& key) const {
    const auto scaled = [&](const Array& x) { return scale_ ? x * computed(*scale_) : x; };
    if (!is_additive_ && !weight_) return scaled(matmul(query, matrix_transpose(key)));
    const Array pairs = expand_dims(query, -2) + expand_dims(key, -3);
    return weight_ ? computed(*weight_) * sum(tanh(scaled(pairs)), -1)
                   : sum(scaled(tanh(pairs)), -1);
  }

  bool is_additive_, is_concat_, uses_scale_;
  double dropout_;
  std::function<Array()> next_key_;
  std::optional<Variable> scale_, weight_;
};

Layer scoring_layer(const char* class_name, bool use_scale, const AttentionLayerOptions& options) {
  Layer layer = make_builtin(
      class_name, options.name,
      {{"use_scale", options.use_scale.value_or(use_scale)}, {"dropout", options.dropout}});
  state_of(layer).keywords =
      attention_keywords(options.use_causal_mask, options.return_attention_scores);
  return layer;
}

}  // namespace

Json attention_keywords(bool use_causal_mask, bool return_attention_scores) {
  return Json::object(
      {{"use_causal_mask", use_causal_mask}, {"return_attention_scores", return_attention_scores}});
}

Array steps_back(int64_t queries, int64_t keys) {
  return reshape(arange(0, queries), {1, queries, 1}) - arange(0, keys);
}

void narrow(std::optional<Array>& mask, const Array& other) {
  mask = mask ? logical_and(*mask, other) : astype(other, DType::Bool);
}

LayerKinds attention_kinds() {
  return {{"Attention", make_kind<Scoring>}, {"AdditiveAttention", make_kind<Scoring>}};
}

Layer Attention(const AttentionLayerOptions& options) {
  return scoring_layer("Attention", false, options);
}

Layer AdditiveAttention(const AttentionLayerOptions& options) {
  return scoring_layer("AdditiveAttention", true, options);
}

}  // namespace tindra::nn
