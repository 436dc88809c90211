// One compiled program takes a batch of draws at a time, so the device never holds more.
#include "tindra/mcmc/map_draws.h"

#include <algorithm>

#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/pure_trace.h"
#include "array/watch.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "tindra/distributed.h"
#include "tindra/ops.h"
#include "tindra/random.h"
#include "tindra/transforms.h"

namespace tindra::mcmc {
namespace {

// An array of (chains, draws, ...) in the host's memory, as a row for each draw.
struct DrawRows {
  ir::Type row;
  std::shared_ptr<runtime::Storage> storage;

  [[nodiscard]] char* at(int64_t draw) const {
    return storage->address().pointer() + draw * row.bytes();
  }
};

Shape chains_and_draws(const NamedArrays& draws) {
  if (draws.empty()) fail("map: received no draws, expected at least one array");
  const auto& [first_name, first] = *draws.begin();
  for (const auto& [name, values] : draws) {
    if (values.ndim() < 2)
      fail("map: '", name, "' has shape ", values.shape(), ", expected (chains, draws, ...)");
    if (part(values.shape(), 0, 2) != part(first.shape(), 0, 2)) {
      fail("map: '", name, "' has shape ", values.shape(), ", expected the chains and draws of '",
           first_name, "', which has ", first.shape());
    }
  }
  return part(first.shape(), 0, 2);
}

DrawRows rows_on_host(const Array& x) {
  const Array here = x.to(Device("cpu"));
  evaluate({here});
  const auto lock = lock_engine();
  DrawRows rows{{x.dtype(), part(x.shape(), 2, x.shape().size() - 2)},
                storage_on(detail::Access::id(here.device()), *node_of(here))};
  rows.storage->await_verdict();
  host_context().synchronize();
  return rows;
}

// A longer run, or one of more chains, has the same keys for the draws that it shares.
Array keys_of_draws(std::uint64_t seed, const Shape& leading) {
  const DeviceScope host(Device("cpu"));
  const Array of_chains = random::split(random::key(Array(std::vector{seed}, {})), leading[0]);
  return vmap([&](const Arrays& key) { return Arrays{random::split(key[0], leading[1])}; })(
      {of_chains})[0];
}

// Fusion and reuse keep most values out of memory, so a few of the largest stand for them all.
int64_t batch_within_memory(const ir::Values& results, Device device) {
  constexpr int64_t kLiveAtOnce = 4;
  int64_t largest = 1, returned = 0;
  for (const ir::Value& node : ir::topological_order(results)) {
    if (node->traced) largest = std::max(largest, node->type.bytes());
  }
  for (const ir::Value& result : results) returned += result->type.bytes();
  const int64_t budget =
      device == Device("cpu") ? int64_t{16} << 20 : std::min(int64_t{1} << 30, device.memory() / 8);
  return std::max<int64_t>(budget / (kLiveAtOnce * largest + returned), 1);
}

void fill_rows(const Compiled& batched, const std::vector<DrawRows>& inputs,
               const std::vector<DrawRows>& outputs, int64_t total, int64_t most) {
  // The batches are of one size, so that they share a program. The last overlaps the one before.
  const int64_t batches = (total + most - 1) / most, size = (total + batches - 1) / batches;
  for (int64_t next = 0; next < total; next += size) {
    const int64_t first = std::min(next, total - size);
    Arrays batch;
    for (const DrawRows& rows : inputs)
      batch.emplace_back(rows.at(first), with_leading(size, rows.row.shape), rows.row.dtype);
    const Arrays results = batched(batch);
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i].copy_to(outputs[i].at(first));
  }
}

}  // namespace

NamedArrays map_draws(const DrawFunction& f, const NamedArrays& draws, const MapOptions& options) {
  if (is_tracing() || Watch::is_active())
    fail("map: it cannot be called inside jit, grad or another transform");
  if (options.batch_size.value_or(1) < 1)
    fail("map: received a batch size of ", *options.batch_size, ", expected at least 1");
  const Shape leading = chains_and_draws(draws);
  const distributed::Local local;
  const Device device = options.device ? *options.device : current_device();
  const DeviceScope scope(device);
  const bool is_double = std::ranges::any_of(
      draws, [](const auto& each) { return each.second.dtype() == DType::Float64; });
  const DefaultFloatScope floats(is_double ? DType::Float64 : DType::Float32);

  std::vector<DrawRows> inputs;
  Arrays stand_ins;
  NamedArrays draw;
  const auto add_input = [&](const Array& x) {
    const ir::Type& row = inputs.emplace_back(rows_on_host(x)).row;
    return stand_ins.emplace_back(placeholder(row.shape, row.dtype));
  };
  for (const auto& [name, values] : draws) draw.emplace(name, add_input(values));
  const Array key = add_input(keys_of_draws(options.seed, leading));

  NamedArrays named;
  const ir::Values results = trace_pure("map", [&] {
    named = f(draw, key);
    Arrays flat;
    for (const auto& [name, result] : named) flat.push_back(result);
    return flat;
  });
  std::vector<DrawRows> outputs;
  auto result = results.begin();
  for (auto& [name, all] : named) {
    const ir::Type row = (*result++)->type, type{row.dtype, joined(leading, row.shape)};
    const auto lock = lock_engine();
    outputs.push_back({row, std::make_shared<runtime::Storage>(host_context(), type.bytes())});
    all = array_of(data_node(type, outputs.back().storage, ir::kAnywhere));
  }
  if (element_count(leading) == 0 || results.empty()) return named;

  const Function for_one = [&](const Arrays& values) {
    return arrays_of(ir::substitute(results, nodes_of(stand_ins), nodes_of(values)));
  };
  const int64_t total = element_count(leading);
  fill_rows(jit(vmap(for_one)), inputs, outputs, total,
            std::min(options.batch_size.value_or(batch_within_memory(results, device)), total));
  return named;
}

NamedArrays map_draws(const DrawFunction& f, const Fit& fit, MapOptions options) {
  if (!options.device) options.device = fit.device();
  return map_draws(f, fit.draws(), options);
}

}  // namespace tindra::mcmc
