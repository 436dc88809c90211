/// The kinds of argument that operations share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tindra/array.h"

namespace tindra {

/// An array, or a number. A number is weak: it takes the type of the arrays beside it, unless it is
/// of a higher kind (bool, integer, float, complex) than they are. An integer that does not fit
/// throws.
class Operand {
 public:
  /// The unsigned form holds only what the signed one cannot.
  using Number = std::variant<bool, std::int64_t, std::uint64_t, double>;

  Operand(Array array) : array_(std::move(array)) {}

  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      number_ = number;
    } else if constexpr (std::is_floating_point_v<T>) {
      number_ = static_cast<double>(number);
    } else if (std::cmp_greater(+number, INT64_MAX)) {
      number_ = static_cast<std::uint64_t>(number);
    } else {
      number_ = static_cast<std::int64_t>(number);
    }
  }

  template <ComplexElement T>
  Operand(T number) : number_(static_cast<double>(number.real())), imag_(number.imag()) {}

  /// A number that was computed in float64. It is weak, but a distribution of numbers keeps its
  /// type.
  static Operand float64(double number) {
    Operand operand(number);
    operand.is_float64_ = true;
    return operand;
  }
  [[nodiscard]] bool is_float64() const { return is_float64_; }

  /// Empty for a number.
  [[nodiscard]] const std::optional<Array>& array() const { return array_; }
  /// Meaningless for an array. Of a complex number, it is the real part.
  [[nodiscard]] const Number& number() const { return number_; }
  /// Empty unless it is a complex number.
  [[nodiscard]] std::optional<double> imag() const { return imag_; }

  [[nodiscard]] const Shape& shape() const;
  /// A number's type when it stands alone: bool, the default float or its complex type, or int32
  /// if it fits and else 64 bits.
  [[nodiscard]] DType dtype() const;

 private:
  std::optional<Array> array_;
  Number number_;
  std::optional<double> imag_;
  bool is_float64_ = false;
};

/// The type that `operands`, of which there is at least one, are promoted to.
DType result_type(const std::vector<Operand>& operands);

/// One axis, a list of axes or, by default, all of them.
class Axes {
 public:
  Axes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Axes(std::int64_t axis) : list_(std::in_place, 1, axis) {}
  Axes(std::initializer_list<std::int64_t> axes) : list_(std::in_place, axes) {}
  Axes(std::vector<std::int64_t> axes) : list_(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  /// No list means all axes.
  [[nodiscard]] const std::optional<std::vector<std::int64_t>>& list() const { return list_; }

 private:
  std::optional<std::vector<std::int64_t>> list_;
};

}  // namespace tindra
