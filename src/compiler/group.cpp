#include "compiler/group.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "compiler/recompute.h"
#include "core/float16.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "ir/convolution.h"
#include "ir/ranks.h"

namespace tindra::compiler {
namespace {

using namespace ir;
using backend::kNone;

// These bound the size of a kernel and the recursion that lowers it.
constexpr int kMostWeight = 160;
constexpr int kMostDepth = 96;

// A group's need for a node's elements.
struct Use {
  int group;
  // Names the chain of views from the group's root. Two uses with one path read the same elements.
  int path;
  int depth;
  bool is_moved = false;  // Whether a view that moves elements lies on the way.
};

constexpr int kAligned = 0;

const Value& without_reshapes(const Value& x) {
  return x->op == Op::Reshape ? without_reshapes(x->inputs[0]) : x;
}

// See Implementation::takes_strides.
bool is_strided_layout(const Shape& shape, const Shape& strides) {
  if (shape.size() != 3) return shape.back() == 1 || strides.back() == 1;
  const auto is_major = [&](int outer, int inner) {
    return (shape[inner] == 1 || strides[inner] == 1) &&
           (shape[outer] == 1 || strides[outer] >= shape[inner]);
  };
  return strides[0] >= 0 && (is_major(1, 2) || is_major(2, 1));
}

bool is_filter_layout(const Shape& /*shape*/, const Shape& strides) {
  return strides.front() == 1 || strides.back() == 1;
}

// Which strides an operand may have, or null if it must be contiguous.
using Layouts = bool (*)(const Shape& shape, const Shape& strides);

Layouts layouts_of(const backend::Task& task, std::size_t operand) {
  if (!task.implementation) return nullptr;
  if (task.implementation->takes_strided_filter && operand == 1 &&
      convolution_of(*task.node).gives == Convolved::Output)
    return is_filter_layout;
  return task.implementation->takes_strides ? is_strided_layout : nullptr;
}

// Whether a Gather lies within a few element-wise steps of `x`.
bool is_gathered(const Value& x, int steps = 3) {
  const Node& node = *without_reshapes(x);
  return node.op == Op::Gather || (steps > 0 && is_elementwise(node.op) &&
                                   std::ranges::any_of(node.inputs, [&](const Value& y) {
                                     return is_gathered(y, steps - 1);
                                   }));
}

// The divisions at run time that it takes to follow `x`'s positions down to `stop`, or some way.
int64_t count_divisions(const Value& x, const Node* stop) {
  constexpr std::size_t kMostFollowed = 64;
  std::unordered_set<const Node*> followed;
  const backend::Loop loop = lower({Root{x}}, [&](const Node& node) {
    const bool fuses = is_view(node.op) || (is_elementwise(node.op) && node.op != Op::Rem);
    if (&node != stop && fuses && followed.size() < kMostFollowed) followed.insert(&node);
    return followed.contains(&node) ? kNone : 0;
  });
  return std::ranges::count(loop.instructions, Op::Rem, &backend::Instruction::op);
}

// A slice that cuts through axes which were merged leaves the views beneath it no strides, as when
// an upsampled image is cropped. Returns what it cuts, which had better be in memory, or null.
const Node* cut_that_divides(const Value& view) {
  const Node* found = nullptr;
  for (const Node* node = view.get(); is_view(node->op); node = node->inputs[0].get()) {
    const Value& whole = node->inputs[0];
    if (node->op == Op::Slice && whole->size() <= 4 * view->size() &&
        count_divisions(view, whole.get()) == 0 &&
        count_divisions(view, nullptr) > count_divisions(whole, nullptr))
      found = whole.get();
  }
  return found;
}

// Only the CPU can leave a kernel halfway, and that matters only for one that takes long.
bool may_be_interrupted(const Node& node, const backend::DeviceProperties& properties) {
  if (node.op == Op::Repeat || node.op == Op::Callback) return true;
  if (!properties.is_cpu()) return false;
  if (node.op == Op::ForwardSweep || node.op == Op::BackwardSweep) return true;
  const bool is_product = node.op == Op::Matmul || node.op == Op::PackedMatmul;
  if (!is_product && !is_linalg(node.op)) return false;
  const auto width = static_cast<double>((is_product ? node : *node.inputs.back()).shape().back());
  return static_cast<double>(node.inputs[0]->size()) * width > (is_linalg(node.op) ? 1e9 : 2e10);
}

// Visits consumers before producers. A node that one group alone needs, at one position, joins it.
class Grouper {
 public:
  Grouper(const Values& parameters, const Chosen& chosen,
          const backend::DeviceProperties& properties, NodeSet recomputed = {})
      : chosen_(chosen), properties_(properties), recomputed_(std::move(recomputed)) {
    for (const Value& parameter : parameters) buffer_of(*parameter);
    out_.first_result = static_cast<int>(parameters.size());
  }

