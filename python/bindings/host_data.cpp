// Between arrays and Python's numbers, sequences and NumPy arrays.
#include <complex>

#include "array/watch.h"
#include "bindings.h"
#include "ir/weak.h"
#include "ops/support.h"
#include "tindra/ops.h"
#include "tindra/variable.h"

namespace tindra::python {
namespace {

constexpr Name kExpected = "an array, a number or a nested sequence of numbers";

// The memory of a row-major NumPy array.
class Memory {
 public:
  explicit Memory(nb::handle array) {
    // The buffer protocol has no code for bfloat16.
    const nb::object plain = nb::str(array.attr("dtype").attr("kind")).c_str()[0] == 'V'
                                 ? array.attr("view")("uint16")
                                 : nb::borrow(array);
    if (PyObject_GetBuffer(plain.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  ~Memory() { PyBuffer_Release(&view_); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  [[nodiscard]] void* data() const { return view_.buf; }
  [[nodiscard]] Shape shape() const { return {view_.shape, view_.shape + view_.ndim}; }

 private:
  Py_buffer view_{};
};

// What another library's object, such as a Keras variable, defines to give its array.
constexpr const char* kArrayMethod = "__tindra_array__";
// What an open extent defines during an export, to tell our conversions of it from the user's.
constexpr const char* kNumberMethod = "__tindra_number__";

bool gives_array(nb::handle object) {
  return is_engine_value(object) || nb::hasattr(object.type(), kArrayMethod);
}

bool is_python_number(nb::handle object) {
  return PyFloat_CheckExact(object.ptr()) || PyLong_Check(object.ptr()) ||
         PyComplex_CheckExact(object.ptr());
}

bool stands_in(nb::handle object) {
  return !is_python_number(object) && nb::hasattr(object.type(), kNumberMethod);
}

struct Contents {
  bool engine_values = false;
  bool typed_values = false;  // Such as NumPy's, which keep their type.
};

void survey(const Argument& argument, Contents& contents, int depth = 0) {
  constexpr int kMostAxes = 64;
  if (is_python_number(argument.object)) return;
  if (!argument.is_sequence()) {
    const bool is_ours = gives_array(argument.object) || stands_in(argument.object);
    (is_ours ? contents.engine_values : contents.typed_values) = true;
    return;
  }
  if (depth == kMostAxes) {
    fail(argument.operation, ": received a deeper nesting than the ", kMostAxes,
         " levels expected");
  }
  for (const nb::handle item : argument.object)
    survey({argument.operation, item}, contents, depth + 1);
}

Array stack_items(const Argument& argument, std::optional<DType> dtype) {
  const auto operands = argument.each<Operand>(kExpected);
  const DType common = dtype.value_or(result_type(operands));
  Arrays parts;
  for (const Operand& operand : operands)
    parts.push_back(dtype ? asarray(operand, dtype) : promoted_to(operand, common));
  return stack(parts);
}

// The type that Python's numbers get, from the array that NumPy made of them.
DType untyped_dtype(const Argument& argument, nb::handle host, char kind,
                    std::optional<DType> wanted) {
  if (kind == 'b') return wanted.value_or(DType::Bool);
  if (kind == 'f') return wanted.value_or(default_float());
  if (kind == 'c') return wanted.value_or(complex_type(default_float()));
  if (nb::cast<int64_t>(host.attr("size")) == 0) return wanted.value_or(DType::Int32);
  std::vector<Operand> ends;
  for (const char* end : {"min", "max"}) {
    ends.push_back(Argument{argument.operation, nb::int_(host.attr(end)())}.as<Operand>());
  }
  const DType dtype = wanted.value_or(result_type(ends));
  for (const Operand& end : ends) asarray(end, dtype);  // Throws unless it fits.
  return dtype;
}

Array upload(const Argument& argument, bool typed, std::optional<DType> dtype) {
  const nb::object as_numpy = numpy().attr("asarray");
  nb::object host = as_numpy(argument.object);
  const nb::object found = host.attr("dtype");
  char kind = nb::str(found.attr("kind")).c_str()[0];
  // Extension types are of kind V.
  if (kind == 'V' && nb::str(found).c_str() == dtype_name(DType::BFloat16)) kind = 'f';
  if (Name(dtype ? "biufcV" : "biufc").find(kind) == Name::npos) {
    fail<TypeError>(argument.operation, ": received ", class_name_of(argument.object), " of ",
                    nb::str(found).c_str(), ", expected ", kExpected);
  }
  const bool is_weak = !typed && !dtype && kind == 'f' && default_float() == DType::Float32;
  if (!typed) dtype = untyped_dtype(argument, host, kind, dtype);
  if (!dtype) dtype = Argument{argument.operation, found}.as<DType>();
  if (kind == 'c' && !is_complex(*dtype) && *dtype != DType::Bool)
    throw ComplexRefused(argument.operation, Argument{argument.operation, found}.as<DType>());
  // NumPy converts, which may halve the upload, unless its result would be undefined.
  DType carried = *dtype;
  if (kind == 'f' && is_integer(*dtype)) {
    carried = nb::cast<int>(found.attr("itemsize")) > 4 ? DType::Float64 : DType::Float32;
  }
  const auto copy_as = [&](DType type) {
    const Memory memory(as_numpy(host, numpy_dtype(type), "C"));
    return Array(memory.data(), memory.shape(), type);
  };
  const Array array = copy_as(carried);
  if (is_weak) ir::make_weak(*node_of(array), node_of(copy_as(DType::Float64)));
  return astype(array, *dtype);
}

}  // namespace

nb::handle numpy() {
  // Not a guarded static: importing may release the GIL to a thread that would block on the guard.
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("numpy").release().ptr();
  return module;
}

bool is_engine_value(nb::handle object) {
  return nb::isinstance<Array>(object) || nb::isinstance<Variable>(object);
}

nb::object without_stand_in(nb::handle object) {
  return stands_in(object) ? object.attr(kNumberMethod)() : nb::borrow(object);
}

Array to_array(const Argument& argument, std::optional<DType> dtype) {
  const nb::handle object = argument.object;
  if (is_python_number(object) || gives_array(object) || stands_in(object)) {
    return asarray(argument.as<Operand>(), dtype);
  }
  Contents contents;
  survey(argument, contents);
  return contents.engine_values ? stack_items(argument, dtype)
                                : upload(argument, contents.typed_values, dtype);
}

Array promoted_to(const Operand& operand, DType dtype) {
  if (operand.array() && operand.dtype() == DType::Float64 && dtype == DType::Float32)
    return array_of(ir::weak_cast(node_of(*operand.array())));
  return convert("asarray", operand, dtype);
}

Array with_named_type(const Array& x) { return array_of(ir::strong(node_of(x))); }

const Array& outside_gradients(Name reader, const Array& x) {
  if (Watch::passes_through(node_of(x))) {
    fail<TypeError>(reader, " cannot read this ", x.dtype(), x.shape(),
                    " array, since a gradient is being taken through it and would be cut. Use "
                    "Tindra's or keras.ops's function instead; to read it with no gradient, call "
                    "`.numpy()` or `.item()`, or pass it through `stop_gradient`");
  }
  return x;
}

bool is_array_like(const Argument& argument) {
  const nb::handle object = argument.object;
  if (is_engine_value(object) || is_python_number(object) || argument.is_sequence() ||
      PyFloat_Check(object.ptr())) {
    return true;
  }
  // Not all that has `__array__`: a Keras variable or tensor must get its own reflected operator's
  // turn.
  return nb::isinstance(object, numpy().attr("ndarray")) ||
         nb::isinstance(object, numpy().attr("number")) ||
         nb::isinstance(object, numpy().attr("bool_")) ||
         nb::hasattr(object.type(), "__pandas_priority__");
}

template <>
Operand Argument::convert() const {
  if (nb::isinstance<Array>(object)) return nb::cast<const Array&>(object);
  if (nb::isinstance<Variable>(object)) return nb::cast<const Variable&>(object).value();
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  // NumPy's float64 scalar is a float too, so `x / numpy.sqrt(2)` does not widen x.
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyFloat_Check(object.ptr())) return Operand::float64(PyFloat_AsDouble(object.ptr()));
  if (PyComplex_Check(object.ptr()))
    return std::complex(PyComplex_RealAsDouble(object.ptr()), PyComplex_ImagAsDouble(object.ptr()));
  if (!PyLong_Check(object.ptr()) && gives_array(object))
    return Argument{operation, object.attr(kArrayMethod)()}.as<Array>();
  if (stands_in(object)) return Argument{operation, without_stand_in(object)}.as<Operand>();
  if (!PyLong_Check(object.ptr())) return to_array(*this, {});
  std::uint64_t natural = 0;
  return nb::try_cast(object, natural) ? Operand(natural) : Operand(as<int64_t>());
}

template <>
Array Argument::convert() const {
  return nb::isinstance<Array>(object) ? nb::cast<const Array&>(object) : to_array(*this, {});
}

template <>
Arrays Argument::convert() const {
  return each<Array>("a sequence of arrays");
}

NumpyResult to_numpy(const Array& array) {
  nb::object host = numpy().attr("empty")(to_python(array.shape()), numpy_dtype(array.dtype()));
  array.copy_to(Memory(host).data());
  return host;
}

ArrayResult to_python(Array array) { return nb::cast(std::move(array)); }

Typed<"tuple[Array, ...]"> to_python(const Arrays& arrays) {
  nb::list objects;
  for (const Array& array : arrays) objects.append(to_python(array));
  return nb::tuple(objects);
}

}  // namespace tindra::python
