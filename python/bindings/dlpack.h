// DLPack's Python protocol.
#pragma once

#include "bindings.h"

namespace tindra::python {

void bind_dlpack(nb::module_& m, nb::class_<Array>& type);

}  // namespace tindra::python
