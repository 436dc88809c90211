#include "device/properties.h"

#include <cstdlib>

#include "core/text.h"

namespace tindra::backend {

bool allows_tf32() {
  const char* text = std::getenv("TINDRA_MATMUL_PRECISION");
  const std::string_view name = text ? text : "";
  if (!name.empty() && name != "float32" && name != "tf32")
    fail("TINDRA_MATMUL_PRECISION is '", name, "', expected float32 or tf32");
  return name == "tf32";
}

}  // namespace tindra::backend
