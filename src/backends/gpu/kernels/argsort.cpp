// Argsort, as a radix sort of unsigned keys that are ordered as the elements are.
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sort.h"

namespace tindra::gpu {
namespace {

std::string ordered_key(DType dtype, const std::string& x) {
  if (is_floating(dtype))
    return cat("ordered_", type_name(dtype), "(", type_name(dtype), "_bits(", x, "))");
  const std::string key = itemsize(dtype) == 8 ? "u64" : "u32";
  return cat("(", key, ")", x, " - (", key, ")", identity_code(ir::Op::Max, dtype));
}

void add_argsort(StageSource& stage, const backend::Task& task) {
  const ir::Type& x = task.node->inputs[0]->type;
  const int64_t inner = x.shape[2], kept = task.node->shape()[1];
  // Of element `i` of `row`, in an array of (outer, length, inner).
  const auto place = [&](KernelSource& k, int64_t length, const std::string& i) {
    if (inner == 1) return cat("[row * ", k.index(length), " + ", i, "]");
    return fill_in("[row + ($outer * $rest + $i) * $inner]", {{"outer", k.quotient("row", inner)},
                                                              {"rest", k.index(length - 1)},
                                                              {"i", i},
                                                              {"inner", k.index(inner)}});
  };
  const auto key = [&](KernelSource& k) {
    const std::string buffer = k.input(task.operands[0].buffer, x.dtype);
    return ordered_key(x.dtype, buffer + place(k, x.shape[1], "i"));
  };
  const auto store = [&](KernelSource& k, int64_t first) {
    const std::string least = k.word(first), buffer = k.output(task.results[0], DType::Int64);
    return cat("if (to >= ", least, ") ", buffer, place(k, kept, cat("(to - ", least, ")")),
               " = position");
  };
  add_sort(stage, {x.shape[0] * inner, x.shape[1], kept, 8 * static_cast<int>(itemsize(x.dtype)),
                   key, store, true});
}

}  // namespace

Template radix_argsort() {
  const auto refusal = [](const ir::Node& node) {
    return node.inputs[0]->shape()[1] > 1 << 30 ? "it sorts rows of at most 2^30 elements" : "";
  };
  return {{.name = "radix sort", .op = ir::Op::Argsort, .refusal = refusal}, add_argsort};
}

}  // namespace tindra::gpu
