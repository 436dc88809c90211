// Nests: the lists, tuples and dicts in which Keras groups tensors, with a slot for each tensor.
// Slots count in Keras's order, in which a dict's keys are sorted.
#pragma once

#include <functional>

#include "tindra/json.h"

namespace tindra::nn {

const Json& nest_slot();
// One slot, or a list of them.
Json flat_nest(std::size_t count);

// `value`, with a slot for each part that `is_leaf`. Those are added to `leaves`.
Json split_nest(const Json& value, const std::function<bool(const Json&)>& is_leaf,
                Json::List& leaves);
// `nest`, with the first of `leaves` in its slots.
Json fill_nest(const Json& nest, const Json::List& leaves);
std::size_t count_slots(const Json& nest);

// The sorted keys of a dict, and none for anything else.
std::vector<std::string> keys_of(const Json& nest);

}  // namespace tindra::nn
