#include "runtime/explain.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "compiler/repeat.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "ir/convolution.h"
#include "ir/recurrence.h"

namespace tindra::runtime {
namespace {

using backend::Instruction;
using backend::Loop;
using backend::Task;
using ir::Op;
using Launch = Executable::Launch;

std::string counted(int64_t count, std::string_view one, std::string_view ending = "s") {
  return cat(count, ' ', one, count == 1 ? "" : ending);
}

std::string operations(const Loop& loop) {
  constexpr std::size_t kMost = 6;
  std::vector<std::string_view> names;
  for (const Instruction& instruction : loop.instructions) {
    if (instruction.kind == Instruction::Kind::Compute) {
      position_of(names, ir::op_name(instruction.op));
    } else if (instruction.access.dynamic != backend::kNone) {
      position_of(names, ir::op_name(Op::Gather));
    }
  }
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), kMost); ++i)
    text += cat(i ? " " : "", names[i]);
  return names.size() > kMost ? text + " ..." : text;
}

std::string matrix(const Task& task, int which) {
  const Shape& shape = task.node->inputs[which]->shape();
  const bool is_transposed = shape[2] > 1 && task.operands[which].strides[2] != 1;
  const Shape stored = is_transposed ? Shape{shape[2], shape[1]} : Shape{shape[1], shape[2]};
  return cat(shape[0] == 1 ? stored : with_leading(shape[0], stored), is_transposed ? ".T" : "");
}

std::string big_operation(const Task& task) {
  const ir::Node& node = *task.node;
  const auto combiner = [&] {
    const auto op = node.as<ir::Combining>().combiner;
    return op == Op::Add ? "sum" : op == Op::Mul ? "product" : ir::op_name(op);
  };
  switch (node.op) {
    case Op::MaskedMatmul:
    case Op::Matmul: return cat("matmul ", node.dtype(), matrix(task, 0), " @ ", matrix(task, 1));
    case Op::BiasedMatmul:
      return cat("matmul ", node.dtype(), matrix(task, 0), " @ ", matrix(task, 1), " + bias");
    case Op::PackedMatmul:
      return cat("matmul ", node.inputs[0]->dtype(), matrix(task, 0), " @ packed ",
                 node.inputs[1]->dtype(), matrix(task, 1));
    case Op::Convolution: {
      constexpr std::array kKinds{"convolution", "transposed convolution", "filter gradient"};
      return cat(kKinds.at(static_cast<std::size_t>(node.as<ir::Convolution>().gives)), " of ",
                 node.inputs[0]->type, " and ", node.inputs[1]->shape());
    }
    case Op::Callback: return "callback to the host, which waits for the device";
    case Op::StartSum: return cat("start of a sum across ranks of ", node.results[0]);
    case Op::AwaitSum: return cat("wait for a sum across ranks of ", node.results[0]);
    case Op::Reduce: {
      const std::string fused = operations(task.loop);
      return cat(combiner(), " along axis 1 of ", node.inputs[0]->type,
                 fused.empty() ? "" : cat(" [", fused, ']'));
    }
    case Op::Cumulative: return cat("running ", combiner(), " along axis 1 of ", node.type);
    case Op::Segment:
      return cat("segment ", combiner(), " of ", node.inputs[0]->type, " into ", node.shape());
    case Op::Repeat:
      if (node.as<ir::RepeatLayout>().iterations == ir::RepeatLayout::kUnbounded)
        return "loop while a condition holds";
      return cat("loop of ", node.as<ir::RepeatLayout>().stops ? "at most " : "",
                 counted(node.as<ir::RepeatLayout>().iterations, "iteration"));
    case Op::Sweep: return "sweep";
    case Op::ForwardSweep:
    case Op::BackwardSweep: {
      const ir::RecurrenceLayout s = ir::recurrence_layout(node);
      return cat(node.op == Op::ForwardSweep ? "forward" : "backward", " sweep of ",
                 counted(s.units, "unit"), " over ", counted(s.batch, "row"), " of ",
                 counted(s.steps, "step"), s.reverse ? ", reversed" : "");
    }
    default: return cat(ir::op_name(node.op), " of ", node.inputs[0]->type);
  }
}

