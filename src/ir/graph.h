// Walking, rebuilding and comparing graphs. Nothing here recurses along a chain of nodes.
#pragma once

#include <string>
#include <unordered_map>

#include "core/function_ref.h"
#include "ir/node.h"

namespace tindra::ir {

using NodePredicate = FunctionRef<bool(const Node&)>;
template <class T>
using NodeMap = std::unordered_map<const Node*, T>;

std::vector<Type> types_of(const Values& values);
// A new parameter with the type of each value.
Values parameters_like(const Values& values);

// Every node that `roots` reach, each after its inputs. The walk goes no further than a leaf.
Values topological_order(const Values& roots, NodePredicate is_leaf);
Values topological_order(const Values& roots);

// Rebuilds `roots` from the leaves up. `replace` gets each old node and its copy on the new inputs,
// and returns what stands for it, one value for each result, or nothing to keep the copy.
using Replacer = FunctionRef<Values(const Value& old, const Value& copy)>;
Values rewrite(const Values& roots, NodePredicate is_leaf, Replacer replace);
Values rewrite(const Values& roots, Replacer replace);

// `roots` with each of `from` replaced by its counterpart in `to`.
Values substitute(const Values& roots, const Values& from, const Values& to);

// The results of `graph` for these arguments.
inline Values inline_graph(const Graph& graph, const Values& arguments) {
  return substitute(graph.results, graph.parameters, arguments);
}

// The same, but every node is a new one, even if it depends on no argument.
Values instantiate(const Graph& graph, const Values& arguments);

// A closed graph whose parameters are the given ones and then one for each captured value.
struct Closure {
  std::shared_ptr<const Graph> graph;
  Values captured;
};

Closure close_over(const Values& parameters, const Values& results, NodePredicate is_captured);

// Whether `node`, or any node of its body however deep, is as wanted.
bool is_or_holds(const Node& node, NodePredicate is_wanted);

// The constant or iota that `node` is, or is a short chain of views of; else null.
const Node* generated_source(const Node& node);

// Appends all that tells two nodes on the same inputs apart.
void append_signature(std::string& key, const Node& node);

// Equal exactly when two computations are the same function of their leaves, which are listed.
std::string structure_key(const Values& roots, NodePredicate is_leaf, Values& leaves);

}  // namespace tindra::ir
