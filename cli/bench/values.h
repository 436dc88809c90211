// A report's values, for people.
#pragma once

#include "tindra/json.h"

namespace tindra::cli::bench {

// Three digits and a unit, such as "65.2 us".
std::string duration(double seconds);
// Such as "+20.4%".
std::string change(double before, double after);

// The members at every depth that are neither objects nor null, named as in "device.driver".
Json::Object leaves(const Json& object);
// Text as it is, null as "none", and anything else as JSON.
std::string plain(const Json& value);

}  // namespace tindra::cli::bench
