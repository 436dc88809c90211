// Numbers for people.
#pragma once

#include <string>

namespace tindra::cli::bench {

// Three digits and a unit, such as "65.2 us".
std::string duration(double seconds);
// Such as "+20.4%".
std::string change(double before, double after);

}  // namespace tindra::cli::bench