void list_launches(const Executable& executable, const std::string& indent, std::string& text) {
  for (const Launch& launch : executable.launch_list()) {
    std::string margin = launch.body ? "" : cat(launch.number);
    margin.insert(0, 5 - std::min<std::size_t>(margin.size(), 5), ' ');
    for (const backend::Part& part : launch.parts) {
      text += cat(margin, "  ", indent, part_name(part), '\n');
      margin = "    +";
    }
    if (launch.body) {
      list_launches(*launch.body, indent + "  | ", text);
    } else if (!launch.detail.empty()) {
      text += cat("       ", indent, "  (", launch.detail, ")\n");
    }
  }
}

// Returns whether there is a loop.
bool gather_notes(const Executable& executable, std::vector<std::string>& notes) {
  bool has_loop = false;
  for (const std::string& note : executable.notes()) position_of(notes, note);
  for (const Launch& launch : executable.launch_list()) {
    if (!launch.body) continue;
    has_loop = true;
    gather_notes(*launch.body, notes);
  }
  return has_loop;
}

// A note is a choice and then its reasons, each after a semicolon.
std::string list_notes(const std::vector<std::string>& notes) {
  std::string text;
  for (std::string note : notes) {
    for (std::size_t at = 0; (at = note.find("; ", at)) != note.npos;)
      note.replace(at, 2, "\n      ");
    text += cat("  ", note, '\n');
  }
  return text;
}

}  // namespace

std::string part_name(const backend::Part& part) {
  const Task& task = *part.task;
  std::string text;
  if (task.node) {
    text = big_operation(task);
  } else {
    const std::string fused = operations(task.loop);
    const DType dtype = task.loop.instructions[task.loop.stores.at(0).value].dtype;
    text = cat(fused.empty() ? "copy" : cat('[', fused, ']'), " to ", dtype, task.loop.extents);
    if (task.loop.stores.back().condition != backend::kNone) text += ", scattered";
  }
  if (!part.method.empty()) text += cat(": ", part.method);
  if (task.epilogue && part.is_last) {
    if (const std::string fused = operations(*task.epilogue); !fused.empty())
      text += cat(", then [", fused, ']');
  }
  return text;
}

std::string launch_name(const Launch& launch) {
  constexpr std::size_t kLong = 100;
  std::string text;
  for (std::size_t i = 0; i < launch.parts.size(); ++i) {
    if (text.size() > kLong) return cat(text, " + ", launch.parts.size() - i, " more");
    text += cat(i ? " + " : "", part_name(launch.parts[i]));
  }
  return text;
}

bool prints_explanations() {
  if (const auto* world = distributed::process_world(); world && world->rank() != 0) return false;
  const char* setting = std::getenv("TINDRA_EXPLAIN");
  return setting && *setting && std::string_view(setting) != "0";
}

Explanation explain(const std::string& title, const Executable& executable,
                    const ExternalBytes& bytes) {
  int64_t peak = 0;
  std::string memory;
  for (const auto& [name, size] : {std::pair{"arguments", bytes.arguments},
                                   {"variables", bytes.variables},
                                   {"constants", bytes.constants},
                                   {"results", bytes.results},
                                   {"temporaries", executable.arena_bytes()}}) {
    peak += size;
    if (size == 0) continue;
    memory += cat("  ", name, std::string(13 - std::string_view(name).size(), ' '),
                  format_bytes(static_cast<double>(size)), '\n');
  }
  std::vector<std::string> notes;
  const bool has_loop = gather_notes(executable, notes);
  std::string kernels;
  list_launches(executable, "", kernels);

  Explanation result{.headline = cat(title, ": ", counted(executable.launches(), "launch", "es"),
                                     ", peak memory ", format_bytes(static_cast<double>(peak))),
                     .is_trivial = notes.empty() && !has_loop && peak < (1 << 20)};
  if (!notes.empty()) result.details += cat("\nImplementations\n", list_notes(notes));
  if (!kernels.empty()) result.details += cat("\nKernels\n", kernels);
  if (!memory.empty()) result.details += cat("\nMemory\n", memory);
  return result;
}

}  // namespace tindra::runtime
