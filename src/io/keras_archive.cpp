#include "io/keras_archive.h"

#include <sys/stat.h>

#include <algorithm>

#include "io/hdf5.h"
#include "io/text_file.h"
#include "io/zip.h"

namespace tindra::io {
namespace {

constexpr const char* kMetadata = "metadata.json";
constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.weights.h5";
constexpr std::uint64_t kMostJsonBytes = 16 << 20;
// Small files that are mostly HDF5's padding pack well, but real weights hardly pack at all.
constexpr std::uint64_t kFreeWeightBytes = 64 << 20, kMostWeightRatio = 100;
constexpr std::string_view kAdvice = "; load it in Keras and call model.save(\"model.keras\")";

ZipReader open_zip(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    fail<FileError>("it is a folder, not a .keras file. If it holds a model", kAdvice.substr(1));
  }
  const InputFile file(path);
  const std::string head = file.head(64);
  if (starts_as_hdf5(head)) {
    fail<FileError>("it is a legacy .h5 model or bare weights, not a .keras file", kAdvice);
  }
  if (head.starts_with("version https://git-lfs")) {
    fail<FileError>("it is a Git LFS pointer, not the model; run `git lfs pull`");
  }
  if (!starts_as_zip(head)) fail<FileError>("it is not a .keras file, which is a zip archive");
  return ZipReader(file);
}

}  // namespace

KerasArchive read_keras_archive(const std::string& path) {
  return concerning(path, [&] {
    const ZipReader zip = open_zip(path);
    const auto& entries = zip.entries();
    if (!entries.contains(kConfig)) {
      fail<FileError>("it is a zip with no ", kConfig, ", so not a .keras file");
    }
    if (entries.contains("model.weights.npz")) {
      fail<FileError>("its weights are in the npz format, not in HDF5", kAdvice);
    }
    if (!entries.contains(kWeights)) fail<FileError>("it has no ", kWeights);
    const ZipReader::Entry& weights = entries.at(kWeights);
    if (weights.size > std::max(kFreeWeightBytes, kMostWeightRatio * weights.packed_size)) {
      fail<FileError>("its weights unpack from ", format_bytes(weights.packed_size), " to ",
                      format_bytes(weights.size), ", over the limit of ", kMostWeightRatio,
                      " times");
    }

    KerasArchive archive;
    // Keras itself loads a file that has none.
    archive.metadata = entries.contains(kMetadata) ? zip.read(kMetadata, kMostJsonBytes) : "{}";
    archive.config = zip.read(kConfig, kMostJsonBytes);
    const std::string image = zip.read(kWeights);
    Datasets datasets = concerning(quote(kWeights), [&] { return read_hdf5(image); });
    archive.arrays = std::move(datasets.arrays);
    archive.unreadable = std::move(datasets.unreadable);
    return archive;
  });
}

void write_keras_archive(const std::string& path, const KerasArchive& archive) {
  const std::string file = concerning(path, [&] {
    const std::string weights = make_hdf5(archive.arrays, archive.groups);
    return make_zip(
        {{kMetadata, archive.metadata}, {kConfig, archive.config}, {kWeights, weights}});
  });
  write_file(path, file);
}

}  // namespace tindra::io
