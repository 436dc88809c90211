#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "core/interrupts.h"
#include "core/lru_cache.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/verify.h"

namespace tindra::ir {
namespace {

constexpr auto kNoLeaves = [](const Node&) { return false; };

void append_numbers(std::string& key, const std::vector<int64_t>& numbers) {
  append_bytes(key, static_cast<std::uint32_t>(numbers.size()));
  for (const int64_t number : numbers) append_bytes(key, number);
}

void append_type(std::string& key, const Type& type) {
  append_bytes(key, type.dtype);
  append_numbers(key, type.shape);
}

Values rewrite_in_order(const Values& roots, const Values& order, NodePredicate is_leaf,
                        Replacer replace) {
  NodeMap<Value> single;
  NodeMap<Values> several;
  for (const Value& node : order) {
    check_for_interrupt();
    Value copy = node;
    if (!is_leaf(*node)) {
      if (node->op == Op::Get && several.contains(node->inputs[0].get())) {
        single[node.get()] = several[node->inputs[0].get()].at(node->as<Pick>().result);
        continue;
      }
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(single[input.get()]);
      if (inputs != node->inputs) copy = with_inputs(*node, std::move(inputs));
    }
    Values replacement = replace(node, copy);
    if (replacement.empty()) {
      single[node.get()] = std::move(copy);
    } else if (has_several_results(node->op)) {
      several[node.get()] = std::move(replacement);
    } else {
      single[node.get()] = std::move(replacement[0]);
    }
  }
  Values results;
  for (const Value& root : roots) results.push_back(single[root.get()]);
  return results;
}

// Copies every node but the leaves, which `replace` is given first. The copies are made in the
// order that the nodes were, from which fusion tells how the gates of a cell were written.
Values copy_as_written(const Values& roots, NodePredicate is_leaf,
                       FunctionRef<Value(const Value&)> replace) {
  Values order = topological_order(roots, is_leaf);
  NodeMap<std::uint64_t> ranks;  // A legalised node is older than its inputs.
  for (const Value& node : order) {
    std::uint64_t rank = is_leaf(*node) ? 0 : node->serial;
    for (std::size_t i = 0; rank > 0 && i < node->inputs.size(); ++i)
      rank = std::max(rank, ranks[node->inputs[i].get()]);
    ranks[node.get()] = rank;
  }
  std::vector<std::pair<std::uint64_t, std::size_t>> keys;
  for (const Value& node : order) keys.emplace_back(ranks[node.get()], keys.size());
  std::ranges::sort(keys);
  Values sorted;
  for (const auto& [rank, position] : keys) sorted.push_back(std::move(order[position]));
  return rewrite_in_order(roots, sorted, is_leaf,
                          [&](const Value& old, const Value& copy) -> Values {
                            if (is_leaf(*old)) return {replace(old)};
                            if (copy != old || old->op == Op::Parameter) return {};
                            const Value own = with_inputs(*old, old->inputs);
                            return has_several_results(own->op) ? results_of(own) : Values{own};
                          });
}

}  // namespace

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  for (const Value& value : values) types.push_back(value->type);
  return types;
}

Values parameters_like(const Values& values) {
  Values parameters;
  for (const Value& value : values) parameters.push_back(parameter(value->type));
  return parameters;
}

