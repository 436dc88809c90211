// What a node holds besides its operands. primitives.def names the type for each primitive.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/shape.h"
#include "ir/op.h"

namespace tindra {
class Json;
}

namespace tindra::ir {

// Writes out the named fields that a type of attributes lists in its `describe`.
class Fields {
 public:
  enum class Purpose : std::uint8_t {
    Key,   // Bytes that are equal exactly when the fields are.
    Text,  // For people. Another process would write the same.
    Json,  // The members of an object, each after a comma.
  };

  Fields(std::string& out, Purpose purpose) : out_(out), purpose_(purpose) {}

  void number(std::string_view name, int64_t value);
  void numbers(std::string_view name, const std::vector<int64_t>& values);
  void real(std::string_view name, double value);
  void text(std::string_view name, std::string_view value);
  void json(std::string_view name, const Json& value);
  // One that means something only in this process.
  void local(std::string_view name, int64_t value);

 private:
  std::string& out_;
  Purpose purpose_;
};

// Nothing, or an immutable value of any type that has `void describe(Fields&) const`.
class Attributes {
 public:
  Attributes() = default;
  template <class T>
  requires requires(const T& value, Fields& fields) { value.describe(fields); }
  Attributes(T value)  // NOLINT(google-explicit-constructor)
      : value_(std::make_shared<const T>(std::move(value))), describe_(&kDescribe<T>) {}

  [[nodiscard]] bool empty() const { return describe_ == nullptr; }
  template <class T>
  [[nodiscard]] bool holds() const {
    return describe_ == &kDescribe<T>;
  }
  // Throws unless it holds one.
  template <class T>
  [[nodiscard]] const T& as() const {
    if (!holds<T>()) refuse();
    return *static_cast<const T*>(value_.get());
  }

  void append_to(std::string& out, Fields::Purpose purpose) const;
  bool operator==(const Attributes& other) const;

 private:
  using Describe = void (*)(const void*, Fields&);
  // Its address tells the types apart. It is not const, so that no linker merges equal ones.
  template <class T>
  static inline Describe kDescribe =
      [](const void* value, Fields& fields) { static_cast<const T*>(value)->describe(fields); };
  [[noreturn]] static void refuse();

  std::shared_ptr<const void> value_;
  const Describe* describe_ = nullptr;
};

// The attributes of the primitives in builder.h.

struct ConstantBits {
  int64_t bits;  // Its bytes, in the low bits.
  void describe(Fields& fields) const { fields.number("bits", bits); }
};

struct IndexCheck {
  int64_t low, size;
  int64_t
      operation;  // Stands for its name, or if negative for a whole message, in a device's fault.
  void describe(Fields& fields) const;
};

struct Pick {
  std::size_t result;
  void describe(Fields& fields) const { fields.number("result", static_cast<int64_t>(result)); }
};

struct Permutation {
  std::vector<int64_t> order;
  void describe(Fields& fields) const { fields.numbers("order", order); }
};

struct Slicing {
  Shape starts, steps;
  void describe(Fields& fields) const;
};

struct Joining {
  std::size_t axis;
  void describe(Fields& fields) const { fields.number("axis", static_cast<int64_t>(axis)); }
};

struct Combining {
  Op combiner;  // Add, Mul, Max or Min.
  void describe(Fields& fields) const { fields.text("by", op_name(combiner)); }
};

struct Precision {
  bool allows_tf32 = false;
  void describe(Fields& fields) const { fields.number("allows_tf32", allows_tf32); }
};

}  // namespace tindra::ir
