// Telling quickly whether much memory has changed.
#pragma once

#include <cstdint>
#include <string_view>

namespace tindra {

// It is computed on all threads, does not depend on their number, and is no defence against
// forgery.
std::uint64_t checksum(std::string_view bytes);

}  // namespace tindra
