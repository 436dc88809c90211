#include "io/messages.h"

#include "core/format.h"
#include "core/vectors.h"
#include "io/text_file.h"

namespace tindra::io {

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  return cat('\'', escaped(text.substr(0, kLongest)), text.size() > kLongest ? "...'" : "'");
}

std::string quote_all(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  std::string out = join(part(names, 0, kMost), ", ", quote);
  if (names.size() > kMost) out += cat(" and ", names.size() - kMost, " more");
  return names.empty() ? "none" : out;
}

}  // namespace tindra::io
