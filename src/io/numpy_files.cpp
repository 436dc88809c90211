
#include "io/npy.h"
#include "io/text_file.h"
#include "io/zip.h"
#include "tindra/io.h"

namespace tindra::io {
namespace {

constexpr std::string_view kExtension = ".npy";

std::string encode(const Array& array) {
  std::string file = npy_header(array.dtype(), array.shape());
  const std::size_t start = file.size();
  file.resize(start + array.size() * itemsize(array.dtype()));
  array.copy_to(&file[start]);
  return file;
}

ZipReader open_npz(const std::string& path) {
  const InputFile file(path);
  const std::string head = file.head(8);
  if (starts_as_npy(head)) fail<FileError>("it is an .npy file, with one array, not an .npz");
  if (!starts_as_zip(head)) fail<FileError>("it is not an .npz file, which is a zip archive");
  return ZipReader(file);
}

std::vector<std::string> names_in(const ZipReader& zip) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : zip.entries()) {
    // The Finder adds that folder when it compresses files.
    if (!name.ends_with(kExtension) || name.starts_with("__MACOSX/")) continue;
    names.push_back(name.substr(0, name.size() - kExtension.size()));
  }
  if (names.empty() && !zip.entries().empty()) fail<FileError>("it is a zip with no .npy files");
  return names;
}

std::map<std::string, Array> read_members(const ZipReader& zip,
                                          const std::vector<std::string>& names) {
  std::uint64_t total = 0;
  for (const std::string& name : names) {
    const auto found = zip.entries().find(cat(name, kExtension));
    if (found == zip.entries().end()) {
      fail<FileError>("it has no array ", quote(name), "; it has ", quote_all(names_in(zip)));
    }
    check_size(found->second.size);
    check_size(total += found->second.size);
  }
  std::map<std::string, Array> arrays;
  for (const std::string& name : names) {
    if (arrays.contains(name)) continue;
    std::string file = zip.read(cat(name, kExtension));
    arrays.emplace(name,
                   concerning(quote(name), [&] { return parse_npy(std::move(file)).to_array(); }));
  }
  return arrays;
}

}  // namespace

Array read_npy(const std::string& path) {
  return concerning(path, [&] { return parse_npy(InputFile(path).all()).to_array(); });
}

void write_npy(const std::string& path, const Array& array) { write_file(path, encode(array)); }

std::vector<std::string> npz_names(const std::string& path) {
  return concerning(path, [&] { return names_in(open_npz(path)); });
}

std::map<std::string, Array> read_npz(const std::string& path) {
  return concerning(path, [&] {
    const ZipReader zip = open_npz(path);
    return read_members(zip, names_in(zip));
  });
}

std::map<std::string, Array> read_npz(const std::string& path,
                                      const std::vector<std::string>& names) {
  return concerning(path, [&] { return read_members(open_npz(path), names); });
}

void write_npz(const std::string& path, const std::map<std::string, Array>& arrays) {
  std::vector<std::string> files;
  files.reserve(arrays.size());
  std::vector<std::pair<std::string, std::string_view>> members;
  members.reserve(arrays.size());
  for (const auto& [name, array] : arrays) {
    members.emplace_back(cat(name, kExtension), files.emplace_back(encode(array)));
  }
  write_file(path, concerning(path, [&] { return make_zip(members); }));
}

}  // namespace tindra::io
