#include "compiler/choose.h"

#include "compiler/biased_products.h"
#include "compiler/grouped_heads.h"
#include "compiler/in_place/rewrites.h"
#include "compiler/packed_weights.h"
#include "compiler/repeat.h"
#include "compiler/simplify.h"
#include "compiler/small_joins.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "transforms/decompositions.h"

namespace tindra::compiler {
namespace {

using namespace ir;
using backend::Implementation;

struct Choice {
  const Implementation* implementation = nullptr;  // Null for the decomposition.
  std::string refusals;
};

Choice choose(const Node& node, const backend::Device& device) {
  Choice choice;
  const DType operands = node.inputs.empty() ? DType::Bool : node.inputs[0]->dtype();
  const bool has_16_bits = is_half(operands);
  for (const Implementation& candidate : device.implementations()) {
    if (candidate.op != node.op || (has_16_bits && !candidate.takes_16_bits)) continue;
    std::string why = candidate.refusal ? candidate.refusal(node) : "";
    if (why.empty() && device.validate) device.validate(candidate, operands);
    if (why.empty() && device.disabled.contains(candidate.name))
      why = device.disabled.at(candidate.name);
    if (why.empty()) return {&candidate, choice.refusals};
    if (why != backend::kNotItsKind)
      choice.refusals += cat("; not ", candidate.name, ", because ", why);
  }
  if (!has(node.op, kDecomposes)) {
    fail<UnsupportedError>(device.properties().name, " cannot run ", op_name(node.op),
                           choice.refusals);
  }
  return choice;
}

std::string describe(const Node& node, const Choice& choice) {
  std::string text(op_name(node.op));
  if (node.op == Op::Recurrence || node.op == Op::RecurrenceGrad) {
    const RecurrenceLayout s = recurrence_layout(node);
    text += cat(" of ", s.units, " units, ", s.gates, " gates, ", s.batch, " rows and ", s.steps,
                " steps");
    if (uniform_value(node.inputs[kMask]) != 1.0) text += ", skipping masked ones";
  } else if (node.op == Op::Sweep) {
    text += " over time";
  } else if (node.op == Op::Attention || node.op == Op::AttentionGrad) {
    text += cat(" of ", node.inputs[0]->type, " to ", node.inputs[1]->shape()[1], " keys");
  } else {
    for (const Value& input : node.inputs) text += cat(" ", input->type);
  }
  return cat(text, ": ", choice.implementation ? choice.implementation->name : "its definition",
             choice.refusals);
}

void warn_of_loop(const std::string& why) {
  notify_once(cat("a recurrence runs as a loop of small kernels, which is slower", why));
}

}  // namespace

const Implementation* implementation_for(const Node& node, const backend::Device& device) {
  return choose(node, device).implementation;
}

Chosen choose_implementations(const Values& results, const backend::Device& device) {
  Chosen chosen{simplify(results), {}, {}};
  if (const Values direct = with_packed_weights(with_grouped_heads(chosen.results), device);
      direct != chosen.results)
    chosen.results = simplify(direct);
  chosen.results = with_scatters(chosen.results, device.properties());
  // An expansion may hold big operations in turn.
  for (bool changed = true; changed;) {
    changed = false;
    const Values expanded = rewrite(chosen.results, [&](const Value&, const Value& node) -> Values {
      // Those outside loops are gone by now.
      if (node->op == Op::AllReduce) {
        fail<UnsupportedError>(
            "all_reduce, broadcast and all_gather cannot be inside scan or while_loop; use a "
            "Python or C++ loop, or `repeat`");
      }
      changed |= node->op == Op::Split;
      if (node->op == Op::Split) return node->inputs;
      if (!has(node->op, kBig)) return {};
      const Choice choice = choose(*node, device);
      if (choice.implementation && !choice.implementation->expand) return {};
      changed = true;
      chosen.notes.push_back(describe(*node, choice));
      if (choice.implementation) return choice.implementation->expand(node);
      if (node->op == Op::Recurrence) warn_of_loop(choice.refusals);
      return transforms::decompose(node, device.properties().has_float64);
    });
    if (changed) chosen.results = simplify(expanded);
  }
  if (const Values biased = with_biased_products(chosen.results, device); biased != chosen.results)
    chosen.results = simplify(biased);
  for (const Value& node : topological_order(chosen.results)) {
    const ScanLayout loop = node->op == Op::Scan ? node->as<ScanLayout>() : ScanLayout{};
    if (loop.why_unfused.empty()) continue;
    const std::string why = cat("; not fused, because ", loop.why_unfused);
    chosen.notes.push_back(cat("scan of ", loop.length, " iterations: a loop", why));
    warn_of_loop(why);
  }
  chosen.results = with_small_joins_fused(lower_loops(chosen.results), device.properties());

  for (const Value& node : topological_order(chosen.results)) {
    if (node->dtype() == DType::Float64 && !device.properties().has_float64) {
      fail<TypeError>(op_name(node->op), ": ", device.properties().name, " has no float64",
                      device.properties().float64_advice);
    }
    if (!has(node->op, kBig)) continue;
    const Choice choice = choose(*node, device);
    chosen.implementations[node.get()] = choice.implementation;
    if (has(node->op, kDecomposes) || node->op == Op::Sweep)
      position_of(chosen.notes, describe(*node, choice));
  }
  return chosen;
}

}  // namespace tindra::compiler
