#include "bindings.h"

namespace tindra::python {

void bind_linalg(nb::module_&) {}

}  // namespace tindra::python
