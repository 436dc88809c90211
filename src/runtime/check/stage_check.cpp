#include "runtime/check/stage_check.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::runtime {
namespace {

using namespace ir;

// TF32 keeps ten bits.
constexpr double kTf32Epsilon = 1.0 / 1024;

Value count_of(const Value& marks) { return reduce(Op::Add, cast(marks, DType::Int64), {0}); }

Value first_of(const Value& marks) {
  const Value positions = iota(marks->size());
  return reduce(Op::Min,
                select(marks, positions, like(positions, static_cast<double>(marks->size()))), {0});
}

Value is_new_nan(const Reference::Output& output) {
  return binary(Op::And, is_nan(output.got),
                binary(Op::NotEqual, output.origin, like(output.origin, Reference::kGivenNan)));
}

std::string operation_of(const backend::Task& task) {
  if (!task.node) return "a fused kernel";
  return cat(op_name(task.node->op), " (", task.implementation->name, ")");
}

}  // namespace

StageCheck::StageCheck(backend::Device& device, Checking checking,
                       const std::vector<int64_t>& bytes)
    : device_(device), checking_(std::move(checking)), bytes_(bytes) {}

void StageCheck::add(const backend::Task& task, std::string kernel) {
  tasks_.push_back({&task, std::move(kernel),
                    Reference(task, bytes_, device_.properties().uses_tf32 ? kTf32Epsilon : 0)});
}

std::unique_ptr<Trial> StageCheck::prepare(const Checked& checked, const Values& results) const {
  Graph graph{{}, results};
  for (const auto& [snapshot, parameter] : checked.reference.parameters)
    graph.parameters.push_back(parameter);
  return std::make_unique<Trial>(graph, *checking_.cpu);
}

HostValues StageCheck::run(const Checked& checked, Trial& trial) const {
  std::vector<const HostValue*> arguments;
  arguments.reserve(checked.reference.parameters.size());
  for (const auto& [snapshot, parameter] : checked.reference.parameters)
    arguments.push_back(&snapshots_.at(snapshot));
  return trial.run(arguments);
}

HostValues StageCheck::evaluate(const Checked& checked, const Values& results) const {
  return run(checked, *prepare(checked, results));
}

void StageCheck::take_snapshots(backend::Buffers buffers, bool is_after) {
  for (const Checked& checked : tasks_) {
    for (const auto& [snapshot, parameter] : checked.reference.parameters) {
      if (snapshot.is_after != is_after || snapshots_.contains(snapshot)) continue;
      const Type& type = parameter->type;
      HostValue& copy = snapshots_[snapshot] = {type, std::string(type.bytes(), '\0')};
      device_.queue().download(copy.bytes.data(), buffers[snapshot.buffer], type.bytes());
    }
  }
}

void StageCheck::before(backend::Buffers buffers) {
  snapshots_.clear();
  take_snapshots(buffers, false);
  // What a task leaves unwritten of its results must not look like a NaN that it made.
  for (const Checked& checked : tasks_) {
    const backend::Task& task = *checked.task;
    for (const int result : task.results) {
      if (result == backend::kNone) continue;
      const auto is_same = [&](const backend::Operand& x) {
        return x.buffer != backend::kNone && buffers[x.buffer] == buffers[result];
      };
      if (!has_several_results(task.node->op) || std::ranges::any_of(task.operands, is_same))
        continue;
      const std::string zeros(bytes_[result], '\0');
      device_.queue().upload(buffers[result], zeros.data(), bytes_[result]);
    }
  }
}

