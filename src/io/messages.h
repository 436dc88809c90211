// Saying what is wrong with a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace tindra::io {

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
