#include "compiler/partition/division.h"

#include <algorithm>
#include <numeric>

#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/scan.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// Whether a rank can go from one form to the other on its own.
bool is_free(const Form& from, const Form& to) { return from == to || from.is_whole(); }

// Forms spread forwards from each Split. Then the wish for a Cut spreads backwards, through what
// would be whole, so that a rank makes only its own rows of a dropout mask or of a shuffled batch.
class Divider {
 public:
  Divider(const Graph& graph, int ranks, bool is_body) : ranks_(ranks), is_body_(is_body) {
    out_.graph = {graph.parameters, simplify(graph.results)};
    out_.order = topological_order(out_.graph.results);
  }

  // Returns the forms of the results.
  std::vector<Form> spread_forwards(const std::vector<Form>& parameters) {
    out_.bodies.clear();
    for (std::size_t i = 0; i < parameters.size(); ++i)
      out_.ways[out_.graph.parameters[i].get()] = {{}, {parameters[i]}};
    for (const Value& node : out_.order) {
      if (node->op != Op::Parameter && node->op != Op::Get) out_.ways[node.get()] = choose(*node);
    }
    return forms_of(out_.graph.results);
  }

  Division finish(std::vector<Form> results) && {
    NodeMap<std::vector<Form>> wanted;
    for (std::size_t i = 0; i < results.size(); ++i)
      position_of(wanted[out_.graph.results[i].get()], results[i]);
    for (auto each = out_.order.rbegin(); each != out_.order.rend(); ++each) {
      const Node& node = **each;
      if (node.op == Op::Get) continue;
      Way& way = out_.ways.at(&node);
      // A scatter into rows that are wanted cut had better gather its few values than sum it all.
      const bool may_change = !way.divides() || (way.results[0].is_partial() &&
                                                 (node.op == Op::Segment || is_view(node.op)));
      if (const std::vector<Form>& forms = wanted[&node];
          may_change && forms.size() == 1 && !needs_others(node)) {
        way = way_to_result(node, forms[0]).value_or(way);
      }
      for (std::size_t i = 0; i < node.inputs.size(); ++i)
        position_of(wanted[node.inputs[i].get()], way.operands[i]);
    }
    out_.results = std::move(results);
    return std::move(out_);
  }

 private:
  [[nodiscard]] std::vector<Form> forms_of(const Values& values) const {
    std::vector<Form> forms;
    for (const Value& value : values) forms.push_back(out_.form_of(*value));
    return forms;
  }

  // In a body, a way must stay one that needs no other rank.
  [[nodiscard]] bool needs_others(const Node& node) const {
    return is_body_ && !std::ranges::all_of(forms_of(node.inputs), &Form::is_whole);
  }

  Way choose(const Node& node) {
    if (node.op == Op::Split) {
      const int64_t rows = node.shape()[0];
      if (rows < std::max(ranks_, 2)) return Way::undivided(node);
      const Form cut = cut_along({0, rows, 1}, node.shape());
      return {{cut}, {cut}};
    }
    const std::vector<Form> forms = forms_of(node.inputs);
    if (std::ranges::all_of(forms, &Form::is_whole)) return Way::undivided(node);
    if (node.op == Op::Scan || node.op == Op::While)
      return way_of_loop(node, forms).value_or(Way::undivided(node));
    if (const std::optional<Way> way = linear_way(node, forms, is_body_)) return *way;
    // The largest operand stays where it is.
    std::vector<std::size_t> by_size(forms.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(),
                             [&](std::size_t i) { return node.inputs[i]->type.bytes(); });
    for (const std::size_t i : by_size) {
      if (const std::optional<Way> way = way_from_operand(node, i, forms[i])) return *way;
    }
    return Way::undivided(node);
  }

  // A loop is divided if each rank can take all its turns alone.
  std::optional<Way> way_of_loop(const Node& loop, const std::vector<Form>& given) {
    const ScanLayout layout =
        loop.op == Op::Scan ? loop.as<ScanLayout>() : ScanLayout{.carries = loop.results.size()};
    std::vector<Form> operands;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].is_cut() && !locate(given[i], loop.body->parameters[i]->shape()))
        return std::nullopt;  // It has a turn for each row.
      operands.push_back(given[i].is_cut() ? given[i] : Form{});
    }
    Divider body(*loop.body, ranks_, true);
    std::vector<Form> results;
    for (bool changed = true; std::exchange(changed, false);) {
      results = body.spread_forwards(operands);
      for (std::size_t i = 0; i < layout.carries; ++i) {
        if (!operands[i].is_whole() || results[i].is_whole()) continue;
        operands[i] = results[i];
        changed = true;
      }
    }
    std::ranges::copy(part(operands, 0, layout.carries), results.begin());
    const auto division = std::make_shared<Division>(std::move(body).finish(results));
    if (!stands_alone(*division) || (loop.op == Op::While && !operands[0].is_whole()))
      return std::nullopt;
    out_.bodies[&loop] = division;
    if (loop.op == Op::Scan) extend(results, part(operands, 0, layout.carries));
    return Way{std::move(operands), std::move(results)};
  }

  static bool stands_alone(const Division& body) {
    const auto are_at_hand = [&](const Values& values, const std::vector<Form>& forms) {
      return std::ranges::equal(values, forms, [&](const Value& value, const Form& form) {
        return is_free(body.form_of(*value), form);
      });
    };
    return are_at_hand(body.graph.results, body.results) &&
           std::ranges::all_of(body.order, [&](const Value& node) {
             if (node->op == Op::Get) return true;
             const Way& way = body.ways.at(node.get());
             return are_at_hand(node->inputs, way.operands) && !combines_ranks(*node, way);
           });
  }

  int ranks_;
  bool is_body_;
  Division out_;
};

}  // namespace

Form Division::form_of(const Node& node) const {
  if (node.op == Op::Get) return ways.at(node.inputs[0].get()).results[node.as<Pick>().result];
  return ways.at(&node).results[0];
}

bool combines_ranks(const Node& node, const Way& way) {
  return way.results[0].is_whole() && (node.op == Op::Split || node.op == Op::AllReduce ||
                                       (node.op == Op::Reduce && way.operands[0].is_cut()));
}

Division divide(const Graph& graph, int ranks) {
  Divider divider(graph, ranks, false);
  divider.spread_forwards(std::vector<Form>(graph.parameters.size()));
  return std::move(divider).finish(std::vector<Form>(graph.results.size()));
}

}  // namespace tindra::compiler
