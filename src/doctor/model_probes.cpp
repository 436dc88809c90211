// The probes that are written as users write, with loops and gradients.
#include <cmath>

#include "array/access.h"
#include "core/text.h"
#include "core/vectors.h"
#include "doctor/probes.h"
#include "ir/builder.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::health {
namespace {

constexpr DType kFloat = DType::Float32;

std::function<ir::Values(const ir::Values&)> on_arrays(const Function& f) {
  return [f](const ir::Values& in) { return nodes_of(f(arrays_of(in))); };
}

Array logistic(const Array& x) { return array_of(ir::unary(ir::Op::Sigmoid, node_of(x))); }

Arrays next_state(Cell cell, const Arrays& state, const Array& input, const Array& weights) {
  const Array products = matmul(state[0], weights);
  if (cell == Cell::Plain) return {tanh(input + products)};
  if (cell == Cell::Lstm) {
    const Arrays gates = split(input + products, 4, 1);
    const Array memory = logistic(gates[1]) * state[1] + logistic(gates[0]) * tanh(gates[2]);
    return {logistic(gates[3]) * tanh(memory), memory};
  }
  const Arrays given = split(input, 3, 1), own = split(products, 3, 1);
  const Array kept = logistic(given[0] + own[0]);
  return {kept * state[0] + (1 - kept) * tanh(given[2] + logistic(given[1] + own[1]) * own[2])};
}

}  // namespace

Probe recurrence_probe(Cell cell, int64_t units, bool differentiates) {
  constexpr int64_t kRows = 3;
  const int64_t steps = units > 256 ? 3 : 9;
  const int64_t width = (cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1) * units;
  const auto function = [=](const Arrays& in) {
    const auto result_of = [&](const Arrays& x) {
      const auto step = [&](const Arrays& state, const Arrays& now) {
        Arrays next = next_state(cell, state, now[0], x[1]);
        for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(now[1], next[i], state[i]);
        return Scanned{next, {next[0]}};
      };
      const Scanned all = scan(step, Arrays(cell == Cell::Lstm ? 2 : 1, x[2]), {x[0], in[3]});
      return differentiates ? all.outputs[0] : all.carry[0];
    };
    const Arrays floats = part(in, 0, 3);
    if (!differentiates) return Arrays{result_of(floats)};
    const auto loss = [&](const Arrays& x) { return Arrays{sum(square(result_of(x)))}; };
    return joined(Arrays{result_of(floats)}, grad(loss)(floats));
  };
  return {.operation = cat(cell == Cell::Lstm  ? "LSTM"
                           : cell == Cell::Gru ? "GRU"
                                               : "plain",
                           " recurrence", differentiates ? " or its gradient" : ""),
          .inputs = {noise(kFloat, {steps, kRows, width}, 0),
                     noise(kFloat, {units, width}, 1, 2 / std::sqrt(units)),
                     noise(kFloat, {kRows, units}, 2), noise(DType::Bool, {steps, kRows, 1}, 3, 4)},
          .function = on_arrays(function),
          .units = 512,
          .spread = 1,
          .replaceable = ir::Op::Recurrence};
}

Probes loop_probes() {
  const auto halving = [](const Arrays& in) {
    return while_loop([](const Arrays& x) { return max(abs(x[0])) > 1e-12; },
                      [](const Arrays& x) { return Arrays{x[0] / 2}; }, in);
  };
  const auto running = [](const Arrays& in) {
    const auto step = [](const Arrays& last, const Arrays& now) {
      return Scanned{{maximum(last[0], now[0])}, last};
    };
    return scan(step, {take(in[0], asarray(0), 0)}, in, {.reverse = true, .fuse = false}).outputs;
  };
  return {{"while_loop", {noise(kFloat, {301}, 0)}, on_arrays(halving)},
          {"scan", {noise(kFloat, {11, 67}, 0)}, on_arrays(running)}};
}

Probe training_probe() {
  static constexpr int64_t kSteps = 20, kRows = 33, kFeatures = 131, kHidden = 67, kClasses = 10;
  const auto function = [](const Arrays& in) {
    const auto loss = [&](const Arrays& w) {
      const Array logits = matmul(tanh(matmul(in[0], w[0]) + w[1]), w[2]);
      return Arrays{mean(logsumexp(logits, -1, true) - take_along_axis(logits, in[1]))};
    };
    const auto step = [&](const Arrays& weights, const Arrays&) {
      auto [values, next] = value_and_grad(loss, weights);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = weights[i] - 0.1 * next[i];
      return Scanned{next, values};
    };
    const Scanned run = scan(step, part(in, 2), {}, {.length = kSteps, .fuse = false});
    return joined(run.outputs, run.carry);
  };
  return {
      .operation = cat(kSteps, " steps of training"),
      .inputs = {noise(kFloat, {kRows, kFeatures}, 0), noise(DType::Int32, {kRows, 1}, 1, kClasses),
                 noise(kFloat, {kFeatures, kHidden}, 2, 0.15), noise(kFloat, {kHidden}, 3, 0.1),
                 noise(kFloat, {kHidden, kClasses}, 4, 0.2)},
      .function = on_arrays(function),
      .units = 512,
      .spread = 1};
}

}  // namespace tindra::health
