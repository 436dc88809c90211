/// JSON values, in which layers, optimizers and metrics keep their settings.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tindra {

/// An immutable value, which is cheap to copy. The dialect is Python's: it has NaN and Infinity,
/// and tells 1 from 1.0.
class Json {
 public:
  using List = std::vector<Json>;
  /// Members, in the order in which they were written. No name repeats.
  using Object = std::vector<std::pair<std::string, Json>>;

  /// The deepest nesting that `parse` accepts.
  static constexpr int kMostDepth = 100;

  /// null.
  Json() = default;
  Json(bool value);
  Json(std::int64_t value);
  Json(double value);
  Json(const char* value);
  Json(std::string value);
  Json(List items);
  /// Of members with one name, the last stays.
  Json(Object members);
  template <std::integral T>
  Json(T value) : Json(static_cast<std::int64_t>(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(List(items.begin(), items.end())) {}
  Json(const Json& other) noexcept;
  Json& operator=(const Json& other) noexcept;
  ~Json();

  static Json list(std::initializer_list<Json> items = {});
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

  /// Throws ValueError, with the line and column, unless `text` is one value.
  static Json parse(std::string_view text);
  /// On one line, or with each level `indent` spaces further in.
  [[nodiscard]] std::string dump(int indent = 0) const;

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_bool() const;
  [[nodiscard]] bool is_integer() const;
  /// True for integers too.
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;

  /// Each throws TypeError for a value of another kind.
  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] std::int64_t as_integer() const;
  [[nodiscard]] double as_number() const;
  [[nodiscard]] const std::string& as_string() const;
  [[nodiscard]] const List& as_list() const;
  [[nodiscard]] const Object& as_object() const;

  /// A member of an object, or null if there is none or this is no object.
  [[nodiscard]] const Json& operator[](std::string_view name) const;
  /// This object, with a member added or replaced.
  [[nodiscard]] Json with(std::string_view name, const Json& value) const;

  /// Numbers compare by value, and members in any order.
  bool operator==(const Json& other) const;

 private:
  struct Value;
  std::shared_ptr<const Value> value_;
};

}  // namespace tindra
