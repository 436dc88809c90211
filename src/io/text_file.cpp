#include "io/text_file.h"

#include <iconv.h>

#include <array>
#include <climits>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <cwctype>

#include "core/format.h"
#include "core/vectors.h"

namespace tindra::io {
namespace {

std::string to_utf8(std::string& file, const std::string& encoding) {
  std::string text(file.size() * 3, '\0');
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail("the encoding is '", encoding, "', expected one that `iconv -l` lists, such as cp1252");
  }
  char *in = file.data(), *out = text.data();
  std::size_t unread = file.size(), room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread > 0) {
    fail<FileError>("its ", encoding, " is cut or damaged at byte ", file.size() - unread);
  }
  text.resize(text.size() - room);
  return text;
}

std::string map_printable(std::string_view text, std::wint_t (*change)(std::wint_t)) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::string out;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (length <= text.size() && std::iswprint(character)) {
      std::array<char, MB_LEN_MAX> bytes{};
      out.append(bytes.data(), std::wcrtomb(bytes.data(), change(character), &state));
    } else {
      out += "\\x" + hexadecimal(static_cast<unsigned char>(text[0]), 2);
      length = 1;
    }
    text.remove_prefix(length);
  }
  uselocale(before);
  return out;
}

}  // namespace

std::string decode_text(std::string file, std::string encoding) {
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) encoding = "UTF-16";
  if (file.starts_with("\xef\xbb\xbf")) {
    file.erase(0, 3);
  } else if (!encoding.empty()) {
    file = to_utf8(file, encoding);
  }
  if (file.find('\0') != std::string::npos) {
    fail<FileError>("it is not text, as it has zero bytes; unpack it, or save it as CSV in UTF-8");
  }
  return file;
}

std::string escaped(std::string_view text) {
  return map_printable(text, [](std::wint_t c) { return c; });
}

// By way of upper case, as Greek has two small sigmas.
std::string lowercase(std::string_view text) {
  return map_printable(text, [](std::wint_t c) { return std::towlower(std::towupper(c)); });
}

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
