#include "array/vmap.h"

#include "array/pure_trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/bodies.h"
#include "ir/builder.h"
#include "ir/weak.h"
#include "tindra/ops/manipulation.h"
#include "transforms/batching.h"

namespace tindra {
namespace {

using namespace ir;

MappedAxes one_for_each(std::string_view which, const MappedAxes& axes, std::size_t count) {
  if (axes.size() != 1 && axes.size() != count)
    fail("vmap: received ", axes.size(), " ", which, ", expected 1 or ", count);
  return axes.size() == count ? axes : MappedAxes(count, axes[0]);
}

}  // namespace

Arrays map_over(const Function& f, const Arrays& arguments, const MappedAxes& in_axes,
                FunctionRef<MappedAxes()> out_axes) {
  Arrays instance = arguments;
  Values inputs, stacks;
  const MappedAxes from = one_for_each("in_axes", in_axes, arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::optional<int64_t> axis = from[i];
    if (!axis) continue;
    const Array& x = arguments[i];
    resolve_axis("vmap", *axis, x.shape().size());
    const Shape& shape = stacks.emplace_back(node_of(moveaxis(x, *axis, 0)))->shape();
    if (shape[0] != stacks[0]->shape()[0]) {
      fail("vmap: received ", shape[0], " instances along axis ", *axis, " of shape ", x.shape(),
           ", expected ", stacks[0]->shape()[0], ", as in the first mapped argument");
    }
    instance[i] = array_of(inputs.emplace_back(row_parameter(stacks.back())));
  }
  if (inputs.empty()) fail("vmap: received no mapped array, expected at least one");

  const Values one = trace_pure("vmap", [&] { return f(instance); });
  add_exact_rows(stacks, inputs, one);
  const MappedAxes to = one_for_each("out_axes", out_axes(), one.size());
  Arrays results = arrays_of(transforms::batch_all(one, inputs, stacks, stacks[0]->shape()[0]));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const std::optional<int64_t> axis = to[i]) {
      resolve_axis("vmap", *axis, results[i].shape().size());
      results[i] = moveaxis(results[i], 0, *axis);
    } else if (dependents(inputs, {one[i]}).contains(one[i].get())) {
      fail("vmap: received no axis for result ", i,
           ", expected one, since it depends on a mapped argument");
    } else {
      results[i] = array_of(one[i]);
    }
  }
  return results;
}

Function vmap(Function f, MappedAxes in_axes, MappedAxes out_axes) {
  return [f = std::move(f), from = std::move(in_axes), to = std::move(out_axes)](
             const Arrays& arguments) { return map_over(f, arguments, from, [&] { return to; }); };
}

}  // namespace tindra
