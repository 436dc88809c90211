#include "bindings.h"
#include "core/shared_library.h"
#include "core/version.h"
#include "gil.h"

namespace tindra::python {

void bind_distributed(nb::module_& m);
void bind_map_draws(nb::module_& m);
void bind_numeric(nb::module_& m);
void bind_ode(nb::module_& m);
void bind_optimise(nb::module_& m);
void bind_pictures(nb::module_& m);
void bind_signals(nb::module_& m);
void bind_signatures(nb::module_& m);
void bind_tape(nb::module_& m);
void bind_training(nb::module_& m);
void bind_wrapped(nb::module_& m);

namespace {

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const FileError& error) {
    PyErr_SetString(PyExc_OSError, error.what());
  } catch (const UnsupportedError& error) {
    PyErr_SetString(PyExc_NotImplementedError, error.what());
  }
}

// `__all__` lists what is defined here, and so `tindra` has it under the same name.
void bind_main_namespace(nb::module_& m) {
  const nb::handle names = PyModule_GetDict(m.ptr());
  const std::size_t earlier = nb::len(names);
  m.attr("__version__") = version();
  bind_dtypes(m);
  bind_devices(m);
  bind_array(m);
  bind_elementwise(m);
  bind_operations(m);
  bind_numeric(m);
  const nb::object added = nb::object(nb::list(names))[nb::slice(earlier, nb::len(names))];
  for (const char* helper : {"DefaultFloatScope", "DeviceScope", "dtype_of", "has_float64"})
    added.attr("remove")(helper);
  m.attr("__all__") = added;
}

void bind(nb::module_& m) {
  // Arrays that are still alive at exit are no fault of the program's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  install_host_hooks();
  const nb::exception<DeviceError> device_error(m, "DeviceError", PyExc_RuntimeError);
  device_error.attr("__module__") = "tindra";
  device_error.attr("__doc__") = "A device, its driver or a library is absent or has failed.";
  m.def("add_library_folder", [](const char* folder) { add_library_folder(folder); });

  bind_main_namespace(m);
  bind_wrapped(m);
  bind_learning(m);
  bind_windows(m);
  bind_callback(m);
  bind_transforms(m);
  bind_tape(m);
  bind_jit(m);
  bind_linalg(m);
  bind_ode(m);
  bind_pictures(m);
  bind_signals(m);
  bind_statistics(m);
  bind_sampler(m);
  bind_map_draws(m);
  bind_optimise(m);
  bind_distributed(m);
  bind_training(m);
  bind_signatures(m);
}

}  // namespace
}  // namespace tindra::python

NB_MODULE(_core, m) { tindra::python::bind(m); }
