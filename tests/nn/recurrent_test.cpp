// The fused sweeps against the recurrence's definition, which tests/keras compares with NumPy.
#include "array/access.h"
#include "ir/graph.h"
#include "support/devices.h"
#include "transforms/definitions.h"

namespace tindra {
namespace {

using testing::is_close;
using testing::values_of;

struct Case {
  bool is_lstm;
  int64_t batch, steps, features, units;
  bool go_backwards, zero_output_for_mask, uses_sequence;
  nn::Activation activation;
};

// `arrays` with no recurrence left in them.
Arrays by_definition(const Arrays& arrays) {
  return arrays_of(ir::rewrite(nodes_of(arrays), [](const ir::Value&, const ir::Value& node) {
    return node->op == ir::Op::Recurrence || node->op == ir::Op::RecurrenceGrad
               ? transforms::define(node)
               : ir::Values{};
  }));
}

class Recurrent : public testing::OnEveryDevice {
 protected:
  Arrays arguments(const Case& c) {
    const int64_t width = (c.is_lstm ? 4 : 3) * c.units;
    Arrays all{noise({c.batch, c.steps, c.features}), noise({c.features, width}, 0.5),
               noise({c.units, width}, 1 / std::sqrt(c.units)),
               noise(c.is_lstm ? Shape{width} : Shape{2, width})};
    for (int i = 0; i <= c.is_lstm; ++i) all.push_back(noise({c.batch, c.units}));
    return all;
  }

  // A loss that depends on every result. Rows are full, empty, and then padded or full of holes.
  Function loss(const Case& c) {
    const Array row = reshape(arange(0, c.batch), {c.batch, 1});
    const Array mask = (row == 0) | ((row != 1) & (noise({c.batch, c.steps}) > -0.3));
    evaluate({mask});
    return [c, mask](const Arrays& a) {
      const auto result =
          (c.is_lstm ? nn::lstm : nn::gru)(a[0], {a[1], a[2], a[3]},
                                           {mask, Arrays(a.begin() + 4, a.end()), c.go_backwards,
                                            c.zero_output_for_mask, c.activation});
      const Array total = sum(sin(result.output) + cos(result.state.back()));
      return Arrays{c.uses_sequence ? total + sum(sin(result.sequence + 1)) : total};
    };
  }

  void check(const Case& c) {
    const Arrays given = arguments(c);
    const Function f = loss(c);
    Differentiated fused = value_and_grad(f, given);
    fused.gradients.push_back(fused.values[0]);
    const Arrays plain = by_definition(fused.gradients);
    evaluate(fused.gradients);
    evaluate(plain);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      EXPECT_TRUE(is_close(values_of(fused.gradients[i]), values_of(plain[i]))) << "result " << i;
    }
    // With no gradient there is no tape.
    EXPECT_TRUE(is_close(values_of(f(given)[0]), values_of(plain.back())));
  }
};
TINDRA_ON_EVERY_DEVICE(Recurrent);

TEST_P(Recurrent, LstmWithManyRows) { check({true, 131, 9, 3, 5, false, false, true}); }
TEST_P(Recurrent, GruBackwardsWithZeroOutputs) { check({false, 4, 70, 17, 6, true, true, true}); }
TEST_P(Recurrent, LstmWiderThanTheRegisters) { check({true, 3, 4, 2, 130, true, false, false}); }
TEST_P(Recurrent, GruOfOneUnit) { check({false, 1, 1, 1, 1, false, false, false}); }

TEST_P(Recurrent, ActivationsThatBranch) {
  check({true, 4, 5, 2, 3, false, false, true,
         [](const Array& x) { return where(x > 0, x, x * 0.1); }});
}

TEST_P(Recurrent, SecondDerivativeMatchesADifferenceOfGradients) {
  const Case c{false, 3, 4, 2, 3, false, false, true};
  const Arrays given = arguments(c);
  const Function f = loss(c);
  const auto slope = [&](const Arrays& scale) {
    Arrays scaled = given;
    scaled[2] = given[2] * scale[0];
    return Arrays{sum(value_and_grad(f, scaled).gradients[1])};
  };
  const auto at = [](double scale) { return Arrays{Array(std::vector{scale}, {})}; };
  const double difference = (slope(at(1 + 1e-6))[0] - slope(at(1 - 1e-6))[0]).item<double>() / 2e-6;
  EXPECT_TRUE(is_close(values_of(grad(slope)(at(1))[0]), {difference}, 1e-6));
}

TEST_P(Recurrent, IsFusedAndSaysSo) {
  const Case c{true, 2, 3, 2, 3, false, false, false};
  const std::string text = jit(grad(loss(c))).explain(arguments(c));
  EXPECT_NE(text.find("recurrence_grad of 3 units on float64(2, 3, 2): fused recurrence"),
            text.npos);
  // The value and the gradient share one forward sweep.
  EXPECT_EQ(text.find("forward sweep"), text.rfind("forward sweep"));
}

}  // namespace
}  // namespace tindra
