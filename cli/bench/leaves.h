// Nested JSON objects as a flat list.
#pragma once

#include "tindra/json.h"

namespace tindra::cli::bench {

// The members at every depth that are neither objects nor null, named as in "device.driver".
Json::Object leaves(const Json& object);
// Text as it is, null as "none", and anything else as JSON.
std::string plain(const Json& value);

}  // namespace tindra::cli::bench
