#include "backends/gpu/sweep/sweep.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/batching.h"

namespace tindra::gpu {
namespace {

using namespace ir;

// One step for all rows. A "lane" is one value of every unit of every row, as a vector.
class PlainStep {
 public:
  PlainStep(const Sweep& sweep, const Graph& body, const Value& matrix)
      : s_(sweep), body_(body), matrix_(reshape(matrix, {matrix->size()})) {}

  [[nodiscard]] Values lanes_of(const Values& arrays) const {
    Values lanes;
    for (const Value& array : arrays) {
      for (int64_t start = 0; start < array->shape()[1]; start += s_.units)
        lanes.push_back(reshape(slice_axis(array, 1, start, s_.units), {s_.batch * s_.units}));
    }
    return lanes;
  }

  // Takes lanes from `next` on, for an array of (batch, width).
  [[nodiscard]] Value array_of(const Values& lanes, std::size_t& next, int64_t width) const {
    Values pieces;
    while (std::ssize(pieces) * s_.units < width)
      pieces.push_back(reshape(lanes[next++], {s_.batch, s_.units}));
    return pieces.empty() ? full({s_.dtype, {s_.batch, 0}}, 0) : concat(pieces, 1);
  }

  // The lanes of the body's results.
  [[nodiscard]] Values run(const Values& inputs, const Value& constants,
                           const Values& states) const {
    const int64_t count = s_.batch * s_.units;
    Values arguments =
        joined(lanes_of(inputs), Values(s_.given_count, full({s_.dtype, {count}}, 0)),
               lanes_of({constants}), lanes_of(states));
    const auto results = [&] {
      return transforms::batch_all(body_.results, body_.parameters, arguments, count);
    };
    for (std::size_t i = 0; i < s_.stages.size(); ++i) {
      const SweepStage& stage = s_.stages[i];
      const Values known = results();
      auto read = static_cast<std::size_t>(s_.first_read(i));
      auto given = arguments.begin() + s_.input_count + s_.first_given(i);
      for (int64_t product = 0; product < stage.products; ++product) {
        const Value vector = array_of(known, read, stage.reads * s_.units);
        const Value rounded = s_.narrow ? widened(cast(vector, *s_.narrow)) : vector;
        given = std::ranges::copy(lanes_of({matmul(rounded, weights(stage, product))}), given).out;
      }
    }
    return results();
  }

 private:
  [[nodiscard]] Value weights(const SweepStage& stage, int64_t product) const {
    const Shape shape{stage.reads * s_.units, stage.gives * s_.units};
    const Value first = iota(shape[0]);
    const Value starts = binary(Op::Add, binary(Op::Mul, first, like(first, stage.row_stride)),
                                like(first, stage.offset + product * stage.product_stride));
    return gather(matrix_, binary(Op::Add, broadcast(reshape(starts, {shape[0], 1}), shape),
                                  broadcast(iota(shape[1]), shape)));
  }

  const Sweep& s_;
  const Graph& body_;
  Value matrix_;
};

// One step's part of an array of (batch, steps, ...).
Type step_type(const Type& type) { return {type.dtype, {type.shape[0], type.shape[2]}}; }

}  // namespace

// Besides the states, the loop carries for each input the sum of the masked steps just passed, and
// for each output its last value. Only those that are held use theirs.
backend::ReferenceResults reference_of_sweep(const Node& node, const Values& operands) {
  const Sweep s(node);
  const std::size_t inputs = s.inputs.size(), outputs = s.outputs.size();
  const Value mask = reshape(operands[inputs], {s.batch, s.steps, 1});
  const PlainStep step(s, *node.body, operands[inputs + 1]);

  Values carries = part(operands, inputs + 3), sequences;
  const std::size_t states = carries.size();
  for (const Value& x : part(operands, 0, inputs)) carries.push_back(full(step_type(x->type), 0));
  for (std::size_t i = 0; i < outputs; ++i) carries.push_back(full(step_type(node.results[i]), 0));
  const Values old = parameters_like(carries);
  Values now;
  for (const Value& x : joined(part(operands, 0, inputs), Values{mask})) {
    sequences.push_back(transforms::swap_leading(x));
    now.push_back(parameter(step_type(x->type)));
  }
  const auto if_live = [&](const Value& a, const Value& b) {
    return select(broadcast(now.back(), a->shape()), a, b);
  };

  Values next = old, given, emitted;
  for (std::size_t i = 0; i < inputs; ++i) {
    const bool is_held = s.inputs[i] == Masked::Held;
    given.push_back(is_held ? binary(Op::Add, now[i], old[states + i]) : now[i]);
    if (is_held) next[states + i] = if_live(like(now[i], 0), given[i]);
  }
  const Values lanes = step.run(given, operands[inputs + 2], part(old, 0, states));
  std::size_t lane = 0;
  for (std::size_t i = 0; i < states; ++i)
    next[i] = if_live(step.array_of(lanes, lane, old[i]->shape()[1]), old[i]);
  for (std::size_t i = 0; i < outputs; ++i) {
    const std::size_t last = states + inputs + i;
    emitted.push_back(if_live(step.array_of(lanes, lane, old[last]->shape()[1]), old[last]));
    if (s.outputs[i] == Masked::Held) next[last] = emitted[i];
  }
  const ScanLayout layout{s.steps, s.reverse != s.backward, carries.size(), sequences.size()};
  const Values scanned = scan(layout, carries, sequences, joined(old, now), joined(next, emitted));

  backend::ReferenceResults reference{.written = Values(node.results.size())};
  for (std::size_t i = 0; i < outputs; ++i) {
    reference.results.push_back(transforms::swap_leading(scanned[carries.size() + i]));
    if (s.outputs[i] == Masked::Ignored)
      reference.written[i] = broadcast(mask, node.results[i].shape);
  }
  extend(reference.results, part(scanned, 0, states));
  return reference;
}

}  // namespace tindra::gpu
