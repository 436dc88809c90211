#include "backends/cpu/bytecode.h"

#include <cstring>
#include <map>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/bytecode_calls.h"
#include "compiler/choose.h"
#include "compiler/index.h"
#include "compiler/repeat.h"
#include "core/vectors.h"
#include "runtime/executable.h"
#include "transforms/plain_loops.h"

namespace tindra::cpu {
namespace {

using namespace ir;

// Where a value is. Its memory may be given to another once no slot has the lease.
struct Slot {
  char* at = nullptr;
  std::shared_ptr<char> lease;
  bool is_constant = false;  // Known as the code is written.
};
using Slots = std::vector<Slot>;

class Memory {
 public:
  char* forever(int64_t bytes) {
    bytes = round_up(bytes, kLine);
    if (bytes > left_ || !next_) {
      left_ = std::max<int64_t>(bytes, 16 << 10);
      next_ = blocks_.emplace_back().reserve(left_);
    }
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

  // The last freed is the likeliest to be in the cache.
  Slot lend(int64_t bytes) {
    std::vector<char*>& free = free_[round_up(bytes, kLine)];
    if (free.empty()) free.push_back(forever(bytes));
    char* at = free.back();
    free.pop_back();
    return {at, std::shared_ptr<char>(at, [&free](char* back) { free.push_back(back); })};
  }

 private:
  static constexpr int64_t kLine = 64;

  std::deque<AlignedMemory> blocks_;
  std::map<int64_t, std::vector<char*>> free_;
  char* next_ = nullptr;
  int64_t left_ = 0;
};

// The offset in elements at which `node` lies, as it is, in its input.
std::optional<int64_t> offset_in_input(const Node& node) {
  if (node.op == Op::Reshape || node.op == Op::Bitcast) return 0;
  if (!is_view(node.op)) return std::nullopt;
  const compiler::View view = coalesce(compiler::view_of(node));
  if (view.shape.empty() || view.strides == Shape{1}) return view.offset;
  return std::nullopt;
}

// What a node is computed from. A product takes strides, so it looks through transposes.
Values sources_of(const Node& node) {
  Values sources = node.inputs;
  if (node.op != Op::Matmul) return sources;
  for (Value& source : sources) {
    while (source->op == Op::Reshape || source->op == Op::Transpose) source = source->inputs[0];
  }
  return sources;
}

std::vector<char*> addresses(const Slots& slots) {
  std::vector<char*> all;
  for (const Slot& slot : slots) all.push_back(slot.at);
  return all;
}

class Writer {
 public:
  explicit Writer(backend::Device& device)
      : device_(device), maker_(*reinterpret_cast<backend::Fault*>(device.fault().pointer())) {}

  Memory& memory() { return memory_; }

  Slots write(Calls& calls, const Graph& graph, const Slots& arguments) {
    const Values results =
        compiler::choose_implementations(transforms::with_plain_loops(graph.results), device_)
            .results;
    const Values order = topological_order(results);
    NodeMap<int> uses;
    for (const Value& result : results) ++uses[result.get()];
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      if (!uses.contains(node->get())) continue;
      for (const Value& source : sources_of(**node)) ++uses[source.get()];
    }

    NodeMap<Slots> slots;
    for (std::size_t i = 0; i < arguments.size(); ++i)
      slots[graph.parameters[i].get()] = {arguments[i]};
    for (const Value& node : order) {
      if (node->op == Op::Parameter || !uses.contains(node.get())) continue;
      const Values sources = sources_of(*node);
      Slots in;
      for (const Value& source : sources)
        in.push_back(slots.at(source.get())[node->op == Op::Get ? node->as<Pick>().result : 0]);
      slots[node.get()] = write_node(calls, node, in);
      for (const Value& source : sources) {
        if (--uses[source.get()] == 0) slots.erase(source.get());
      }
    }
    Slots out;
    for (const Value& result : results) out.push_back(slots.at(result.get())[0]);
    return out;
  }

 private:
  Slots write_node(Calls& calls, const Value& node, const Slots& in) {
    if (node->op == Op::Get) return in;
    if (node->op == Op::Repeat) return write_loop(calls, *node, in);
    if (node->op == Op::WriteRow) {
      calls.push_back(maker_.any([stack = in[0].at, index = reinterpret_cast<int64_t*>(in[1].at),
                                  row = in[2].at, bytes = node->inputs[2]->type.bytes()] {
        std::memcpy(stack + *index * bytes, row, bytes);
      }));
      return {in[0]};
    }
    if (!has_several_results(node->op) && node->size() == 0) return {memory_.lend(0)};
    if (!CallMaker::knows(*node)) return write_kernel(calls, node, in);
    if (const std::optional<int64_t> offset = offset_in_input(*node)) {
      Slot part = in[0];
      part.at += *offset * itemsize(node->dtype());
      return {part};
    }
    if (node->op == Op::CheckIndex || !std::ranges::all_of(in, &Slot::is_constant)) {
      const Slot out = memory_.lend(node->type.bytes());
      maker_.add(calls, *node, out.at, addresses(in));
      return {out};
    }
    const Slot out{memory_.forever(node->type.bytes()), nullptr, true};
    Calls once;
    maker_.add(once, *node, out.at, addresses(in));
    run_calls(once);
    return {out};
  }

