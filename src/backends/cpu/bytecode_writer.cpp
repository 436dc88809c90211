#include "backends/cpu/bytecode_writer.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/bytecode.h"
#include "compiler/choose.h"
#include "compiler/index.h"
#include "core/float16.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/plain_loops.h"

namespace tindra::cpu {
namespace {

using namespace ir;

// The offset in elements at which `node` lies, as it is, in its input.
std::optional<int64_t> offset_in_input(const Node& node) {
  if (node.op == Op::Bitcast) return 0;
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

bool overlap(const Slot& a, const Slot& b) { return a.far ? a.far == b.far : a.lease == b.lease; }

}  // namespace

BytecodeWriter::BytecodeWriter(backend::Device& device, int64_t most)
    : device_(device),
      most_(most),
      maker_(*reinterpret_cast<backend::Fault*>(device.fault().pointer())) {}

Slots BytecodeWriter::write(Calls& calls, const Graph& graph, const Slots& arguments) {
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
    if (node->op == Op::Scatter || node->op == Op::WriteRow) {
      const auto is_needed = [&](const auto& each) {
        const int others = uses[each.first] - (each.first == sources[0].get() ? 1 : 0);
        return others > 0 &&
               std::ranges::any_of(each.second, [&](const Slot& x) { return overlap(in[0], x); });
      };
      const bool is_last_use =
          node->op == Op::WriteRow || (in[0].is_own && std::ranges::none_of(slots, is_needed));
      slots[node.get()] = {write_update(calls, *node, in, is_last_use)};
    } else {
      slots[node.get()] = write_node(calls, node, in);
    }
    if (gave_up_) return {};
    for (const Value& source : sources) {
      if (--uses[source.get()] == 0) slots.erase(source.get());
    }
  }
  Slots out;
  for (const Value& result : results) out.push_back(slots.at(result.get())[0]);
  return out;
}

Slots BytecodeWriter::write_node(Calls& calls, const Value& node, const Slots& in) {
  if (node->op == Op::Get) return in;
  const bool is_far = std::ranges::any_of(in, [](const Slot& x) { return x.far != nullptr; });
  if (node->op == Op::Reshape) return in;
  const auto is_narrow = [](const Value& x) { return is_half(x->dtype()); };
  gave_up_ =
      most_ != INT64_MAX && (has_several_results(node->op) || node->size() > most_ ||
                             is_narrow(node) || std::ranges::any_of(node->inputs, is_narrow) ||
                             (is_far && (node->op != Op::Gather || in[1].far)));
  if (gave_up_) return {};
  if (node->op == Op::Repeat) return write_loop(calls, *node, in);
  if (!has_several_results(node->op) && node->size() == 0) return {memory_.lend(0)};
  if (is_far) {
    const Slot out = memory_.lend(node->type.bytes());
    calls.push_back(maker_.gather(*node, out.at, in[0].far, in[1].at));
    return {out};
  }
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

Slot BytecodeWriter::write_update(Calls& calls, const Node& node, const Slots& in,
                                  bool is_last_use) {
  gave_up_ = in[1].far || in[2].far || (!is_last_use && node.size() > most_);
  if (gave_up_) return {};
  const Slot out = is_last_use ? in[0] : memory_.lend(node.type.bytes());
  if (!is_last_use) calls.push_back(CallMaker::copy(out.at, in[0].at, node.type));
  if (node.op == Op::Scatter) {
    calls.push_back(maker_.scatter(node, base_of(out), in[1].at, in[2].at));
    return out;
  }
  calls.push_back(maker_.any([stack = base_of(out), index = reinterpret_cast<int64_t*>(in[1].at),
                              row = in[2].at, bytes = node.inputs[2]->type.bytes()] {
    std::memcpy(*stack + *index * bytes, row, bytes);
  }));
  return out;
}

// A big operation as a program of its own.
Slots BytecodeWriter::write_kernel(Calls& calls, const Value& node, const Slots& in) {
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

Calls BytecodeWriter::write_iteration(const Node& loop, Slots arguments) {
  const std::size_t carries = loop.as<RepeatLayout>().carries;
  const Slots out = part(arguments, 0, carries);
  for (std::size_t i = carries; i < arguments.size(); ++i) arguments[i].is_own = false;
  Calls iteration;
  Slots next = write(iteration, *loop.body, arguments);
  if (gave_up_) return {};
  // A new carry that is part of an old one must be saved before any is overwritten.
  for (std::size_t i = 0; i < carries; ++i) {
    gave_up_ |= next[i].far != out[i].far;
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
  return iteration;
}

Slots BytecodeWriter::write_loop(Calls& calls, const Node& loop, Slots arguments) {
  const auto& layout = loop.as<RepeatLayout>();
  const std::size_t carries = layout.carries;
  Slots out;
  for (const Type& type : loop.results) {
    const std::size_t i = out.size();
    out.push_back(memory_.lend(type.bytes()));
    if (i < carries) calls.push_back(CallMaker::copy(out[i].at, arguments[i].at, type));
    (i < carries ? arguments[i] : arguments.emplace_back()) = out[i];
  }
  calls.push_back(maker_.any([layout, iteration = write_iteration(loop, std::move(arguments)),
                              flags = out[0].at, count = loop.results[0].size()] {
    const bool is_bounded = layout.iterations != RepeatLayout::kUnbounded;
    for (int64_t i = 0; i != layout.iterations; ++i) {
      if (layout.stops && std::count(flags, flags + count, 0) == count) break;
      if (!is_bounded && i == transforms::kMostWholeIterations) throw EndlessLoop();
      run_calls(iteration);
    }
  }));
  return out;
}

}  // namespace tindra::cpu
