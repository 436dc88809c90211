// From a file's bytes to its text. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <string>

namespace tindra::io {

// Drops a byte-order mark, and converts UTF-16 that has one to UTF-8. Other text is left as it is:
// numbers are the same bytes in UTF-8 and in every Windows code page.
std::string decode_text(std::string file);

}  // namespace tindra::io
