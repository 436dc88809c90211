// What `tindra doctor` found, for a bug tracker.
#pragma once

#include <string>

#include "tindra/json.h"

namespace tindra::cli {

// From the command's JSON.
std::string doctor_markdown(const Json& report);

}  // namespace tindra::cli
