// SHA-256, which names things by their content.
#pragma once

#include <string>
#include <string_view>

namespace tindra {

// The digest of `bytes`, as 64 hexadecimal digits.
std::string sha256(std::string_view bytes);

}  // namespace tindra
