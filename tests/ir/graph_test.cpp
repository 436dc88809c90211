#include "ir/graph.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/print.h"
#include "ir/scan.h"
#include "ir/verify.h"
#include "support/messages.h"
#include "tindra/error.h"

namespace tindra::ir {
namespace {

using tindra::testing::throws_saying;

const Value kMatrix = parameter({DType::Float32, {2, 3}});

TEST(Verifier, RefusesIllTypedNodes) {
  const Value integers = parameter({DType::Int32, {2, 3}});
  EXPECT_TRUE(throws_saying<ValueError>([] { binary(Op::Add, kMatrix, matrix_transpose(kMatrix)); },
                                        {"add", "float32(2, 3)", "float32(3, 2)", "equal shapes"}));
  EXPECT_THROW(binary(Op::Add, kMatrix, integers), TypeError);
  EXPECT_THROW(unary(Op::Exp, integers), TypeError);
  EXPECT_THROW(select(integers, kMatrix, kMatrix), TypeError);
  EXPECT_THROW(bitcast(kMatrix, DType::Int64), TypeError);
  EXPECT_THROW(reshape(kMatrix, {7}), ValueError);
  EXPECT_THROW(transpose(kMatrix, {1, 1}), ValueError);
  EXPECT_THROW(broadcast(kMatrix, {4, 3}), ValueError);
  EXPECT_THROW(slice_axis(kMatrix, 1, 2, 2), ValueError);
  EXPECT_THROW(concat({kMatrix, matrix_transpose(kMatrix)}, 0), ValueError);
  EXPECT_THROW(gather(kMatrix, integers), ValueError);
  EXPECT_THROW(matmul(kMatrix, kMatrix), ValueError);
  EXPECT_THROW(reduce(Op::Sub, kMatrix, {0}), ValueError);
  EXPECT_THROW(parameter({DType::Float32, {1L << 30, 1L << 30}}), ValueError);
}

TEST(Verifier, RefusesALoopWhoseCarryChangesType) {
  const Values carry = parameters_like({kMatrix});
  EXPECT_THROW(scan({3}, {kMatrix}, {}, carry, {matrix_transpose(carry[0])}), ValueError);
}

TEST(Verifier, RefusesAGraphThatIsNotClosed) {
  EXPECT_NO_THROW(verify(Graph{{kMatrix}, {unary(Op::Exp, kMatrix)}}));
  EXPECT_THROW(verify(Graph{{}, {unary(Op::Exp, kMatrix)}}), ValueError);
  EXPECT_THROW(verify(Graph{{kMatrix, kMatrix}, {}}), ValueError);
}

TEST(Graph, KeysTellStructuresApartButNotLeaves) {
  const auto key = [](const Value& root) {
    Values leaves;
    return structure_key(
        {root}, [](const Node& node) { return node.op == Op::Parameter; }, leaves);
  };
  const Values other = parameters_like({kMatrix, kMatrix});
  EXPECT_EQ(key(binary(Op::Sub, kMatrix, other[0])), key(binary(Op::Sub, other[0], other[1])));
  EXPECT_NE(key(binary(Op::Sub, kMatrix, other[0])), key(binary(Op::Sub, kMatrix, kMatrix)));
  EXPECT_NE(key(like(kMatrix, 0.0)), key(like(kMatrix, -0.0)));
}

TEST(Graph, PrintsEachNodeOnce) {
  const Value x = parameter({DType::Float64, {}});
  const Value scaled = binary(Op::Mul, x, like(x, 0.5));
  EXPECT_EQ(to_text({{x}, {binary(Op::Less, scaled, scaled)}}),
            "%0 = parameter : float64()\n%1 = constant 0.5 : float64()\n"
            "%2 = multiply %0 %1 : float64()\n%3 = less %2 %2 : bool()\nreturn %3\n");
}

TEST(Graph, ALongChainIsWalkedAndFreedWithoutRecursion) {
  Value chain = kMatrix;
  for (int i = 0; i < 200'000; ++i) chain = unary(Op::Neg, chain);
  EXPECT_EQ(topological_order({chain}).size(), 200'001);
}

TEST(Scan, ComputesWhatDoesNotVaryOutsideItsBody) {
  const Values carry = parameters_like({kMatrix});
  const Value invariant = unary(Op::Exp, kMatrix);
  const Value loop =
      scan({3}, {kMatrix}, {}, carry, {binary(Op::Add, carry[0], invariant)})[0]->inputs[0];
  EXPECT_EQ(loop->inputs, (Values{kMatrix, invariant}));
}

}  // namespace
}  // namespace tindra::ir
