/// Reading and writing arrays as .npy, .npz and CSV files.
///
/// A file that is missing, damaged or over a limit is a FileError that names it and the cause.
/// A file is replaced only once the new one is whole and on the disk.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tindra/array.h"
#include "tindra/error.h"

namespace tindra::io {

/// Reads what numpy.save wrote, in either byte order and layout. float16 becomes float32.
/// Pickled objects, text and records are refused.
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const Array& array);

// An .npz file needs libzip. Without it these throw a DeviceError that says what to install.

/// Reads what numpy.savez or numpy.savez_compressed wrote.
std::map<std::string, Array> read_npz(const std::string& path);
/// Reads only the arrays in `names`, each of which must be there.
std::map<std::string, Array> read_npz(const std::string& path,
                                      const std::vector<std::string>& names);
/// The names of the arrays, without reading any.
std::vector<std::string> npz_names(const std::string& path);
/// Uncompressed, as numpy.savez writes.
void write_npz(const std::string& path, const std::map<std::string, Array>& arrays);

/// What is not set is worked out from the file. Where that would be a guess, the error asks for it.
struct CsvOptions {
  /// Whether the first row names the columns.
  std::optional<bool> header{};
  /// A space stands for any run of spaces.
  std::optional<char> delimiter{};
  /// '.' or ','.
  std::optional<char> decimal{};
  /// That of a file with no byte-order mark, such as "cp1252". It matters only to names.
  std::string encoding{};
};

class CsvTable;

/// A table in text, as spreadsheets, pandas, R and numpy.savetxt save it. Its columns leave out
/// pandas's index. Only those that are read need hold numbers.
class CsvFile {
 public:
  explicit CsvFile(const std::string& path, const CsvOptions& options = {});

  /// One for each column. They are empty strings if there is no header.
  [[nodiscard]] const std::vector<std::string>& names() const;
  /// The column that has this name, or else has it in another letter case, or else has this number
  /// in the file, where the first is "1".
  [[nodiscard]] std::size_t column(const std::string& name) const;

  /// An array of rows by `columns`, which are positions in `names`. A cell that is missing, or is
  /// no finite number that `dtype` holds, is a FileError that names its row and column.
  [[nodiscard]] Array read(const std::vector<std::size_t>& columns,
                           DType dtype = DType::Float32) const;
  /// Every column.
  [[nodiscard]] Array read(DType dtype = DType::Float32) const;

 private:
  std::string path_;
  std::shared_ptr<const CsvTable> table_;
};

/// Writes a matrix, with enough digits to read back the same bits, under `names` if there are any.
/// A name that would pass for a formula or a number gets an apostrophe, which `CsvFile` drops.
void write_csv(const std::string& path, const Array& matrix,
               const std::vector<std::string>& names = {}, char delimiter = ',');

/// Throws now what writing `path` would, if its folder is missing or it may not be replaced.
void check_writable(const std::string& path);

}  // namespace tindra::io
