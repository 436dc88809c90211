#include "core/text.h"

#include <gtest/gtest.h>

namespace tindra {
namespace {

TEST(Text, EscapesJson) { EXPECT_EQ(json_string("a\"b\\c\n\x1f é"), R"("a\"b\\c\n\u001f é")"); }

}  // namespace
}  // namespace tindra
