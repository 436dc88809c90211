#include "data.h"

#include <algorithm>

#include "core/shape.h"
#include "data_sources.h"
#include "io/file.h"
#include "io/host_array.h"
#include "io/text_file.h"
#include "model_flags.h"
#include "nn/graph.h"

namespace tindra::cli {
namespace {

io::CsvOptions csv_options(const Arguments& arguments) {
  io::CsvOptions options;
  if (arguments.has("header")) options.header = arguments.is_on("header");
  if (arguments.has("decimal")) options.decimal = arguments.choice("decimal", {".", ","})[0];
  if (arguments.has("encoding")) options.encoding = arguments.text("encoding");
  if (!arguments.has("delimiter")) return options;
  const std::string text = arguments.text("delimiter");
  const bool is_tab = text == "tab" || text == "\\t";
  if (!is_tab && text.size() != 1) {
    fail<UsageError>("--delimiter takes one character or 'tab', not '", text, "'");
  }
  options.delimiter = is_tab ? '\t' : text[0];
  return options;
}

// `letter` is "x" or "y".
Selection selection_of(const Arguments& arguments, const nn::Model& model, Purpose purpose,
                       const std::string& letter) {
  Selection selection{purpose == Purpose::Validate ? "validation-" + letter : letter};
  selection.is_stated = arguments.has(selection.flag);
  selection.chosen = list_of(arguments, selection.is_stated ? selection.flag : letter);
  const bool is_x = letter == "x";
  selection.symbols = is_x ? model.inputs() : model.outputs();
  selection.symbol_names = is_x ? model.input_names() : model.output_names();
  if (purpose == Purpose::Validate || !arguments.is_on("by-position")) {
    const nn::Graph& graph = nn::graph_of(model);
    selection.trained_on = is_x ? graph.input_columns : graph.target_columns;
  }
  if (purpose == Purpose::Train) selection.usual = {letter + "_train"};
  if (purpose == Purpose::Validate)
    selection.usual = {letter + "_val", letter + "_valid", letter + "_validation"};
  if (purpose != Purpose::Train) selection.usual.push_back(letter + "_test");
  // The last is the name that numpy.savez gives when it is given none.
  selection.usual.insert(selection.usual.end(), {letter, is_x ? "arr_0" : "arr_1"});
  return selection;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool matches(const Shape& row, const Shape& wanted) {
  return std::ranges::equal(row, wanted,
                            [](std::int64_t a, std::int64_t b) { return b == nn::kAny || a == b; });
}

// Folds or flattens each row into `wanted`, or adds or drops axes of 1, if that makes it fit.
// Any other change could scramble a row, as channels first would be scrambled into channels last.
Array with_rows_of(const Array& array, Shape wanted) {
  const Shape row = without_leading(array.shape());
  if (matches(row, wanted)) return array;
  if (without_ones(wanted) == Shape{nn::kAny} && without_ones(row).size() <= 1) {
    std::ranges::replace(wanted, nn::kAny, element_count(row));
  }
  const bool keeps_order =
      row.size() == 1 || wanted.size() == 1 || without_ones(row) == without_ones(wanted);
  if (!keeps_order || std::ranges::count(wanted, nn::kAny) > 0 ||
      element_count(row) != element_count(wanted)) {
    return array;
  }
  // `reshape` would send all of it to the device, which may be too small.
  return {io::to_host(array).bytes.data(), with_leading(array.shape()[0], wanted), array.dtype()};
}

Selected read_rows(const DataSource& source, const Selection& selection) {
  Selected selected = source.read(selection);
  for (std::size_t i = 0; i < selected.arrays.size(); ++i) {
    Array& array = selected.arrays[i];
    if (array.ndim() == 0 || array.shape()[0] == 0) {
      fail<FileError>(source.path(), ": it has no rows, as its shape is ", array.shape());
    }
    array = with_rows_of(array, without_leading(selection.symbols[i].shape()));
  }
  if (source.is_npz() && !selection.is_stated) {
    notify_once(cat("using ", io::quote_all(selected.names), " of ", source.path()));
  }
  return selected;
}

Selected read_inputs(const DataSource& source, const Selection& selection) {
  Selected selected = read_rows(source, selection);
  for (std::size_t i = 0; i < selected.arrays.size(); ++i) {
    const Shape row = without_leading(selected.arrays[i].shape());
    const Shape wanted = without_leading(selection.symbols[i].shape());
    if (matches(row, wanted)) continue;
    fail(source.path(), ": its rows have the shape ", row, ", and the model's input ",
         io::quote(selection.symbol_names[i]), " takes ", wanted,
         source.csv() ? "; choose its columns with --x or --ignore" : "");
  }
  return selected;
}

void check_holds_targets(const DataSource& source, const Selection& targets) {
  if (!targets.chosen.empty()) return;
  if (source.csv() && has_columns(source.csv()->names(), targets.trained_on)) return;
  if (source.csv()) {
    fail<UsageError>("say with --y which columns of ", source.path(),
                     " are the targets, by name or by number, or give the targets' file too");
  }
  if (source.is_npy() || source.arrays().size() == 1) {
    fail<UsageError>(source.path(), " holds only one array; give the targets' file too");
  }
}

// With an .npz the inputs may well be the targets, as for an autoencoder, and so may all columns.
void refuse_leak(const DataSource& source, const Data& data) {
  if (std::ranges::is_permutation(data.x.columns, data.y.columns)) return;
  const auto both = std::ranges::find_first_of(data.x.columns, data.y.columns);
  if (both == data.x.columns.end()) return;
  fail<UsageError>(
      "the column ",
      data.x.names.empty() ? cat(*both + 1) : io::quote(source.csv()->names()[*both]),
      " is in both the inputs and the targets, so the model would be given its answer");
}

// A validation file has the training file's columns by name, wherever --x and --y found those.
void prefer_names(const DataSource& source, Selection& selection) {
  if (!selection.is_stated && source.csv() && has_header(*source.csv()) &&
      !selection.trained_on.empty()) {
    selection.chosen.clear();
  }
}

void check_row_counts(const Data& data, const std::string& path) {
  for (const Selected* side : {&data.x, &data.y}) {
    for (const Array& array : side->arrays) {
      if (array.shape()[0] == data.rows()) continue;
      fail(path, " has ", data.rows(), " rows of inputs, and there are ", array.shape()[0], " of ",
           side == &data.x ? "another input" : "targets");
    }
  }
}

// The inputs' file, and then the targets' if they have their own.
Names files_of(const Arguments& arguments, Purpose purpose) {
  const Names& operands = arguments.operands();
  if (purpose != Purpose::Validate) return {operands.begin() + 1, operands.end()};
  Names files{arguments.text("validation-data")};
  if (arguments.has("validation-targets")) files.push_back(arguments.text("validation-targets"));
  return files;
}

}  // namespace

std::vector<Flag> data_flags(Purpose purpose) {
  std::vector<Flag> flags{{"x", "NAMES", "The inputs' arrays or columns, with commas between"}};
  if (purpose != Purpose::Predict) flags.push_back({"y", "NAMES", "The same for the targets"});
  flags.insert(
      flags.end(),
      {{"ignore", "NAMES", "CSV columns that are not inputs"},
       {"by-position", nullptr, "Take a CSV's columns as they come, not by the model's names"},
       {"header", nullptr, "A CSV's first row names its columns; --no-header if not"},
       {"delimiter", "CHAR", "What parts a CSV's cells, such as ';' or tab"},
       {"decimal", "CHAR", "A CSV's decimal mark, '.' or ','"},
       {"encoding", "NAME", "A CSV's encoding, such as cp1252 (default: UTF-8)"}});
  if (purpose != Purpose::Train) return flags;
  flags.insert(flags.end(), {{"validation-data", "FILE", "Rows to validate on after each epoch"},
                             {"validation-targets", "FILE", "Their targets, if in another file"},
                             {"validation-x", "NAMES", "As --x, for those rows"},
                             {"validation-y", "NAMES", "As --y, for those rows"}});
  return flags;
}

std::string data_help(Purpose purpose) {
  return cat(
      "MODEL is a .keras file. Data is .npy, .npz or CSV. Of an .npz it takes the arrays named\n",
      "after the model's layers, or x_", purpose == Purpose::Train ? "train" : "test", " or x",
      purpose == Purpose::Predict ? ". " : ", and the same for y.\n",
      "A CSV's columns go by name or by number, from 1. A model remembers the names that it was\n",
      "trained on, and finds them in any order and letter case.\n");
}

Data read_data(const Arguments& arguments, const nn::Model& model, Purpose purpose) {
  const Names files = files_of(arguments, purpose);
  const io::CsvOptions options = csv_options(arguments);
  Selection inputs = selection_of(arguments, model, purpose, "x");
  const DataSource source(files[0], options, inputs.trained_on);
  prefer_names(source, inputs);
  inputs.ignored = list_of(arguments, "ignore");
  if (!inputs.ignored.empty() && !source.csv() && purpose != Purpose::Validate) {
    fail<UsageError>("--ignore names columns, and ", source.path(), " is not CSV");
  }
  Data data;
  if (purpose == Purpose::Predict) {
    choose_arrays(source, inputs);
  } else {
    Selection targets = selection_of(arguments, model, purpose, "y");
    std::optional<DataSource> second;
    if (files.size() > 1) second.emplace(files[1], options, targets.trained_on);
    const DataSource& target_source = second ? *second : source;
    prefer_names(target_source, targets);
    if (!second) check_holds_targets(source, targets);
    choose_paired_arrays(source, inputs, target_source, targets);
    data.y = read_rows(target_source, targets);
    const bool is_autoencoder = has_columns(inputs.trained_on, data.y.names);
    if (!second && !is_autoencoder) inputs.taken = data.y.columns;
  }
  data.x = read_inputs(source, inputs);
  if (files.size() == 1) refuse_leak(source, data);
  check_row_counts(data, source.path());
  return data;
}

void remember_columns(const nn::Model& model, const Data& data) {
  const auto remember = [](Names& kept, const Selected& side) {
    if (!side.columns.empty() && !side.names.empty()) kept = side.names;
  };
  remember(nn::graph_of(model).input_columns, data.x);
  remember(nn::graph_of(model).target_columns, data.y);
}

void check_validation(const Arguments& arguments, const Data& training, const Data& validation) {
  if (training.x.names == validation.x.names &&
      io::is_same_file(arguments.operands()[1], arguments.text("validation-data"))) {
    fail<UsageError>(
        "--validation-data gives the rows that are trained on; name other arrays with ",
        "--validation-x and --validation-y, or use --validation-split");
  }
}

}  // namespace tindra::cli
