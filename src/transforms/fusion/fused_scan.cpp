#include "transforms/fusion/fused_scan.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "transforms/fusion/cycles.h"
#include "transforms/fusion/split_loop.h"
#include "transforms/fusion/wide_loop.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// Fusing keeps values for all iterations that the loop kept for one, perhaps to save that very
// memory. Past this many bytes, and this many times its own inputs and outputs, it goes in chunks.
constexpr int64_t kMostStackedBytes = 256 << 20;
constexpr int64_t kMostGrowth = 8;

struct ScanParts {
  ScanLayout layout;
  Values carries, inputs;
  const Values &parameters, &results;
  bool only_hoists = false;  // Whether its cycles stay plain loops.

  [[nodiscard]] Iteration iteration() const {
    return {layout, carries, inputs, parameters, results};
  }
};

bool convolves(const Node& node) { return node.op == Op::Convolution; }

// Whether some carry goes through such a node on its way to the next iteration, as it does through
// a product in a recurrent layer.
bool state_goes_through(const ScanParts& loop, bool (*is_such)(const Node&)) {
  std::unordered_set<const Node*> carried;
  std::uint64_t oldest = UINT64_MAX;
  for (const Value& carry : part(loop.parameters, 0, loop.carries.size())) {
    carried.insert(carry.get());
    oldest = std::min(oldest, carry->serial);
  }
  const auto is_older = [&](const Node& node) { return node.serial < oldest; };
  for (const Value& node :
       topological_order(part(loop.results, 0, loop.carries.size()), is_older)) {
    if (std::ranges::none_of(node->inputs,
                             [&](const Value& x) { return carried.contains(x.get()); }))
      continue;
    if (is_such(*node)) return true;
    carried.insert(node.get());
  }
  return false;
}

// A loop with no product is fused only if it looks like a layer: a batch of states that is fed as
// much as it holds. Any other is more likely an iteration that is best left as it is.
bool is_elementwise_layer(const Iteration& iteration) {
  int64_t fed = 0, held = 0;
  for (const Value& node : iteration.order) {
    if (!iteration.carries_in(node) && (node->op == Op::Parameter || node->op == Op::Matmul))
      fed += node->size();
  }
  for (const Value& carry : iteration.carries) {
    if (carry->shape().size() != 2) return false;
    held += carry->size();
  }
  return held <= 8 * fed;
}

struct Fused {
  Values results;
  int64_t stacked_bytes;  // For each iteration.
};

Fused fuse(const ScanParts& loop) {
  const Iteration iteration = loop.iteration();
  const auto split = [&](const std::vector<Cycle>& cycles) {
    Iteration own = iteration;
    Values results = loop.only_hoists ? hoist_from_loop(own, cycles, loop.layout.why_unfused)
                                      : split_loop(own, cycles);
    return Fused{std::move(results), own.stacked_bytes};
  };
  const std::vector<Cycle> cycles = find_cycles(iteration);
  if (loop.only_hoists) return split(cycles);
  const std::vector<Cycle> masked = with_masks(iteration, cycles);
  try {
    if (!masked.empty()) return split(masked);
  } catch (const Unfusable&) {
    return split(cycles);
  }
  return split(cycles);
}

