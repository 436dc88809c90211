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

constexpr int kWidest = 128;
constexpr int kFewestSplit = 16;  // Fewer queries leave even one warp's rows empty.

enum Pass : std::uint8_t { kOutput, kQueries, kKeys };

// Two parts have more bits than TF32.
int64_t parts_of(const Attention& a, const backend::DeviceProperties& properties) {
  return is_half(a.dtype) ? 1 : properties.uses_tf32 ? 2 : 3;
}

struct AttentionTiling {
  int64_t groups, stages, blocks_at_once;
  int64_t shared_bytes = 0;
};

// The first arrangement that the shared memory holds.
std::optional<AttentionTiling> tile_attention(const Attention& a, Pass pass,
                                              const backend::DeviceProperties& properties) {
  const int64_t parts = parts_of(a, properties);
  const int64_t x = ceil_div(a.width, 64), y = ceil_div(a.value_width, 64);
  // A thread needs 32 registers for each panel of sums and of scores, and more for parts.
  const int64_t panels = (pass == kOutput    ? y + 1
                          : pass == kQueries ? x + 2
                                             : x + y + 2) +
                         (parts > 1 ? 2 : 0);
  const int64_t most_groups = panels <= 3 ? 4 : panels == 4 ? 3 : 2;
  // More blocks hide each other's waits better than larger ones do.
  for (AttentionTiling t : std::initializer_list<AttentionTiling>{{1, 2, most_groups},
                                                                  {2, 2, most_groups / 2},
                                                                  {1, 2, 2},
                                                                  {1, 1, 2},
                                                                  {2, 2, 1},
                                                                  {1, 2, 1},
                                                                  {1, 1, 1}}) {
    const int64_t owned = pass == kOutput ? x : x + y;
    t.shared_bytes =
        parts * kPanelBytes * (t.stages * (x + y) + t.groups * owned) + t.stages * kPanelRows * 16;
    // The driver keeps 1 KiB for each block.
    if (t.blocks_at_once * (t.shared_bytes + 1024) <=
        properties.shared_bytes + properties.more_shared_bytes + 1024)
      return t;
  }
  return {};
}

// The element of the bias, the mask or the draws for `query` and `key`.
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

// The buffers of one task's passes.
struct AttentionBuffers {
  std::vector<int> planes;  // For each operand that is multiplied, its 16-bit parts.
  std::vector<int> results;
  int notes = backend::kNone;
};

int split_operand(StageSource& stage, const backend::Task& task, int which, int64_t parts) {
  const int64_t size = task.node->inputs[which]->size();
  const int planes = stage.scratch(2 * parts * size);
  KernelSource& k = stage.own_kernel(0, stage.threads());
  k.begin_part(parts * size);
  const std::string text =
      fill_in(attention_cuh::kSplit,
              {{"tiles", tile_library(stage.properties(), TileLayout::CoreMatrices, 8)},
               {"threads", k.threads()},
               {"parts", parts},
               {"size", k.index(size)},
               {"from", k.input(task.operands[which].buffer, DType::Float32)},
               {"to", k.output(planes, DType::BFloat16)}});
  k.end_part("split", ceil_div(size / 4, k.threads()), 0, text);
  k.describe_part("split an operand", false);
  return planes;
}

