#include "io/messages.h"

#include <algorithm>
#include <bit>

namespace tindra::io {
namespace {

// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= ' ' && byte(0) != 0x7f;
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  unsigned code = byte(0) & 0x7f >> length;
  for (std::size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  constexpr unsigned kLeast[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool valid = code >= kLeast[length] && code <= 0x10ffff && code >> 11 != 0x1b;
  return valid ? length : 0;
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out = "'";
  while (!text.empty() && out.size() < kLongest) {
    const std::size_t length = printable_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    out +=
        length ? cat(text.substr(0, length)) : cat("\\x", kDigits[byte / 16], kDigits[byte % 16]);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out + (text.empty() ? "'" : "...'");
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
