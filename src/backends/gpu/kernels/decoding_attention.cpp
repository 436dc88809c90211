// Attention of a few queries: how its heads and keys are shared among blocks, and its launches.
#include <bit>

#include "backends/gpu/kernels/decoding_attention.cuh.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/runs.h"
#include "backends/gpu/kernels/sizes.h"
#include "ir/attention.h"

namespace tindra::gpu {
namespace {

using namespace ir;

class DecodingWriter {
 public:
  DecodingWriter(StageSource& stage, const backend::Task& task)
      : stage_(stage), task_(task), a_(attention_of(*task.node)), results_(task.results) {
    int64_t multiple = a_.width | a_.value_width;
    for (const int which : {kQuery, kKey, kValue, kBias, kSeen}) {
      const auto& [buffer, offset, strides] = task.operands[which];
      const Shape& shape = task.node->inputs[which]->shape();
      int64_t end = offset + shape[3];
      for (int axis = 0; axis < 3; ++axis) {
        end += (shape[axis] - 1) * std::abs(strides[axis]);
        if (which <= kValue && shape[axis] > 1) multiple |= strides[axis];
      }
      if (which <= kValue) multiple |= offset;
      reach_ = std::max(reach_, end);
    }
    run_ = Run::longest(a_.dtype, multiple);
    lanes_ = power_of_two(std::max(a_.width, a_.value_width) / run_.length);
    const int64_t multiprocessors = stage.properties().multiprocessors;
    // Heads share their reading, unless there is too little of it to matter.
    const bool is_short = a_.keys <= 256 && rows() <= multiprocessors;
    for (heads_at_once_ = is_short ? 1 : 4; a_.group() % heads_at_once_ != 0;) --heads_at_once_;
    keys_each_ = heads_at_once_ > 2 ? 4 : 8;
    const int64_t tile = stage.threads() / lanes_ * keys_each_;
    const int64_t to_fill = ceil_div(3 * multiprocessors, rows() / heads_at_once_);
    splits_ = a_.keys <= 256 ? 1 : std::min({to_fill, ceil_div(a_.keys, tile), int64_t{64}});
    const Type shares{DType::Float32, {rows(), splits_, a_.value_width + 2}};
    shares_ = stage.scratch(splits_ > 1 ? shares.bytes() : 4);
    reach_ = std::max(reach_, shares.size());
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (results_[i] == backend::kNone) results_[i] = stage.scratch(task.node->results[i].bytes());
    }
  }

  void write() {
    add_parts();
    if (splits_ > 1) add_merge();
  }

 private:
  [[nodiscard]] int64_t rows() const { return a_.batch * a_.queries * a_.heads; }

  // The position in an operand at these coordinates, of which an axis of one element takes none.
  std::string position(KernelSource& k, int which, std::initializer_list<const char*> names) const {
    const backend::Operand& x = task_.operands[which];
    const Shape& shape = task_.node->inputs[which]->shape();
    std::string at = k.index(x.offset);
    for (int axis = 0; const char* name : names) {
      at += cat(" + ", name, " * ", k.index(shape[axis] > 1 ? x.strides[axis] : 0));
      ++axis;
    }
    return cat("(idx)(", at, ")");
  }

  std::string buffer(KernelSource& k, int which) const {
    return k.input(task_.operands[which].buffer, task_.node->inputs[which]->dtype());
  }

  std::string over_scores(KernelSource& k, int which) const {
    return cat(buffer(k, which), "[", position(k, which, {"batch", "head", "query", "key"}), "]");
  }

  std::string store_code(KernelSource& k) const {
    return fill_in(decoding_attention_cuh::kStore,
                   {{"output", k.output(results_[0], a_.dtype)},
                    {"narrow", is_half(a_.dtype) ? cat("narrow_", a_.dtype) : ""},
                    {"value_width", k.index(a_.value_width)},
                    {"heads", k.index(a_.heads)},
                    {"queries", k.index(a_.queries)},
                    {"tops", k.output(results_[1], DType::Float32)},
                    {"totals", k.output(results_[2], DType::Float32)}});
  }

