// Parsing and quoting by nlohmann-json, which is slow to compile and so included only here.
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "tindra/json.h"

namespace tindra {
namespace {

// Python writes NaN and Infinity, which JSON lacks. This spells them as null, and notes in
// `meanings` what each null of the result stands for.
std::string as_strict_json(std::string_view text, Json::List& meanings) {
  const std::pair<std::string_view, Json> words[] = {
      {"null", {}}, {"NaN", double{NAN}}, {"Infinity", HUGE_VAL}, {"-Infinity", -HUGE_VAL}};
  std::string strict;
  for (bool is_quoted = false; !text.empty();) {
    const auto* word = std::ranges::find_if(
        words, [&](const auto& each) { return !is_quoted && text.starts_with(each.first); });
    const bool is_word = word != std::end(words);
    const std::string_view part = is_word ? word->first : text.substr(0, text[0] == '\\' ? 2 : 1);
    if (is_word) meanings.push_back(word->second);
    is_quoted ^= part == "\"";
    strict += is_word ? "null" : part;
    text.remove_prefix(part.size());
  }
  return strict;
}

// Takes the parser's events.
struct JsonBuilder {
  bool null() { return add(meanings.at(nulls++)); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? add(static_cast<double>(value)) : add(value);
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& text) { return add(std::move(text)); }
  bool key(std::string& name) { return string(name); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_array(std::size_t /*size*/) {
    if (levels.size() > Json::kMostDepth)
      fail("invalid JSON: it is nested over ", Json::kMostDepth, " deep");
    levels.emplace_back();
    return true;
  }
  bool start_object(std::size_t size) { return start_array(size); }
  bool end_array() { return add(close()); }
  bool end_object() {
    const Json::List items = close();
    Json::Object members;
    for (std::size_t i = 0; i < items.size(); i += 2)
      members.emplace_back(items[i].as_string(), items[i + 1]);
    return add(std::move(members));
  }

  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                          const std::exception& error) {
    // Without the library's number for it, and the text that it quotes, which may be long.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    fail("invalid JSON: ", cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 200)));
  }

  bool add(const Json& value) {
    levels.back().push_back(value);
    return true;
  }
  Json::List close() {
    Json::List items = std::move(levels.back());
    levels.pop_back();
    return items;
  }

  Json::List meanings;
  std::size_t nulls = 0;
  // The document, and each list or object that is open. An object's names and values take turns.
  std::vector<Json::List> levels{1};
};

}  // namespace

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Json Json::parse(std::string_view text) {
  JsonBuilder builder;
  // The parser would take a zero byte for the end.
  if (text.find('\0') != text.npos) fail("invalid JSON: it has a zero byte");
  nlohmann::json::sax_parse(as_strict_json(text, builder.meanings), &builder);
  return builder.levels[0].at(0);
}

}  // namespace tindra
