#include "ir/node.h"

#include <algorithm>
#include <atomic>

#include "core/float16.h"
#include "core/text.h"
#include "ir/scan.h"
#include "ir/verify.h"
#include "ir/weak.h"

namespace tindra::ir {
namespace {

Value finish(Value node, Op op, Values inputs, Attributes attributes) {
  node->op = op;
  node->inputs = std::move(inputs);
  node->attributes = std::move(attributes);
  node->serial = next_serial();
  node->placement = current_placement();
  node->traced = op == Op::Parameter;
  // A bad index anywhere ends a While early.
  node->unchecked =
      op == Op::CheckIndex || op == Op::While || (node->body && checks_indices(*node->body));
  node->has_complex = is_complex(node->dtype()) ||
                      (node->body && std::ranges::any_of(node->body->results, &Node::has_complex));
  for (const Type& type : node->results) node->has_complex |= is_complex(type.dtype);
  ++graph_clock();
  for (const Value& input : node->inputs) {
    node->is_watched |= input->is_watched;
    node->traced |= input->traced;
    node->has_complex |= input->has_complex;
    node->unchecked |= input->unchecked;
    if (node->placement == kAnywhere) node->placement = input->placement;
  }
  verify(*node);
  node->is_legal = std::ranges::all_of(node->inputs, &Node::is_legal) && !needs_legalising(*node);
  node->weakness = inherited_weakness(*node);
  return node;
}

}  // namespace

void append_text(std::string& out, const Type& type) { out += cat(type.dtype, type.shape); }

bool checks_indices(const Graph& graph) {
  return std::ranges::any_of(graph.results, [](const Value& result) { return result->unchecked; });
}

bool needs_legalising(const Node& node) {
  if (node.body) {
    return node.op == Op::Named || (node.op == Op::Scan && node.as<ScanLayout>().fuses) ||
           !std::ranges::all_of(node.body->results, &Node::is_legal);
  }
  return !has(node.op, kTakes16Bits) &&
         std::ranges::any_of(node.inputs, [](const Value& x) { return is_half(x->dtype()); });
}

int& current_placement() {
  thread_local int placement = kAnywhere;
  return placement;
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> serial = 0;
  return ++serial;
}

int64_t& graph_clock() {
  thread_local int64_t clock = 0;
  return clock;
}

Node::~Node() {
  Values doomed = std::move(inputs);
  while (!doomed.empty()) {
    const Value node = std::move(doomed.back());
    doomed.pop_back();
    if (node.use_count() > 1) continue;
    for (Value& input : node->inputs) doomed.push_back(std::move(input));
    node->inputs.clear();
  }
}

Value make_node(Op op, Type type, Values inputs, Attributes attributes) {
  auto node = std::make_shared<Node>();
  node->type = std::move(type);
  return finish(std::move(node), op, std::move(inputs), std::move(attributes));
}

Values make_results(Op op, std::vector<Type> types, Values inputs, Attributes attributes,
                    std::shared_ptr<const Graph> body) {
  auto node = std::make_shared<Node>();
  node->results = std::move(types);
  node->body = std::move(body);
  return results_of(finish(std::move(node), op, std::move(inputs), std::move(attributes)));
}

Value with_inputs(const Node& node, Values inputs) {
  auto copy = std::make_shared<Node>();
  copy->type = node.type;
  copy->results = node.results;
  copy->body = node.body;
  return finish(std::move(copy), node.op, std::move(inputs), node.attributes);
}

Values results_of(const Value& node) {
  Values results;
  for (std::size_t i = 0; i < node->results.size(); ++i) {
    results.push_back(make_node(Op::Get, node->results[i], {node}, Pick{i}));
  }
  if (node->gets.empty()) node->gets.assign(results.begin(), results.end());
  return results;
}

}  // namespace tindra::ir
