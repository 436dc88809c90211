#include "backends/gpu/sweep/sweep.h"

#include <unordered_set>

#include "backends/gpu/sweep/masked_steps.cuh.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "transforms/cell_passes.h"

namespace tindra::gpu {
namespace {

using namespace ir;

Graph named_results(const Graph& body, const Names& names) {
  Graph graph{body.parameters, {}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) graph.results.push_back(body.results[i]);
  }
  return graph;
}

}  // namespace

void SweepForm::describe(Fields& fields) const {
  fields.number("units", units);
  fields.number("reverse", reverse);
  fields.number("backward", backward);
  if (narrow) fields.number("narrow", static_cast<int64_t>(*narrow));
  fields.number("stages", std::ssize(stages));
  for (const SweepStage& s : stages)
    fields.numbers("stage", {s.products, s.reads, s.gives, s.offset, s.product_stride, s.row_stride,
                             s.is_sum});
  for (const auto& [name, all] : {std::pair("inputs", &inputs), std::pair("outputs", &outputs)}) {
    std::vector<int64_t> kinds;
    for (const Masked masked : *all) kinds.push_back(static_cast<int64_t>(masked));
    fields.numbers(name, kinds);
  }
}

Values make_sweep(const SweepForm& form, Graph body, Values operands, std::vector<Type> results) {
  return make_results(Op::Sweep, std::move(results), std::move(operands), form,
                      std::make_shared<Graph>(std::move(body)));
}

Sweep::Sweep(const Node& node)
    : SweepForm(node.as<SweepForm>()),
      dtype(node.results.back().dtype),
      size(static_cast<int64_t>(itemsize(dtype))),
      batch(node.inputs[inputs.size()]->shape()[0]),
      steps(node.inputs[inputs.size()]->shape()[1]),
      given_count(first_given(stages.size())),
      constant_count(node.inputs[inputs.size() + 2]->shape()[1] / units),
      body_(*node.body) {
  for (std::size_t i = 0; i < inputs.size(); ++i) input_count += node.inputs[i]->shape()[2] / units;
  for (std::size_t i = 0; i < node.results.size(); ++i)
    (i < outputs.size() ? output_count : state_count) += node.results[i].shape.back() / units;
  std::vector<int> known(input_count);
  for (int i = 1; i <= std::ssize(stages); ++i) known.resize(input_count + first_given(i), i);
  phases = transforms::first_phases(body_, known);
}

int64_t Sweep::first_read(std::size_t stage) const {
  int64_t first = state_count + output_count;
  for (std::size_t i = 0; i < stage; ++i) first += stages[i].products * stages[i].reads;
  return first;
}

int64_t Sweep::first_given(std::size_t stage) const {
  int64_t first = 0;
  for (std::size_t i = 0; i < stage; ++i) first += stages[i].products * stages[i].gives;
  return first;
}

std::string Sweep::describe() const {
  return cat(backward ? "backward" : "forward", reverse ? ", reversed, " : ", ", units, " units, ",
             batch, " rows of ", steps, " steps");
}

std::string Sweep::begin(KernelSource& kernel, bool unhoists) const {
  kernel.begin_part(0);
  kernel.allow_aliasing();
  return cat("enum { H = ", units, " };\nconst u32 steps = ", unhoists ? "UNHOISTED(" : "(",
             kernel.word(steps), ");\n#define STEP(nth) (", reverse ? "steps - 1 - (nth)" : "nth",
             ")\n", type_name(dtype), " in[", input_count + 1, "], upcoming[", input_count + 1,
             "], given[", given_count + 1, "], fixed[", constant_count + 1, "], state[",
             state_count, "], next[", state_count, "], out[", output_count + 1, "];\n");
}

std::string Sweep::compute(const Names& to) const {
  Names names = to;
  std::erase(names, "");
  if (names.empty()) return "";
  return scalar_code(named_results(body_, to), arguments(), names);
}

Names Sweep::arguments() const {
  return joined(elements_of("in", input_count), elements_of("given", given_count),
                elements_of("fixed", constant_count), elements_of("state", state_count));
}

std::vector<bool> Sweep::needs(const Names& to) const {
  std::unordered_set<const Node*> reached;
  for (const Value& node : topological_order(named_results(body_, to).results))
    reached.insert(node.get());
  std::vector<bool> needed;
  for (const Value& parameter : body_.parameters)
    needed.push_back(reached.contains(parameter.get()));
  return needed;
}

