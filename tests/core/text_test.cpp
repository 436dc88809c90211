#include "core/text.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdio>

#include "core/format.h"

namespace tindra {
namespace {

TEST(Text, EscapesJson) { EXPECT_EQ(json_string("a\"b\\c\n\x1f é"), R"("a\"b\\c\n\u001f é")"); }

TEST(Text, NumbersAreSpelledAsByPrintf) {
  for (const double number :
       {0.0, -0.0, 0.1, 1.0 / 3, 100000.0, 999999.5, 1e-5, 5e-324, -HUGE_VAL, std::nan("")}) {
    std::array<char, 32> expected{};
    std::snprintf(expected.data(), expected.size(), "%g", number);
    EXPECT_EQ(cat(number), expected.data());
  }
}

TEST(Text, ATableIsAlignedAndEndsNoLineInSpaces) {
  EXPECT_EQ(format_table("<><", {{"a", "10", "{}"}, {"long", "2", ""}, {"b"}}),
            "  a     10  {}\n"
            "  long   2\n"
            "  b\n");
}

}  // namespace
}  // namespace tindra
