#include "nn/settings.h"

#include <algorithm>

#include "core/text.h"
#include "tindra/error.h"

namespace tindra::nn {

Settings::Settings(std::string class_name, const Json& values)
    : class_name_(std::move(class_name)), values_(values) {
  if (!values.is_object())
    fail(class_name_, ": received the settings ", brief(values), ", expected an object");
}

const Json& Settings::take(std::string_view key) {
  taken_.emplace_back(key);
  return values_[key];
}

bool Settings::flag(std::string_view key, bool fallback) {
  const Json& value = take(key);
  if (value.is_null()) return fallback;
  if (value == Json(0) || value == Json(1)) return value == Json(1);
  if (!value.is_bool()) expected(key, "true or false");
  return value.as_bool();
}

std::string Settings::text(std::string_view key, const std::string& fallback) {
  const Json& value = take(key);
  if (value.is_null()) return fallback;
  if (!value.is_string()) expected(key, "a string");
  return value.as_string();
}

int64_t Settings::integer(std::string_view key, std::optional<int64_t> fallback, int64_t least,
                          int64_t most) {
  const std::optional<int64_t> value = optional_integer(key);
  if (!value && fallback) return *fallback;
  if (!value || *value < least || *value > most)
    expected(key, cat("an integer from ", least, " to ", most));
  return *value;
}

std::optional<int64_t> Settings::optional_integer(std::string_view key) {
  const Json& value = take(key);
  if (value.is_null()) return {};
  if (!value.is_integer()) expected(key, "an integer");
  return value.as_integer();
}

double Settings::number(std::string_view key, std::optional<double> fallback, double least,
                        double most) {
  const Json& value = take(key);
  if (value.is_null() && fallback) return *fallback;
  if (value.is_list() || value.is_object()) refuse(key);
  if (value.is_number() && value.as_number() >= least && value.as_number() <= most)
    return value.as_number();
  expected(key, most < kHuge     ? cat("a number from ", least, " to ", most)
                : least > -kHuge ? cat("a finite number of at least ", least)
                                 : "a finite number");
}

std::optional<double> Settings::optional_number(std::string_view key, double least) {
  if (take(key).is_null()) return {};
  return number(key, {}, least);
}

Shape Settings::integers(std::string_view key, const std::optional<Shape>& fallback) {
  constexpr std::size_t kMostAxes = 32;
  const Json& value = take(key);
  if (value.is_null() && fallback) return *fallback;
  const Json::List one = {value};
  const Json::List* items = value.is_integer() ? &one : items_of(value);
  if (!items || items->size() > kMostAxes) expected(key, cat("at most ", kMostAxes, " integers"));
  Shape result;
  for (const Json& item : *items) {
    if (!item.is_null() && !item.is_integer()) expected(key, "integers");
    result.push_back(item.is_null() ? -1 : item.as_integer());
    if (result.back() < -kMostExtent || result.back() > kMostExtent)
      expected(key, cat("integers of at most ", kMostExtent));
  }
  return result;
}

void Settings::only(std::string_view key, const Json& value) {
  const Json& given = take(key);
  if (!given.is_null() && given != value) refuse(key);
}

void Settings::ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) take(key);
}

void Settings::ignore_all() {
  for (const auto& [key, value] : values_.as_object()) take(key);
}

void Settings::finish() const {
  for (const auto& [key, value] : values_.as_object()) {
    if (!value.is_null() && std::ranges::find(taken_, key) == taken_.end()) refuse(key);
  }
}

void Settings::refuse(std::string_view key) const {
  const Json& value = values_[key];
  const std::string name = value.is_object() ? identifier_of(value) : "";
  fail<UnsupportedError>(class_name_, ": the option ", key, "=", name.empty() ? brief(value) : name,
                         " is not supported");
}

void Settings::expected(std::string_view key, std::string_view what) const {
  fail(class_name_, ": received ", key, "=", brief(values_[key]), ", expected ", what);
}

Json keras_object(const std::string& module, const std::string& class_name, const Json& config) {
  return Json::object({{"module", module},
                       {"class_name", class_name},
                       {"config", config},
                       {"registered_name", {}}});
}

bool is_from_keras(const Json& object) {
  if (object.is_string()) return true;
  const Json& module = object["module"];
  return module.is_string() &&
         (module == Json("keras") || module.as_string().starts_with("keras."));
}

std::string identifier_of(const Json& object) {
  if (object.is_string()) return object.as_string();
  const Json& name = object[object["class_name"] == Json("function") ? "config" : "class_name"];
  return name.is_string() ? name.as_string() : "";
}

const Json::List* items_of(const Json& value) {
  const Json& list = value["class_name"] == Json("__tuple__") ? value["config"]["value"] : value;
  return list.is_list() ? &list.as_list() : nullptr;
}

const Json::List& list_at(const Json& object, std::string_view key) {
  const Json::List* items = items_of(object[key]);
  if (!items) fail("'", key, "' is ", brief(object[key]), ", expected a list");
  return *items;
}

Json without(const Json& object, std::initializer_list<std::string_view> keys) {
  Json::Object members = object.as_object();
  std::erase_if(members,
                [&](const auto& member) { return std::ranges::count(keys, member.first); });
  return members;
}

std::string brief(const Json& value) {
  constexpr std::size_t kLongest = 80;
  const std::string text = value.dump();
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

void within(const std::string& context, FunctionRef<void()> work) {
  try {
    work();
  } catch (const ValueError& error) {
    fail<ValueError>(context, ": ", error.what());
  } catch (const TypeError& error) {
    fail<TypeError>(context, ": ", error.what());
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(context, ": ", error.what());
  }
}

}  // namespace tindra::nn
