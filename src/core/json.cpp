#include "tindra/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>
#include <variant>

#include "core/text.h"

namespace tindra {

struct Json::Value {
  std::variant<bool, std::int64_t, double, std::string, List, Object> held;

  template <class T>
  static const T* get(const Json& json) {
    return json.value_ ? std::get_if<T>(&json.value_->held) : nullptr;
  }
  template <class T>
  static const T& require(const Json& json, std::string_view kind) {
    if (const T* held = get<T>(json)) return *held;
    if (json.is_list()) fail<TypeError>("found a list, expected ", kind);
    if (json.is_object()) fail<TypeError>("found an object, expected ", kind);
    fail<TypeError>("found ", json.dump().substr(0, 80), ", expected ", kind);
  }
};

namespace {

Json::Object without_repeats(Json::Object members) {
  Json::Object kept;
  kept.reserve(members.size());  // So that the views of its names stay good.
  std::unordered_map<std::string_view, std::size_t> positions;
  for (auto& member : members) {
    if (const auto found = positions.find(member.first); found != positions.end()) {
      kept[found->second].second = member.second;
    } else {
      kept.push_back(std::move(member));
      positions[kept.back().first] = kept.size() - 1;
    }
  }
  return kept;
}

// Stored checkpoints hold digests of this text, so its spacing and its numbers must stay as they
// are.
std::string spelled(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  char digits[32];
  const std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

void write(std::string& out, const Json& json, int indent, int depth) {
  const auto start_item = [&](std::size_t position) {
    if (position > 0) out += indent > 0 ? "," : ", ";
    if (indent > 0) out.append("\n").append((depth + 1) * indent, ' ');
  };
  const auto close = [&](char bracket, bool is_empty) {
    if (indent > 0 && !is_empty) out.append("\n").append(depth * indent, ' ');
    out += bracket;
  };
  std::size_t position = 0;
  if (json.is_list()) {
    out += '[';
    for (const Json& item : json.as_list()) {
      start_item(position++);
      write(out, item, indent, depth + 1);
    }
    close(']', position == 0);
  } else if (json.is_object()) {
    out += '{';
    for (const auto& [name, value] : json.as_object()) {
      start_item(position++);
      out += json_string(name) + ": ";
      write(out, value, indent, depth + 1);
    }
    close('}', position == 0);
  } else if (json.is_string()) {
    out += json_string(json.as_string());
  } else if (json.is_number()) {
    out += json.is_integer() ? std::to_string(json.as_integer()) : spelled(json.as_number());
  } else {
    out += json.is_null() ? "null" : json.as_bool() ? "true" : "false";
  }
}

}  // namespace

Json::Json(bool value) : value_(std::make_shared<Value>(Value{value})) {}
Json::Json(std::int64_t value) : value_(std::make_shared<Value>(Value{value})) {}
Json::Json(double value) : value_(std::make_shared<Value>(Value{value})) {}
Json::Json(const char* value) : Json(std::string(value)) {}
Json::Json(std::string value) : value_(std::make_shared<Value>(Value{std::move(value)})) {}
Json::Json(List items) : value_(std::make_shared<Value>(Value{std::move(items)})) {}
Json::Json(Object members)
    : value_(std::make_shared<Value>(Value{without_repeats(std::move(members))})) {}

// Out of line, as settings are written with many temporaries.
Json::Json(const Json& other) noexcept = default;
Json& Json::operator=(const Json& other) noexcept = default;
Json::~Json() = default;

Json Json::list(std::initializer_list<Json> items) { return List(items); }
Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  return Object(members.begin(), members.end());
}

std::string Json::dump(int indent) const {
  std::string out;
  write(out, *this, indent, 0);
  return out;
}

bool Json::is_null() const { return !value_; }
bool Json::is_bool() const { return Value::get<bool>(*this); }
bool Json::is_integer() const { return Value::get<std::int64_t>(*this); }
bool Json::is_number() const { return is_integer() || Value::get<double>(*this); }
bool Json::is_string() const { return Value::get<std::string>(*this); }
bool Json::is_list() const { return Value::get<List>(*this); }
bool Json::is_object() const { return Value::get<Object>(*this); }

bool Json::as_bool() const { return Value::require<bool>(*this, "true or false"); }
std::int64_t Json::as_integer() const { return Value::require<std::int64_t>(*this, "an integer"); }
double Json::as_number() const {
  return is_integer() ? static_cast<double>(as_integer())
                      : Value::require<double>(*this, "a number");
}
const std::string& Json::as_string() const { return Value::require<std::string>(*this, "text"); }
const Json::List& Json::as_list() const { return Value::require<List>(*this, "a list"); }
const Json::Object& Json::as_object() const { return Value::require<Object>(*this, "an object"); }

const Json& Json::operator[](std::string_view name) const {
  static const Json null;
  if (!is_object()) return null;
  const auto found = std::ranges::find(as_object(), name, &Object::value_type::first);
  return found == as_object().end() ? null : found->second;
}

Json Json::with(std::string_view name, const Json& value) const {
  Object members = as_object();
  members.emplace_back(name, value);
  return members;
}

bool Json::operator==(const Json& other) const {
  if (is_null() || other.is_null()) return is_null() && other.is_null();
  if (is_object() && other.is_object()) {
    const auto sorted = [](Object members) {
      std::ranges::sort(members, {}, &Object::value_type::first);
      return members;
    };
    return sorted(as_object()) == sorted(other.as_object());
  }
  if (is_number() && other.is_number() && !(is_integer() && other.is_integer())) {
    const double a = as_number(), b = other.as_number();
    return a == b || (std::isnan(a) && std::isnan(b));
  }
  return value_->held == other.value_->held;
}

}  // namespace tindra
