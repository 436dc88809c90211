// A file's bytes as text. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <string>
#include <string_view>

namespace tindra::io {

// UTF-8 with no byte-order mark. With no `encoding`, only a file that is marked as UTF-16 is
// converted: numbers are the same bytes in UTF-8 and in every Windows code page.
std::string decode_text(std::string file, std::string encoding);

// `text` with an escape such as \x1b for each byte that is not part of a printable character.
std::string escaped(std::string_view text);

// The same in lower case, in any alphabet.
std::string lowercase(std::string_view text);

}  // namespace tindra::io
