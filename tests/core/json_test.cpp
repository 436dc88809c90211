#include "tindra/json.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/messages.h"
#include "tindra/error.h"

namespace tindra {
namespace {

TEST(Json, ReadsAndWritesPythonsDialect) {
  const std::string text =
      R"({"z": [NaN, null, -Infinity, Infinity, 1, 1.0, 1e-04], "NaN \"null": "\\", "a": {}})";
  const Json json = Json::parse(text);
  EXPECT_EQ(json["z"], Json::list({std::nan(""), {}, -HUGE_VAL, HUGE_VAL, 1, 1, 0.0001}));
  EXPECT_EQ(json["NaN \"null"], Json("\\"));
  EXPECT_EQ(json.dump(), text);
  EXPECT_EQ(Json::parse("\xef\xbb\xbf\"\\ud83d\\ude00\""), Json("\U0001f600"));
  EXPECT_EQ(Json::parse("9223372036854775807").as_integer(), INT64_MAX);
  EXPECT_EQ(Json::parse("9223372036854775808").as_number(), 0x1p63);
}

TEST(Json, SaysWhatIsWrong) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"[1,\n 2 3]", "line 2, column 4"},
           {"[1", "end of input"},
           {"1 2", "expected end of input"},
           {"1e999", "overflow"},
           {std::string("1\0", 2), "zero byte"},
           {std::string(101, '['), "nested over 100 deep"}}) {
    EXPECT_TRUE(testing::throws_saying<ValueError>([&] { return Json::parse(text); }, {cause}));
  }
  EXPECT_TRUE(Json::parse(std::string(100, '[') + std::string(100, ']')).is_list());
}

}  // namespace
}  // namespace tindra
