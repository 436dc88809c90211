#include "array/evaluate.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "array/access.h"
#include "array/contexts.h"
#include "array/watch.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/weak.h"

namespace tindra {
namespace {

using namespace ir;

// What a tick of the graph's clock is worth in data.
constexpr int64_t kBytesPerTick = 32 << 10;
// A graph this large seldom comes again, and its program takes much memory.
constexpr std::size_t kLongestCachedKey = 4 << 20;

// Programs by device and structure, so that a loop of eager operations compiles once.
LruCache<std::shared_ptr<runtime::Program>>& programs() {
  static auto* cache = new LruCache<std::shared_ptr<runtime::Program>>(256);
  return *cache;
}

// The nodes behind some roots, and how often they refer to each other.
struct LazyGraph {
  LazyGraph(const Values& roots, NodePredicate is_leaf) : order(topological_order(roots, is_leaf)) {
    for (const Value& node : order) {
      if (is_leaf(*node)) continue;
      for (const Value& input : node->inputs) ++references[input.get()];
    }
  }

  // Those of an element of `order` from arrays, and from nodes that are not among these.
  long other_references(const Value& node) { return node.use_count() - 1 - references[node.get()]; }

  Values order;
  NodeMap<long> references;
};

// The values behind `roots` that something else still refers to, and would compute again.
Values held_values(const Values& roots, NodePredicate is_leaf) {
  LazyGraph graph(roots, is_leaf);
  std::unordered_set<const Node*> is_root, is_needed;
  for (const Value& root : roots) is_root.insert(root.get());
  Values held;
  const auto keep = [&](const Value& node) {
    remember_exact_value(node);  // That may refer to inputs, which come later in this walk.
    if (!is_root.contains(node.get())) held.push_back(node);
  };
  for (auto at = graph.order.rbegin(); at != graph.order.rend(); ++at) {
    const Value& node = *at;
    if (is_leaf(*node) || generated_source(*node)) continue;
    long others = graph.other_references(node) + is_needed.contains(node.get());
    for (const std::weak_ptr<Node>& weak : node->gets) {
      const Value get = weak.lock();
      if (!get || is_leaf(*get) || is_root.contains(get.get()) ||
          graph.references.contains(get.get()))
        continue;
      held.push_back(get);
      --others;
    }
    const Node* source = node.get();
    while (is_view(source->op) && !is_leaf(*source)) source = source->inputs[0].get();
    const bool is_cheap_view =
        source != node.get() && (is_leaf(*source) || source->size() <= node->size());
    if (is_root.contains(node.get())) {
      keep(node);
    } else if (others > 0 && (is_cheap_view || has_several_results(node->op))) {
      for (const Value& input : node->inputs) is_needed.insert(input.get());
    } else if (others > 0) {
      keep(node);
    }
  }
  return held;
}

// Makes an evaluated node a leaf, which frees its history.
void drop_inputs(const Value& node) {
  if (node->op == Op::Data || generated_source(*node) || Watch::may_pass_through(*node)) return;
  remember_exact_value(node);
  node->op = Op::Data;
  node->inputs.clear();
  node->attributes = {};
}

void compute(int device, const Values& roots, NodePredicate is_leaf, History history) {
  Values leaves;
  std::string key = structure_key(roots, is_leaf, leaves);
  append_bytes(key, device);

  std::shared_ptr<runtime::Program> program;
  if (const auto* found = programs().find(key)) {
    program = *found;
  } else {
    program = std::make_shared<runtime::Program>(*close_over({}, roots, is_leaf).graph,
                                                 compiler::Updates{}, context_of(device));
    if (history != History::Overgrown && key.size() < kLongestCachedKey)
      programs().insert(std::move(key), program);
  }
  evaluate_nodes(leaves, kAnywhere, history);
  runtime::Storages arguments;
  for (const Value& leaf : leaves) arguments.push_back(storage_on(device, *leaf));
  const runtime::Storages results = program->run(arguments, 1);

  for (std::size_t i = 0; i < roots.size(); ++i) {
    // A bad index spoils only what depends on it.
    if (!roots[i]->unchecked) results[i]->verdict = nullptr;
    roots[i]->data = results[i];
    roots[i]->born = kNeverBorn;
  }
  for (const Value& node : joined(roots, leaves)) drop_inputs(node);
}

void evaluate_on(int device, const Values& roots, History history) {
  const auto is_leaf = [&](const Node& node) {
    return has_data(node) || (node.placement != kAnywhere && node.placement != device &&
                              !has_several_results(node.op) && !generated_source(node));
  };
  const int64_t clock = graph_clock();  // The compiler's nodes are no part of the lazy graph.
  const Values held = history == History::Private ? Values{} : held_values(roots, is_leaf);
  try {
    compute(device, joined(roots, held), is_leaf, history);
  } catch (const MemoryError&) {
    if (held.empty()) throw;
    compute(device, roots, is_leaf, history);
  }
  graph_clock() = clock;
}

}  // namespace

bool has_data(const Node& node) { return node.data && !generated_source(node); }

void evaluate_nodes(const Values& nodes, int fallback, History history) {
  std::map<int, Values> by_device;
  for (const Value& node : nodes) {
    if (node->traced) {
      fail<TypeError>("cannot read the value of a traced ", node->type,
                      " array: it has none inside "
                      "jit, vmap, a loop or cond. Use `where` or `cond` to branch on it");
    }
    if (node->data) continue;
    by_device[resolve_placement(node->placement == kAnywhere ? fallback : node->placement)]
        .push_back(node);
  }
  for (auto& [device, roots] : by_device) {
    std::erase_if(roots, [](const Value& root) { return root->data != nullptr; });
    if (!roots.empty()) evaluate_on(device, roots, history);
  }
}

void limit_history(const Value& node) {
  if (is_tracing() || Watch::is_active() || node->op == Op::Broadcast) return;
  const auto lock = lock_engine();
  int64_t age = 0;
  {
    LazyGraph graph({node}, [](const Node& x) { return has_data(x); });
    for (const Value& x : graph.order) {
      const bool is_kept_only_here = x->data && graph.other_references(x) == 0;
      age += 1 + (is_kept_only_here ? x->type.bytes() / kBytesPerTick : 0);
    }
  }
  node->born = graph_clock() - age;
  if (age < kMostLazyAge / 2) return;
  try {
    evaluate_nodes({node}, kAnywhere, History::Overgrown);
  } catch (const MemoryError&) {
    node->born = graph_clock();  // It may be a step on the way to something smaller.
  }
}

void settle_checks(const Value& node) {
  const auto lock = lock_engine();
  if (!node->unchecked) return;
  const auto suspects = [&] {
    return topological_order({node}, [](const Node& x) { return !x.unchecked || x.data; });
  };
  Values checks;
  for (const Value& x : suspects()) {
    const bool is_loop =
        x->op == Op::Get && x->inputs[0]->body && checks_indices(*x->inputs[0]->body);
    if (x->unchecked && (x->data || x->op == Op::CheckIndex || is_loop)) checks.push_back(x);
  }
  evaluate_nodes(checks, node->placement, History::Shared);
  for (const Value& x : checks) x->data->await_verdict();
  for (const Value& x : suspects()) x->unchecked = false;
}

std::shared_ptr<runtime::Storage> storage_on(int device, Node& node) {
  runtime::Context& context = context_of(device);
  if (&node.data->context() == &context) return node.data;
  auto copy = std::make_shared<runtime::Storage>(context, node.data->bytes());
  copy->copy_from(*node.data);
  // An array that is pinned nowhere moves to where it is used, and so is sent only once.
  if (node.placement == kAnywhere || node.placement == device) node.data = copy;
  return copy;
}

Value data_node(Type type, std::shared_ptr<runtime::Storage> storage, int placement) {
  graph_clock() += type.bytes() / kBytesPerTick;
  Value node = make_node(Op::Data, std::move(type));
  node->unchecked = storage->verdict != nullptr;
  node->data = std::move(storage);
  node->placement = placement;
  return node;
}

}  // namespace tindra
