// What the compiler makes of a graph. The tests that run programs check their values.
#include "compiler/plan.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "backends/cpu/device.h"
#include "compiler/memory_plan.h"
#include "compiler/simplify.h"
#include "ir/builder.h"

namespace tindra::compiler {
namespace {

using namespace ir;

class Plans : public ::testing::Test {
 protected:
  Plan plan(const Values& results, const Updates& updates = {}) const {
    return make_plan({{x_, y_, ids_}, results}, updates, *device_);
  }

  static std::size_t tasks(const Plan& plan) {
    std::size_t count = 0;
    for (const backend::Stage& stage : plan.stages) count += stage.size();
    return count;
  }

  std::unique_ptr<backend::Device> device_ = cpu::make_device();
  Value x_ = parameter({DType::Float32, {64, 64}});
  Value y_ = parameter({DType::Float32, {64, 64}});
  Value ids_ = parameter({DType::Int32, {64}});
};

TEST_F(Plans, SimplifyMergesEqualNodesAndDropsIdentities) {
  const Value twice = matrix_transpose(matrix_transpose(binary(Op::Mul, x_, like(x_, 1))));
  const Values results =
      simplify({unary(Op::Exp, twice), unary(Op::Exp, unary(Op::StopGradient, x_))});
  EXPECT_EQ(results[0], results[1]);
  EXPECT_EQ(results[0]->inputs, Values{x_});
}

TEST_F(Plans, SimplifyKeepsWhatOnlyLooksLikeAnIdentity) {
  // NaN times zero is not zero.
  EXPECT_EQ(simplify({binary(Op::Mul, x_, like(x_, 0))})[0]->op, Op::Mul);
  EXPECT_EQ(simplify({binary(Op::Sub, x_, x_)})[0]->op, Op::Sub);
}

TEST_F(Plans, ViewsGathersAndArithmeticFuseIntoAReduction) {
  const Value rows = gather(matrix_transpose(x_), cast(ids_, DType::Int64));
  EXPECT_LE(tasks(plan({reduce(Op::Add, unary(Op::Tanh, binary(Op::Sub, rows, y_)), {1})})), 2);
  EXPECT_EQ(tasks(plan({reduce(Op::Add, unary(Op::Tanh, binary(Op::Sub, matrix_transpose(x_), y_)),
                               {1})})),
            1);
}

TEST_F(Plans, AMatmulReadsTransposesAndSlicesInPlace) {
  EXPECT_EQ(tasks(plan({matmul(matrix_transpose(x_), slice_axis(y_, 1, 8, 16))})), 1);
  EXPECT_EQ(tasks(plan({matmul(x_, slice_axis(y_, 1, 0, 16, 2))})), 2);
}

TEST_F(Plans, AnOptimizersUpdatesAreOnePassWithNoTemporary) {
  const Value moment = binary(Op::Mul, y_, like(y_, 0.9));
  const Plan step = plan({binary(Op::Sub, x_, moment), moment}, {{0, 1}, true});
  ASSERT_EQ(tasks(step), 1);
  EXPECT_EQ(step.stages[0][0].loop.stores.size(), 2);
  EXPECT_EQ(plan_memory(step, {0}).bytes, 0);
}

TEST_F(Plans, GuardedUpdatesComeAfterEveryCheck) {
  const Plan step =
      plan({gather(y_, check_index(ids_, 0, 64, "take")), unary(Op::Neg, x_)}, {{0}, true});
  const auto stores_in = [&](std::size_t stage, bool guarded) {
    return std::ranges::count_if(step.stages.at(stage), [&](const backend::Task& task) {
      const backend::Store& store = task.loop.stores.at(0);
      return store.guarded == guarded && (store.access.buffer == 0) == guarded;
    });
  };
  // The update depends on nothing, yet it is not beside the check.
  EXPECT_EQ(stores_in(0, false), std::ssize(step.stages[0]));
  EXPECT_EQ(stores_in(1, true), 1);
}

TEST_F(Plans, TemporariesShareSpace) {
  Value chain = x_;
  for (int i = 0; i < 20; ++i) chain = matmul(chain, y_);
  const Plan products = plan({chain});
  EXPECT_EQ(plan_memory(products, std::vector<int64_t>(products.stages.size())).bytes,
            2 * x_->type.bytes());
}

TEST_F(Plans, ARefusalIsExplained) {
  const Value integers = cast(x_, DType::Int32);
  const std::string note = plan({matmul(integers, integers)}).notes.at(0);
  EXPECT_NE(note.find("its definition; not panel matmul, because it multiplies only floats"),
            note.npos);
}

}  // namespace
}  // namespace tindra::compiler
