// What the threads of an input pipeline need: resizing on the host, and quiet workers.
#include "io/pictures.h"

#include <nanobind/ndarray.h>

#include "bindings.h"
#include "core/thread_pool.h"
#include "gil.h"

namespace tindra::python {
namespace {

template <class Element>
using Picture = nb::ndarray<Element, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

template <class Element>
void resize_into(const Picture<const Element>& source, const Picture<float>& target) {
  const int64_t *from = source.shape_ptr(), *to = target.shape_ptr();
  if (source.size() == 0 || from[2] != to[2])
    fail("resize_picture: expected a picture that has pixels, and the channels of its target");
  const WithoutGil released;
  io::resize_picture(source.data(), {from[0], from[1]}, from[2], target.data(), {to[0], to[1]});
}

}  // namespace

void bind_pictures(nb::module_& m) {
  m.def("stop_spinning_for_this_thread", stop_spinning_for_this_thread);
  m.def("resize_picture", resize_into<std::uint8_t>, "source"_a.noconvert(),
        "target"_a.noconvert());
  m.def("resize_picture", resize_into<float>, "source"_a.noconvert(), "target"_a.noconvert());
}

}  // namespace tindra::python
