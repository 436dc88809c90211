// Conversions of plain Python values.
#include <algorithm>

#include "bindings.h"

namespace tindra::python {

std::string class_name_of(nb::handle object) {
  return nb::str(object.type().attr("__name__")).c_str();
}

void Argument::refuse(Name expected) const {
  fail<TypeError>(operation, ": received ", class_name_of(object), ", expected ", expected);
}

bool Argument::is_sequence() const {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()) || PyRange_Check(object.ptr());
}

nb::tuple Argument::items(Name expected) const {
  if (PySequence_Check(object.ptr()) == 0 || PyUnicode_Check(object.ptr())) refuse(expected);
  return nb::tuple(object);
}

std::size_t Argument::choice(std::initializer_list<Name> choices) const {
  const auto given = as<std::string>();
  std::string known;
  std::size_t position = 0;
  for (const Name name : choices) {
    if (name == given) return position;
    known += cat(position++ != 0 ? ", '" : "'", name, "'");
  }
  fail(operation, ": received '", given, "', expected one of ", known);
}

std::size_t Argument::position_in(Name literal) const {
  const auto given = as<std::string>();
  const Name names =
      literal.substr(literal.find('\''), literal.rfind('\'') + 1 - literal.find('\''));
  const std::size_t found = names.find(cat("'", given, "'"));
  if (found == Name::npos || given.find(',') != Name::npos)
    fail(operation, ": received '", given, "', expected one of ", names);
  return std::ranges::count(names.substr(0, found), ',');
}

template <>
bool Argument::convert() const {
  return static_cast<bool>(nb::bool_(object));
}

template <>
int64_t Argument::convert() const {
  if (PyIndex_Check(object.ptr()) == 0) refuse("an integer");
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(without_stand_in(object).ptr(), &overflow);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (overflow != 0)
    fail(operation, ": received ", nb::str(object).c_str(), ", expected a 64-bit integer");
  return value;
}

template <>
double Argument::convert() const {
  if (PyNumber_Check(object.ptr()) == 0) refuse("a number");
  return static_cast<double>(nb::float_(without_stand_in(object)));
}

template <>
std::string Argument::convert() const {
  if (!PyUnicode_Check(object.ptr())) refuse("a string");
  return nb::borrow<nb::str>(object).c_str();
}

template <>
Integers Argument::convert() const {
  const bool several = is_sequence() || nb::cast<int>(nb::getattr(object, "ndim", nb::int_(0))) > 0;
  return several ? each<int64_t>("integers") : Integers{as<int64_t>()};
}

template <>
Axes Argument::convert() const {
  return object.is_none() ? Axes() : Axes(as<Integers>());
}

Typed<"tuple[int, ...]"> to_python(const Shape& shape) {
  nb::list extents;
  for (const int64_t extent : shape) extents.append(extent);
  return nb::tuple(extents);
}

}  // namespace tindra::python
