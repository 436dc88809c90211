#include "io/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/complex.h"
#include "core/dtype_traits.h"
#include "core/float16.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

constexpr std::size_t kMostHeaderBytes = 1 << 16, kMostNpyAxes = 64;
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads the Python literal of a dictionary with the three keys above.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    items("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) {
          fail<FileError>("it holds a structured array; save each field as an array of its own");
        }
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        fail<FileError>("its header has the unknown key ", quote(key));
      }
    });
    if (!header.descr || !header.fortran_order || !header.shape) {
      fail<FileError>("its header lacks one of descr, fortran_order and shape");
    }
    return header;
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail<FileError>("its header is damaged: expected ", what, " at ", quote(rest_.substr(0, 20)));
  }
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) {
    if (!accept(token)) expected(quote(token));
  }

  template <class F>
  void items(std::string_view closing, const F& read_item) {
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (!mark || end == rest_.npos) expected("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape shape() {
    Shape extents;
    expect("(");
    items(")", [&] {
      if (extents.size() == kMostNpyAxes) fail<FileError>("it has over ", kMostNpyAxes, " axes");
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), extents.emplace_back());
      if (error != std::errc()) expected("an extent");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote one.
    });
    return extents;
  }

  std::string_view rest_;
};

std::string type_code(DType dtype) {
  const char kind = is_complex(dtype)    ? 'c'
                    : is_floating(dtype) ? 'f'
                    : is_unsigned(dtype) ? 'u'
                    : is_integer(dtype)  ? 'i'
                                         : 'b';
  return cat(kind, itemsize(dtype));
}

DType dtype_of_code(std::string_view code) {
  for (const DTypeTraits& type : kDTypes) {
    if (!is_half(type.dtype) && code == type_code(type.dtype)) return type.dtype;
  }
  if (code.starts_with('O')) {
    fail<FileError>(
        "it holds pickled Python objects, which are never loaded, as they can run code; ",
        "pad ragged rows to one length and save an array of numbers");
  }
  const char* kind = code.starts_with('U') || code.starts_with('S')   ? "text"
                     : code.starts_with('M') || code.starts_with('m') ? "dates or durations"
                                                                      : "elements";
  fail<FileError>("it holds ", kind, " of type ", quote(code),
                  ", and only bools, integers, and real or complex floats with parts of up to 64 "
                  "bits are read");
}

void swap_bytes(std::string& bytes, std::size_t size) {
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    std::reverse(&bytes[at], &bytes[at + size]);
  }
}

std::string to_row_major(const std::string& bytes, const Shape& shape, std::size_t size) {
  Shape strides, index(shape.size());
  for (std::int64_t stride = size; const std::int64_t extent : shape) {
    strides.push_back(stride);
    stride *= extent;
  }
  std::string out(bytes.size(), '\0');
  for (std::size_t to = 0, from = 0; to < out.size(); to += size) {
    std::memcpy(&out[to], &bytes[from], size);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return out;
}

std::string widen_16_bits(const std::string& bytes) {
  std::string out(2 * bytes.size(), '\0');
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::uint16_t half = 0;
    std::memcpy(&half, &bytes[at], 2);
    const float value = widen_float16(half);
    std::memcpy(&out[2 * at], &value, 4);
  }
  return out;
}

// Returns the header's text, which ends where the elements start.
std::string_view header_text(std::string_view file) {
  if (!starts_as_npy(file)) {
    fail<FileError>(
        file.starts_with("\x80") ? "it is a pickle, which is never loaded, as it can run code"
        : file.starts_with("PK") ? "it is a zip archive, such as an .npz, not an .npy file"
                                 : "it is not an .npy file");
  }
  if (file.size() < 12) fail<FileError>("it is truncated within its header");
  const auto byte = [&](int at) -> std::size_t { return static_cast<unsigned char>(file[at]); };
  if (byte(6) < 1 || byte(6) > 3) {
    fail<FileError>("it has version ", byte(6), " of the .npy format, and 1 to 3 are read");
  }
  const std::size_t start = byte(6) == 1 ? 10 : 12;
  std::size_t length = 0;
  for (int at = start - 1; at >= 8; --at) length = length << 8 | byte(at);
  if (length > kMostHeaderBytes) {
    fail<FileError>("its header has ", length, " bytes, over the limit of ", kMostHeaderBytes);
  }
  if (length > file.size() - start) fail<FileError>("it is truncated within its header");
  return file.substr(start, length);
}

}  // namespace

HostArray parse_npy(std::string file) {
  const std::string_view text = header_text(file);
  const Header header = HeaderParser(text).parse();
  std::string_view code = *header.descr;
  const bool swapped = code.starts_with(kNativeOrder == '<' ? '>' : '<');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const bool halves = code == "f2";
  const DType stored = halves ? DType::UInt16 : dtype_of_code(code);

  const Shape& shape = *header.shape;
  const std::size_t start = text.data() + text.size() - file.data();
  const std::uint64_t needed = byte_count(stored, shape), present = file.size() - start;
  if (present != needed) {
    fail<FileError>(present < needed ? "it is truncated" : "it is damaged, or holds several arrays",
                    ": the shape ", shape, " takes ", needed, " bytes, and it has ", present);
  }
  file.erase(0, start);
  if (swapped) swap_bytes(file, itemsize(part_type(stored)));
  if (*header.fortran_order && shape.size() > 1) file = to_row_major(file, shape, itemsize(stored));
  if (halves) return {DType::Float32, shape, widen_16_bits(file)};
  return {stored, shape, std::move(file)};
}

std::string npy_header(DType dtype, const Shape& shape) {
  if (dtype == DType::BFloat16)
    fail<TypeError>("an .npy file has no bfloat16; convert it to float32 with astype");
  if (shape.size() > kMostNpyAxes) fail("an .npy file holds at most ", kMostNpyAxes, " axes");
  std::string text = cat("{'descr': '", itemsize(dtype) == 1 ? '|' : kNativeOrder, type_code(dtype),
                         "', 'fortran_order': False, 'shape': ", shape, ", }");
  // The elements start at a multiple of 64 bytes.
  text.append(63 - (10 + text.size()) % 64, ' ');
  text += '\n';
  return cat("\x93NUMPY\1", '\0', static_cast<char>(text.size()),
             static_cast<char>(text.size() >> 8), text);
}

}  // namespace tindra::io
