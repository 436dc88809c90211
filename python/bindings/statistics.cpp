#include "bindings.h"

namespace tindra::python {

void bind_statistics(nb::module_&) {}

}  // namespace tindra::python
