#include "tindra/distributed.h"

#include "array/access.h"
#include "core/float16.h"
#include "core/text.h"
#include "distributed/world.h"
#include "ir/builder.h"
#include "ir/ranks.h"
#include "tindra/ops.h"

namespace tindra::distributed {
namespace {

using namespace ir;

// A broadcast's purpose is its root.
constexpr int64_t kSum = -1, kMean = -2, kGather = -3, kMax = -4, kMin = -5;

// A lazy sum might be computed at different points on different ranks, so it is computed now.
Array total_of(const Value& x, int64_t purpose) {
  if (!world()) return array_of(x);
  const bool is_eager = !x->traced && !is_tracing();
  if (is_eager) evaluate({array_of(x)});
  // Equal numbers let a loop of eager sums compile once. Distinct ones keep a trace's sums apart.
  const Array total =
      array_of(sum_over_ranks(x, is_eager ? 0 : static_cast<int64_t>(next_serial()), 0, purpose));
  if (is_eager) evaluate({total});
  return total;
}

// The rank is data and no constant, so that all ranks have one graph.
Value only_on(const Value& ranks, const Value& x) {
  const Value own = node_of(Array(std::vector<int64_t>{rank()}, {}));
  const Value here = binary(Op::Equal, ranks, ir::broadcast(own, ranks->shape()));
  return select(ir::broadcast(here, x->shape()), x, nothing_to_add(x->type));
}

Array stacked(const Array& x, int64_t purpose) {
  const Value ranks = ir::reshape(iota(size()), with_leading(size(), Shape(x.shape().size(), 1)));
  return total_of(only_on(ranks, ir::broadcast(node_of(x), with_leading(size(), x.shape()))),
                  purpose);
}

}  // namespace

Array all_reduce(const Array& x, Reduction reduction) {
  if (reduction == Reduction::Max) return max(stacked(x, kMax), 0);
  if (reduction == Reduction::Min) return min(stacked(x, kMin), 0);
  if (x.dtype() == DType::Bool || (reduction == Reduction::Mean && !is_floating(x.dtype()))) {
    fail<TypeError>(
        "all_reduce: received ", x.dtype(), " for a ",
        reduction == Reduction::Sum ? "sum, expected numbers" : "mean, expected floats");
  }
  if (reduction == Reduction::Sum) return total_of(node_of(x), kSum);
  return array_of(cast(node_of(total_of(widened(node_of(x)), kMean) / size()), x.dtype()));
}

Array broadcast(const Array& x, int root) {
  if (root < 0 || root >= size())
    fail("broadcast: received the root ", root, ", expected a rank from 0 to ", size() - 1);
  return total_of(only_on(integer_constant(DType::Int64, root), node_of(x)), root);
}

Array all_gather(const Array& x) { return stacked(x, kGather); }

Array split(const Array& batch) {
  if (batch.shape().empty()) fail("split: received a scalar, expected an array with rows");
  return world() && is_tracing() ? array_of(ir::split(node_of(batch))) : batch;
}

}  // namespace tindra::distributed
