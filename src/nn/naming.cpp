#include "nn/naming.h"

#include <charconv>
#include <cstdint>
#include <map>
#include <mutex>

#include "core/text.h"

namespace tindra::nn {
namespace {

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
char lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }

std::string letters(std::string_view name) {
  std::string result;
  for (const char c : name) {
    if (c != '_') result += lower(c);
  }
  return result;
}

// Moves the next number of `stem` to at least `least`, and then on by `step`.
std::int64_t advance(const std::string& stem, std::int64_t least, std::int64_t step) {
  static std::mutex mutex;
  static std::map<std::string, std::int64_t> next;
  const std::lock_guard lock(mutex);
  const std::int64_t number = std::max(next[stem], least);
  next[stem] = number + step;
  return number;
}

}  // namespace

std::string snake_case(std::string_view class_name) {
  std::string result;
  for (std::size_t i = 0; i < class_name.size(); ++i) {
    const bool starts_word = i + 1 < class_name.size() && is_lower(class_name[i + 1]);
    if (i > 0 && is_upper(class_name[i]) && (starts_word || is_lower(class_name[i - 1])))
      result += '_';
    result += lower(class_name[i]);
  }
  return result;
}

bool same_words(std::string_view a, std::string_view b) { return letters(a) == letters(b); }

std::string printable(std::string name) {
  for (char& c : name) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = '?';
  }
  return name;
}

std::string unique_name(std::string_view class_name) {
  const std::string stem = snake_case(class_name);
  const std::int64_t number = advance(stem, 0, 1);
  return number == 0 ? stem : cat(stem, "_", number);
}

void reserve_name(const std::string& name) {
  const std::size_t mark = name.rfind('_');
  const char* end = name.data() + name.size();
  int number = 0;
  if (mark != std::string::npos && std::from_chars(&name[mark + 1], end, number).ptr == end) {
    advance(name.substr(0, mark), std::int64_t{number} + 1, 0);
  } else {
    advance(name, 1, 0);
  }
}

}  // namespace tindra::nn