Values topological_order(const Values& roots, NodePredicate is_leaf) {
  struct Frame {
    const Value* node;
    std::size_t next_input;
  };
  Values order;
  std::unordered_set<const Node*> seen;
  std::vector<Frame> stack;
  const auto enter = [&](const Value& node) {
    if (!seen.insert(node.get()).second) return;
    stack.push_back({&node, is_leaf(*node) ? node->inputs.size() : 0});
  };
  for (const Value& root : roots) {
    for (enter(root); !stack.empty();) {
      const Value& node = *stack.back().node;
      if (stack.back().next_input < node->inputs.size()) {
        enter(node->inputs[stack.back().next_input++]);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

Values topological_order(const Values& roots) { return topological_order(roots, kNoLeaves); }

Values rewrite(const Values& roots, NodePredicate is_leaf, Replacer replace) {
  return rewrite_in_order(roots, topological_order(roots, is_leaf), is_leaf, replace);
}

Values rewrite(const Values& roots, Replacer replace) { return rewrite(roots, kNoLeaves, replace); }

Values substitute(const Values& roots, const Values& from, const Values& to) {
  NodeMap<Value> replacements;
  std::uint64_t oldest = UINT64_MAX;  // No node made before this can depend on any of `from`.
  for (std::size_t i = 0; i < from.size(); ++i) {
    replacements[from[i].get()] = to.at(i);
    oldest = std::min(oldest, from[i]->serial);
  }
  return rewrite(
      roots, [&](const Node& node) { return node.serial < oldest || replacements.contains(&node); },
      [&](const Value& old, const Value&) {
        const auto found = replacements.find(old.get());
        return found == replacements.end() ? Values{} : Values{found->second};
      });
}

Closure close_over(const Values& parameters, const Values& results, NodePredicate is_captured) {
  Graph graph{parameters, {}};
  Values captured;
  // The graph shares no node with its source, which evaluation and legalisation may change.
  graph.results = copy_as_written(results, is_captured, [&](const Value& leaf) {
    captured.push_back(leaf);
    return graph.parameters.emplace_back(parameter(leaf->type));
  });
  verify(graph);
  return {std::make_shared<Graph>(std::move(graph)), std::move(captured)};
}

Values instantiate(const Graph& graph, const Values& arguments) {
  NodeMap<Value> given;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    given[graph.parameters.at(i).get()] = arguments[i];
  return copy_as_written(
      graph.results, [](const Node& node) { return node.op == Op::Parameter; },
      [&](const Value& leaf) { return given.at(leaf.get()); });
}

bool is_or_holds(const Node& node, NodePredicate is_wanted) {
  const auto holds = [&](const Value& inner) { return is_or_holds(*inner, is_wanted); };
  return is_wanted(node) ||
         (node.body && std::ranges::any_of(topological_order(node.body->results), holds));
}

const Node* generated_source(const Node& node) {
  const Node* source = &node;
  for (int views = 0; views < 8 && is_view(source->op); ++views) source = source->inputs[0].get();
  return source->op == Op::Constant || source->op == Op::Iota ? source : nullptr;
}

void append_signature(std::string& key, const Node& node) {
  append_bytes(key, node.op);
  append_type(key, node.type);
  node.attributes.append_to(key, Fields::Purpose::Key);
  if (!node.body) return;
  append_bytes(key, node.results.size());
  for (const Type& type : node.results) append_type(key, type);
  Values leaves;
  append_bytes(key, node.body->parameters.size());
  key += structure_key(
      joined(node.body->parameters, node.body->results),
      [](const Node& inner) { return inner.op == Op::Parameter; }, leaves);
}

std::string structure_key(const Values& roots, NodePredicate is_leaf, Values& leaves) {
  const Values order = topological_order(roots, is_leaf);
  NodeMap<std::uint32_t> numbers;
  std::string key;
  const auto append_references = [&](const Values& nodes) {
    append_bytes(key, static_cast<std::uint32_t>(nodes.size()));
    for (const Value& node : nodes) append_bytes(key, numbers[node.get()]);
  };
  append_bytes(key, order.size());
  for (const Value& node : order) {
    numbers.emplace(node.get(), numbers.size());
    if (is_leaf(*node)) {
      append_bytes(key, Op::Parameter);
      append_type(key, node->type);
      leaves.push_back(node);
    } else {
      append_signature(key, *node);
      append_references(node->inputs);
    }
  }
  append_references(roots);
  return key;
}

}  // namespace tindra::ir