  // A big operation as a program of its own.
  Slots write_kernel(Calls& calls, const Value& node, const Slots& in) {
    const Values sources = sources_of(*node);
    Graph graph{parameters_like(sources), {}};
    Values operands;
    for (std::size_t i = 0; i < sources.size(); ++i)
      extend(operands, substitute({node->inputs[i]}, {sources[i]}, {graph.parameters[i]}));
    const Value alone = with_inputs(*node, operands);
    graph.results = has_several_results(node->op) ? results_of(alone) : Values{alone};
    runtime::Executable& program = programs_.emplace_back(graph, compiler::Updates{}, device_);
    program.load();

    Slots out;
    for (const Value& result : graph.results) out.push_back(memory_.lend(result->type.bytes()));
    const Slot arena = memory_.lend(program.arena_bytes());
    std::vector<backend::Address> external;
    for (const Slot& slot : joined(in, out)) external.push_back({slot.at, 0});
    const backend::Address scratch{arena.at, 0};
    calls.push_back(maker_.any([&program, buffers = program.bind(external, scratch), scratch] {
      program.launch(buffers, scratch);
    }));
    return out;
  }

  Slots write_loop(Calls& calls, const Node& loop, Slots arguments) {
    const auto& layout = loop.as<RepeatLayout>();
    const std::size_t carries = layout.carries;
    Slots out;
    for (const Type& type : loop.results) {
      const std::size_t i = out.size();
      out.push_back(memory_.lend(type.bytes()));
      if (i < carries) calls.push_back(CallMaker::copy(out[i].at, arguments[i].at, type));
      (i < carries ? arguments[i] : arguments.emplace_back()) = out[i];
    }
    Calls iteration;
    Slots next = write(iteration, *loop.body, arguments);
    // A new carry that is part of an old one must be saved before any is overwritten.
    for (std::size_t i = 0; i < carries; ++i) {
      if (next[i].at == out[i].at || std::ranges::count(out, next[i].lease, &Slot::lease) == 0)
        continue;
      const Slot saved = memory_.lend(loop.results[i].bytes());
      iteration.push_back(CallMaker::copy(saved.at, next[i].at, loop.results[i]));
      next[i] = saved;
    }
    for (std::size_t i = 0; i < carries; ++i) {
      if (next[i].at != out[i].at)
        iteration.push_back(CallMaker::copy(out[i].at, next[i].at, loop.results[i]));
    }
    calls.push_back(maker_.any([layout, iteration = std::move(iteration), flags = out[0].at,
                                count = loop.results[0].size()] {
      const bool is_bounded = layout.iterations != RepeatLayout::kUnbounded;
      for (int64_t i = 0; i != layout.iterations; ++i) {
        if (layout.stops && std::count(flags, flags + count, 0) == count) break;
        if (!is_bounded && i == transforms::kMostWholeIterations) throw EndlessLoop();
        run_calls(iteration);
      }
    }));
    return out;
  }

  backend::Device& device_;
  Memory memory_;
  CallMaker maker_;
  std::deque<runtime::Executable> programs_;
};

}  // namespace

struct Bytecode::State {
  explicit State(backend::Device& device) : writer(device) {}

  Writer writer;
  Calls calls;
  Slots arguments, results;
};

Bytecode::Bytecode(const Graph& graph, std::span<const char* const> constants,
                   backend::Device& device)
    : state_(std::make_unique<State>(device)) {
  Slots& arguments = state_->arguments;
  for (std::size_t i = 0; i + constants.size() < graph.parameters.size(); ++i)
    arguments.push_back({state_->writer.memory().forever(graph.parameters[i]->type.bytes())});
  for (const char* constant : constants)
    arguments.push_back({const_cast<char*>(constant), nullptr, true});
  state_->results = state_->writer.write(state_->calls, graph, arguments);
}

Bytecode::~Bytecode() = default;

char* Bytecode::argument(std::size_t number) const { return state_->arguments[number].at; }
const char* Bytecode::result(std::size_t number) const { return state_->results[number].at; }
void Bytecode::run() const { run_calls(state_->calls); }

}  // namespace tindra::cpu