// A plain loop over fused chunks of `length` turns, and then the iterations that are left.
Values fuse_in_chunks(const ScanParts& loop, int64_t length) {
  const bool reverse = loop.layout.reverse;
  const int64_t chunks = loop.layout.length / length, rest = loop.layout.length % length;
  ScanParts chunk = loop, last = loop;
  chunk.layout.length = length;
  chunk.carries = parameters_like(loop.carries);
  Values inputs;
  for (std::size_t i = 0; i < loop.inputs.size(); ++i) {
    const Value& x = loop.inputs[i];
    chunk.inputs[i] = parameter({x->dtype(), with_leading(length, without_leading(x->shape()))});
    inputs.push_back(reshape(slice_axis(x, 0, reverse ? rest : 0, chunks * length),
                             with_leading(chunks, chunk.inputs[i]->shape())));
    if (rest > 0) last.inputs[i] = slice_axis(x, 0, reverse ? 0 : chunks * length, rest);
  }
  Values results = scan({chunks, reverse}, loop.carries, inputs,
                        joined(chunk.carries, chunk.inputs), fuse(chunk).results);
  for (std::size_t i = loop.carries.size(); i < results.size(); ++i)
    results[i] = reshape(results[i], with_leading(chunks * length, loop.results[i]->shape()));
  if (rest == 0) return results;

  last.layout.length = rest;
  last.carries = part(results, 0, loop.carries.size());
  Values all = fuse(last).results;
  for (std::size_t i = loop.carries.size(); i < all.size(); ++i)
    all[i] = concat(reverse ? Values{all[i], results[i]} : Values{results[i], all[i]}, 0);
  return all;
}

Values fuse_within_memory(const ScanParts& loop) {
  const auto [results, stacked] = fuse(loop);
  int64_t own = 0;
  for (const Value& x :
       joined(part(loop.parameters, loop.carries.size()), part(loop.results, loop.carries.size())))
    own += x->type.bytes();
  if (stacked <= kMostGrowth * own || stacked <= kMostStackedBytes / loop.layout.length)
    return results;
  const int64_t length = kMostStackedBytes / 2 / stacked;
  if (length < 2) throw Unfusable{"each step computes too much to keep for several"};
  return fuse_in_chunks(loop, length);
}

// A fused recurrence keeps its state in float32, and rounds only what it gives out.
Values fuse_widened(const ScanParts& loop) {
  const std::optional<WideLoop> body = widen_loop(loop.parameters, loop.results);
  if (!body) throw Unfusable{"it needs its 16-bit floats as they are"};
  ScanParts wide{loop.layout, loop.carries, loop.inputs, body->parameters, body->results};
  for (Value& x : wide.carries) x = widened(x);
  for (Value& x : wide.inputs) x = widened(x);
  Values results = fuse_within_memory(wide);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = cast(results[i], loop.results[i]->dtype());
  return results;
}

// A loop that cannot be fused may still have the products of its inputs taken out, as those of a
// ConvLSTM are. Its derivative then need not compute them again.
std::optional<Values> hoist_products(const ScanParts& loop) {
  const Iteration iteration = loop.iteration();
  if (std::ranges::none_of(iteration.order, [&](const Value& node) {
        return (holds_product(*node) || convolves(*node)) && !iteration.carries_in(node);
      }))
    return {};
  try {
    return fuse_within_memory(loop);
  } catch (const Unfusable&) {
    return {};
  }
}

}  // namespace

Values fused_scan(const ScanLayout& layout, const Values& carries, const Values& inputs,
                  const Values& parameters, const Values& results) {
  const ScanParts loop{layout, carries, inputs, parameters, results};
  ScanLayout plain = layout;
  const bool is_empty = layout.length == 0 || carries.empty() ||
                        std::ranges::any_of(carries, [](const Value& x) { return x->size() == 0; });
  const bool has_products = !is_empty && state_goes_through(loop, holds_product);
  try {
    if (carries.size() > kMostCarries)
      throw Unfusable{cat("it has more than ", kMostCarries, " states")};
    if (holds_16_bits(parameters, results)) {
      if (has_products) return fuse_widened(loop);
    } else if (has_products || (!is_empty && is_elementwise_layer(loop.iteration()))) {
      return fuse_within_memory(loop);
    }
  } catch (const Unfusable& error) {
    if (has_products) plain.why_unfused = error.why;
  }
  const bool is_layer = has_products || (!is_empty && state_goes_through(loop, convolves));
  if (is_layer && carries.size() <= kMostCarries) {
    if (auto hoisted = hoist_products({plain, carries, inputs, parameters, results, true}))
      return *hoisted;
  }
  return scan(plain, carries, inputs, parameters, results);
}

}  // namespace tindra::transforms
