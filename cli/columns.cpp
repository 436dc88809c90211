// Choosing the columns of a CSV file, in the order of those that a model was trained on.
#include "data_sources.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "arguments.h"
#include "io/csv_header.h"
#include "io/text_file.h"

namespace tindra::cli {
namespace {

using Columns = std::vector<std::size_t>;
using Matches = std::vector<std::optional<std::size_t>>;

// Where each of `wanted` is in `names`. A name that repeats must do so as often in both, and an
// exact spelling goes before another letter case.
Matches match(const Names& names, const Names& wanted) {
  Matches matches(wanted.size());
  std::vector<bool> is_taken(names.size());
  for (const auto key : {io::escaped, io::column_key}) {
    std::map<std::string, std::pair<Columns, Columns>> groups;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!matches[i]) groups[key(wanted[i])].first.push_back(i);
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!is_taken[i]) groups[key(names[i])].second.push_back(i);
    }
    for (const auto& [name, group] : groups) {
      const auto& [slots, found] = group;
      for (std::size_t i = 0; slots.size() == found.size() && i < slots.size(); ++i) {
        matches[slots[i]] = found[i];
        is_taken[found[i]] = true;
      }
    }
  }
  return matches;
}

std::size_t count_found(const Matches& matches) {
  return std::ranges::count_if(matches, [](const auto& each) { return each.has_value(); });
}

// Whether each name that is found is where the model has it.
bool is_in_place(const Matches& matches) {
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (matches[i].value_or(i) != i) return false;
  }
  return true;
}

Names names_of(const io::CsvFile& file, const Columns& columns) {
  Names names;
  for (const std::size_t column : columns) names.push_back(file.names()[column]);
  return names;
}

// Those that the command line names, or else all that it does not leave out.
Columns offered_columns(const io::CsvFile& file, const Selection& selection) {
  std::vector<bool> is_left_out(file.names().size());
  for (const std::string& name : selection.ignored) is_left_out[file.column(name)] = true;
  for (const std::size_t column : selection.taken) is_left_out[column] = true;
  Columns columns;
  for (const std::string& name : selection.chosen) columns.push_back(file.column(name));
  for (std::size_t i = 0; selection.chosen.empty() && i < is_left_out.size(); ++i) {
    if (!is_left_out[i]) columns.push_back(i);
  }
  return columns;
}

[[noreturn]] void refuse(const std::string& path, const Selection& selection, const Names& names,
                         const Matches& matches) {
  Names missing;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (!matches[i]) missing.push_back(selection.trained_on[i]);
  }
  const auto is_garbled = [](const std::string& name) {
    return io::escaped(name).find("\\x") != std::string::npos;
  };
  fail(path, ": the model was trained on the columns ", io::quote_all(selection.trained_on),
       ", and is given ", io::quote_all(names),
       missing.empty() ? "" : cat(", of which no single one is ", io::quote_all(missing)),
       std::ranges::any_of(names, is_garbled) || std::ranges::any_of(missing, is_garbled)
           ? "; text that is not UTF-8 needs --encoding, such as cp1252"
           : "",
       "; name the columns in the model's order with --", selection.flag,
       selection.flag.size() == 1 ? ", or give --by-position to take them as they come" : "");
}

}  // namespace

bool has_columns(const Names& names, const Names& wanted) {
  return !wanted.empty() && count_found(match(names, wanted)) == wanted.size();
}

Columns choose_columns(const io::CsvFile& file, const std::string& path,
                       const Selection& selection) {
  Columns offered = offered_columns(file, selection);
  const Names& wanted = selection.trained_on;
  if (wanted.empty() || !has_header(file)) return offered;
  const Names names = names_of(file, offered);
  const Matches matches = match(names, wanted);
  const bool takes_any_width = std::ranges::count(selection.symbols[0].shape(), nn::kAny) > 1;
  const bool may_leave_out = selection.chosen.empty() && !takes_any_width;
  const std::size_t found = count_found(matches);
  if (found == wanted.size() && (names.size() == wanted.size() || may_leave_out)) {
    Columns columns;
    for (const auto& place : matches) columns.push_back(offered[place.value()]);
    const std::set used(columns.begin(), columns.end());
    std::erase_if(offered, [&](std::size_t column) { return used.contains(column); });
    const Names unused = names_of(file, offered);
    if (!unused.empty() && selection.flag.ends_with('x')) {
      notify_once(cat("the model does not take ", io::quote_all(unused), " of ", path));
    }
    return columns;
  }
  // Columns that are named stand for the model's, and a sequence may be shorter or longer.
  const bool is_sequence = takes_any_width && found == std::min(names.size(), wanted.size());
  const bool is_lone_target = selection.flag.ends_with('y') && file.names().size() == 1;
  if (!is_in_place(matches) || !(!selection.chosen.empty() || is_sequence || is_lone_target)) {
    refuse(path, selection, names, matches);
  }
  return offered;
}

}  // namespace tindra::cli
