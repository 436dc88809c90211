#include "runtime/check/checking.h"

#include <cstdlib>

#include "core/text.h"

namespace tindra::runtime {

CheckMode check_mode() {
  const char* given = std::getenv("TINDRA_CHECK");
  const std::string_view setting = given ? given : "";
  if (setting.empty() || setting == "0") return CheckMode::Off;
  if (setting == "1") return CheckMode::ValuesAndNans;
  if (setting == "values") return CheckMode::Values;
  fail("TINDRA_CHECK: received '", setting, "', expected 0, 1 or values");
}

}  // namespace tindra::runtime