void StageCheck::after(backend::Buffers buffers) {
  backend::Fault fault;
  device_.queue().download(&fault, device_.fault(), sizeof fault);
  // After a bad index some stores are held back, and the user gets an IndexError.
  if (fault.raised != 0) return snapshots_.clear();
  take_snapshots(buffers, true);
  for (Checked& checked : tasks_) {
    const std::vector<Reference::Output>& outputs = checked.reference.outputs;
    if (!checked.counter) {
      Values counts;
      for (const auto& output : outputs)
        counts.push_back(count_of(is_out_of_bounds(output.got, output.expected)));
      for (const auto& output : outputs) counts.push_back(count_of(is_nan(output.got)));
      checked.counter = prepare(checked, counts);
    }
    const HostValues counts = run(checked, *checked.counter);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (counts[i].at(0) > 0)
        report_wrong(checked, outputs[i], static_cast<int64_t>(counts[i].at(0)));
    }
    for (std::size_t i = 0; checking_.stops_at_nan && i < outputs.size(); ++i) {
      if (counts[outputs.size() + i].at(0) > 0 &&
          evaluate(checked, {count_of(is_new_nan(outputs[i]))})[0].at(0) > 0)
        report_nan(checked, outputs[i]);
    }
  }
  snapshots_.clear();
}

// Tries each primitive alone on the device, with the operands that it should have had.
std::string StageCheck::find_culprit(const Checked& checked) const {
  std::set<std::tuple<Op, DType, DType>> tried;
  for (const Reference::Step& step : checked.reference.steps) {
    const backend::Instruction* instruction = step.instruction;
    if (!instruction || checking_.title.empty() || instruction->op == Op::CheckIndex ||
        !tried.emplace(instruction->op, instruction->dtype, step.operands[0]->dtype()).second)
      continue;
    const Values parameters = parameters_like(step.operands);
    const Value alone = make_node(instruction->op, {instruction->dtype, parameters[0]->shape()},
                                  parameters, instruction->attributes);
    const HostValues operands = evaluate(checked, step.operands);
    Trial trial({parameters, {alone}}, device_);
    trial.executable().check_with({checking_.cpu});
    try {
      trial.run(operands);
    } catch (const DeviceError&) {
      return cat(op_name(instruction->op), " of ", parameters.back()->dtype());
    }
  }
  return operation_of(*checked.task);
}

void StageCheck::report_wrong(const Checked& checked, const Reference::Output& output,
                              int64_t count) const {
  const Value first = first_of(is_out_of_bounds(output.got, output.expected));
  Values wanted{first, gather(output.got, first), gather(output.expected.value, first)};
  const bool has_bound = output.expected.slack && is_floating(output.got->dtype());
  if (has_bound) wanted.push_back(gather(output.expected.slack, first));
  const HostValues found = evaluate(checked, wanted);
  fail<DeviceError>("TINDRA_CHECK: ", find_culprit(checked), " is wrong on ",
                    device_.properties().name, ". In ", checking_.title, ", ", checked.kernel, ": ",
                    count, " of ", output.got->size(), " elements differ. That at ",
                    index_at(static_cast<int64_t>(found[0].at(0)), output.shape), " is ",
                    found[1].text_at(0), ", where the CPU has ", found[2].text_at(0),
                    has_bound ? cat(" and rounding explains ", found[3].text_at(0)) : "",
                    ". `tindra doctor` tests the device and writes a report.");
}

void StageCheck::report_nan(const Checked& checked, const Reference::Output& output) const {
  const Value first = first_of(is_new_nan(output));
  const HostValues found = evaluate(checked, {first, gather(output.origin, first)});
  const auto number = static_cast<int>(found[1].at(0));
  std::string maker = operation_of(*checked.task);
  if (number >= 0 && checked.reference.steps[number].instruction) {
    const Reference::Step& step = checked.reference.steps[number];
    const Value place = first_of(binary(Op::Equal, step.origin, like(step.origin, number)));
    Values operands;
    for (const Value& operand : step.operands) operands.push_back(gather(operand, place));
    std::string list;
    for (const HostValue& operand : evaluate(checked, operands))
      list += cat(list.empty() ? "" : ", ", operand.text_at(0));
    maker = cat(op_name(step.instruction->op), "(", list, ")");
  }
  fail("TINDRA_CHECK: ", maker, " made a NaN. In ", checking_.title, ", ", checked.kernel,
       ": the first is at ", index_at(static_cast<int64_t>(found[0].at(0)), output.shape),
       ". If a later `where` discards it, use TINDRA_CHECK=values, which lets NaNs pass.");
}

}  // namespace tindra::runtime
