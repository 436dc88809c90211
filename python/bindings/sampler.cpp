#include "bindings.h"

namespace tindra::python {

void bind_sampler(nb::module_&) {}

}  // namespace tindra::python
