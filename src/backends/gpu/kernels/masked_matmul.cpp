#include "backends/gpu/kernels/masked_matmul.h"

#include "backends/gpu/kernels/masked_matmul.cuh.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "backends/gpu/sweep/masked_steps.cuh.h"
#include "ir/builder.h"
#include "transforms/windows.h"

namespace tindra::gpu {
namespace {

using namespace ir;

struct Skipping {
  Steps steps;
  void describe(Fields& fields) const { fields.number("steps", static_cast<int64_t>(steps)); }
};

backend::ReferenceResults reference_of_masked(const Node& node, const Values& operands) {
  const Value product = matmul(operands[0], operands[1]);
  if (node.as<Skipping>().steps == Steps::Depth) return {{product}, {nullptr}};
  const int64_t chunks = operands[2]->size();
  const Value rows =
      reshape(broadcast(reshape(operands[2], {chunks, 1}), {chunks, kChunk}), {chunks * kChunk, 1});
  return {{product}, {broadcast(slice_axis(rows, 0, 0, node.shape()[1]), node.shape())}};
}

template <auto add_product>
void write_masked(StageSource& stage, const backend::Task& task) {
  TiledProduct product = matmul_product(task);
  const bool of_depth = task.node->as<Skipping>().steps == Steps::Depth;
  const int64_t chunks = task.node->inputs[2]->size();
  const int list = stage.scratch(4 * (2 * chunks + 1));
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(0);
  const std::string listing =
      fill_in(masked_steps_cuh::kListSteps,
              {{"mask", k.input(task.operands[2].buffer, DType::Bool)}, {"threads", k.threads()}});
  k.end_part("list_chunks", 1, 5 * int64_t{k.threads()},
             fill_in(masked_matmul_cuh::kList,
                     {{"chunks", k.word(chunks)},
                      {"chunk", kChunk},
                      {"padding", k.word(chunks * kChunk - (of_depth ? product.k : product.m))},
                      {"list", k.output(list, DType::UInt32)},
                      {"list_steps", listing}}));
  k.describe_part("list the unmasked steps", false);

  product.skips_rows = !of_depth;
  product.skips_depth = of_depth;
  product.live_code = [=](KernelSource& kernel) {
    return fill_in(masked_matmul_cuh::kLive, {{"list", kernel.input(list, DType::UInt32)},
                                              {"chunks", kernel.index(chunks)},
                                              {"chunk", kChunk}});
  };
  backend::Task storing = task;
  storing.epilogue = storing_loop(task.results[0], task.node->dtype(), task.node->size());
  add_product(stage, storing, product);
}

// It keeps the plain product's name, so that the two are switched off together.
Template as_masked(backend::Implementation plain, decltype(Template::write) write) {
  plain.op = Op::MaskedMatmul;
  plain.takes_epilogue = false;
  plain.reference = reference_of_masked;
  return {std::move(plain), write};
}

}  // namespace

Value masked_matmul(const Value& a, const Value& b, const Value& mask, Steps steps) {
  const int64_t chunks = ceil_div(mask->size(), kChunk);
  const Value flags =
      transforms::padded(reshape(mask, {mask->size()}), 0, 0, chunks * kChunk - mask->size());
  const Value any = reshape(reduce(Op::Max, reshape(flags, {chunks, kChunk}), {1}), {1, 1, chunks});
  const Shape shape{a->shape()[0], b->shape()[1]};
  const auto batched = [](const Value& x) { return reshape(x, with_leading(1, x->shape())); };
  return reshape(make_node(Op::MaskedMatmul, {a->dtype(), with_leading(1, shape)},
                           {batched(a), batched(b), any}, Skipping{steps}),
                 shape);
}

Template split_masked_matmul(const backend::DeviceProperties& properties) {
  Template own = split_matmul(properties);
  own.implementation.refusal = [&properties](const Node& node) {
    const bool gains = splits_floats(properties, node.dtype(), node.shape()[1], node.shape()[2],
                                     node.inputs[0]->shape()[2], 1);
    return gains ? "" : backend::kNotItsKind;
  };
  return as_masked(own.implementation, write_masked<add_split_product>);
}

Template tiled_masked_matmul() {
  return as_masked(tiled_matmul().implementation, write_masked<add_tiled_product>);
}

}  // namespace tindra::gpu
