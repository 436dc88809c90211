// Calling Python from a program. python/tindra adds the nesting and checks the results.
#include "bindings.h"
#include "runtime/interrupts.h"
#include "tindra/transforms.h"

namespace tindra::python {
namespace {

// A program may outlive the interpreter, or be freed by a thread that does not hold its lock.
std::shared_ptr<PyObject> shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire lock;
            Py_DECREF(held);
          }};
}

// `f` takes and returns a list with the bytes of each array. `like` are of the results' types.
Arrays call_back(const Argument& f, const Arrays& arguments, const Arrays& like) {
  std::vector<ArrayType> types;
  for (const Array& x : like) types.push_back({x.shape(), x.dtype()});
  const auto call = [function = shared(f.object)](const std::vector<Bytes>& in,
                                                  std::vector<Bytes>& out) {
    const nb::gil_scoped_acquire lock;
    nb::list given;
    for (const Bytes& bytes : in) given.append(nb::bytearray(bytes.data(), bytes.size()));
    const nb::object returned = nb::handle(function.get())(given);
    for (std::size_t i = 0; i < out.size(); ++i) {
      const auto bytes = nb::cast<nb::bytes>(returned[i]);
      const auto* first = static_cast<const std::byte*>(bytes.data());
      out[i].assign(first, first + bytes.size());
    }
  };
  return callback(call, arguments, types);
}

}  // namespace

void bind_callback(nb::module_& m) {
  define(m, "callback", call_back);
  runtime::set_waiter([](FunctionRef<void()> wait) {
    std::optional<nb::gil_scoped_release> released;
    if (PyGILState_Check() != 0) released.emplace();
    wait();
  });
}

}  // namespace tindra::python
