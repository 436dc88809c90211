// tests/cli has the files that Python's csv module and NumPy write and read.
#include <gtest/gtest.h>

#include "support/environment.h"
#include "support/files.h"
#include "support/messages.h"
#include "tindra/io.h"

namespace tindra::io {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;
using Values = std::vector<double>;

class Csv : public ::testing::Test {
 protected:
  [[nodiscard]] CsvFile open(std::string_view text, const CsvOptions& options = {}) const {
    return CsvFile(testing::put_file(path_, text), options);
  }
  [[nodiscard]] Values values(std::string_view text, const CsvOptions& options = {}) const {
    return open(text, options).read(DType::Float64).to_vector<double>();
  }
  [[nodiscard]] ::testing::AssertionResult refuses(std::string_view text, std::string_view cause,
                                                   DType dtype = DType::Float32) const {
    return testing::throws_saying<FileError>([&] { return open(text).read(dtype); },
                                             {path_, cause});
  }

  testing::TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/table.csv";
};

TEST_F(Csv, ReadsOneTableHoweverItWasSaved) {
  for (const char* text : {
           "a,b\n1.5,-2\n3,4\n",
           "\xef\xbb\xbf\"a\",\"b\"\r\n\"1.5\",\"-2\"\r\n\"3\",\"4\"",
           "a,b\r1.5,-2\r3,4\r",
           "a,b\r\r\n1.5,-2\r\r\n3,4\r\r\n",
           "a;b\n1,5;-2\n3;4\n",
           "a,b\n\"1,5\",-2\n3,4\n",
           "a\tb\n1.5\t-2\n3\t4\n",
           "a|b\n1.5|-2\n3|4\n",
           "# made by hand\n# a b\n 1.5e+00  -2\n 3 4 \n",
           "sep=:\na:b\n1.5:-2\n3:4\n",
           "\n\na , b\n +1.5 , \u22122\u00a0\n\n3, \"4\" \n\n,\n \n",
           "a,b,\n1.5,-2,\n3,4,\n",
           "a,b\n1.5,-2,\n3,4,,\n",
           ",a,b\n0,1.5,-2\n1,3,4\n",
           ",Unnamed: 0,a,b\nx,0,1.5,-2\ny,1,3,4\n",
           "Trial 7, second day;\n;\na;b\n1,5;-2\n3;4\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_EQ(open(text).names(), (Names{"a", "b"}));
    EXPECT_EQ(values(text), (Values{1.5, -2, 3, 4}));
  }
}

TEST_F(Csv, ReadsUtf16InEitherOrder) {
  EXPECT_EQ(open("\xff\xfe\xe9\0\n\0007\0"s).names(), Names{"\xc3\xa9"});
  EXPECT_EQ(values("\xfe\xff\0x\0\n\0007"s), Values{7});
  EXPECT_TRUE(refuses("\xff\xfex\0\n"s, "UTF-16 is cut"));
}

TEST_F(Csv, TellsAHeaderFromData) {
  EXPECT_EQ(open("1,2\n3,4\n").names(), (Names{"", ""}));
  EXPECT_EQ(values("True,FALSE\n3,4\n"), (Values{1, 0, 3, 4}));
  EXPECT_EQ(values("0,1\n1,0\n"), (Values{0, 1, 1, 0}));
  EXPECT_EQ(values(",0,1\n0,5,6\n"), (Values{5, 6}));
  EXPECT_EQ(values("0,1,2,label\n5,6,7,8\n"), (Values{5, 6, 7, 8}));
  EXPECT_EQ(values("#,\n1,2\n"), (Values{1, 2}));
  EXPECT_EQ(open("Report,\n,\n1,2\n").names(), (Names{"", ""}));
  EXPECT_EQ(values("Report\n\n1,2\n3,4\n"), (Values{1, 2, 3, 4}));

  EXPECT_TRUE(refuses("0,1,2\n5,6,7\n", "row 1 counts up from 0"));
  EXPECT_TRUE(refuses("0\n0.5\n", "row 1 counts up from 0"));
  EXPECT_EQ(values("0,1,2\n5,6,7\n", {.header = true}), (Values{5, 6, 7}));
  EXPECT_EQ(values("0,1,2\n5,6,7\n", {.header = false}), (Values{0, 1, 2, 5, 6, 7}));
  // None of these first rows may be dropped as a header, a title or a comment.
  EXPECT_TRUE(refuses("1.5,2x\n3,4\n", "row 1, column 2: '2x' is not a number"));
  EXPECT_TRUE(refuses("NA,NA\n3,4\n", "row 1, column 1: 'NA' is a missing value"));
  EXPECT_TRUE(refuses("#N/A,2\n3,4\n", "row 1, column 1: '#N/A' is a missing value"));
}

TEST_F(Csv, DropsNoRowAsACommentOrAHeader) {
  const auto last_column = [&](std::string_view text, const CsvOptions& options = {}) {
    const CsvFile file = open(text, options);
    return file.read({file.names().size() - 1}, DType::Float64).to_vector<double>();
  };
  for (const char* text : {"#7,1\n#8,2\n", "#7,1\n8,2\n", "#ff0000,1\nred,2\n", "# 7,1\n8,2\n",
                           "# by hand\n#7;1\n#8;2\n", "#a 1\n#b 2\n"}) {
    SCOPED_TRACE(text);
    EXPECT_TRUE(refuses(text, "option header or no-header"));
    EXPECT_EQ(last_column(text, {.header = false}), (Values{1, 2}));
  }
  for (const char* text :
       {"id,v\n#7,1\n#8,2\n", "#id,v\n#7,1\n#8,2\n", "#id,v\n#7,1\nb,2\n", "#id,v\na,1\nb,2\n",
        "#,v\n7,1\n8,2\n", "#3,4\nid,v\n7,1\n8,2\n", "# 2 rows\n# \"id\",\"v\"\n7,1\n8,2\n"}) {
    SCOPED_TRACE(text);
    EXPECT_EQ(open(text).names().back(), "v");
    EXPECT_EQ(last_column(text), (Values{1, 2}));
    EXPECT_EQ(last_column(text, {.header = true}), (Values{1, 2}));
  }
  EXPECT_TRUE(refuses("bob,NA\nann,2\n", "row 1 names no column of numbers"));
  EXPECT_TRUE(refuses("0,1,2,cat\n5,6,7,dog\n", "row 1 counts up from 0"));
  EXPECT_TRUE(refuses("2019,2020\n5,6\n", "row 1 has only years"));
  EXPECT_EQ(values("2019,2020\n2001,2002\n"), (Values{2019, 2020, 2001, 2002}));
}

TEST_F(Csv, FindsAColumnInAnyLetterCase) {
  const CsvFile file = open("Age,\u00c9T\u00c9,k,K\n1,2,3,4\n");
  EXPECT_EQ(file.column("AGE"), 0);
  EXPECT_EQ(file.column("\u00e9t\u00e9"), 1);
  EXPECT_EQ(file.column("K"), 3);
  EXPECT_EQ(open("\xc9t\xe9\n1\n", {.encoding = "cp1252"}).names(), Names{"\u00c9t\u00e9"});
}

TEST_F(Csv, WritesNamesThatStayText) {
  const Names names{"#n", "=1+1", "+a", "-a", "@a", "2024", "'=a", "'a", "a=b"};
  write_csv(path_, Array(std::vector<float>(9), {1, 9}), names);
  EXPECT_EQ(testing::contents_of(path_),
            "'#n,'=1+1,'+a,'-a,'@a,'2024,''=a,'a,a=b\n0,0,0,0,0,0,0,0,0\n");
  EXPECT_EQ(CsvFile(path_).names(), names);
  write_csv(path_, Array(std::vector<float>(2), {1, 2}), {"\t=a", "a:=b"}, ':');
  EXPECT_EQ(testing::contents_of(path_), "\"'\t=a\":\"a:=b\"\n0:0\n");
}

TEST_F(Csv, NeverGuessesAtThousands) {
  EXPECT_TRUE(refuses("a;b\n1,234;5\n", "row 2, column 1 ('a'): '1,234' may have a decimal mark"));
  EXPECT_TRUE(refuses("a;b\n1.234;5\n", "'1.234' may have a decimal mark"));
  EXPECT_EQ(values("a;b\n1,234;5\n", {.decimal = ','}), (Values{1.234, 5}));
  EXPECT_EQ(values("a;b\n1,234;0,125\n"), (Values{1.234, 0.125}));
  EXPECT_EQ(values("a,b\n1.234,5\n"), (Values{1.234, 5}));
  EXPECT_TRUE(refuses("a;b\n2,5;1.234\n", "column 2 ('b'): '1.234' has '.' where"));
  EXPECT_TRUE(refuses("a,b\n\"1,234.5\",1\n", "thousands separators are not read"));
  EXPECT_TRUE(refuses("a\n1,5\n2,5\n", "set the option delimiter"));
  EXPECT_EQ(values("a\n1,5\n2,5\n", {.delimiter = ';'}), (Values{1.5, 2.5}));
}

TEST_F(Csv, NamesTheRowAndColumnOfABadCell) {
  EXPECT_TRUE(refuses("a,b\n1,2\n\n3,\n", "row 4, column 2 ('b'): '' is a missing value"));
  EXPECT_TRUE(refuses("a,b\n1,2\n,\n3,4\n", "row 3, column 1 ('a'): '' is a missing value"));
  EXPECT_TRUE(refuses("a\n1\n\n2\n", "row 3, column 1 ('a'): '' is a missing value"));
  EXPECT_TRUE(refuses("1,2\nnan,4\n", "row 2, column 1: 'nan' is a missing value"));
  EXPECT_TRUE(refuses("a,b\n1,\x1b[0m\n", "column 2 ('b'): '\\x1b[0m' is not a number"));
  EXPECT_TRUE(refuses("a\n--1\n", "'--1' is not a number"));
  EXPECT_TRUE(refuses("a\n1e39\n", "'1e39' is no finite float32"));
  EXPECT_TRUE(refuses("a\n-inf\n", "'-inf' is no finite float32"));
  EXPECT_TRUE(refuses("a\n1.5\n", "'1.5' is no finite int32", DType::Int32));
  EXPECT_TRUE(refuses("a\n256\n", "'256' is no finite uint8", DType::UInt8));
  EXPECT_TRUE(refuses("a,b\n1,2\n3\n", "row 3 has only 1 of 2 cells"));
  EXPECT_TRUE(refuses("a,b\n1,2\n3,4,5\n", "row 3 has 3 cells"));
  EXPECT_TRUE(refuses("a,b\n1,\"x\n2,\"y\n", "row 2, column 2: a quote opens the cell"));
}

TEST_F(Csv, RefusesWhatIsNoTable) {
  EXPECT_TRUE(refuses("\n,,\n", "no rows"));
  EXPECT_TRUE(refuses("a,b\n\n", "no data"));
  EXPECT_TRUE(refuses("a,b\nx,1\nTotal,1\n\n", "row 3, the last, is a total"));
  EXPECT_TRUE(refuses("PK\3\4\x14\0"s, "save it as CSV"));
  EXPECT_TRUE(refuses("\x1f\x8b\x08\0"s, "unpack it"));
  EXPECT_TRUE(refuses("1\0,\0"s, "not text"));
  EXPECT_TRUE(refuses(std::string(1'000'000, ','), "over 1000000 cells"));
}

TEST_F(Csv, ReadsChosenColumnsBesideText) {
  const CsvFile file =
      open(",\"say \"\"hi\"\"\",note,n,n\n0,1,\"two\nlines, too\",2,3\n1,4,,5,6\n");
  EXPECT_EQ(file.names(), (Names{"say \"hi\"", "note", "n", "n"}));
  const Array chosen = file.read({file.column("5"), file.column("say \"hi\"")}, DType::Int32);
  EXPECT_EQ(chosen.shape(), (Shape{2, 2}));
  EXPECT_EQ(chosen.to_vector<int>(), (std::vector{3, 1, 6, 4}));
  EXPECT_TRUE(testing::throws_saying<FileError>([&] { return file.column("n"); }, {"2 columns"}));
  EXPECT_TRUE(testing::throws_saying<FileError>([&] { return file.column("z"); }, {"'note'"}));
}

TEST_F(Csv, WritesTheShortestDigitsThatKeepTheBits) {
  const std::vector<float> numbers{0.1f, 1.0f / 3, -1e-30f, 16777216};
  write_csv(path_, Array(numbers, {2, 2}), {"a", "b, \"c\""});
  EXPECT_EQ(testing::contents_of(path_), "a,\"b, \"\"c\"\"\"\n0.1,0.33333334\n-1e-30,16777216\n");
  EXPECT_EQ(CsvFile(path_).read().to_vector<float>(), numbers);
}

}  // namespace
}  // namespace tindra::io
