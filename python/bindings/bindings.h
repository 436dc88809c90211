// How C++ functions become Python ones. Arguments arrive as plain objects and are converted here,
// not by nanobind's casters, so that an error names the operation and what was wrong.
#pragma once

#include <string_view>

#include "core/complex.h"
#include "core/text.h"
#include "tindra/defaults.h"
#include "typed.h"

namespace tindra::python {

using nb::literals::operator""_a;
using std::int64_t;

using Name = std::string_view;
using Integers = std::vector<int64_t>;

void bind_dtypes(nb::module_& m);
void bind_devices(nb::module_& m);
void bind_array(nb::module_& m);
void bind_dlpack(nb::module_& m, nb::class_<Array>& type);
void bind_elementwise(nb::module_& m);
void bind_operations(nb::module_& m);
void bind_learning(nb::module_& m);
void bind_windows(nb::module_& m);
void bind_callback(nb::module_& m);
void bind_transforms(nb::module_& m);
void bind_jit(nb::module_& m);
void bind_linalg(nb::module_& m);
void bind_statistics(nb::module_& m);
void bind_sampler(nb::module_& m);

std::string class_name_of(nb::handle object);

// A Python object that an operation received. `as` converts it or throws.
struct Argument {
  Name operation;
  nb::handle object;

  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (requires { std::declval<T>().has_value(); }) {
      return object.is_none() ? T() : T(as<typename T::value_type>());
    } else if constexpr (std::is_base_of_v<Argument, T>) {
      return T{*this};
    } else if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
      return static_cast<T>(position_in(kAnnotation<T>.text));
    } else {
      return convert<T>();
    }
  }

  // Whether it is a list, a tuple or a range.
  [[nodiscard]] bool is_sequence() const;
  // What iterating gives. Throws, saying what was `expected`, if it cannot be iterated.
  [[nodiscard]] nb::tuple items(Name expected) const;
  template <class T>
  [[nodiscard]] std::vector<T> each(Name expected) const {
    std::vector<T> values;
    for (const nb::handle item : items(expected))
      values.push_back(Argument{operation, item}.as<T>());
    return values;
  }
  // The position of a string among `choices`.
  [[nodiscard]] std::size_t choice(std::initializer_list<Name> choices) const;
  [[noreturn]] void refuse(Name expected) const;

 private:
  template <class T>
  [[nodiscard]] T convert() const;
  // `choice` among the strings of a `Literal[...]`.
  [[nodiscard]] std::size_t position_in(Name literal) const;
};

// An argument that the operation converts itself, with its type in Python.
template <Annotation annotation>
struct Given : Argument {
  static constexpr auto kShownAs = annotation;
};

// clang-format off
template <> bool Argument::convert() const;
template <> int64_t Argument::convert() const;
template <> double Argument::convert() const;
template <> std::string Argument::convert() const;
template <> Integers Argument::convert() const;  // One integer, or a sequence of them.
template <> Axes Argument::convert() const;
template <> DType Argument::convert() const;
template <> Device Argument::convert() const;
template <> Array Argument::convert() const;
template <> Arrays Argument::convert() const;
template <> Operand Argument::convert() const;
// clang-format on

// Any array-like object as an array, of its own type by default.
Array to_array(const Argument& argument, std::optional<DType> dtype);
// The same for an operand that is to be promoted to `dtype`, and so stays weak if it is.
Array promoted_to(const Operand& operand, DType dtype);
// Whether it is one of Tindra's arrays or variables.
bool is_engine_value(nb::handle object);
// The number that an object stands in for during an export, or else the object.
nb::object without_stand_in(nb::handle object);
// Whether it is an array, a variable, a number, a sequence, or NumPy's array or scalar.
bool is_array_like(const Argument& argument);
// NumPy's type. For bfloat16 that takes the ml_dtypes package.
nb::object numpy_dtype(DType dtype);
// A NumPy array of its own.
NumpyResult to_numpy(const Array& array);

Typed<"DType"> to_python(DType dtype);
ArrayResult to_python(Array array);
Typed<"tuple[Array, ...]"> to_python(const Arrays& arrays);
Typed<"tuple[int, ...]"> to_python(const Shape& shape);
template <Annotation annotation>
Typed<annotation> to_python(Typed<annotation> object) {
  return object;
}
inline nb::str to_python(std::string_view text) { return nb::str(text.data(), text.size()); }
// A struct of two to four arrays becomes a tuple.
template <class Struct>
requires std::is_aggregate_v<Struct>
auto to_python(const Struct& arrays) {
  if constexpr (sizeof(Struct) == 2 * sizeof(Array)) {
    const auto& [a, b] = arrays;
    return PairResult(to_python(Arrays{a, b}));
  } else if constexpr (sizeof(Struct) == 3 * sizeof(Array)) {
    const auto& [a, b, c] = arrays;
    return Typed<"tuple[Array, Array, Array]">(to_python(Arrays{a, b, c}));
  } else {
    const auto& [a, b, c, d] = arrays;
    return Typed<"tuple[Array, Array, Array, Array]">(to_python(Arrays{a, b, c, d}));
  }
}

// Imported at first need, to keep `import tindra` quick.
nb::handle numpy();

// `x`, which Python is about to read without having been asked to, and so would cut off from any
// gradient in silence. Throws if it is being differentiated.
const Array& outside_gradients(Name reader, const Array& x);

// A result whose type was asked for by name is not weak.
Array with_named_type(const Array& x);

template <class T>
constexpr bool kIsType = std::is_same_v<T, DType> || std::is_same_v<T, std::optional<DType>>;

// A parameter's value. As in C++, a type that is not given is the default float.
template <class T>
T parameter(const Argument& given) {
  if constexpr (std::is_same_v<T, DType>) {
    if (given.object.is_none()) return default_float();
  }
  return given.as<T>();
}

// That of a public function, from the tables in docstrings/. Any other's is empty.
std::string docstring(Name name);

// Defines `name` as `f`, with its docstring, and with its arguments and its result converted.
template <class Scope, class R, class... Parameters, class... Annotations>
void define(Scope& scope, const char* name, R (*f)(Parameters...),
            const Annotations&... annotations) {
  scope.def(
      name,
      [name, f](const Object<Parameters>&... objects) {
        R result = [&] {
          try {
            return f(parameter<std::remove_cvref_t<Parameters>>({name, objects})...);
          } catch (const ComplexRefused& step) {
            throw ComplexRefused(name, step.dtype());
          }
        }();
        if constexpr (std::is_same_v<R, Array>) {
          if (((kIsType<Parameters> && !objects.is_none()) || ...))
            result = with_named_type(result);
        }
        return to_python(std::move(result));
      },
      annotations..., docstring(name).c_str());
}

}  // namespace tindra::python
