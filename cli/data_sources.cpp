#include "data_sources.h"

#include <algorithm>
#include <cctype>

#include "arguments.h"
#include "io/messages.h"

namespace tindra::cli {
namespace {

std::string lowercase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// The arrays that are meant when the command line names none.
Names default_arrays(const std::string& path, const Selection& selection) {
  Names present = io::npz_names(path);
  const auto is_present = [&](const std::string& name) {
    return std::ranges::count(present, name);
  };
  if (std::ranges::all_of(selection.symbol_names, is_present)) return selection.symbol_names;
  if (selection.symbols.size() == 1) {
    if (present.size() == 1) return present;
    for (const std::string& name : selection.usual) {
      const auto found = std::ranges::find(present, name, lowercase);
      if (found != present.end()) return {*found};
    }
  }
  fail<UsageError>(path, " has the arrays ", io::quote_all(present), "; say with --",
                   selection.flag, " which to use for ", io::quote_all(selection.symbol_names));
}

}  // namespace

std::string extension_of(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  return dot == std::string::npos || path[dot] == '/' ? "" : lowercase(path.substr(dot));
}

DataSource::DataSource(std::string path, const io::CsvOptions& options) : path_(std::move(path)) {
  if (!is_npy() && extension_of(path_) != ".npz") {
    csv_ = std::make_unique<io::CsvFile>(path_, options);
  }
}

Selected DataSource::read(const Selection& selection) const {
  if (!csv_ && !is_npy()) return read_arrays(selection);
  if (selection.symbols.size() > 1) {
    fail<UsageError>(path_, " holds one array, and the model needs one for each of ",
                     io::quote_all(selection.symbol_names), "; put them in an .npz file");
  }
  if (csv_) return read_columns(selection);
  if (!selection.chosen.empty()) {
    fail<UsageError>(path_, " holds one array, so --", selection.flag, " has nothing to choose");
  }
  return {{io::read_npy(path_)}, {}};
}

Selected DataSource::read_arrays(const Selection& selection) const {
  Selected selected{{},
                    selection.chosen.empty() ? default_arrays(path_, selection) : selection.chosen};
  if (selected.names.size() != selection.symbols.size()) {
    fail<UsageError>("--", selection.flag, " must name one array for each of ",
                     io::quote_all(selection.symbol_names), ", and it names ",
                     io::quote_all(selected.names));
  }
  const std::map<std::string, Array> arrays = io::read_npz(path_, selected.names);
  for (const std::string& name : selected.names) selected.arrays.push_back(arrays.at(name));
  return selected;
}

Selected DataSource::read_columns(const Selection& selection) const {
  std::vector<bool> is_ignored(csv_->names().size());
  for (const std::string& name : selection.ignored) is_ignored[csv_->column(name)] = true;
  std::vector<std::size_t> columns;
  for (const std::string& name : selection.chosen) columns.push_back(csv_->column(name));
  for (std::size_t i = 0; selection.chosen.empty() && i < is_ignored.size(); ++i) {
    if (!is_ignored[i]) columns.push_back(i);
  }
  Selected selected{{csv_->read(columns, selection.symbols[0].dtype())}, {}};
  for (const std::size_t column : columns) selected.names.push_back(csv_->names()[column]);
  if (std::ranges::all_of(selected.names, &std::string::empty)) selected.names.clear();
  return selected;
}

}  // namespace tindra::cli
