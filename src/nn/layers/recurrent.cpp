// LSTM, GRU and SimpleRNN, and their cells.
#include "nn/layers/recurrent.h"

#include "core/text.h"
#include "core/vectors.h"
#include "nn/initializers.h"
#include "nn/recurrence.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

Cell cell_of(Settings& settings) {
  if (settings.class_name().starts_with("LSTM")) return Cell::Lstm;
  if (settings.class_name().starts_with("SimpleRNN")) return Cell::Simple;
  return settings.flag("reset_after", true) ? Cell::Gru : Cell::GruResetBefore;
}

class Recurrent final : public Sequencing {
 public:
  explicit Recurrent(Settings& settings)
      : Sequencing(settings),
        cell_(cell_of(settings)),
        units_(settings.integer("units", {}, 1)),
        use_bias_(settings.flag("use_bias", true)),
        unit_forget_bias_(cell_ == Cell::Lstm && settings.flag("unit_forget_bias", true)),
        dropout_(settings.number("dropout", 0, 0, 1)),
        recurrent_dropout_(settings.number("recurrent_dropout", 0, 0, 1)),
        kernel_(weight_options(settings, "kernel", "glorot_uniform")),
        recurrent_(weight_options(settings, "recurrent", "orthogonal")),
        bias_(weight_options(settings, "bias", "zeros")),
        next_key_(add_random_keys(settings.optional_integer("seed"))) {
    activation_ = activation_of(settings, "activation", "tanh");
    if (cell_ != Cell::Simple)
      recurrent_activation_ = activation_of(settings, "recurrent_activation", "sigmoid");
    settings.ignore({"use_cudnn"});
    declare_states(Shape(shape_of(cell_).states, units_));
  }

  void build(const Shapes& shapes) override {
    if (shapes[0].size() != 3)
      fail("received the shape ", shape_text(shapes[0]), ", expected (batch, steps, features)");
    const CellShape cell = shape_of(cell_);
    const int64_t width = cell.gates * units_;
    weights_ = {add_weight("kernel", {shapes[0][2], width}, kernel_),
                add_weight("recurrent_kernel", {units_, width}, recurrent_)};
    if (!use_bias_) return;
    const Variable bias =
        add_weight("bias", cell.bias_rows > 1 ? Shape{cell.bias_rows, width} : Shape{width}, bias_);
    weights_.push_back(bias);
    if (unit_forget_bias_) set_forget_bias(bias);
  }

  RecurrentResult run(const Array& sequences, RecurrentOptions options, Pass& pass) override {
    const Array x = computed(sequences);
    for (Array& state : options.initial_state) state = computed(state);
    options.activation = activation_;
    options.recurrent_activation = recurrent_activation_;
    GateMasks masks;
    if (pass.training && x.ndim() == 3) {
      masks.input = draw({x.shape()[0], x.shape()[2]}, dropout_);
      masks.state = draw({x.shape()[0], units_}, recurrent_dropout_);
    }
    const RecurrentWeights weights{computed(weights_[0]), computed(weights_[1]),
                                   use_bias_ ? std::optional(computed(weights_[2])) : std::nullopt};
    return recur(cell_, x, weights, options, masks);
  }

 private:
  // The first value itself is changed, since an assignment in a trace would not last.
  void set_forget_bias(const Variable& bias) {
    const Array gate = floor_divide(arange(0, 4 * units_, 1, DType::Int64), units_);
    const Variable changed(
        where(gate == 1, 1, initial_value(bias_.initializer, bias.shape(), dtype())));
    weights_.back() = Access::state(*this).weights.back().variable = changed;
  }

  // As in Keras, each gate has masks of its own only if there is recurrent dropout.
  [[nodiscard]] Arrays draw(const Shape& shape, double rate) const {
    Arrays masks;
    const int64_t count = recurrent_dropout_ > 0 ? shape_of(cell_).gates : 1;
    for (int64_t i = 0; rate > 0 && i < count; ++i)
      masks.push_back(random::dropout(next_key_(), ones(shape, compute_dtype()), rate));
    return masks;
  }

  Cell cell_;
  int64_t units_;
  bool use_bias_, unit_forget_bias_;
  double dropout_, recurrent_dropout_;
  WeightOptions kernel_, recurrent_, bias_;
  std::function<Array()> next_key_;
  GateFunction activation_, recurrent_activation_;
  Variables weights_;
};

Layer make_recurrent(const std::string& kind, int64_t units, const RecurrentLayerOptions& options) {
  Json config = Json::object({{"name", options.name},
                              {"units", units},
                              {"return_sequences", options.return_sequences},
                              {"return_state", options.return_state},
                              {"go_backwards", options.go_backwards},
                              {"activation", options.activation},
                              {"use_bias", options.use_bias},
                              {"dropout", options.dropout},
                              {"recurrent_dropout", options.recurrent_dropout},
                              {"kernel_initializer", to_json(options.kernel_initializer)},
                              {"recurrent_initializer", to_json(options.recurrent_initializer)},
                              {"bias_initializer", to_json(options.bias_initializer)},
                              {"kernel_regularizer", to_json(options.kernel_regularizer)},
                              {"recurrent_regularizer", to_json(options.recurrent_regularizer)},
                              {"bias_regularizer", to_json(options.bias_regularizer)},
                              {"seed", options.seed}});
  const auto add = [&](bool applies, const char* key, const Json& value, const Json& usual) {
    if (applies) config = config.with(key, value);
    if (!applies && value != usual) fail(kind, ": the option '", key, "' is for other layers");
  };
  const RecurrentLayerOptions usual;
  add(kind != "SimpleRNN", "recurrent_activation", options.recurrent_activation,
      usual.recurrent_activation);
  add(kind == "LSTM", "unit_forget_bias", options.unit_forget_bias, usual.unit_forget_bias);
  add(kind == "GRU", "reset_after", options.reset_after, usual.reset_after);
  return make_builtin(kind, options.stateful ? config.with("stateful", true) : config);
}

}  // namespace

LayerKinds recurrent_kinds() {
  LayerKinds kinds;
  for (const char* name : {"LSTM", "GRU", "SimpleRNN", "LSTMCell", "GRUCell", "SimpleRNNCell"})
    kinds.push_back({name, make_kind<Recurrent>});
  return kinds;
}

bool holds_cell_weights(const Layer& layer) {
  return is_recurrent(layer) && layer.class_name() != "RNN";
}

Layer LSTM(int64_t units, const RecurrentLayerOptions& options) {
  return make_recurrent("LSTM", units, options);
}

Layer GRU(int64_t units, const RecurrentLayerOptions& options) {
  return make_recurrent("GRU", units, options);
}

Layer SimpleRNN(int64_t units, const RecurrentLayerOptions& options) {
  return make_recurrent("SimpleRNN", units, options);
}

}  // namespace tindra::nn
