// Launches the passes of FlashAttention, and says which attentions they suit.
#include "ir/attention.h"

#include <bit>

#include "backends/gpu/kernels/attention.cuh.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/tiles.h"
#include "core/float16.h"

namespace tindra::gpu {
namespace {

using namespace ir;

constexpr int kThreads = 128, kRows = 64, kWidest = 128;
constexpr int kWidestSplit =
    128;                          // Of both widths together, as registers hold three parts of each.
constexpr int kFewestSplit = 16;  // Fewer queries leave even one warp's rows empty.

enum Pass : std::uint8_t { kOutput, kQueries, kKeys };

// The element of the bias or of flags for `query` and `key`.
std::string over_scores(KernelSource& k, const backend::Task& task, int which) {
  const Type& type = task.node->inputs[which]->type;
  const Shape strides = row_major_strides(type.shape);
  std::string at = "0";
  for (int axis = 0; const char* name : {"batch", "head", "query", "key"}) {
    if (type.shape[axis] > 1)
      at += cat(" + ", name, " * ", axis < 3 ? k.index(strides[axis]) : "1");
    ++axis;
  }
  return cat(k.input(task.operands[which].buffer, type.dtype), "[", at, "]");
}

void add_pass(StageSource& stage, const backend::Task& task, Pass pass,
              const std::vector<int>& results, int means) {
  const Attention a = attention_of(*task.node);
  KernelSource& k = stage.own_kernel(pass == kKeys, kThreads);
  int64_t reach = 0;
  for (const Value& input : task.node->inputs) reach = std::max(reach, input->size());
  k.begin_part(std::max(reach, a.batch * a.queries * a.heads * a.value_width));
  // What a pass does not use still needs a type.
  const auto in = [&](int which, bool is_used = true) {
    return is_used ? k.input(task.operands[which].buffer, task.node->inputs[which]->dtype())
                   : "unused";
  };
  const auto out = [&](int which, bool is_used) {
    return is_used ? k.output(results[which], a.dtype) : "unused";
  };
  const auto statistic = [&](int which) {
    if (pass == kOutput) return k.output(results[which - kAttended], DType::Float32);
    return cat("((f32*)", in(which), ")");
  };
  const bool owns_keys = pass == kKeys, is_split = !is_half(a.dtype);
  // Two parts have more bits than TF32.
  const int64_t parts = !is_split ? 1 : stage.properties().uses_tf32 ? 2 : 3;
  const int64_t blocks = ceil_div(owns_keys ? a.keys : a.queries, kRows);
  // Left to itself, the compiler takes a few registers too many for so many blocks.
  if (a.width + a.value_width <= kWidest)
    k.share_registers_among((is_split ? 2 : 3) + (pass == kOutput));
  const std::string text =
      fill_in(attention_cuh::kText,
              {{"tiles", tile_library(backend::TensorCores::Warp, 8)},
               {"pass", int{pass}},
               {"parts", parts},
               {"T", is_split ? "f32" : "u16"},
               {"H", a.dtype == DType::Float16 ? "f16" : "bf16"},
               {"H2", a.dtype == DType::Float16 ? "f16x2" : "bf16x2"},
               {"widen", is_split ? "" : widening_code(a.dtype)},
               {"width", a.width},
               {"value_width", a.value_width},
               {"heads", k.index(a.heads)},
               {"queries", k.index(a.queries)},
               {"keys", k.index(a.keys)},
               {"blocks", k.index(blocks)},
               {"by_blocks", k.quotient("index", blocks)},
               {"by_heads", k.quotient("matrix", a.heads)},
               {"scale", k.word(std::bit_cast<std::uint32_t>(static_cast<float>(a.scale)))},
               {"is_causal", int{a.is_causal}},
               // Under a mask a query may see nothing, and then weighs even the later keys.
               {"skips", int{a.is_causal && !a.has_mask && !a.has_bias}},
               {"gain", k.word(std::bit_cast<std::uint32_t>(static_cast<float>(a.gain)))},
               {"has_bias", int{a.has_bias}},
               {"has_mask", int{a.has_mask}},
               {"has_dropout", int{a.has_dropout}},
               {"is_kept", a.has_dropout ? over_scores(k, task, kKept) : "true"},
               {"is_seen", a.has_mask ? over_scores(k, task, kSeen) : "true"},
               {"bias", a.has_bias ? over_scores(k, task, kBias) : "0.0f"},
               {"own_x", in(owns_keys ? kKey : kQuery)},
               {"own_y", in(owns_keys ? kValue : kAttentionCotangent, pass != kOutput)},
               {"other_x", in(owns_keys ? kQuery : kKey)},
               {"other_y", in(owns_keys ? kAttentionCotangent : kValue)},
               {"output", in(kAttended, pass == kQueries)},
               {"tops", statistic(kTopScores)},
               {"totals", statistic(kTotals)},
               {"means", pass == kOutput ? "by_query" : k.output(means, DType::Float32)},
               {"x_result", out(owns_keys ? kKey : kQuery, pass != kOutput)},
               {"y_result", out(owns_keys ? kValue : 0, pass != kQueries)}});
  const int64_t pitches = round_up(a.width, 16) + round_up(a.value_width, 16) + 16;
  k.end_part("attention", a.batch * a.heads * blocks, kRows * (2 * parts * pitches + 12), text);
  k.describe_part(pass == kOutput ? cat("on tensor cores", parts == 3   ? ", split"
                                                           : parts == 2 ? ", rounded"
                                                                        : "")
                  : owns_keys     ? "for keys and values"
                                  : "for queries",
                  pass != kQueries);
}

void add_attention(StageSource& stage, const backend::Task& task) {
  const Node& node = *task.node;
  std::vector<int> results = task.results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] == backend::kNone) results[i] = stage.scratch(node.results[i].bytes());
  }
  if (node.op == Op::Attention) return add_pass(stage, task, kOutput, results, backend::kNone);
  const int means = stage.scratch(node.inputs[kTotals]->type.bytes());
  for (const Pass pass : {kQueries, kKeys}) add_pass(stage, task, pass, results, means);
}

std::string attention_refusal(const Node& node, const backend::DeviceProperties& properties) {
  const Attention a = attention_of(node);
  const bool is_split =
      a.dtype == DType::Float32 && properties.splits_float32 != backend::TensorCores::None;
  if (!is_split && !(properties.has_tf32 && is_half(a.dtype))) return backend::kNotItsKind;
  if (a.wants_bias) return "the bias needs a gradient";
  if (is_split && a.queries < kFewestSplit) return "there are few queries";
  if (is_split && round_up(a.width, 16) + round_up(a.value_width, 16) > kWidestSplit)
    return cat("in float32 its two widths, in whole 16s, add up to ", kWidestSplit, " at most");
  const bool fits =
      a.width % 8 == 0 && a.value_width % 8 == 0 && std::max(a.width, a.value_width) <= kWidest;
  return fits ? "" : cat("it takes heads whose widths are multiples of 8, up to ", kWidest);
}

}  // namespace

Template fused_attention(Op op, const backend::DeviceProperties& properties) {
  return {
      {.name = "fused attention",
       .op = op,
       .refusal = [properties](const Node& node) { return attention_refusal(node, properties); },
       .takes_16_bits = true,
       .is_checked_at_first_use = op == Op::Attention},
      add_attention};
}

}  // namespace tindra::gpu
