#include "core/sha256.h"

#include <gtest/gtest.h>

namespace tindra {
namespace {

// The lengths lie on both sides of where padding needs another block. Digests are from hashlib.
TEST(Sha256, MatchesAnIndependentImplementation) {
  EXPECT_EQ(sha256(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(sha256(std::string(55, '\xe9')),
            "4360c08f65b8587805be341bb5578175f084778be8516ca7d454bb777c392817");
  EXPECT_EQ(sha256(std::string(56, '\xe9')),
            "122c3722de62b26d87b9c9052858242407aa9bf046f765b4f068b91aac77810d");
  EXPECT_EQ(sha256(std::string(64, '\xe9')),
            "c474a957abb73dee49898fdd83f1c6bbee90ea6044f30087a106653afd613297");
  EXPECT_EQ(sha256(std::string(1000, '\xe9')),
            "806d004c8140cb97eaa531c35d41c7209641b75e93d04813e7d256c28ef946ca");
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace tindra
