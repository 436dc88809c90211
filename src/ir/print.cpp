#include "ir/print.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/named.h"

namespace tindra::ir {
namespace {

Json attributes_of(const Value& node) {
  if (node->op == Op::Constant) {
    // A double does not hold every 64-bit integer. The bits of a uint64 are given as an int64's.
    const double value = uniform_value(node).value_or(0);
    return Json::object(
        {{"value", is_floating(node->dtype())     ? Json(value)
                   : itemsize(node->dtype()) == 8 ? Json(node->as<ConstantBits>().bits)
                                                  : Json(static_cast<int64_t>(value))}});
  }
  std::string members;
  node->attributes.append_to(members, Fields::Purpose::Json);
  return Json::parse(cat("{", members.empty() ? "" : members.substr(1), "}"));
}

}  // namespace

std::string to_text(const Graph& graph) {
  NodeMap<std::size_t> numbers;
  std::string text;
  for (const Value& node : topological_order(joined(graph.parameters, graph.results))) {
    text += cat("%", numbers.size(), " = ", name_of(*node));
    for (const Value& input : node->inputs) text += cat(" %", numbers[input.get()]);
    if (node->op == Op::Constant) {
      text += cat(" ", uniform_value(node).value_or(0));
    } else {
      node->attributes.append_to(text, Fields::Purpose::Text);
    }
    text += node->body && node->op != Op::Named ? cat(" {\n", to_text(*node->body), "}") : "";
    text += has_several_results(node->op) ? "\n" : cat(" : ", node->type, "\n");
    numbers.emplace(node.get(), numbers.size());
  }
  text += "return";
  for (const Value& result : graph.results) text += cat(" %", numbers[result.get()]);
  return text + "\n";
}

Json to_json(const Graph& graph) {
  NodeMap<std::size_t> numbers;  // Of each node's first result.
  const auto numbers_of = [&](const Values& nodes) {
    Json::List list;
    for (const Value& node : nodes) list.emplace_back(numbers.at(node.get()));
    return list;
  };
  Json::List values, operations;
  for (const Value& node : topological_order(joined(graph.parameters, graph.results))) {
    if (node->op == Op::Get) {
      numbers[node.get()] = numbers.at(node->inputs[0].get()) + node->as<Pick>().result;
      continue;
    }
    numbers[node.get()] = values.size();
    Json::List outputs;
    for (const Type& type : has_several_results(node->op) ? node->results : types_of({node})) {
      outputs.emplace_back(values.size());
      values.push_back(Json::object({{"shape", type.shape}, {"dtype", cat(type.dtype)}}));
    }
    if (node->op == Op::Parameter) continue;
    operations.push_back(Json::object({{"name", std::string(name_of(*node))},
                                       {"inputs", numbers_of(node->inputs)},
                                       {"outputs", outputs},
                                       {"attributes", attributes_of(node)},
                                       {"body", node->body ? to_json(*node->body) : Json()}}));
  }
  return Json::object({{"values", values},
                       {"parameters", numbers_of(graph.parameters)},
                       {"operations", operations},
                       {"results", numbers_of(graph.results)}});
}

}  // namespace tindra::ir
