#include <array>
#include <deque>

#include "array/access.h"
#include "bindings.h"
#include "core/dtype_traits.h"
#include "tindra/defaults.h"

namespace tindra::python {
namespace {

struct DTypeObject {
  DType dtype;
};

// The only instances. They live as long as the process.
std::array<nb::handle, kDTypes.size()> instances;

nb::str name_of(const DTypeObject& self) { return to_python(dtype_name(self.dtype)); }

bool names_a_type(nb::handle object) {
  return nb::isinstance<DTypeObject>(object) || PyUnicode_Check(object.ptr()) ||
         PyType_Check(object.ptr()) ||
         (!nb::isinstance<Array>(object) && nb::isinstance(object, numpy().attr("dtype")));
}

nb::object promoted(const nb::args& objects) {
  std::vector<Operand> operands;
  for (const nb::handle object : objects) {
    const Argument argument{"result_type", object};
    if (names_a_type(object)) {
      operands.emplace_back(placeholder({}, argument.as<DType>()));
    } else {
      operands.push_back(argument.as<Operand>());
    }
  }
  return to_python(result_type(operands));
}

// What `with tindra.default_float(...)` enters. It holds no state, so it can be nested and shared.
struct FloatScopeObject {
  DType dtype;
};

void bind_default_float(nb::module_& m) {
  static thread_local std::deque<DefaultFloatScope> scopes;
  nb::class_<FloatScopeObject>(m, "DefaultFloatScope", nb::is_final())
      .def("__enter__",
           [](const FloatScopeObject& self) {
             scopes.emplace_back(self.dtype);
             return to_python(self.dtype);
           })
      .def("__exit__", [](const FloatScopeObject&, const nb::args&) {
        if (scopes.empty()) fail("default_float: this thread left a scope that it did not enter");
        scopes.pop_back();
      });
  m.def(
      "default_float",
      [](const Object<DType>& dtype) {
        const DefaultFloatScope checked(Argument{"default_float", dtype}.as<DType>());
        return FloatScopeObject{default_float()};
      },
      "dtype"_a, docstring("default_float").c_str());
  m.def(
      "current_float", [] { return to_python(default_float()); },
      "This thread's default float, which `default_float` changes.");
}

}  // namespace

template <>
DType Argument::convert() const {
  if (nb::isinstance<DTypeObject>(object)) return nb::cast<const DTypeObject&>(object).dtype;
  if (object.is(nb::handle(&PyFloat_Type))) return default_float();
  if (object.is(nb::handle(&PyComplex_Type))) return complex_type(default_float());
  if (object.is(nb::handle(&PyLong_Type))) return DType::Int32;
  if (!names_a_type(object)) refuse("a dtype");
  const nb::str name(PyUnicode_Check(object.ptr()) ? nb::borrow(object)
                                                   : numpy().attr("dtype")(object).attr("name"));
  try {
    return parse_dtype(name.c_str());
  } catch (const TypeError& error) {
    fail<TypeError>(operation, ": ", error.what());
  }
}

Typed<"DType"> to_python(DType dtype) {
  return nb::borrow(instances.at(static_cast<std::size_t>(dtype)));
}

nb::object numpy_dtype(DType dtype) {
  if (dtype == DType::BFloat16)
    return numpy().attr("dtype")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  return numpy().attr("dtype")(to_python(dtype_name(dtype)));
}

void bind_dtypes(nb::module_& m) {
  nb::class_<DTypeObject>(
      m, "DType",
      "An element type. It equals and hashes like its name, and `numpy.dtype` accepts it.",
      nb::is_final())
      .def_prop_ro("name", name_of, "NumPy's name for it, such as \"float32\".")
      .def_prop_ro(
          "itemsize", [](const DTypeObject& self) { return itemsize(self.dtype); },
          "The bytes that one element takes.")
      .def_prop_ro(
          "kind",
          [](const DTypeObject& self) { return nb::str(numpy_dtype(self.dtype).attr("kind")); },
          "NumPy's letter for its kind, such as \"f\".")
      .def_prop_ro(
          "type",
          [](const DTypeObject& self) -> AnyResult {
            return nb::object(numpy_dtype(self.dtype).attr("type"));
          },
          "NumPy's class for a scalar of this type.")
      // This is what numpy.dtype looks for.
      .def_prop_ro(
          "dtype", [](const DTypeObject& self) -> Typed<"numpy.dtype[Any]"> {
            return numpy_dtype(self.dtype);
          },
          "The same type as a `numpy.dtype`.")
      .def("__str__", name_of)
      .def("__repr__",
           [](const DTypeObject& self) { return to_python(cat("tindra.", self.dtype)); })
      // Pickling and copying take a string for the name of a global.
      .def("__reduce__", name_of)
      .def("__hash__", [](const DTypeObject& self) { return nb::hash(name_of(self)); })
      .def(
          "__eq__", [](const DTypeObject& self, nb::handle other) -> Typed<"bool"> {
            if (PyUnicode_Check(other.ptr())) return nb::bool_(name_of(self).equal(other));
            if (nb::isinstance<DTypeObject>(other))
              return nb::bool_(nb::cast<const DTypeObject&>(other).dtype == self.dtype);
            if (!names_a_type(other)) return nb::not_implemented();
            try {
              return nb::bool_(name_of(self).equal(numpy().attr("dtype")(other).attr("name")));
            } catch (const nb::python_error& error) {
              if (!error.matches(PyExc_TypeError)) throw;
              return nb::bool_(false);  // An abstract type, such as numpy.floating.
            }
          },
          nb::is_operator())
      .attr("__module__") = "tindra";

  for (std::size_t i = 0; i < instances.size(); ++i) {
    const DTypeObject object{kDTypes.at(i).dtype};
    instances.at(i) = nb::cast(object, nb::rv_policy::copy).release();
    m.attr(name_of(object)) = instances.at(i);
  }
  m.def("result_type", promoted,
        nb::sig("def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType"),
        docstring("result_type").c_str());
  m.def(
      "dtype_of",
      [](const char* operation, nb::handle object) {
        const bool has_one = !names_a_type(object) && nb::hasattr(object, "dtype");
        const nb::object type = has_one ? object.attr("dtype") : nb::borrow(object);
        return to_python(Argument{operation, type}.as<DType>());
      },
      nb::arg(), nb::arg().none());
  bind_default_float(m);
}

}  // namespace tindra::python
