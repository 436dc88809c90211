// Functions of keras.ops in a saved graph: arithmetic on symbols, and the steps by which releases
// before 3.16 spell out masks.
#include <array>

#include "core/text.h"
#include "nn/config/nest.h"
#include "nn/layers/builtin.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

using Function = std::function<Array(const Arrays&)>;

struct Binary {
  std::string_view name;
  Array (*function)(const Operand&, const Operand&);
};

constexpr std::array<Binary, 12> kBinary = {{{"Add", add},
                                             {"Subtract", subtract},
                                             {"Multiply", multiply},
                                             {"Divide", divide},
                                             {"TrueDivide", divide},
                                             {"Power", pow},
                                             {"Maximum", maximum},
                                             {"Minimum", minimum},
                                             {"Equal", equal},
                                             {"NotEqual", not_equal},
                                             {"LogicalAnd", logical_and},
                                             {"LogicalOr", logical_or}}};

[[noreturn]] void refuse_arguments(const Settings& settings, const Json& arguments) {
  fail<UnsupportedError>("the operation ", settings.class_name(),
                         " is not supported with the arguments ", brief(arguments));
}

Operand operand_of(const Json& argument, const Array& for_slot) {
  if (argument.is_integer()) return argument.as_integer();
  if (argument.is_number()) return argument.as_number();
  return for_slot;
}

Function binary(const Binary& kind, const Settings& settings, const Json& arguments) {
  if (!arguments.is_list() || arguments.as_list().size() != 2)
    refuse_arguments(settings, arguments);
  for (const Json& argument : arguments.as_list()) {
    if (argument != nest_slot() && !argument.is_number()) refuse_arguments(settings, arguments);
  }
  return [given = arguments.as_list(), function = kind.function](const Arrays& x) {
    return function(operand_of(given[0], x.front()), operand_of(given[1], x.back()));
  };
}

Axes axes_of(Settings& settings) {
  return settings.take("axis").is_null() ? Axes() : Axes(settings.integers("axis"));
}

Function of_one_array(Settings& settings) {
  const std::string& name = settings.class_name();
  if (name == "Negative") return [](const Arrays& x) { return -x[0]; };
  if (name == "ExpandDims")
    return [axes = Axes(settings.integers("axis"))](const Arrays& x) {
      return expand_dims(x[0], axes);
    };
  if (name == "Any" || name == "All" || name == "Mean") {
    const auto reduce = name == "Any" ? any : name == "All" ? all : mean;
    return [reduce, axes = axes_of(settings), keeps = settings.flag("keepdims", false)](
               const Arrays& x) { return reduce(x[0], axes, keeps); };
  }
  if (name == "ZerosLike" || name == "OnesLike") {
    const std::string dtype = settings.text("dtype", "");
    return [=, value = name == "OnesLike"](const Arrays& x) {
      return full_like(x[0], value, dtype.empty() ? x[0].dtype() : parse_dtype(dtype));
    };
  }
  fail<UnsupportedError>("the operation ", name, " is not supported");
}

Function function_of(Settings& settings, const Json& arguments) {
  for (const Binary& kind : kBinary) {
    if (kind.name == settings.class_name()) return binary(kind, settings, arguments);
  }
  if (settings.class_name() == "Concatenate") {
    if (arguments != Json::list({Json::List(count_slots(arguments), nest_slot())}))
      refuse_arguments(settings, arguments);
    return
        [axis = settings.integer("axis", 0, -32, 32)](const Arrays& x) { return concat(x, axis); };
  }
  Function function = of_one_array(settings);
  if (arguments != Json::list({nest_slot()})) refuse_arguments(settings, arguments);
  return function;
}

}  // namespace

Layer make_operation(const Json& entry, const Json& arguments) {
  Settings settings(identifier_of(entry), entry["config"]);
  if (entry["module"] != Json("keras.src.ops.numpy"))
    fail<UnsupportedError>("the operation ", settings.class_name(), " is not supported");
  if (entry["name"].is_string())
    settings = Settings(settings.class_name(), settings.all().with("name", entry["name"]));
  Layer layer = stateless(settings, [f = function_of(settings, arguments)](const Tensors& inputs) {
    Arrays values;
    for (const Tensor& input : inputs) values.push_back(input.values);
    return Tensors{{f(values)}};
  });
  settings.finish();
  LayerState& state = state_of(layer);
  state.module = entry["module"];
  state.registered_name = entry["registered_name"];
  state.casts_inputs = false;
  return layer;
}

}  // namespace tindra::nn
