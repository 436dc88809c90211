// tests/cli compares with NumPy itself.
#include <gtest/gtest.h>

#include <complex>

#include "core/text.h"
#include "io/npy.h"
#include "io/zip.h"
#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/io.h"

namespace tindra::io {
namespace {

using namespace std::string_literals;
using testing::throws_saying;

std::string npy(std::string_view descr, std::string_view order, std::string_view shape,
                std::string_view elements = "") {
  const std::string header =
      cat("{'descr': ", descr, ", 'fortran_order': ", order, ", 'shape': ", shape, ", }\n");
  return cat("\x93NUMPY\1\0"s, char(header.size()), char(header.size() >> 8), header, elements);
}

::testing::AssertionResult refuses(const std::string& file, std::string_view cause) {
  return throws_saying<FileError>([&] { parse_npy(file); }, {cause});
}

TEST(Npy, ReadsTheOtherByteOrderAndLayout) {
  const HostArray array = parse_npy(npy("'>i2'", "True", "(2L, 3L)", "\0\1\0\4\0\2\0\5\0\3\0\6"s));
  EXPECT_EQ(Array(array.bytes.data(), array.shape, array.dtype).to_vector<std::int16_t>(),
            (std::vector<std::int16_t>{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(array.shape, (Shape{2, 3}));
}

TEST(Npy, SwapsEachPartOfAComplexNumber) {
  const HostArray array = parse_npy(npy("'>c8'", "False", "()", "\x3F\x80\0\0\xC0\0\0\0"s));
  const Array z(array.bytes.data(), array.shape, array.dtype);
  EXPECT_EQ(z.item<std::complex<float>>(), std::complex<float>(1, -2));
  EXPECT_NE(npy_header(DType::Complex128, {}).find("c16'"), std::string::npos);
}

TEST(Npy, NamesWhatItRefuses) {
  EXPECT_TRUE(refuses(npy("'|O'", "False", "(1,)"), "pickled"));
  EXPECT_TRUE(refuses(npy("'<U3'", "False", "(1,)"), "text"));
  EXPECT_TRUE(refuses(npy("'<c32'", "False", "(1,)"), "'c32'"));
  EXPECT_TRUE(refuses(npy("[('a', '<f4')]", "False", "(1,)"), "structured"));
  EXPECT_TRUE(refuses(npy("'<f4'", "Maybe", "(1,)"), "header is damaged"));
  EXPECT_TRUE(refuses(npy("'<f4'", "False", "(-1,)"), "impossible shape"));
  EXPECT_TRUE(refuses(npy("'<f4'", "False", "(0, 4294967296, 4294967296)"), "impossible shape"));
  EXPECT_TRUE(refuses(npy("'<f4'", "False", "(1000000000,)", "1234"), "truncated"));
  EXPECT_TRUE(refuses(npy("'<f4'", "False", "()", "12345"), "several arrays"));
  EXPECT_TRUE(refuses("\x93NUMPY\2\0\xff\xff\xff\x7f"s, "over the limit"));
  const std::string whole = npy("'<f4'", "False", "(1,)", "1234");
  for (std::size_t size = 6; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses(whole.substr(0, size), "truncated"));
  }
}

TEST(Npz, ReadsAllOrSomeOfWhatItWrote) {
  const testing::TemporaryFolder folder;
  const std::string path = folder.path() + "/data.npz";
  write_npz(path, {{"x", Array(std::vector<double>{1, 2}, {2, 1})},
                   {"y", Array(std::vector<std::uint8_t>{7}, {})}});
  EXPECT_EQ(npz_names(path), (std::vector<std::string>{"x", "y"}));
  EXPECT_EQ(read_npz(path).at("x").to_vector<double>(), (std::vector<double>{1, 2}));
  const auto some = read_npz(path, {"y"});
  EXPECT_EQ(some.size(), 1);
  EXPECT_EQ(some.at("y").item<std::uint8_t>(), 7);
  EXPECT_TRUE(throws_saying<FileError>([&] { read_npz(path, {"z"}); }, {path, "'z'", "'x', 'y'"}));
  EXPECT_TRUE(throws_saying<FileError>([&] { read_npy(path); }, {path, "zip archive"}));

  write_npz(path, {});
  EXPECT_TRUE(read_npz(path).empty());
  testing::put_file(path, make_zip({{"x.npy", npy("'|O'", "False", "(1,)")}}));
  EXPECT_TRUE(throws_saying<FileError>([&] { read_npz(path); }, {path, "'x'", "pickled"}));
}

}  // namespace
}  // namespace tindra::io