void add_pass(StageSource& stage, const backend::Task& task, Pass pass,
              const AttentionBuffers& buffers) {
  const Attention a = attention_of(*task.node);
  const AttentionTiling t = tile_attention(a, pass, stage.properties()).value();
  const int64_t parts = parts_of(a, stage.properties());
  const bool owns_keys = pass == kKeys;
  const DType half = parts > 1 ? DType::BFloat16 : a.dtype;
  KernelSource& k = stage.own_kernel((parts > 1) + owns_keys, static_cast<int>(128 * t.groups));
  k.share_registers_among(static_cast<int>(t.blocks_at_once));
  k.align_shared(kPanelAlignment);
  // A last tile counts up to 128 rows past the end.
  int64_t reach = parts * (a.batch * std::max(a.queries, a.keys) + 128) * a.heads *
                  std::max(a.width, a.value_width);
  for (const Value& input : task.node->inputs) reach = std::max(reach, input->size());
  k.begin_part(reach);
  // What a pass does not use still needs a type.
  const auto in = [&](int which, bool is_used = true) {
    return is_used ? k.input(task.operands[which].buffer, task.node->inputs[which]->dtype())
                   : "unused";
  };
  const auto planes = [&](int which) { return k.input(buffers.planes[which], half); };
  const auto out = [&](int which, bool is_used) {
    return is_used ? k.output(buffers.results[which], a.dtype) : "unused";
  };
  const auto statistic = [&](int which) {
    if (pass == kOutput) return k.output(buffers.results[which - kAttended], DType::Float32);
    return cat("((f32*)", in(which, pass == kQueries), ")");
  };
  const auto bits = [&](double x) {
    return k.word(std::bit_cast<std::uint32_t>(static_cast<float>(x)));
  };
  const int64_t blocks = ceil_div(owns_keys ? a.keys : a.queries, t.groups * kPanelRows);
  const int64_t own_heads = owns_keys ? a.key_heads : a.heads;
  const int64_t query_rows = a.batch * a.queries * a.heads,
                key_rows = a.batch * a.keys * a.key_heads;
  const std::string text = fill_in(
      attention_cuh::kPass,
      {{"tiles", tile_library(stage.properties(), TileLayout::WeighedPanels, kPanelRows, half)},
       {"pass", int{pass}},
       {"parts", parts},
       {"groups", t.groups},
       {"stages", t.stages},
       {"T", type_name(a.dtype)},
       {"widen", widening_code(a.dtype)},
       {"width", a.width},
       {"value_width", a.value_width},
       {"heads", k.index(a.heads)},
       {"key_heads", k.index(a.key_heads)},
       {"sharers", k.index(a.group())},
       {"by_sharers", k.quotient("own_head", a.group())},
       {"queries", k.index(a.queries)},
       {"keys", k.index(a.keys)},
       {"own_rows", k.index(owns_keys ? key_rows : query_rows)},
       {"other_rows", k.index(owns_keys ? query_rows : key_rows)},
       {"blocks", k.index(blocks)},
       {"by_blocks", k.quotient("index", blocks)},
       {"by_heads", k.quotient("matrix", own_heads)},
       {"scale", bits(a.scale)},
       {"is_causal", int{a.is_causal}},
       // Under a mask a query may see nothing, and then weighs even the later keys.
       {"skips", int{a.is_causal && !a.has_mask && !a.has_bias}},
       {"has_bias", int{a.has_bias}},
       {"bias", a.has_bias ? over_scores(k, task, kBias) : "0.0f"},
       {"has_mask", int{a.has_mask}},
       {"is_seen", a.has_mask ? over_scores(k, task, kSeen) : "true"},
       {"has_dropout", int{a.rate > 0}},
       {"gain", bits(a.gain())},
       {"threshold", k.word(a.threshold())},
       {"query_draw", a.rate > 0 ? over_scores(k, task, kQueryDraws) : "0"},
       {"key_draw", a.rate > 0 ? over_scores(k, task, kKeyDraws) : "*(u32*)unused"},
       {"own_x", planes(owns_keys ? kKey : kQuery)},
       {"own_y", planes(pass == kQueries ? kAttentionCotangent : kValue)},
       {"other_x", planes(owns_keys ? kQuery : kKey)},
       {"other_y", planes(owns_keys ? kAttentionCotangent : kValue)},
       {"cotangent", in(kAttentionCotangent, pass == kQueries)},
       {"output", in(kAttended, pass == kQueries)},
       {"tops", statistic(kTopScores)},
       {"totals", statistic(kTotals)},
       {"notes", pass == kOutput ? "unused" : k.output(buffers.notes, DType::Float32)},
       {"x_result", out(owns_keys ? kKey : kQuery, pass != kOutput)},
       {"y_result", out(owns_keys ? kValue : 0, pass != kQueries)}});
  k.end_part("attention", a.batch * own_heads * blocks, t.shared_bytes, text);
  k.describe_part(pass == kOutput ? cat("on tensor cores", parts == 3   ? ", split"
                                                           : parts == 2 ? ", rounded"
                                                                        : "")
                  : owns_keys     ? "for keys and values"
                                  : "for queries",
                  pass != kQueries);
}

void add_attention(StageSource& stage, const backend::Task& task) {
  const Node& node = *task.node;
  AttentionBuffers buffers{std::vector<int>(node.inputs.size()), task.results};
  for (std::size_t i = 0; i < task.results.size(); ++i) {
    if (task.results[i] == backend::kNone)
      buffers.results[i] = stage.scratch(node.results[i].bytes());
  }
  const int64_t parts = parts_of(attention_of(node), stage.properties());
  for (const int which : {kQuery, kKey, kValue, kAttentionCotangent}) {
    if (which < std::ssize(node.inputs))
      buffers.planes[which] =
          parts > 1 ? split_operand(stage, task, which, parts) : task.operands[which].buffer;
  }
  if (node.op == Op::Attention) return add_pass(stage, task, kOutput, buffers);
  buffers.notes = stage.scratch(16 * node.inputs[kTotals]->size());
  for (const Pass pass : {kQueries, kKeys}) add_pass(stage, task, pass, buffers);
}

std::string attention_refusal(const Node& node, const backend::DeviceProperties& properties) {
  const Attention a = attention_of(node);
  const bool is_split =
      a.dtype == DType::Float32 && properties.splits_float32 != backend::TensorCores::None;
  if (!is_split && !(properties.has_tf32 && is_half(a.dtype))) return backend::kNotItsKind;
  if (a.wants_bias) return "the bias needs a gradient";
  if (is_split && a.queries < kFewestSplit) return "there are few queries";
  if (a.width % 8 != 0 || a.value_width % 8 != 0 || std::max(a.width, a.value_width) > kWidest)
    return cat("it takes heads whose widths are multiples of 8, up to ", kWidest);
  return tile_attention(a, kKeys, properties)
             ? ""
             : "its heads are too wide for this card's shared memory";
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