Names SweepPlaces::values(int buffer, const Type& type, bool written, std::string_view nth) {
  const int64_t count = type.shape.back() / s_.units;
  Names names(count);
  if (buffer == backend::kNone || count == 0) return names;
  const std::string base = written ? k_.output(buffer, s_.dtype) : k_.input(buffer, s_.dtype);
  const std::string start = nth.empty()
                                ? cat("(", base, " + (row * (", count, " * H) + unit))")
                                : cat("(", base, " + (row * steps * (", count,
                                      " * H) + unit) + STEP(", nth, ") * (", count, " * H))");
  for (int64_t i = 0; i < count; ++i) names[i] = cat(start, "[", i, " * H]");
  return names;
}

Names SweepPlaces::operands(std::size_t first, std::size_t count, std::string_view nth) {
  Names names;
  for (std::size_t i = first; i < task_.operands.size() && i - first < count; ++i)
    extend(names, values(task_.operands[i].buffer, task_.node->inputs[i]->type, false, nth));
  return names;
}

Names SweepPlaces::results(std::size_t first, std::size_t count, std::string_view nth) {
  Names names;
  for (std::size_t i = first; i < task_.results.size() && i - first < count; ++i)
    extend(names, values(task_.results[i], task_.node->results[i], true, nth));
  return names;
}

Names SweepPlaces::inputs(std::string_view nth) { return operands(0, s_.inputs.size(), nth); }
Names SweepPlaces::outputs(std::string_view nth) { return results(0, s_.outputs.size(), nth); }
Names SweepPlaces::constants() { return operands(s_.inputs.size() + 2, 1); }
Names SweepPlaces::initial_states() { return operands(s_.inputs.size() + 3, SIZE_MAX); }
Names SweepPlaces::final_states() { return results(s_.outputs.size(), SIZE_MAX); }
std::string SweepPlaces::matrix() {
  return k_.input(task_.operands[s_.inputs.size() + 1].buffer, s_.dtype);
}

Names SweepPlaces::held_inputs() {
  Names all;
  for (std::size_t i = 0; i < s_.inputs.size(); ++i) {
    const Names places = operands(i, 1, "held");
    extend(all, s_.inputs[i] == Masked::Held ? places : Names(places.size()));
  }
  return all;
}

std::string SweepPlaces::add_held_inputs(std::string_view array, const std::vector<bool>& needed) {
  const Names places = held_inputs();
  std::string sums;
  for (std::size_t i = 0; i < places.size(); ++i)
    if (!places[i].empty() && needed[i]) sums += cat(array, "[", i, "] += ", places[i], ";\n");
  return sums.empty() ? "" : cat("for (u32 held = nth + 1; held < later; ++held) {\n", sums, "}\n");
}

std::string SweepPlaces::find_list(int lists) {
  return cat("GLOBAL u32* order = ", k_.output(lists, DType::UInt32), " + row * 2 * steps;\n");
}

std::string SweepPlaces::list_steps(int lists) {
  const std::string order = find_list(lists);
  return order + fill_in(masked_steps_cuh::kListSteps,
                         {{"mask", k_.input(task_.operands[s_.inputs.size()].buffer, DType::Bool)},
                          {"threads", k_.threads()}});
}

std::string SweepPlaces::fill_masked_steps() {
  std::string fill;
  for (std::size_t i = 0; i < s_.outputs.size(); ++i) {
    if (s_.outputs[i] == Masked::Ignored) continue;
    Names values = results(i, 1, "before");
    for (std::string& value : values)
      value = s_.outputs[i] == Masked::Held ? cat("rank == 0 ? 0 : ", value) : "0";
    fill += assign(results(i, 1, "nth"), values);
  }
  return fill.empty()
             ? ""
             : fill_in(masked_steps_cuh::kFill, {{"threads", k_.threads()}, {"fill", fill}});
}

Names elements_of(std::string_view name, int64_t count) {
  Names names;
  for (int64_t i = 0; i < count; ++i) names.push_back(cat(name, "[", i, "]"));
  return names;
}

std::string assign(const Names& to, const Names& from) {
  std::string text;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (!to[i].empty() && !from[i].empty()) text += cat(to[i], " = ", from[i], ";\n");
  }
  return text;
}

std::string sum_of(const Names& terms) {
  if (terms.size() == 1) return terms[0];
  const std::size_t half = terms.size() / 2;
  return cat("(", sum_of(part(terms, 0, half)), " + ", sum_of(part(terms, half)), ")");
}

}  // namespace tindra::gpu