  Groups run(const Updates& updates) {
    const Values& results = chosen_.results;
    const std::size_t returned = results.size() - updates.parameters.size();
    for (std::size_t i = 0; i < returned; ++i) add_result(results[i]);
    out_.first_temporary = static_cast<int>(out_.bytes.size());
    for (std::size_t i = returned; i < results.size(); ++i) {
      add_update(results[i], updates.parameters[i - returned]);
    }
    Values order = topological_order(results);
    for (const Value& node : order) {
      note_if_generated(*node);
      for (const Value& input : node->inputs)
        consumers_[without_reshapes(input).get()] += node->op != Op::Reshape;
    }
    keep_reads_before_scatters(order);
    std::ranges::reverse(order);
    for (const Value& node : order) visit(node);
    std::ranges::reverse(out_.groups);
    return std::move(out_);
  }

 private:
  int new_buffer(const Node& node) {
    out_.bytes.push_back(node.type.bytes());
    return static_cast<int>(out_.bytes.size()) - 1;
  }

  // Asking for a node's buffer is what makes the node reach memory.
  int buffer_of(const Node& node) {
    const auto found = buffers_.find(&node);
    return found != buffers_.end() ? found->second : buffers_[&node] = new_buffer(node);
  }

  int new_group(Root root) {
    out_.groups.push_back({.root = std::move(root)});
    return static_cast<int>(out_.groups.size()) - 1;
  }

  // A group that writes a value which it does not own.
  int add_copy(const Root& root) {
    const int group = new_group(root);
    add_use(*root.value, {group, kAligned, 0});
    if (root.row) add_use(*root.row, {group, ++paths_, 0});
    return group;
  }

  void add_result(const Value& result) {
    const Node& source = *without_reshapes(result);
    if (result->size() == 0) {
      new_buffer(source);
    } else if (buffers_.contains(&source)) {
      add_copy({.value = result, .buffer = new_buffer(source)});
    } else {
      buffer_of(source);
    }
  }

  void add_update(const Value& value, int parameter) {
    const auto found = buffers_.find(without_reshapes(value).get());
    if (value->size() == 0 || (found != buffers_.end() && found->second == parameter)) return;
    if (value->op == Op::WriteRow) {
      add_copy({.value = value->inputs[2],
                .buffer = parameter,
                .row = value->inputs[1],
                .buffer_size = value->size()});
    } else {
      out_.groups[add_copy({.value = value, .buffer = new_buffer(*value)})].updates = parameter;
    }
  }

  // A little arithmetic on constants and iotas is cheaper to repeat than to load.
  void note_if_generated(const Node& node) {
    if (!is_view(node.op) && node.op != Op::Constant && node.op != Op::Iota &&
        !(is_elementwise(node.op) && node.op != Op::CheckIndex && element_cost(node.op) <= 2)) {
      return;
    }
    int operations = is_elementwise(node.op);
    for (const Value& input : node.inputs) {
      const auto found = generated_.find(input.get());
      if (found == generated_.end()) return;
      operations += found->second;
    }
    if (operations <= 3) generated_[&node] = operations;
  }

  // Whether it is one cheap step from an array that is in memory anyway, as a centred activation
  // is. Then each consumer had better take that step than load a second array.
  [[nodiscard]] bool is_near_memory(const Node& node) {
    if (node.op == Op::Cast) return is_half(node.inputs[0]->dtype());
    if (node.size() <= properties_.launch_cost) return false;
    const bool is_gpu = !properties_.is_cpu();
    if (node.op != Op::Sub && !(is_gpu && node.op == Op::Equal)) return false;
    const Node &x = *without_reshapes(node.inputs[0]), &shift = *node.inputs[1];
    // The comparison of a column with a row, as in a one-hot code, reads next to nothing.
    const bool is_outer = node.op == Op::Equal && x.op == Op::Broadcast;
    return shift.op == Op::Broadcast && x.op != Op::Sub && (is_outer || consumers_[&x] > 1);
  }

  void add_use(const Node& node, Use use) {
    const auto [found, added] = uses_[&node].try_emplace({use.group, use.path}, use);
    if (!added) found->second.depth = std::max(found->second.depth, use.depth);
  }

  // Makes the group of `use` compute `node`, and so need its inputs.
  void compute_in(const Node& node, Use use) {
    Group& group = out_.groups[use.group];
    if (!is_view(node.op)) group.weight += std::max<int>(1, 2 * std::ssize(node.inputs) - 2);
    group.checks_indices |= node.op == Op::CheckIndex;
    const bool in_place = is_elementwise(node.op) || node.op == Op::Reshape;
    for (const Value& input : node.inputs) {
      add_use(*input, {use.group, in_place ? use.path : ++paths_, use.depth + 1,
                       use.is_moved || (is_view(node.op) && !in_place)});
    }
  }

