// The graph goes through the usual compiler, for a device whose launches cost only a barrier.
// Extents are literals here: the code is for one model, and its speed is all latency.
#include "backends/gpu/codegen/block_code.h"

#include <bit>

#include "backends/gpu/codegen/block_code.cuh.h"
#include "backends/gpu/codegen/loop_code.h"
#include "backends/gpu/kernels/linalg.h"
#include "backends/gpu/kernels/sizes.h"
#include "compiler/memory_plan.h"
#include "compiler/repeat.h"
#include "core/vectors.h"
#include "transforms/plain_loops.h"

namespace tindra::gpu {
namespace {

using backend::Task;
using ir::Op;

// What the compiler plans for. It runs nothing.
class Block : public backend::Device {
 public:
  explicit Block(backend::DeviceProperties properties, int threads)
      : properties_(std::move(properties)) {
    properties_.launch_cost = int64_t{32} * threads;
    for (const Op op : {Op::Cholesky, Op::TriangularSolve, Op::Lu}) {
      if (has_linalg_block_code(op)) implementations_.push_back({.name = "block", .op = op});
    }
  }

  [[nodiscard]] const backend::DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] const std::vector<backend::Implementation>& implementations() const override {
    return implementations_;
  }
  backend::Queue& queue() override { refuse(); }
  backend::Address fault() override { refuse(); }
  std::vector<backend::Prepared> prepare(std::span<const Task> /*stage*/,
                                         backend::CompileContext* /*context*/) override {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() { fail<UnsupportedError>("a block runs only inside a kernel"); }

  backend::DeviceProperties properties_;
  std::vector<backend::Implementation> implementations_{
      {.name = "block", .op = Op::Reduce, .takes_epilogue = true},
      {.name = "block", .op = Op::Cumulative},
      {.name = "block", .op = Op::Segment, .takes_epilogue = true}};
};

struct Buffer {
  std::string bytes;
  bool is_shared = false;
};

}  // namespace

// One graph: the outermost, or a loop's body.
class BlockWriter::Scope : public Spelling {
 public:
  // `shared` and `global` are the bytes that the scopes around it use.
  Scope(BlockWriter& writer, const ir::Graph& graph, const compiler::Updates& updates,
        std::vector<Buffer> external, int64_t shared, int64_t global)
      : writer_(writer),
        block_(writer.properties_, writer.threads_),
        plan_(compiler::make_plan({graph.parameters, transforms::with_plain_loops(graph.results)},
                                  updates, block_)),
        buffers_(std::move(external)),
        shared_(shared),
        global_(global) {
    for (backend::Stage& stage : plan_.stages) {
      for (Task& task : stage) give_every_result_room(task);
    }
    const compiler::MemoryPlan memory =
        plan_memory(plan_, std::vector<int64_t>(plan_.stages.size()));
    const bool is_shared = shared_ + memory.bytes <= writer.most_shared_bytes_;
    int64_t& used = is_shared ? shared_ : global_;
    for (std::size_t i = buffers_.size(); i < plan_.bytes.size(); ++i)
      buffers_.push_back(
          {cat(is_shared ? "shared_pool + " : "global_pool + ", used + memory.offsets[i]),
           is_shared});
    used += memory.bytes;
    writer.shared_bytes_ = std::max(writer.shared_bytes_, shared_);
    writer.global_bytes_ = std::max(writer.global_bytes_, global_);
  }

  std::string text() {
    std::string text;
    for (const backend::Stage& stage : plan_.stages) {
      busy_ = 0;
      for (const Task& task : stage) text += code(task);
      text += "BARRIER();\n";
    }
    return text;
  }

  std::string input(int buffer, DType dtype) override { return output(buffer, dtype); }
  std::string output(int buffer, DType dtype) override {
    if (buffer == kFault) return "fault";
    const Buffer& place = buffers_.at(buffer);
    return cat("((", place.is_shared ? "LOCAL " : "GLOBAL ", type_name(dtype), "*)(", place.bytes,
               "))");
  }
  std::string word(std::uint64_t value, bool wide) override {
    return wide ? cat(value, "ul") : cat(static_cast<std::uint32_t>(value), "u");
  }
  std::string index(int64_t value) override { return word(value, false); }
  std::string quotient(const std::string& dividend, int64_t divisor) override {
    return cat("(", dividend, " / ", index(divisor), ")");
  }

 private:
  void give_every_result_room(Task& task) {
    if (!task.node || !ir::is_linalg(task.node->op)) return;
    for (std::size_t i = 0; i < task.results.size(); ++i) {
      if (task.results[i] != backend::kNone) continue;
      task.results[i] = static_cast<int>(plan_.bytes.size());
      plan_.bytes.push_back(task.node->results[i].bytes());
    }
  }

  // What to add to THREAD so that a task of so many threads starts on an idle warp.
  int64_t take_threads(int64_t count) {
    const int64_t threads = writer_.threads_;
    return threads -
           std::exchange(busy_,
                         (busy_ + round_up(count, block_.properties().warp_width)) % threads);
  }

  std::string each(int64_t size, const std::string& body) {
    return fill_in(size <= writer_.threads_ ? block_code_cuh::kOnce : block_code_cuh::kEach,
                   {{"rotation", take_threads(size)},
                    {"threads", writer_.threads_},
                    {"size", size},
                    {"body", body}});
  }

