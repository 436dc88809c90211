// The classes Array and Variable.
#include "array/access.h"
#include "bindings.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"

namespace tindra::python {
namespace {

using Binary = Array (*)(const Operand&, const Operand&);

void define_operator(nb::class_<Array>& type, const std::string& name, Binary f, bool reflected) {
  type.def(
      name.c_str(),
      [f, reflected](const Array& self, const Object<Operand>& other) -> ArrayResult {
        const Argument argument{"operator", other};
        if (!is_array_like(argument)) return nb::not_implemented();
        auto operand = argument.as<Operand>();
        // NumPy makes float64 unasked, and that must not widen a model.
        if (operand.array() && is_floating(self.dtype()) && is_floating(operand.dtype()) &&
            !is_engine_value(other)) {
          const DType own = self.dtype();
          operand = promoted_to(operand,
                                is_complex(operand.dtype()) ? complex_type(own) : part_type(own));
        }
        return to_python(reflected ? f(operand, self) : f(self, operand));
      },
      nb::is_operator());
}

void define_operators(nb::class_<Array>& type) {
  const Binary product = [](const Operand& a, const Operand& b) {
    return matmul(asarray(a), asarray(b));
  };
  using Table = std::initializer_list<std::pair<Name, Binary>>;
  for (const auto& [name, f] : Table{{"add", add},
                                     {"sub", subtract},
                                     {"mul", multiply},
                                     {"truediv", divide},
                                     {"floordiv", floor_divide},
                                     {"mod", remainder},
                                     {"pow", pow},
                                     {"matmul", product},
                                     {"and", bitwise_and},
                                     {"or", bitwise_or},
                                     {"xor", bitwise_xor},
                                     {"lshift", bitwise_left_shift},
                                     {"rshift", bitwise_right_shift}}) {
    define_operator(type, cat("__", name, "__"), f, false);
    define_operator(type, cat("__r", name, "__"), f, true);
    // An array never changes, so `x += y` names a new one.
    define_operator(type, cat("__i", name, "__"), f, false);
  }
  for (const auto& [name, f] : Table{{"eq", equal},
                                     {"ne", not_equal},
                                     {"lt", less},
                                     {"le", less_equal},
                                     {"gt", greater},
                                     {"ge", greater_equal}}) {
    define_operator(type, cat("__", name, "__"), f, false);
  }
  define(type, "__neg__", negative);
  define(type, "__pos__", positive);
  define(type, "__abs__", abs);
  define(type, "__invert__", bitwise_invert);
  type.attr("__hash__") = nb::handle(&PyBaseObject_Type).attr("__hash__");
  // NumPy's operators defer to the reflected ones above, while its functions read the array.
  type.attr("__array_priority__") = 1000;
  type.attr("__pandas_priority__") = 5000;  // A DataFrame has 4000.
}

bool is_traced(nb::handle object) {
  return nb::isinstance<Array>(object) && nb::cast<const Array&>(object).is_traced();
}

std::optional<int64_t> slice_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  if (is_traced(bound)) {
    fail<TypeError>(
        "subscript: received a slice with a traced bound, expected known ones or a window like "
        "i:i + 3, since they decide the shape; dynamic_slice takes any traced start");
  }
  // Like Python's own slices, this clamps a huge bound.
  const int64_t value = PyNumber_AsSsize_t(without_stand_in(bound).ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Index to_index(nb::handle object) {
  const Argument argument{"subscript", object};
  if (object.is_none()) return NewAxis{};
  if (object.ptr() == Py_Ellipsis) return Ellipsis{};
  if (PySlice_Check(object.ptr())) {
    const nb::object start = object.attr("start"), stop = object.attr("stop");
    const int64_t step = slice_bound(object.attr("step")).value_or(1);
    if (step == 1 && is_traced(start) && is_traced(stop))
      return Window{nb::cast<Array>(start), nb::cast<Array>(stop)};
    return Slice{slice_bound(start), slice_bound(stop), step};
  }
  if (PyLong_CheckExact(object.ptr()) ||
      (!nb::isinstance<Array>(object) && nb::isinstance(object, numpy().attr("integer")))) {
    return argument.as<int64_t>();
  }
  // An empty list has no numbers to take an integer type from.
  const bool empty = argument.is_sequence() && nb::len(object) == 0;
  return to_array(argument, empty ? std::optional(DType::Int32) : std::nullopt);
}

Array get_item(const Array& self, const Typed<"IndexLike | tuple[IndexLike, ...]">& key) {
  if (!PyTuple_Check(key.ptr())) return subscript(self, {to_index(key)});
  std::vector<Index> indices;
  for (const nb::handle item : key) indices.push_back(to_index(item));
  return subscript(self, indices);
}

AnyResult only_element(Name name, const Array& self) {
  if (self.size() != 1) fail(name, ": received shape ", self.shape(), ", expected one element");
  return to_numpy(self).attr("item")();
}

// Whether Python's `%` operator is what runs, as in `"%.3f" % x`, which prints through `float`.
bool is_formatting() {
  const nb::object frame = nb::module_::import_("sys").attr("_getframe")();
  const nb::object code = frame.attr("f_code").attr("co_code");
  const int at = nb::cast<int>(frame.attr("f_lasti"));
  constexpr int kRemainder = 6;
  return code[at].equal(nb::module_::import_("opcode").attr("opmap")["BINARY_OP"]) &&
         nb::cast<int>(code[at + 1]) == kRemainder;
}

int64_t length(const Array& self) {
  if (self.ndim() == 0) fail<TypeError>("len: received a scalar, expected an array with an axis");
  return self.shape()[0];
}

nb::str represent(const Array& self) {
  if (self.is_traced()) {
    return to_python(cat("Array(traced, shape=", self.shape(), ", dtype=", self.dtype(), ")"));
  }
  const nb::str values(
      numpy().attr("array2string")(to_numpy(self), "separator"_a = ", ", "prefix"_a = "Array("));
  return to_python(cat("Array(", values.c_str(), ", dtype=", self.dtype(), ")"));
}

void define_reading(nb::class_<Array>& type) {
  type.def(
          "__array__",
          [](const Array& self, const Typed<"DTypeLike">& dtype,
             const Object<bool>& copy) -> NumpyResult {
            if (copy.ptr() == Py_False) fail("__array__: received copy=False, but reading copies");
            if (self.is_traced()) {
              fail<TypeError>("NumPy cannot read the value of a traced ", self.dtype(),
                              self.shape(),
                              " array. Use Tindra's function instead of NumPy's, or pass the NumPy "
                              "or pandas operand through `tindra.asarray` first");
            }
            return numpy().attr("asarray")(to_numpy(outside_gradients("NumPy", self)), dtype);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("numpy", to_numpy, "Computes the array, and copies it into a NumPy array.")
      .def(
          "item", [](const Array& self) { return only_element("item", self); },
          "The only element, as a Python number.")
      .def(
          "tolist", [](const Array& self) -> AnyResult { return to_numpy(self).attr("tolist")(); },
          "The elements, as nested lists of Python's numbers.")
      .def("__bool__", [](const Array& self) { return nb::bool_(only_element("bool", self)); })
      .def("__int__", [](const Array& self) { return nb::int_(only_element("int", self)); })
      .def("__float__",
           [](const Array& self) {
             const bool is_silent = node_of(self)->is_watched && !is_formatting();
             return nb::float_(only_element(
                 "float", is_silent ? outside_gradients("`float` or `math`", self) : self));
           })
      .def(
          "__complex__", [](const Array& self) -> Typed<"complex"> {
            return nb::builtins()["complex"](
                only_element("complex", outside_gradients("`complex`", self)));
          })
      .def(
          "__index__", [](const Array& self) -> Typed<"int"> {
            if (!is_integer(self.dtype()) || self.ndim() != 0) {
              fail<TypeError>("index: received ", self.dtype(), self.shape(),
                              ", expected an integer scalar");
            }
            return only_element("index", self);
          })
      .def("__repr__", represent)
      .def("__str__",
           [](const Array& self) {
             return self.is_traced() ? represent(self) : nb::str(to_numpy(self));
           })
      .def(
          "__format__", [](nb::handle self, const nb::str& format) -> Typed<"str"> {
            if (nb::len(format) == 0) return nb::str(self);
            return to_numpy(nb::cast<const Array&>(self)).attr("__format__")(format);
          })
      .def("__copy__", [](const Array& self) { return self; })
      .def("__deepcopy__", [](const Array& self, nb::handle) { return self; })
      .def("__getstate__",
           [](const Array& self) {
             return nb::make_tuple(to_numpy(outside_gradients("`pickle`", self)));
           })
      .def("__setstate__", [](Array* self, const nb::tuple& state) {
        new (self) Array(to_array({"unpickling", state[0]}, {}));
      });
}

// Each version of the standard that is named here holds the ones before it.
Typed<"types.ModuleType"> array_namespace(const Array& /*self*/, const Typed<"str">& version) {
  if (!version.is_none()) {
    static_cast<void>(Argument{"__array_namespace__", version}.choice(
        {"2021.12", "2022.12", "2023.12", "2024.12"}));
  }
  return nb::module_::import_("tindra");
}

void bind_variable(nb::module_& m) {
  nb::class_<Variable>(
      m, "Variable",
      "A cell that holds an array of a fixed shape and type, such as a weight.\n\n"
      "A compiled function reads its current value at each call, and updates it in place.\n\n"
      "Args:\n"
      "    initial: Its first value.",
      nb::is_final(), nb::is_weak_referenceable())
      .def(
          "__init__",
          [](Variable* self, const Object<Array>& initial) {
            new (self) Variable(Argument{"Variable", initial}.as<Array>());
          },
          "initial"_a)
      .def_prop_ro("value", &Variable::value,
                   "The array that it holds now, which a later assignment does not change.")
      .def(
          "numpy", [](const Variable& self) { return to_numpy(self.value()); },
          "A copy of its value, as a NumPy array.")
      .def_prop_ro(
          "shape", [](const Variable& self) { return to_python(self.shape()); },
          "The extent of each axis.")
      .def_prop_ro(
          "dtype", [](const Variable& self) { return to_python(self.dtype()); },
          "The type of the elements.")
      .def(
          "assign",
          [](const Variable& self, const Object<Operand>& value) {
            // A number is weak here as elsewhere, so 0.1 suits a variable of any float type.
            const auto operand = Argument{"assign", value}.as<Operand>();
            const DType dtype = result_type({placeholder({}, self.dtype()), operand});
            self.assign(operand.array() ? asarray(operand) : asarray(operand, dtype));
          },
          "value"_a, "Replaces what it holds by `value`, which must have its shape and type.")
      .def("__repr__",
           [](const Variable& self) {
             return to_python(cat("Variable(shape=", self.shape(), ", dtype=", self.dtype(), ")"));
           })
      .def("__deepcopy__", [](const Variable& self, nb::handle) { return Variable(self.value()); })
      .def("__reduce__",
           [](const Variable& self) {
             return nb::make_tuple(nb::type<Variable>(), nb::make_tuple(self.value()));
           })
      .attr("__module__") = "tindra";
}

}  // namespace

void bind_array(nb::module_& m) {
  nb::class_<Array> type(
      m, "Array",
      "An immutable array, computed when it is read. `asarray` makes one.\n\n"
      "It has NumPy's operators, indexing and usual methods, and hashes by identity.",
      nb::is_final(), nb::dynamic_attr(), nb::is_weak_referenceable());
  type.def_prop_ro(
          "shape", [](const Array& self) { return to_python(self.shape()); },
          "The extent of each axis.")
      .def_prop_ro(
          "dtype", [](const Array& self) { return to_python(self.dtype()); },
          "The type of the elements.")
      .def_prop_ro("ndim", &Array::ndim, "The number of axes.")
      .def_prop_ro("size", &Array::size, "The number of elements.")
      .def_prop_ro(
          "itemsize", [](const Array& self) { return itemsize(self.dtype()); },
          "The bytes that one element takes.")
      .def_prop_ro(
          "nbytes", [](const Array& self) { return node_of(self)->type.bytes(); },
          "The bytes that all the elements take.")
      .def_prop_ro("device", &Array::device,
                   "The device that it was put on, or else the current one.")
      .def_prop_ro("_is_traced", &Array::is_traced)
      .def_prop_ro("real", real, "The real part of each element.")
      .def_prop_ro("imag", imag, "The imaginary part of each element.")
      .def_prop_ro("mT", matrix_transpose, "The array with its last two axes swapped.")
      .def_prop_ro(
          "T",
          [](const Array& self) {
            Integers reversed;
            for (int axis = self.ndim(); axis-- > 0;) reversed.push_back(axis);
            return permute_dims(self, reversed);
          },
          "The array with its axes in reverse order.")
      .def("__getitem__", get_item, nb::arg().none())
      .def(
          "__setitem__",
          [](const Array&, const nb::args&) {
            fail<TypeError>(
                "an array cannot be changed; scatter, where and dynamic_update_slice make a new "
                "one, and a Variable can be assigned");
          },
          nb::sig("def __setitem__(self, key: object, value: object, /) -> typing.NoReturn"))
      .def("__array_namespace__", array_namespace, nb::kw_only(), "api_version"_a = nb::none())
      .def("__len__", length)
      .def(
          "__iter__", [](nb::handle self) -> Typed<"typing.Iterator[Array]"> {
            const auto builtins = nb::builtins();
            const int64_t count = length(nb::cast<const Array&>(self));
            return builtins["map"](self.attr("__getitem__"), builtins["range"](count));
          })
      .def(
          "to_device",
          [](const Array& self, const Object<Device>& device, const Typed<"None">& stream) {
            if (!stream.is_none()) Argument{"to_device", stream}.refuse("stream=None");
            return self.to(Argument{"to_device", device}.as<Device>());
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none(),
          "The same values on `device`, where operations on them then run. `stream` must be None.");
  define_operators(type);
  define_reading(type);
  bind_dlpack(m, type);
  type.attr("__module__") = "tindra";  // Last, or stubgen takes later methods for imports.
  bind_variable(m);

  m.def(
      "evaluate",
      [](const nb::args& arrays) {
        evaluate(Argument{"evaluate", arrays}.as<Arrays>());
      },
      nb::sig("def evaluate(*arrays: Array) -> None"), docstring("evaluate").c_str());
}

}  // namespace tindra::python