  [[nodiscard]] bool joins(const Node& node, const Use& use) const {
    const Group& group = out_.groups[use.group];
    const int64_t positions = group.root.value->size();
    // Under a broadcast it would be computed many times over.
    const bool wasteful =
        node.size() < positions && positions * element_cost(node.op) > properties_.launch_cost;
    // Each buffer that it reads adds at least 2 to its weight.
    return !wasteful &&
           group.weight < std::min(kMostWeight, 2 * (properties_.most_kernel_buffers - 8));
  }

  void visit(const Value& value) {
    check_for_interrupt();
    const Node& node = *value;
    if (node.op == Op::WriteRow || (node.size() == 0 && node.op != Op::Get)) return;
    const auto uses = std::move(uses_[&node]);
    const bool wanted_whole = buffers_.contains(&node);
    const bool shallow =
        std::ranges::all_of(uses, [](const auto& u) { return u.second.depth < kMostDepth; });
    const bool fusible = is_elementwise(node.op) || node.op == Op::Gather;
    const bool repeatable = is_view(node.op) || generated_.contains(&node) ||
                            recomputed_.contains(&node) || is_near_memory(node);
    if (is_view(node.op) && node.op != Op::Reshape && node.size() > properties_.launch_cost &&
        (wanted_whole ||
         std::ranges::any_of(uses, [](const auto& u) { return !u.second.is_moved; }))) {
      if (const Node* cut = cut_that_divides(value)) kept_.insert(cut);
    }

    const bool may_fuse = shallow && !kept_.contains(&node);
    if (repeatable ? may_fuse || node.inputs.empty()
                   : fusible && may_fuse && !wanted_whole && uses.size() == 1 &&
                         joins(node, uses.begin()->second)) {
      for (const auto& [key, use] : uses) compute_in(node, use);
    } else if (!uses.empty()) {
      const int buffer = out_.stored[&node] = buffer_of(node);
      for (const auto& [key, use] : uses)
        out_.groups[use.group].reads.push_back({buffer, use.path == kAligned});
    }

    if (has_several_results(node.op) ? !result_buffers_.contains(&node) : !buffers_.contains(&node))
      return;
    if (fusible || repeatable) {
      compute_in(node, {new_group({.value = value, .buffer = buffer_of(node)}), kAligned, 0});
    } else if (node.op == Op::Concat) {
      add_pieces(node, node, 0);
    } else if (node.op == Op::Scatter) {
      add_scatter(node);
    } else if (node.op == Op::Get) {
      const Node& producer = *node.inputs[0];
      result_buffers_.try_emplace(&producer, producer.results.size(), kNone)
          .first->second[node.as<Pick>().result] = buffer_of(node);
    } else if (node.op != Op::Parameter) {
      add_big_operation(value);
    }
  }

  // The pieces of `concat`, which lies in `whole` from `offset` on. A piece that is a concatenation
  // too, as in padding along several axes, goes straight to its place.
  void add_pieces(const Node& concat, const Node& whole, int64_t offset, int depth = 0) {
    constexpr int kMostNesting = 4;
    const std::size_t axis = concat.as<Joining>().axis;
    View place{{}, row_major_strides(whole.shape()), offset};
    for (const Value& piece : concat.inputs) {
      place.shape = piece->shape();
      if (piece->op == Op::Concat && consumers_[piece.get()] == 1 && depth < kMostNesting) {
        add_pieces(*piece, whole, place.offset, depth + 1);
      } else {
        add_copy({.value = piece,
                  .buffer = buffer_of(whole),
                  .destination = place,
                  .buffer_size = whole.size()});
      }
      place.offset += place.shape[axis] * place.strides[axis];
    }
  }

  // A gather from an array that is then scattered into had better be done at once. Fused into a
  // consumer that needs the new value too, it would make the scatter copy the array.
  void keep_reads_before_scatters(const Values& order) {
    std::unordered_set<const Node*> overwritten;
    for (const Value& node : order) {
      if (node->op == Op::Scatter && consumers_[node.get()] > 0)
        overwritten.insert(without_reshapes(node->inputs[0]).get());
    }
    for (std::size_t i = 0; !overwritten.empty() && i < order.size(); ++i) {
      if (order[i]->op != Op::Gather) continue;
      const Node* table = order[i]->inputs[0].get();
      while (is_view(table->op) && !overwritten.contains(table)) table = table->inputs[0].get();
      if (overwritten.contains(table)) kept_.insert(order[i].get());
    }
  }