  void add_parts() {
    const int64_t threads = stage_.threads(), tile = threads / lanes_ * keys_each_;
    KernelSource& k = stage_.own_kernel(0, stage_.threads());
    k.begin_part(reach_);
    const auto number = [&](double x) {
      return cat("f32_from_bits(", k.word(std::bit_cast<std::uint32_t>(static_cast<float>(x))),
                 ")");
    };
    const std::string text =
        fill_in(decoding_attention_cuh::kPart,
                {{"threads", threads},
                 {"run", run_.length},
                 {"lanes", lanes_},
                 {"heads_at_once", heads_at_once_},
                 {"keys_each", keys_each_},
                 {"E", type_name(a_.dtype)},
                 {"Run", run_.type()},
                 {"element", run_.element("run", "c")},
                 {"keys", k.word(a_.keys)},
                 {"splits", k.word(splits_)},
                 {"by_splits", k.quotient("index", splits_)},
                 {"heads", k.index(a_.heads)},
                 {"by_heads", k.quotient("first_row", a_.heads)},
                 {"queries", k.index(a_.queries)},
                 {"by_queries", k.quotient("both", a_.queries)},
                 {"by_group", k.quotient("first_head", a_.group())},
                 {"width", k.word(a_.width)},
                 {"value_width", k.word(a_.value_width)},
                 {"query_start",
                  cat(buffer(k, kQuery), " + ", position(k, kQuery, {"batch", "query", "head"}))},
                 {"key_buffer", buffer(k, kKey)},
                 {"value_buffer", buffer(k, kValue)},
                 {"key_start", position(k, kKey, {"batch", "0", "key_head"})},
                 {"value_start", position(k, kValue, {"batch", "0", "key_head"})},
                 {"key_step", k.index(task_.operands[kKey].strides[1])},
                 {"value_step", k.index(task_.operands[kValue].strides[1])},
                 {"await", k.await_earlier_kernels()},
                 {"is_causal", k.word(a_.is_causal)},
                 {"is_seen", a_.has_mask ? over_scores(k, kSeen) : "true"},
                 {"has_bias", int{a_.has_bias}},
                 {"bias", a_.has_bias ? over_scores(k, kBias) : "0"},
                 {"scale", number(a_.scale)},
                 {"masked", number(kMaskedScore)},
                 {"shares", k.output(shares_, DType::Float32)},
                 {"store", store_code(k)}});
    const int64_t room = threads * std::max(heads_at_once_ * keys_each_, run_.length);
    k.end_part("decoding", rows() / heads_at_once_ * splits_,
               4 * (4 + heads_at_once_ * tile + room), text);
    k.describe_part(splits_ > 1 ? cat("keys cut in ", splits_) : "in one pass", splits_ == 1);
  }

  void add_merge() {
    KernelSource& k = stage_.shared_kernel(1);
    k.begin_part(reach_);
    const int64_t size = rows() * a_.value_width;
    k.end_part(
        "merge", ceil_div(size, k.threads()), 0,
        fill_in(decoding_attention_cuh::kMerge, {{"threads", k.threads()},
                                                 {"size", k.index(size)},
                                                 {"value_width", k.index(a_.value_width)},
                                                 {"by_width", k.quotient("at", a_.value_width)},
                                                 {"heads", k.index(a_.heads)},
                                                 {"by_heads", k.quotient("row", a_.heads)},
                                                 {"queries", k.index(a_.queries)},
                                                 {"by_queries", k.quotient("both", a_.queries)},
                                                 {"splits", k.word(splits_)},
                                                 {"shares", k.input(shares_, DType::Float32)},
                                                 {"store", store_code(k)}}));
    k.describe_part(cat("merge of ", splits_, " parts"));
  }

  StageSource& stage_;
  const backend::Task& task_;
  Attention a_;
  std::vector<int> results_;
  Run run_{};
  int64_t lanes_ = 0, heads_at_once_ = 0, keys_each_ = 0, splits_ = 0, reach_ = 0;
  int shares_ = backend::kNone;
};

}  // namespace

Template decoding_attention(const backend::DeviceProperties& properties) {
  const auto refusal = [widest = std::min(256, properties.max_block_threads)](const Node& node) {
    const Attention a = attention_of(node);
    const bool suits = a.queries <= 4 && a.rate == 0 && working_type(a.dtype) == DType::Float32 &&
                       std::max(a.width, a.value_width) <= widest && a.keys <= 1 << 30;
    return suits ? "" : backend::kNotItsKind;
  };
  return {
      {.name = "attention by parts of the keys",
       .op = Op::Attention,
       .refusal = refusal,
       .takes_strides = true,
       .takes_16_bits = true,
       .is_checked_at_first_use = true},
      [](StageSource& stage, const backend::Task& task) { DecodingWriter(stage, task).write(); }};
}

}  // namespace tindra::gpu
