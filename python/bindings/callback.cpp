// Calling Python from a program. python/tindra adds the nesting and checks the results.
#include "bindings.h"
#include "gil.h"
#include "tindra/transforms.h"

namespace tindra::python {
namespace {

// A program may outlive the interpreter, or be freed by a thread that does not hold its lock.
std::shared_ptr<PyObject> shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const WithGil held_meanwhile;
            Py_DECREF(held);
          }};
}

// `f` takes and returns a list with the bytes of each array. `like` are of the results' types.
Arrays call_back(const Given<"Callable[[list[bytearray]], list[bytes]]">& f,
                 const Arrays& arguments, const Arrays& like) {
  std::vector<ArrayType> types;
  for (const Array& x : like) types.push_back({x.shape(), x.dtype()});
  const auto call = [function = shared(f.object)](const std::vector<Bytes>& in,
                                                  std::vector<Bytes>& out) {
    const WithGil held_meanwhile;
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

void bind_callback(nb::module_& m) { define(m, "callback", call_back); }

}  // namespace tindra::python
