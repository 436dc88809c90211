#include "nn/config/nest.h"

#include <algorithm>

namespace tindra::nn {
namespace {

using Test = std::function<bool(const Json&)>;

Json map_leaves(const Json& value, const Test& is_leaf, const std::function<Json(const Json&)>& f) {
  if (is_leaf(value)) return f(value);
  if (value.is_list()) {
    Json::List items;
    for (const Json& item : value.as_list()) items.push_back(map_leaves(item, is_leaf, f));
    return items;
  }
  if (!value.is_object()) return value;
  Json::Object members = value.as_object();
  std::ranges::sort(members, {}, &Json::Object::value_type::first);
  for (auto& [key, member] : members) member = map_leaves(member, is_leaf, f);
  return members;
}

bool is_slot(const Json& value) { return value == nest_slot(); }

}  // namespace

const Json& nest_slot() {
  static const Json slot = Json::object({{"class_name", "__keras_tensor__"}});
  return slot;
}

Json flat_nest(std::size_t count) {
  return count == 1 ? nest_slot() : Json(Json::List(count, nest_slot()));
}

Json split_nest(const Json& value, const Test& is_leaf, Json::List& leaves) {
  // What only looks like a slot is a leaf too, so that no nest has more slots than leaves.
  const auto is_taken = [&](const Json& part) { return is_leaf(part) || is_slot(part); };
  return map_leaves(value, is_taken, [&](const Json& leaf) {
    leaves.push_back(leaf);
    return nest_slot();
  });
}

Json fill_nest(const Json& nest, const Json::List& leaves) {
  std::size_t next = 0;
  return map_leaves(nest, is_slot, [&](const Json&) { return leaves.at(next++); });
}

std::size_t count_slots(const Json& nest) {
  Json::List slots;
  split_nest(nest, is_slot, slots);
  return slots.size();
}

std::vector<std::string> keys_of(const Json& nest) {
  if (!nest.is_object() || !nest["class_name"].is_null()) return {};
  std::vector<std::string> keys;
  for (const auto& [key, member] : nest.as_object()) keys.push_back(key);
  std::ranges::sort(keys);
  return keys;
}

}  // namespace tindra::nn
