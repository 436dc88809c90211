#include "array/history.h"

#include <algorithm>
#include <unordered_set>

#include "array/access.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/watch.h"
#include "ir/weak.h"
#include "tindra/error.h"

namespace tindra {
namespace {

using namespace ir;

// A generation ends after so many nodes, or 128 MiB of data.
constexpr int64_t kGeneration = 16384, kBytesPerNode = 8 << 10;
// Each read walks a chain of views, so a longer one is better copied.
constexpr int kMostKeptViews = 6;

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

// Whether it is better left as a view, of something that is kept in its place.
bool is_cheap_view(const Node& node, NodePredicate is_leaf) {
  const Node* source = &node;
  int views = 0;
  for (; is_view(source->op) && !is_leaf(*source); ++views) source = source->inputs[0].get();
  if (views == 0 || source->size() < node.size()) return views > 0;
  return views <= kMostKeptViews && (is_leaf(*source) || source->size() == node.size());
}

// A scatter's temporary is as large as its array, and those of a whole chain are made at once.
int64_t weight_of(const Node& node) {
  return 1 + (node.op == Op::Segment ? node.type.bytes() / kBytesPerNode : 0);
}

// This thread's lazy arrays, by their age.
struct Generations {
  std::vector<std::weak_ptr<Node>> old, young;
  int64_t began = 0;
};
thread_local Generations generations;

// Those of the old arrays that are worth computing: none, unless they hold much.
Values overdue_arrays() {
  Values alive;
  for (const std::weak_ptr<Node>& weak : generations.old) {
    if (Value node = weak.lock(); node && !node->data) alive.push_back(std::move(node));
  }
  const auto is_leaf = [](const Node& node) { return has_data(node); };
  LazyGraph graph(alive, is_leaf);
  alive.clear();
  int64_t weight = 0, data_bytes = kGeneration * kBytesPerNode;
  for (const Value& node : graph.order) {
    weight += weight_of(*node);
    if (!node->data) continue;
    data_bytes += node->type.bytes();
    if (graph.other_references(node) == 0) weight += node->type.bytes() / kBytesPerNode;
  }
  Values overdue;
  for (const Value& node : graph.order) {
    // What is far larger than its data may be a step on the way to something small.
    if (weight >= kGeneration / 2 && !node->data && graph.other_references(node) > 0 &&
        !has_several_results(node->op) && !generated_source(*node) &&
        !is_cheap_view(*node, is_leaf) && node->type.bytes() <= data_bytes)
      overdue.push_back(node);
  }
  return overdue;
}

void end_generation() {
  const auto lock = lock_engine();
  const Values overdue = overdue_arrays();
  std::erase_if(generations.old,
                [&](const auto& weak) { return weak.expired() || !overdue.empty(); });
  for (std::weak_ptr<Node>& weak : std::exchange(generations.young, {})) {
    if (const Value node = weak.lock(); node && !node->data) generations.old.push_back(weak);
  }
  generations.began = graph_clock();
  try {
    evaluate_nodes(overdue, kAnywhere, History::Overgrown);
  } catch (const MemoryError&) {  // NOLINT(bugprone-empty-catch): nobody has asked for them yet.
  }
}

}  // namespace

Values held_values(const Values& roots, NodePredicate is_leaf) {
  LazyGraph graph(roots, is_leaf);
  std::unordered_set<const Node*> is_root, is_needed;
  for (const Value& root : roots) is_root.insert(root.get());
  Values held;
  for (auto at = graph.order.rbegin(); at != graph.order.rend(); ++at) {
    const Value& node = *at;
    if (is_leaf(*node) || generated_source(*node)) continue;
    long others = graph.other_references(node) + is_needed.contains(node.get());
    for (const std::weak_ptr<Node>& weak : node->gets) {
      const Value get = weak.lock();
      if (!get || is_leaf(*get) || is_root.contains(get.get()) ||
          graph.references.contains(get.get()))
        continue;
      remember_exact_value(get);
      held.push_back(get);
      --others;
    }
    const bool is_wanted = is_root.contains(node.get());
    if (!is_wanted && others <= 0) continue;
    if (!is_wanted && (has_several_results(node->op) || is_cheap_view(*node, is_leaf))) {
      for (const Value& input : node->inputs) is_needed.insert(input.get());
      continue;
    }
    remember_exact_value(node);  // That may refer to inputs, which come later in this walk.
    if (!is_wanted) held.push_back(node);
  }
  return held;
}

void note_lazy_array(const Value& node) {
  if (is_tracing()) return;
  generations.young.push_back(node);
  graph_clock() += weight_of(*(node->op == Op::Reshape ? node->inputs[0] : node)) - 1;
  if (graph_clock() - generations.began >= kGeneration && !Watch::is_active()) end_generation();
}

void note_data(int64_t bytes) { graph_clock() += bytes / kBytesPerNode; }

QuietGrowth::QuietGrowth(double share)
    : latest_(graph_clock() + static_cast<int64_t>(share * kGeneration)) {}

QuietGrowth::~QuietGrowth() { graph_clock() = std::min(graph_clock(), latest_); }

}  // namespace tindra
