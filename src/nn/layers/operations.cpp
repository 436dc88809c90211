// The arguments of a function of keras.ops, and the layer that stands for a call of it.
#include "nn/layers/operations.h"

#include <algorithm>

#include "core/text.h"
#include "nn/config/constants.h"
#include "nn/config/nest.h"
#include "nn/layers/builtin.h"

namespace tindra::nn {

OperationCall::OperationCall(const Settings& settings, const Json& arguments, const Arrays& tensors)
    : Settings(settings), arguments_(arguments.as_list()), tensors_(tensors) {}

const Json& OperationCall::next() {
  if (!has_more()) fail("received ", arguments_.size(), " arguments, expected more");
  return arguments_[next_argument_++];
}

Operand OperationCall::operand_of(const Json& argument) {
  if (argument == nest_slot()) return tensors_.at(next_tensor_++);
  if (argument.is_bool()) return argument.as_bool();
  if (argument.is_integer()) return argument.as_integer();
  if (argument.is_number()) return argument.as_number();
  if (argument.is_null() || count_slots(argument) > 0)
    fail<UnsupportedError>("the argument ", brief(argument), " is not supported");
  const bool is_wide = std::ranges::count(tensors_, DType::Float64, &Array::dtype) > 0;
  return constant_of(argument, is_wide ? DType::Float64 : DType::Float32);
}

Operand OperationCall::operand() { return operand_of(next()); }

Arrays OperationCall::list() {
  const Json& given = next();
  if (!items_of(given)) fail("received ", brief(given), ", expected a list of tensors");
  Arrays arrays;
  for (const Json& item : *items_of(given)) arrays.push_back(asarray(operand_of(item)));
  return arrays;
}

std::vector<Index> OperationCall::indices() {
  const Json& key = next();
  std::vector<Index> result;
  // Keras writes a tuple of indices as a list.
  for (const Json& item : items_of(key) ? *items_of(key) : Json::List{key}) {
    if (item.is_null()) {
      result.emplace_back(NewAxis{});
    } else if (item.is_integer()) {
      result.emplace_back(item.as_integer());
    } else if (item["class_name"] == Json("__ellipsis__")) {
      result.emplace_back(Ellipsis{});
    } else if (item["class_name"] == Json("__slice__")) {
      Settings bounds("a slice", item["config"]);
      result.emplace_back(Slice{bounds.optional_integer("start"), bounds.optional_integer("stop"),
                                bounds.integer("step", 1, -kMostExtent)});
    } else {
      result.emplace_back(asarray(operand_of(item)));
    }
  }
  return result;
}

Axes OperationCall::axes() { return take("axis").is_null() ? Axes() : Axes(integers("axis")); }

std::optional<DType> OperationCall::dtype() {
  const std::string name = text("dtype", "");
  return name.empty() ? std::nullopt : std::optional(parse_dtype(name));
}

Layer make_operation(const Json& entry, const Json& arguments, const Json& keywords) {
  const std::string name = identifier_of(entry);
  const Operation operation = operation_named(name);
  if (!operation) fail<UnsupportedError>("the operation ", name, " is not supported");
  if (count_slots(keywords) > 0)
    fail<UnsupportedError>("the operation ", name, " is not supported with a tensor by keyword");
  Settings saved(name, Settings(name, entry["config"]).all().with("name", entry["name"]));
  Json merged = without(saved.all(), {"name"});
  for (const auto& [key, value] : keywords.as_object()) merged = merged.with(key, value);

  // What is left over is refused at the first call, which infers the shapes.
  Layer layer = stateless(saved, [=, settings = Settings(name, merged)](const Tensors& inputs) {
    Arrays values;
    for (const Tensor& input : inputs) values.push_back(input.values);
    OperationCall call(settings, arguments, values);
    Tensors results;
    for (const Array& result : operation(call)) results.push_back({result});
    if (call.has_more())
      fail<UnsupportedError>("the arguments ", brief(arguments), " are too many");
    call.finish();
    return results;
  });
  LayerState& state = state_of(layer);
  state.module = entry["module"];
  state.registered_name = entry["registered_name"];
  state.casts_inputs = false;
  return layer;
}

}  // namespace tindra::nn
