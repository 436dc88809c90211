// Text from a file: decoding it, and quoting it in messages. Errors are FileErrors that leave the
// path to the caller.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace tindra::io {

// UTF-8 with no byte-order mark. With no `encoding`, only a file that is marked as UTF-16 is
// converted: numbers are the same bytes in UTF-8 and in every Windows code page.
std::string decode_text(std::string file, std::string encoding);

// `text` with an escape such as \x1b for each byte that is not part of a printable character.
std::string escaped(std::string_view text);

// The same in lower case, in any alphabet.
std::string lowercase(std::string_view text);

// Text from a file, for a message: in quotes, cut short, and with nothing that a terminal obeys.
std::string quote(std::string_view text);

// Runs `action`, and puts `subject` before the cause of a FileError that it throws.
template <class F>
auto concerning(std::string_view subject, const F& action) {
  try {
    return action();
  } catch (const FileError& error) {
    fail<FileError>(subject, ": ", error.what());
  }
}

// Each of `names`, quoted, up to a number that a person would read.
std::string quote_all(const std::vector<std::string>& names);

}  // namespace tindra::io
