// Python's names for the types of parameters and results, from which the stubs are generated. They
// check nothing. Aliases are defined in python/tindra/typing.py and python/stubs/patterns.txt.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>

#include "tindra/ops/manipulation.h"

namespace tindra::python {

namespace nb = nanobind;

template <std::size_t N>
struct Annotation {
  constexpr Annotation(const char (&given)[N]) {
    for (std::size_t i = 0; i < N; ++i) text[i] = given[i];
  }
  char text[N]{};
};

// Any object, which signatures show as `annotation`.
template <Annotation annotation>
struct Typed : nb::object {
  static constexpr auto Name = nb::detail::const_name(annotation.text);
  static bool check_(nb::handle /*object*/) { return true; }

  using nb::object::object;
  Typed(nb::object value) : nb::object(std::move(value)) {}
};

// What converts to a `T`. nanobind adds `| None` for an argument that is marked so.
// clang-format off
template <class T> constexpr auto kAnnotation = T::kShownAs;
template <class T> constexpr auto kAnnotation<std::optional<T>> = kAnnotation<T>;
template <> inline constexpr auto kAnnotation<bool> = Annotation("bool");
template <> inline constexpr auto kAnnotation<std::int64_t> = Annotation("int");
template <> inline constexpr auto kAnnotation<double> = Annotation("float");
template <> inline constexpr auto kAnnotation<std::string> = Annotation("str");
template <> inline constexpr auto kAnnotation<Shape> = Annotation("IntOrInts");
template <> inline constexpr auto kAnnotation<Axes> = Annotation("IntOrInts");
template <> inline constexpr auto kAnnotation<DType> = Annotation("DTypeLike");
template <> inline constexpr auto kAnnotation<Device> = Annotation("Device | str");
template <> inline constexpr auto kAnnotation<Array> = Annotation("ArrayLike");
template <> inline constexpr auto kAnnotation<Operand> = Annotation("ArrayLike");
template <> inline constexpr auto kAnnotation<Arrays> = Annotation("Sequence[ArrayLike]");
// An enum's is a `Literal` of the names of its values, in their order.
template <> inline constexpr auto kAnnotation<PadMode> =
    Annotation("Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap']");
// clang-format on

// A parameter that is yet to be converted to a `T`.
template <class T>
using Object = Typed<kAnnotation<std::remove_cvref_t<T>>>;

using AnyResult = Typed<"Any">;
using ArrayResult = Typed<"Array">;
using PairResult = Typed<"tuple[Array, Array]">;
using NumpyResult = Typed<"NDArray[Any]">;

}  // namespace tindra::python
