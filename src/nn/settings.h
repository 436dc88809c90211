// Reading the keyword arguments of a Keras class, so that none is silently ignored.
#pragma once

#include <limits>

#include "core/function_ref.h"
#include "tindra/dtype.h"
#include "tindra/json.h"

namespace tindra::nn {

using std::int64_t;

class Settings {
 public:
  static constexpr int64_t kMostExtent = std::numeric_limits<std::int32_t>::max();
  static constexpr double kHuge = std::numeric_limits<double>::max();

  Settings(std::string class_name, const Json& values);

  [[nodiscard]] const std::string& class_name() const { return class_name_; }
  [[nodiscard]] const Json& all() const { return values_; }

  // Null if it is absent. Here and below, null counts as absent.
  const Json& take(std::string_view key);
  bool flag(std::string_view key, bool fallback);
  std::string text(std::string_view key, const std::string& fallback);
  int64_t integer(std::string_view key, std::optional<int64_t> fallback, int64_t least,
                  int64_t most = kMostExtent);
  std::optional<int64_t> optional_integer(std::string_view key);
  double number(std::string_view key, std::optional<double> fallback, double least = -kHuge,
                double most = kHuge);
  std::optional<double> optional_number(std::string_view key, double least = -kHuge);
  // One integer or a list, in which null becomes -1.
  Shape integers(std::string_view key, const std::optional<Shape>& fallback = {});

  // Refuses any other value.
  void only(std::string_view key, const Json& value);
  // For settings that change no result.
  void ignore(std::initializer_list<std::string_view> keys);
  void ignore_all();
  // Refuses whatever was set and has not been read.
  void finish() const;

  [[noreturn]] void refuse(std::string_view key) const;
  [[noreturn]] void expected(std::string_view key, std::string_view what) const;

 private:
  std::string class_name_;
  Json values_;
  std::vector<std::string> taken_;
};

// How Keras writes an object of one of its own classes.
Json keras_object(const std::string& module, const std::string& class_name, const Json& config);
// Whether `object` names a class or a function of Keras itself, and not one of the same name.
bool is_from_keras(const Json& object);
// What a string, a function or an object is called.
std::string identifier_of(const Json& object);
// The items of a list or a tuple, else null.
const Json::List* items_of(const Json& value);
// The items of the member `key`, which must be a list or a tuple.
const Json::List& list_at(const Json& object, std::string_view key);
// `object`, less those members.
Json without(const Json& object, std::initializer_list<std::string_view> keys);
// A value, shortened for a message.
std::string brief(const Json& value);

// Runs `work`, and puts `context` before the message of what it throws.
void within(const std::string& context, FunctionRef<void()> work);

}  // namespace tindra::nn
