#include "io/text_file.h"

#include <iconv.h>

#include <cstdint>

#include "core/text.h"
#include "io/descriptor.h"
#include "io/npy.h"
#include "io/zip.h"

namespace tindra::io {
namespace {

std::string from_utf16(std::string& file) {
  // Two bytes become at most three.
  std::string text(file.size() / 2 * 3, '\0');
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) fail_with_errno("UTF-16 cannot be read");
  char *in = file.data(), *out = text.data();
  std::size_t unread = file.size(), room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread > 0) fail<FileError>("its UTF-16 is cut or damaged at byte ", file.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string decode_text(std::string file) {
  if (starts_as_npy(file)) fail<FileError>("it is an .npy file, not text");
  if (starts_as_zip(file)) fail<FileError>("it is a zip, such as an .xlsx or an .npz, not text");
  if (file.starts_with("\x1f\x8b")) fail<FileError>("it is compressed with gzip; unpack it first");
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) file = from_utf16(file);
  if (file.starts_with("\xef\xbb\xbf")) file.erase(0, 3);
  if (file.find('\0') != std::string::npos) {
    fail<FileError>("it is not text, as it has zero bytes; save it as CSV in UTF-8");
  }
  return file;
}

}  // namespace tindra::io
