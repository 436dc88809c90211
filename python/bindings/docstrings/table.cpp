// Finds a function's entry, and lays it out as a docstring.
#include "table.h"

#include <map>
#include <string>

namespace tindra::python {
namespace {

using docstrings::Entry;
using docstrings::Text;

// Adds a paragraph, whose first line and later lines have the given indents.
void add_wrapped(std::string& text, Text words, std::size_t indent, std::size_t later_indent) {
  constexpr std::size_t kWidth = 88;
  while (!words.empty()) {
    const std::size_t room = kWidth - indent;
    const Text line = words.substr(0, words.size() > room ? words.rfind(' ', room) : room);
    text.append(indent, ' ').append(line) += '\n';
    words.remove_prefix(line.size() + (line.size() < words.size() ? 1 : 0));
    indent = later_indent;
  }
}

std::map<Text, Entry> all_entries() {
  std::map<Text, Entry> entries;
  for (const auto table :
       {docstrings::elementwise, docstrings::arrays, docstrings::reductions, docstrings::indexing,
        docstrings::linalg, docstrings::learning, docstrings::signals}) {
    for (const Entry& entry : table()) entries.emplace(entry.name, entry);
  }
  return entries;
}

}  // namespace

std::string docstring(std::string_view name) {
  static const std::map<Text, Entry> entries = all_entries();
  std::string text;
  if (const auto found = entries.find(name); found != entries.end()) {
    add_wrapped(text, found->second.summary, 0, 0);
    text += "\nArgs:\n";
    for (const Text argument : found->second.arguments) add_wrapped(text, argument, 4, 8);
  }
  return text;
}

}  // namespace tindra::python
