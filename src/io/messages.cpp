#include "io/messages.h"

#include <algorithm>

#include "io/text_file.h"

namespace tindra::io {

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  return cat('\'', escaped(text.substr(0, kLongest)), text.size() > kLongest ? "...'" : "'");
}

std::string quote_all(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  std::string out;
  for (std::size_t i = 0; i < std::min(names.size(), kMost); ++i) {
    out += cat(i ? ", " : "", quote(names[i]));
  }
  if (names.size() > kMost) out += cat(" and ", names.size() - kMost, " more");
  return names.empty() ? "none" : out;
}

}  // namespace tindra::io
