// Choosing the arrays of an .npz so that inputs and targets are of one split: train, val or test.
#include "data_sources.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "arguments.h"
#include "io/text_file.h"

namespace tindra::cli {
namespace {

// What a name such as "x_train", "Yval", "testX" or "valid_labels" says of its array.
struct ArrayName {
  explicit ArrayName(const std::string& name) {
    constexpr std::pair<std::string_view, const char*> kSplits[] = {
        {"train", "train"}, {"training", "train"}, {"test", "test"}, {"testing", "test"},
        {"val", "val"},     {"valid", "val"},      {"dev", "val"},   {"validation", "val"}};
    Names words(1);
    for (const unsigned char c : io::lowercase(name)) {
      if (std::isalnum(c)) words.back() += static_cast<char>(c);
      if (!std::isalnum(c)) words.emplace_back();
    }
    for (std::string_view word : words) {
      char affix = 0;
      if (word.starts_with('x') || word.starts_with('y')) {
        affix = word.front();
        word.remove_prefix(1);
      } else if (word.ends_with('x') || word.ends_with('y')) {
        affix = word.back();
        word.remove_suffix(1);
      }
      const auto* known = std::ranges::find(kSplits, word, [](auto& each) { return each.first; });
      if (known != std::end(kSplits)) split = known->second;
      if (affix && (word.empty() || known != std::end(kSplits))) {
        letter = affix;
      } else if (known == std::end(kSplits)) {
        rest += cat(word, '_');
      }
    }
  }

  char letter = 0;    // 'x' or 'y', if it has one.
  std::string split;  // "train", "val", "test" or nothing.
  std::string rest;   // Its other words.
};

// The inputs or the targets.
struct Side {
  const DataSource& source;
  Selection& selection;
  char letter;

  // What it is called: by its arrays, or else by its file.
  [[nodiscard]] Names names() const {
    if (source.arrays().size() > 1) return selection.chosen;
    if (source.is_npz() && !ArrayName(selection.chosen[0]).split.empty()) return selection.chosen;
    return {std::filesystem::path(source.path()).stem()};
  }

  // Whether the command line spells it out, and whether that or its file leaves no choice.
  [[nodiscard]] bool is_stated() const { return selection.is_stated || !source.is_npz(); }
  [[nodiscard]] bool is_fixed() const { return is_stated() || source.arrays().size() == 1; }

  // Whether its file has another array that could take the place of `name`.
  [[nodiscard]] bool has_rival(const std::string& name) const {
    return std::ranges::any_of(source.arrays(), [&](const std::string& other) {
      return other != name && ArrayName(other).letter == letter;
    });
  }
};

bool has_layer_names(const DataSource& source, const Selection& selection) {
  return std::ranges::all_of(selection.symbol_names, [&](const std::string& name) {
    return std::ranges::count(source.arrays(), name) > 0;
  });
}

// Gives `side` the array that is to its letter what `name` is to the other, if there is one.
void choose_partner(const Side& side, const std::string& name) {
  if (side.is_fixed() || side.selection.symbols.size() > 1) return;
  const ArrayName other(name);
  if (other.split.empty() && (!other.letter || has_layer_names(side.source, side.selection)))
    return;
  // An inherited choice, such as y_scaled_train, says which kind of array is meant.
  const Names& inherited = side.selection.chosen;
  const ArrayName kind(inherited.empty() ? cat(side.letter) : inherited[0]);
  for (const std::string& rest : {inherited.empty() ? other.rest : kind.rest, kind.rest}) {
    for (const std::string& array : side.source.arrays()) {
      const ArrayName each(array);
      if (each.letter != kind.letter || each.split != other.split || each.rest != rest) continue;
      side.selection.chosen = {array};
      return;
    }
  }
}

void require_one_split(const Side& x, const std::string& input, const Side& y,
                       const std::string& target) {
  const ArrayName a(input), b(target);
  if (a.split == b.split) return;
  // A name with no split goes with any, unless the file shows that there are several.
  const bool is_only_pair = !x.has_rival(input) && !y.has_rival(target);
  if ((a.split.empty() || b.split.empty()) && is_only_pair) return;
  if ((a.split.empty() && !x.source.is_npz()) || (b.split.empty() && !y.source.is_npz())) return;
  fail<UsageError>("the inputs ", io::quote(input), " and the targets ", io::quote(target),
                   " are not of one split; name the arrays that belong together with --",
                   x.selection.flag, " and --", y.selection.flag, ". ",
                   (y.source.is_npz() ? y : x).source.path(), " has ",
                   io::quote_all((y.source.is_npz() ? y : x).source.arrays()));
}

}  // namespace

void choose_arrays(const DataSource& source, Selection& selection) {
  if (!source.is_npz() || !selection.chosen.empty()) return;
  const Names& present = source.arrays();
  if (has_layer_names(source, selection)) {
    selection.chosen = selection.symbol_names;
    return;
  }
  if (selection.symbols.size() == 1) {
    for (const std::string& name : present.size() == 1 ? present : selection.usual) {
      const auto found = std::ranges::find(present, io::lowercase(name), io::lowercase);
      if (found == present.end()) continue;
      selection.chosen = {*found};
      return;
    }
  }
  fail<UsageError>(source.path(), " has the arrays ", io::quote_all(present), "; say with --",
                   selection.flag, " which to use for ", io::quote_all(selection.symbol_names));
}

void choose_paired_arrays(const DataSource& x_source, Selection& x, const DataSource& y_source,
                          Selection& y) {
  const Side inputs{x_source, x, 'x'}, targets{y_source, y, 'y'};
  const bool targets_lead = targets.is_fixed() && !inputs.is_fixed();
  const Side &leader = targets_lead ? targets : inputs, &follower = targets_lead ? inputs : targets;
  choose_arrays(leader.source, leader.selection);
  choose_partner(follower, leader.names()[0]);
  choose_arrays(follower.source, follower.selection);
  if (inputs.is_stated() && targets.is_stated()) return;
  for (const std::string& input : inputs.names()) {
    for (const std::string& target : targets.names())
      require_one_split(inputs, input, targets, target);
  }
}

}  // namespace tindra::cli
