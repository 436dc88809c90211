// A data file of any format, from which a command takes a model's inputs or targets.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tindra/io.h"
#include "tindra/nn/layer.h"

namespace tindra::cli {

using Names = std::vector<std::string>;

// In lower case, with its dot, or "".
std::string extension_of(const std::string& path);

// The inputs, or the targets, that are wanted of a file.
struct Selection {
  std::string flag;                // The one that chooses them, for messages.
  Names chosen;                    // Arrays of an .npz, or columns of a CSV.
  bool is_stated = false;          // Whether that very flag chose them.
  Names ignored;                   // Columns to leave out when none are chosen,
  std::vector<std::size_t> taken;  // and those that the targets have.
  Names trained_on;                // The columns that the model remembers.
  Names usual;                     // Arrays to look for when none are chosen, the likeliest first.
  nn::Symbols symbols;             // The model's inputs or outputs,
  Names symbol_names;              // and their names.
};

struct Selected {
  Arrays arrays;
  // Those of the arrays or the columns, if the file has names.
  Names names;
  // Empty unless the file is CSV.
  std::vector<std::size_t> columns;
};

bool has_header(const io::CsvFile& file);

class DataSource {
 public:
  // The extension tells .npy and .npz. Any other file is CSV, whose first row is a header if it has
  // the names in `expected`, though they be numbers.
  DataSource(std::string path, io::CsvOptions options, const Names& expected);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_npy() const { return extension_of(path_) == ".npy"; }
  [[nodiscard]] bool is_npz() const { return extension_of(path_) == ".npz"; }
  // Null unless it is CSV.
  [[nodiscard]] const io::CsvFile* csv() const { return csv_.get(); }
  // The names in an .npz.
  [[nodiscard]] const Names& arrays() const { return arrays_; }

  // An array for each symbol. Those of an .npz must have been chosen.
  [[nodiscard]] Selected read(const Selection& selection) const;

 private:
  [[nodiscard]] Selected read_arrays(const Selection& selection) const;
  [[nodiscard]] Selected read_columns(const Selection& selection) const;

  std::string path_;
  std::unique_ptr<io::CsvFile> csv_;
  Names arrays_;
};

// Positions in `file.names()`, in the order of the columns that the model was trained on.
std::vector<std::size_t> choose_columns(const io::CsvFile& file, const std::string& path,
                                        const Selection& selection);

// Whether `names` has each of `wanted`, of which there are some.
bool has_columns(const Names& names, const Names& wanted);

// Names the arrays of `selection`, if `source` is an .npz and the command line has named none.
void choose_arrays(const DataSource& source, Selection& selection);

// The same for both sides, of which one follows the other's split: train, val or test. Throws if it
// cannot.
void choose_paired_arrays(const DataSource& x_source, Selection& x, const DataSource& y_source,
                          Selection& y);

}  // namespace tindra::cli