  // The loop that writes `target` must not read an earlier state of it. So what `operand` is a view
  // of goes to memory first, or if that may be such a state, `operand` itself does.
  void keep_apart(const Value& operand, const Node& target) {
    const Node* source = operand.get();
    while (is_view(source->op)) source = source->inputs[0].get();
    if (generated_.contains(source)) return;
    kept_.insert(source->size() == target.size() ? without_reshapes(operand).get() : source);
  }

  // A loop over the blocks alone, into a buffer that is yet to get the old value.
  void add_scatter(const Node& node) {
    const Value &blocks = node.inputs[1], &offsets = node.inputs[2];
    keep_apart(blocks, node);
    keep_apart(offsets, node);
    const int number = add_copy(
        {.value = blocks,
         .buffer = buffer_of(node),
         .destination = View{blocks->shape(), with_leading(0, row_major_strides(node.shape()))},
         .offsets = offsets,
         .buffer_size = node.size()});
    add_use(*offsets, {number, ++paths_, 0});
    out_.groups[number].scatters_into = buffer_of(*without_reshapes(node.inputs[0]));
  }

  backend::Operand operand(const Value& value, Layouts takes_strides) {
    const Shape& shape = value->shape();
    const Node* source = without_reshapes(value).get();
    Index at{0, row_major_strides(shape)};
    // Look through as many views as still leave matrices with a unit stride.
    Index deeper = at;
    for (const Node* node = source; takes_strides && is_view(node->op);) {
      const View view = coalesce(view_of(*node));
      const auto where = coordinates(deeper, shape, view.shape);
      if (!where) break;
      deeper = position_in(view, *where);
      deeper.strides.resize(shape.size());
      node = without_reshapes(node->inputs[0]).get();
      if (shape[0] == 1) deeper.strides[0] = 0;
      if (takes_strides(shape, deeper.strides)) std::tie(source, at) = std::pair(node, deeper);
    }
    return {buffer_of(*source), at.offset, at.strides};
  }

  void add_big_operation(const Value& node) {
    Group group;
    // What may be interrupted holds back updates just as a check does.
    group.checks_indices = may_be_interrupted(*node, properties_) ||
                           (node->op == Op::AwaitSum && node->as<SumEnding>().shares_fault);
    backend::Task& task = group.task;
    task.node = node;
    if (node->op != Op::Repeat) task.implementation = chosen_.implementations.at(node.get());
    if (has_several_results(node->op)) {
      task.results = result_buffers_[node.get()];
    } else {
      task.results = {group.root.buffer = buffer_of(*node)};
    }
    // A loop needs its carries whether or not anything reads them afterwards.
    for (std::size_t i = 0; node->op == Op::Repeat && i < task.results.size(); ++i) {
      if (task.results[i] == kNone) task.results[i] = new_buffer(*node->body->results[i]);
    }
    const bool gathers = task.implementation != nullptr && task.implementation->gathers_operand &&
                         node->inputs[0]->size() > properties_.launch_cost &&
                         node->inputs[0]->shape().back() > 1 && is_gathered(node->inputs[0]);
    if (node->op == Op::Reduce || gathers) {
      group.root.value = node->inputs[0];
      add_use(*node->inputs[0], {static_cast<int>(out_.groups.size()), ++paths_, 0});
    }
    if (gathers) task.operands.emplace_back();
    for (std::size_t i = gathers; node->op != Op::Reduce && i < node->inputs.size(); ++i) {
      task.operands.push_back(operand(node->inputs[i], layouts_of(task, i)));
      group.reads.push_back({task.operands.back().buffer, false});
    }
    out_.groups.push_back(std::move(group));
  }

  const Chosen& chosen_;
  const backend::DeviceProperties& properties_;
  NodeSet recomputed_;
  Groups out_;
  NodeMap<int> buffers_;
  NodeMap<std::vector<int>> result_buffers_;
  NodeMap<int> generated_, consumers_;
  std::unordered_set<const Node*> kept_;  // In memory, though they could fuse.
  NodeMap<std::map<std::pair<int, int>, Use>> uses_;
  int paths_ = kAligned;
};

}  // namespace

std::vector<int> written_buffers(const Group& group) {
  std::vector<int> buffers = group.task.node ? group.task.results : std::vector{group.root.buffer};
  std::erase(buffers, kNone);
  return buffers;
}

Groups group_nodes(const Values& parameters, const Chosen& chosen, const Updates& updates,
                   const backend::DeviceProperties& properties) {
  Groups groups = Grouper(parameters, chosen, properties).run(updates);
  if (properties.is_cpu()) return groups;
  NodeSet recomputed = worth_recomputing(chosen.results, groups, properties);
  if (recomputed.empty()) return groups;
  return Grouper(parameters, chosen, properties, std::move(recomputed)).run(updates);
}

}  // namespace tindra::compiler
