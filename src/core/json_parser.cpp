#include <algorithm>
#include <charconv>
#include <limits>

#include "core/text.h"
#include "tindra/json.h"

namespace tindra {
namespace {

void append_utf8(std::string& out, unsigned code) {
  const int more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
  constexpr unsigned kLead[] = {0x00, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLead[more] | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Json document() {
    accept("\xef\xbb\xbf");
    const Json result = value(0);
    skip_space();
    if (!rest_.empty()) expected("the end");
    return result;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    const std::string_view before = text_.substr(0, text_.size() - rest_.size());
    fail("invalid JSON at line ", std::ranges::count(before, '\n') + 1, ", column ",
         before.size() - (before.rfind('\n') + 1) + 1, ": ", problem);
  }
  [[noreturn]] void expected(std::string_view what) const {
    refuse(cat(rest_.empty() ? "the text ends early; " : "", "expected ", what));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  bool accept_mark(std::string_view mark) {
    skip_space();
    return accept(mark);
  }

  Json value(int depth) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (accept_mark("[")) return list(depth + 1);
    if (accept("{")) return object(depth + 1);
    if (accept("\"")) return string();
    if (accept("null")) return {};
    if (accept("true")) return true;
    if (accept("false")) return false;
    if (accept("NaN")) return std::numeric_limits<double>::quiet_NaN();
    if (accept("Infinity")) return kInfinity;
    if (accept("-Infinity")) return -kInfinity;
    return number();
  }

  template <class F>
  void items(int depth, std::string_view closing, F read_item) {
    if (depth > Json::kMostDepth) refuse(cat("it is nested over ", Json::kMostDepth, " deep"));
    if (accept_mark(closing)) return;
    do {
      read_item();
    } while (accept_mark(","));
    if (!accept(closing)) expected(cat("',' or '", closing, "'"));
  }

  Json list(int depth) {
    Json::List list;
    items(depth, "]", [&] { list.push_back(value(depth)); });
    return list;
  }

  Json object(int depth) {
    Json::Object members;
    items(depth, "}", [&] {
      if (!accept_mark("\"")) expected("a name in quotes");
      std::string name = string();
      if (!accept_mark(":")) expected("':'");
      members.emplace_back(std::move(name), value(depth));
    });
    return members;
  }

  Json number() {
    const std::string_view token = rest_.substr(0, rest_.find_first_not_of("+-.0123456789eE"));
    const auto reads_as = [&](auto& number) {
      const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
      return error == std::errc() && end == token.data() + token.size() && accept(token);
    };
    if (std::int64_t integer = 0; reads_as(integer)) return integer;
    if (double real = 0; reads_as(real)) return real;
    expected(token.empty() ? "a value" : "a number that a float64 can hold");
  }

  unsigned code_unit() {
    unsigned unit = 0;
    if (rest_.size() < 4 ||
        std::from_chars(rest_.data(), rest_.data() + 4, unit, 16).ptr != rest_.data() + 4) {
      expected("four hexadecimal digits");
    }
    rest_.remove_prefix(4);
    return unit;
  }

  unsigned code_point() {
    const unsigned first = code_unit();
    if (first >> 11 != 0x1b) return first;
    const unsigned second = first < 0xdc00 && accept("\\u") ? code_unit() : 0;
    if (second >> 10 != 0x37) refuse("half of a surrogate pair stands alone");
    return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
  }

  std::string string() {
    constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    std::string out;
    while (!accept("\"")) {
      if (rest_.empty() || static_cast<unsigned char>(rest_[0]) < ' ') expected("a closing quote");
      if (accept("\\u")) {
        append_utf8(out, code_point());
        continue;
      }
      if (accept("\\")) {
        const std::size_t which = rest_.empty() ? kLetters.npos : kLetters.find(rest_[0]);
        if (which == kLetters.npos) expected("an escape such as \\n");
        out += kMeanings[which];
      } else {
        out += rest_[0];
      }
      rest_.remove_prefix(1);
    }
    return out;
  }

  std::string_view text_, rest_;
};

}  // namespace

Json Json::parse(std::string_view text) { return Parser(text).document(); }

}  // namespace tindra
