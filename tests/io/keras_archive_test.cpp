// tests/cli has the files that h5py and Keras write and read.
#include "io/keras_archive.h"

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>

#include "core/text.h"
#include "io/hdf5.h"
#include "io/zip.h"
#include "support/devices.h"
#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/ops.h"

namespace tindra::io {
namespace {

using testing::contents_of, testing::put_file, testing::throws_saying;

KerasArchive sample() {
  KerasArchive archive{.metadata = R"({"a": 1})", .config = R"({"b": 2})"};
  archive.groups = {{"layers/dense/vars", "first"}, {"vars", "model"}};
  for (int i = 0; i <= static_cast<int>(DType::Float64); ++i) {
    HostArray array{static_cast<DType>(i), {2, 3}};
    for (std::size_t at = 0; at < 6 * itemsize(array.dtype); ++at)
      array.bytes += char(at % (i + 2));
    archive.arrays[cat("layers/dense/vars/", i)] = array;
  }
  archive.arrays["optimizer/vars/0"] = {DType::Int32, {}, "abcd"};
  archive.arrays["optimizer/vars/1"] = {DType::Float32, {0, 4}, ""};
  return archive;
}

bool same(const KerasArchive& a, const KerasArchive& b) {
  const auto fields = [](const auto& entry) {
    return std::tie(entry.first, entry.second.dtype, entry.second.shape, entry.second.bytes);
  };
  return a.metadata == b.metadata && a.config == b.config &&
         std::ranges::equal(a.arrays, b.arrays, {}, fields, fields);
}

class KerasArchives : public ::testing::Test {
 protected:
  [[nodiscard]] ::testing::AssertionResult refuses(std::string_view file,
                                                   std::string_view cause) const {
    put_file(path_, file);
    return throws_saying<FileError>([&] { read_keras_archive(path_); }, {path_, cause});
  }

  testing::TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/model.keras";
};

TEST_F(KerasArchives, KeepEveryTypeAndShape) {
  write_keras_archive(path_, sample());
  EXPECT_TRUE(same(read_keras_archive(path_), sample()));
}

TEST_F(KerasArchives, OtherKindsOfFileAreNamed) {
  const std::string weights = make_hdf5({}, {});
  EXPECT_TRUE(refuses(weights, "legacy .h5"));
  EXPECT_TRUE(refuses("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(refuses("<html>", "not a .keras file"));
  EXPECT_TRUE(refuses(make_zip({{"x.npy", "1"}}), "no config.json"));
  EXPECT_TRUE(refuses(make_zip({{"config.json", "{}"}}), "no model.weights.h5"));
  EXPECT_TRUE(refuses(make_zip({{"config.json", "{}"}, {"model.weights.h5", "1"}}), "not an HDF5"));
  const std::string large((16 << 20) + 1, ' ');
  EXPECT_TRUE(refuses(make_zip({{"config.json", large}, {"model.weights.h5", weights}}),
                      "over the limit of 16.0 MiB"));
}

TEST_F(KerasArchives, ACutOrChangedFileIsRefused) {
  write_keras_archive(path_, sample());
  std::string file = contents_of(path_);
  for (std::size_t size = 5; size < file.size(); size += file.size() / 7) {
    EXPECT_TRUE(refuses(file.substr(0, size), "truncated"));
  }
  file[file.find("abcd")] = 'A';
  EXPECT_TRUE(refuses(file, "CRC"));
}

// The zip's checksum is no defence against a file that was damaged before it was packed.
TEST(Hdf5, DamageIsAnErrorAndNeverACrash) {
  const KerasArchive archive = sample();
  const std::string sound = make_hdf5(archive.arrays, archive.groups);
  std::minstd_rand random(1);
  int refused = 0;
  for (int trial = 0; trial < 60; ++trial) {
    std::string image = sound;
    for (int i = 0; i < 40; ++i) image[8 + random() % (image.size() - 8)] = char(random());
    try {
      read_hdf5(image);
    } catch (const FileError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 30);
  EXPECT_EQ(read_hdf5(sound).arrays.size(), archive.arrays.size());
}

class KerasArchivesBesideWork : public testing::OnEveryDevice {};

TEST_P(KerasArchivesBesideWork, AreWrittenAndReadByThreadsWhileTheDeviceRuns) {
  const testing::TemporaryFolder folder;
  const Array x(std::vector<float>(1000, 2), {1000});
  std::atomic<int> right = 0, finished = 0;
  const auto save_and_load = [&] {
    const std::string path = folder.path() + "/model.keras";
    for (int i = 0; i < 5; ++i) {
      write_keras_archive(path, sample());
      right += same(read_keras_archive(path), sample());
    }
    ++finished;
  };
  EXPECT_EQ(sum(x).item<float>(), 2000);
  const std::jthread first(save_and_load), second(save_and_load);
  while (finished < 2) EXPECT_EQ(sum(x).item<float>(), 2000);
  EXPECT_EQ(right, 10);
}

TINDRA_ON_EVERY_DEVICE(KerasArchivesBesideWork);

}  // namespace
}  // namespace tindra::io
