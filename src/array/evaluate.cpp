#include "array/evaluate.h"

#include <algorithm>
#include <map>

#include "array/contexts.h"
#include "array/history.h"
#include "array/watch.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/weak.h"

namespace tindra {
namespace {

using namespace ir;

// A graph this large seldom comes again, and its program takes much memory.
constexpr std::size_t kLongestCachedKey = 4 << 20;

// Programs by device and structure, so that a loop of eager operations compiles once.
LruCache<std::shared_ptr<runtime::Program>>& programs() {
  static auto* cache = new LruCache<std::shared_ptr<runtime::Program>>(256);
  return *cache;
}

// Makes an evaluated node a leaf, which frees its history.
void drop_inputs(const Value& node) {
  if (node->op == Op::Data || generated_source(*node) || Watch::may_pass_through(*node)) return;
  remember_exact_value(node);
  node->op = Op::Data;
  node->inputs.clear();
  node->attributes = {};
  node->is_watched = false;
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
  }
  for (const Value& node : joined(roots, leaves)) drop_inputs(node);
}

void evaluate_on(int device, const Values& roots, History history) {
  const auto is_leaf = [&](const Node& node) {
    return has_data(node) || (node.placement != kAnywhere && node.placement != device &&
                              !has_several_results(node.op) && !generated_source(node));
  };
  const QuietGrowth compiling;
  const Values held = history == History::Private ? Values{} : held_values(roots, is_leaf);
  try {
    compute(device, joined(roots, held), is_leaf, history);
  } catch (const MemoryError&) {
    if (held.empty()) throw;
    compute(device, roots, is_leaf, history);
  }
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
  note_data(type.bytes());
  Value node = make_node(Op::Data, std::move(type));
  node->unchecked = storage->verdict != nullptr;
  node->data = std::move(storage);
  node->placement = placement;
  return node;
}

}  // namespace tindra
