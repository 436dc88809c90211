// What tindra.random and tindra.nn export.
#include "array/access.h"
#include "bindings.h"
#include "ir/builder.h"
#include "ir/weak.h"
#include "nn/exact.h"
#include "renamed.h"
#include "tindra/nn/functions.h"
#include "tindra/random.h"
#include "tindra/recurrent.h"

namespace tindra::python {
namespace {

using Type = std::optional<DType>;

void bind_random(nb::module_& m) {
  const auto shape = "shape"_a = nb::tuple();
  const auto own_shape = "shape"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const nb::kw_only named;
  define(m, "key", random::key, "seed"_a);
  Renamed split{m, "split_key", "tindra.random", "split"};
  define(split, "split", random::split, "key"_a, "num"_a = 2);
  define(m, "uniform", random::uniform, "key"_a, shape, named, "minval"_a = 0.0, "maxval"_a = 1.0,
         dtype);
  define(m, "normal", random::normal, "key"_a, shape, named, dtype);
  define(m, "truncated_normal", random::truncated_normal, "key"_a, shape, named, "lower"_a = -2.0,
         "upper"_a = 2.0, dtype);
  define(
      m, "randint",
      +[](const Operand& key, const Shape& size, const Operand& low, const Operand& high,
          Type type) { return random::randint(key, size, low, high, type.value_or(DType::Int32)); },
      "key"_a, shape, named, "minval"_a = 0, "maxval"_a, dtype);
  define(m, "bernoulli", random::bernoulli, "key"_a, own_shape, named, "p"_a = 0.5);
  define(m, "categorical", random::categorical, "key"_a, "logits"_a, own_shape, named,
         "axis"_a = -1);
  define(m, "dropout", random::dropout, "key"_a, "x"_a, "rate"_a, named,
         "noise_shape"_a = nb::none());
}

template <auto loss>
Array along_classes(const Array& scores, const Array& targets, int64_t axis, bool from_logits,
                    double epsilon) {
  return loss(scores, targets, axis, {from_logits, epsilon});
}

void bind_functions(nb::module_& m) {
  const auto axis = "axis"_a.none() = -1;
  const auto from_logits = "from_logits"_a = true;
  const auto epsilon = "epsilon"_a = nn::ScoreOptions().epsilon;
  const nb::kw_only named;
  define(m, "relu", nn::relu, "x"_a);
  define(m, "relu6", nn::relu6, "x"_a);
  define(m, "leaky_relu", nn::leaky_relu, "x"_a, "negative_slope"_a = 0.01);
  define(m, "elu", nn::elu, "x"_a, "alpha"_a = 1.0);
  define(m, "selu", nn::selu, "x"_a);
  define(m, "gelu", nn::gelu, "x"_a, named, "approximate"_a = false);
  define(m, "sigmoid", nn::sigmoid, "x"_a);
  define(m, "log_sigmoid", nn::log_sigmoid, "x"_a);
  define(m, "hard_sigmoid", nn::hard_sigmoid, "x"_a);
  define(m, "silu", nn::silu, "x"_a);
  define(m, "hard_silu", nn::hard_silu, "x"_a);
  define(m, "softplus", nn::softplus, "x"_a);
  define(m, "softsign", nn::softsign, "x"_a);
  define(m, "softmax", nn::softmax, "x"_a, named, axis);
  define(m, "log_softmax", nn::log_softmax, "x"_a, named, axis);
  define(m, "embedding", nn::embedding, "table"_a, "ids"_a);
  define(
      m, "weak_floats", +[](const Array& rounded, const Array& exact) {
        return ir::make_weak(*node_of(rounded), node_of(exact)), rounded;
      });
  define(m, "exact_integers", nn::exact_integers);
  define(
      m, "require", +[](const Array& holds, const std::string& complaint) {
        return array_of(ir::require(node_of(holds), complaint));
      });
  define(m, "one_hot", nn::one_hot, "indices"_a, "num_classes"_a, named, axis,
         "dtype"_a = nb::none());
  define(
      m, "binary_cross_entropy",
      +[](const Array& scores, const Array& targets, bool logits, double margin) {
        return nn::binary_cross_entropy(scores, targets, {logits, margin});
      },
      "scores"_a, "targets"_a, named, from_logits, epsilon);
  define(m, "categorical_cross_entropy", along_classes<nn::categorical_cross_entropy>, "scores"_a,
         "targets"_a, named, axis, from_logits, epsilon);
  define(m, "sparse_categorical_cross_entropy", along_classes<nn::sparse_categorical_cross_entropy>,
         "scores"_a, "labels"_a, named, axis, from_logits, epsilon);
}

// The layer traces it before returning, so it need not own the Python function.
nn::GateFunction to_activation(const Argument& f) {
  if (f.object.is_none()) return {};
  if (PyCallable_Check(f.object.ptr()) == 0) f.refuse("a function as the activation");
  return [f](const Array& x) { return Argument{f.operation, f.object(to_python(x))}.as<Array>(); };
}

template <auto layer>
Typed<"tuple[Array, Array, tuple[Array, ...]]"> recurrent(
    const Array& inputs, const Array& kernel, const Array& recurrent_kernel,
    const std::optional<Array>& bias, const std::optional<Array>& mask,
    const std::optional<Arrays>& initial_state, bool go_backwards, bool zero_output_for_mask,
    const Given<"Callable[[Array], Array]">& activation,
    const Given<"Callable[[Array], Array]">& recurrent_activation,
    const std::optional<Array>& lengths, bool time_major) {
  const nn::RecurrentResult result =
      layer(inputs, {kernel, recurrent_kernel, bias},
            {mask, initial_state.value_or(Arrays()), go_backwards, zero_output_for_mask,
             to_activation(activation), to_activation(recurrent_activation), lengths, time_major});
  return nb::make_tuple(to_python(result.output), to_python(result.sequence),
                        to_python(result.state));
}

}  // namespace

void bind_learning(nb::module_& m) {
  bind_random(m);
  bind_functions(m);
  for (const auto& [name, f] :
       {std::pair{"lstm", &recurrent<nn::lstm>}, std::pair{"gru", &recurrent<nn::gru>}}) {
    define(m, name, f, "inputs"_a, "kernel"_a, "recurrent_kernel"_a, "bias"_a = nb::none(),
           nb::kw_only(), "mask"_a = nb::none(), "initial_state"_a = nb::none(),
           "go_backwards"_a = false, "zero_output_for_mask"_a = false, "activation"_a = nb::none(),
           "recurrent_activation"_a = nb::none(), "lengths"_a = nb::none(), "time_major"_a = false);
  }
}

}  // namespace tindra::python
