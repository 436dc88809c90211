#include "nn/config/constants.h"

#include <algorithm>

#include "core/text.h"
#include "nn/settings.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

// Only an integer or a bool has a value in `whole`.
struct Elements {
  std::vector<double> real;
  std::vector<int64_t> whole;
  bool are_bools = true;
};

void gather(const Json& value, const Shape& shape, std::size_t axis, Elements& elements) {
  const Json::List* items = items_of(value);
  if (axis < shape.size() && items && std::ssize(*items) == shape[axis]) {
    for (const Json& item : *items) gather(item, shape, axis + 1, elements);
    return;
  }
  if (axis < shape.size() || (!value.is_number() && !value.is_bool()))
    fail("a constant of shape ", shape, " holds ", brief(value), " at depth ", axis);
  elements.are_bools &= value.is_bool();
  elements.real.push_back(value.is_bool() ? value.as_bool() : value.as_number());
  if (value.is_bool()) elements.whole.push_back(value.as_bool());
  if (value.is_integer()) elements.whole.push_back(value.as_integer());
}

}  // namespace

bool is_stored_array(const Json& value) {
  return value["class_name"] == Json("__numpy__") || value["class_name"] == Json("__tensor__");
}

Array constant_of(const Json& value, DType floats) {
  const bool is_stored = is_stored_array(value);
  const Json& nested = is_stored ? value["config"]["value"] : value;
  Shape shape;
  for (const Json::List* items = items_of(nested); items;
       items = items->empty() ? nullptr : items_of(items->front()))
    shape.push_back(std::ssize(*items));
  Elements elements;
  gather(nested, shape, 0, elements);

  const bool are_whole = elements.whole.size() == elements.real.size();
  const Array read = are_whole ? Array(elements.whole, shape) : Array(elements.real, shape);
  DType dtype = elements.are_bools ? DType::Bool : read.dtype();
  if (is_stored) dtype = parse_dtype(value["config"]["dtype"].as_string());
  const auto fits = [](int64_t n) { return std::in_range<std::int32_t>(n); };
  if (dtype == DType::Int64 && std::ranges::all_of(elements.whole, fits)) dtype = DType::Int32;
  return astype(read, dtype == DType::Float64 ? floats : dtype);
}

}  // namespace tindra::nn
