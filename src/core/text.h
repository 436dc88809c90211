// Building messages and kernel source without iostreams.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "tindra/dtype.h"
#include "tindra/error.h"

namespace tindra {

inline void append_text(std::string& out, std::string_view text) { out += text; }
inline void append_text(std::string& out, DType dtype) { out += dtype_name(dtype); }
// As Python prints a tuple.
void append_text(std::string& out, const Shape& shape);
void append_text(std::string& out, double number);
template <std::integral T>
void append_text(std::string& out, T number) {
  if constexpr (std::is_same_v<T, char>) {
    out += number;
  } else {
    out += std::to_string(number);
  }
}

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <class E = ValueError, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw E(cat(parts...));
}

// A size for people, such as "1.5 GiB".
std::string format_bytes(double bytes);

// `text` in quotes, escaped for JSON.
std::string json_string(std::string_view text);

// Prints "tindra: message" on stderr, unless this process has printed the same message. Of several
// ranks, only the first does.
void notify_once(const std::string& message);
// The same for what may hold of one rank alone, such as a fault in its device. Any rank prints it.
void notify_of_this_rank(const std::string& message);
// Says that this process is that one of several.
void notify_as_rank(int rank);

}  // namespace tindra
