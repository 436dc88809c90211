#include "arguments.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include "core/format.h"
#include "io/text_file.h"

namespace tindra::cli {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter != b[j - 1]);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

bool parse_switch(std::string_view name, const std::string& given) {
  const std::string value = io::lowercase(given);
  if (value == "true" || value == "t" || value == "1") return true;
  if (value == "false" || value == "f" || value == "0") return false;
  fail<UsageError>("--", name, " takes true or false, not '", given, "'");
}

template <class T>
T parse_number(std::string_view name, const std::string& value, const char* kind, T least, T most) {
  T number{};
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  if (error == std::errc() && stop == end && number >= least && number <= most) return number;
  fail<UsageError>("--", name, " takes ", kind, " from ", least, " to ", most, ", not '", value,
                   "'");
}

}  // namespace

void fail_unknown(std::string_view kind, std::string_view word,
                  const std::vector<std::string>& known) {
  const std::string* nearest = nullptr;
  std::size_t least = 3;
  for (const std::string& name : known) {
    const bool is_shortened = word.size() > 3 && name.starts_with(word);
    const std::size_t distance = is_shortened ? 1 : edit_distance(word, name);
    if (distance < least && distance < word.size()) {
      least = distance;
      nearest = &name;
    }
  }
  fail<UsageError>(
      "unknown ", kind, " '", word, "'; ",
      nearest ? cat("did you mean '", *nearest, "'?") : "expected one of " + join(known));
}

Arguments::Arguments(std::span<const Flag> flags, std::span<const std::string> words)
    : flags_(flags), values_(flags.size()) {
  bool may_be_flag = true;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (!may_be_flag || word.size() < 2 || word[0] != '-') {
      operands_.push_back(word);
    } else if (word == "--") {
      may_be_flag = false;
    } else if (take_flag(word, i + 1 < words.size() ? &words[i + 1] : nullptr)) {
      ++i;
    }
  }
}

bool Arguments::take_flag(const std::string& word, const std::string* next) {
  const std::size_t equals = word.find('=');
  const bool has_value = equals != std::string::npos;
  std::string spelling = word.substr(0, equals);
  std::ranges::replace(spelling, '_', '-');
  const std::string name = spelling.starts_with("--") ? spelling.substr(2) : "";

  if (const auto at = find(name)) {
    if (!flags_[*at].value) {
      values_[*at] = !has_value || parse_switch(name, word.substr(equals + 1)) ? "true" : "false";
      return false;
    }
    if (!has_value && (!next || next->starts_with("--"))) {
      fail<UsageError>("--", name, " needs a value: --", name, ' ', flags_[*at].value);
    }
    values_[*at] = has_value ? word.substr(equals + 1) : *next;
    return !has_value;
  }
  if (name.starts_with("no")) {
    const auto at = find(name.substr(name.starts_with("no-") ? 3 : 2));
    if (at && !flags_[*at].value) {
      if (has_value) fail<UsageError>(spelling, " takes no value");
      values_[*at] = "false";
      return false;
    }
  }
  std::vector<std::string> known;
  for (const Flag& flag : flags_) known.push_back(cat("--", flag.name));
  fail_unknown("flag", spelling, known);
}

std::optional<std::size_t> Arguments::find(std::string_view name) const {
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (flags_[i].name == name) return i;
  }
  return std::nullopt;
}

std::size_t Arguments::declared(std::string_view name) const {
  if (const auto at = find(name)) return *at;
  fail<Error>("the command reads --", name, ", which it does not declare");
}

bool Arguments::has(std::string_view name) const { return values_[declared(name)].has_value(); }

bool Arguments::is_on(std::string_view name) const {
  return (has(name) || flags_[declared(name)].fallback) && text(name) == "true";
}

std::string Arguments::text(std::string_view name) const {
  const std::size_t at = declared(name);
  if (values_[at]) return *values_[at];
  if (!flags_[at].fallback) fail<UsageError>("--", name, " is required");
  return flags_[at].fallback;
}

std::int64_t Arguments::integer(std::string_view name, std::int64_t least,
                                std::int64_t most) const {
  return parse_number(name, text(name), "a whole number", least, most);
}

double Arguments::number(std::string_view name, double least, double most) const {
  return parse_number(name, text(name), "a number", least, most);
}

std::string Arguments::choice(std::string_view name,
                              const std::vector<std::string>& choices) const {
  std::string value = text(name);
  if (std::ranges::find(choices, value) != choices.end()) return value;
  fail_unknown(cat("--", name), value, choices);
}

}  // namespace tindra::cli