  std::string code(const Task& task) {
    const int64_t reach = std::max(task.loop.reach, task.epilogue ? task.epilogue->reach : 0);
    if (reach > INT32_MAX)
      fail<UnsupportedError>("an array of ", reach, " elements is too large for one block");
    if (!task.node) return each(task.loop.size(), loop_code(*this, task.loop));
    if (task.node->op == Op::Repeat) return repeat(task);
    if (!ir::is_linalg(task.node->op)) return combination(task);
    std::vector<std::string> operands, results;
    for (std::size_t i = 0; i < task.operands.size(); ++i)
      operands.push_back(input(task.operands[i].buffer, task.node->inputs[i]->dtype()));
    for (std::size_t i = 0; i < task.results.size(); ++i) {
      const ir::Type& type = task.node->results.empty() ? task.node->type : task.node->results[i];
      results.push_back(output(task.results[i], type.dtype));
    }
    return cat("{\n", linalg_block_code(*task.node, operands, results, writer_.threads_), "}\n");
  }

  std::string combination(const Task& task) {
    const ir::Node& node = *task.node;
    const DType dtype = node.dtype();
    const Shape& shape = node.inputs[0]->shape();
    const auto combiner = node.as<ir::Combining>().combiner;
    const Blank type{"T", type_name(dtype)}, identity{"identity", identity_code(combiner, dtype)};
    const Blank combine{"combine", primitive_code(combiner, dtype, {"total", "value"})};
    const Blank epilogue{"epilogue", task.epilogue ? loop_code(*this, *task.epilogue) : ""};
    if (node.op == Op::Segment) {
      return each(node.size(),
                  fill_in(block_code_cuh::kSegment,
                          {type,
                           identity,
                           combine,
                           epilogue,
                           {"count", shape[0]},
                           {"width", shape[1]},
                           {"values", input(task.operands[0].buffer, dtype)},
                           {"indices", input(task.operands[1].buffer, DType::Int64)}}));
    }
    const int64_t lines = shape[0] * shape[2];
    const Blank length{"length", shape[1]}, inner{"inner", shape[2]};
    if (node.op == Op::Cumulative) {
      return each(lines, fill_in(block_code_cuh::kCumulative,
                                 {type,
                                  identity,
                                  combine,
                                  length,
                                  inner,
                                  {"in", input(task.operands[0].buffer, dtype)},
                                  {"out", output(task.results[0], dtype)}}));
    }
    const Blank loads{"input", loop_code(*this, task.loop)};
    const auto most =
        static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(writer_.threads_ / lines)));
    const int64_t lanes = std::min(most, power_of_two(shape[1]));
    if (lanes < 2 || shape[1] <= 4)
      return each(lines, fill_in(block_code_cuh::kSerialReduce,
                                 {type, identity, combine, length, inner, loads, epilogue}));
    return fill_in(block_code_cuh::kSharedReduce, {type,
                                                   identity,
                                                   combine,
                                                   length,
                                                   inner,
                                                   loads,
                                                   epilogue,
                                                   {"lines", lines},
                                                   {"lanes", lanes},
                                                   {"threads", writer_.threads_},
                                                   {"rotation", take_threads(lines * lanes)}}) +
           '\n';
  }

  std::string repeat(const Task& task) {
    const ir::Node& node = *task.node;
    const auto [iterations, carries, stops] = node.as<ir::RepeatLayout>();
    std::string text;
    std::vector<Buffer> external;
    compiler::Updates updates;
    external.reserve(node.body->parameters.size());
    for (const backend::Operand& operand : task.operands)
      external.push_back(buffers_[operand.buffer]);
    for (std::size_t i = 0; i < task.results.size(); ++i) {
      updates.parameters.push_back(static_cast<int>(i < carries ? i : external.size()));
      (i < carries ? external[i] : external.emplace_back()) = buffers_[task.results[i]];
      const ir::Type& type = node.results[i];
      if (i >= carries) continue;
      text +=
          each(type.size(), cat(output(task.results[i], type.dtype),
                                "[at] = ", input(task.operands[i].buffer, type.dtype), "[at];"));
    }
    // Every thread must have read the condition before any changes it.
    const std::string head =
        iterations == ir::RepeatLayout::kUnbounded
            ? cat("for (u32 iteration = 0; ", input(task.results[0], DType::Bool),
                  "[0] && !gave_up; ++iteration) {\nBARRIER();\n",
                  "if (iteration == ", transforms::kMostWholeIterations, ") gave_up = true;\n")
        : stops && node.results[0].size() == 1
            ? cat("for (u64 iteration = 0; iteration < ", iterations, " && ",
                  input(task.results[0], DType::Bool), "[0]; ++iteration) {\nBARRIER();\n")
            : cat("_Pragma(\"unroll 1\") for (u32 iteration = 0; iteration < ", iterations,
                  "; ++iteration) {\n");
    return cat(text, "BARRIER();\n", head,
               Scope(writer_, *node.body, updates, std::move(external), shared_, global_).text(),
               "}\n");
  }

  BlockWriter& writer_;
  Block block_;
  compiler::Plan plan_;
  std::vector<Buffer> buffers_;
  int64_t shared_, global_;
  int64_t busy_ = 0;  // The threads that the stage's tasks so far start on.
};

BlockWriter::BlockWriter(const backend::DeviceProperties& properties, int threads,
                         int64_t most_shared_bytes)
    : properties_(properties), threads_(threads), most_shared_bytes_(most_shared_bytes) {}

std::string BlockWriter::write(const ir::Graph& graph, const Places& arguments,
                               const Places& results) {
  std::vector<Buffer> external;
  for (const std::string& place : joined(arguments, results)) external.push_back({place});
  // Reductions have the first word for each thread.
  return cat("{\ntypedef u32 idx;\n",
             Scope(*this, graph, {}, std::move(external), int64_t{8} * threads_, 0).text(), "}\n");
}

}  // namespace tindra::gpu
