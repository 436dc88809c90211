// The transforms, on flat lists of arrays. python/tindra adds the nesting.
#include "tindra/transforms.h"

#include "array/access.h"
#include "array/vmap.h"
#include "bindings.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::python {
namespace {

using Flat = Given<"_Flat">;
using ListResult = Typed<"list[Array]">;
using ListsResult = Typed<"tuple[list[Array], list[Array]]">;

ListResult to_list(const Arrays& arrays) { return nb::list(to_python(arrays)); }

ListsResult to_lists(const Arrays& first, const Arrays& second) {
  return nb::make_tuple(to_list(first), to_list(second));
}

Arrays call(const Argument& f, const Arrays& arguments) {
  return Argument{f.operation, f.object(to_list(arguments))}.as<Arrays>();
}

ListsResult differentiate(const Flat& f, const Arrays& arguments) {
  const auto result =
      value_and_grad([&](const Arrays& traced) { return call(f, traced); }, arguments);
  return to_lists(result.values, result.gradients);
}

Typed<"tuple[list[Array], list[Array | None]]"> differentiate_variables(
    const Flat& f, const Given<"Sequence[Variable]">& variables, const Given<"str">& unconnected) {
  const bool zeros = unconnected.choice({"zero", "none"}) == 0;
  Variables cells;
  for (const nb::handle cell : variables.object) cells.push_back(nb::cast<const Variable&>(cell));
  const auto result = value_and_grad([&] { return call(f, {}); }, cells);
  nb::list gradients;
  for (const Array& gradient : result.gradients) {
    const bool is_connected = ir::uniform_value(node_of(gradient)) != 0.0;
    gradients.append(is_connected || zeros ? nb::object(to_python(gradient)) : nb::none());
  }
  return nb::make_tuple(to_list(result.values), gradients);
}

ListsResult pull_back(const Flat& f, const Arrays& arguments, const Arrays& cotangents) {
  const auto result =
      vjp([&](const Arrays& traced) { return call(f, traced); }, arguments, cotangents);
  return to_lists(result.values, result.gradients);
}

ListsResult push_forward(const Flat& f, const Arrays& arguments, const Arrays& tangents) {
  const auto result =
      jvp([&](const Arrays& traced) { return call(f, traced); }, arguments, tangents);
  return to_lists(result.values, result.tangents);
}

// `rule` takes the arguments then the cotangents.
ListResult call_custom(const Flat& f, const Flat& rule, const Arrays& arguments) {
  return to_list(custom_vjp([&](const Arrays& traced) { return call(f, traced); },
                            [&](const Arrays& traced, const Arrays& cotangents) {
                              return call(rule, joined(traced, cotangents));
                            })(arguments));
}

// How many results there are is known only once `f` is traced, so `out_axes` is a function.
ListResult map(const Flat& f, const Arrays& arguments, const Given<"Sequence[int | None]">& in_axes,
               const Given<"Callable[[], Sequence[int | None]]">& out_axes) {
  using Axis = std::optional<int64_t>;
  return to_list(map_over([&](const Arrays& traced) { return call(f, traced); }, arguments,
                          in_axes.each<Axis>("axes"),
                          [&] {
                            return Argument{"vmap", out_axes.object()}.each<Axis>("axes");
                          }));
}

ListResult loop_while(const Flat& condition, const Flat& body, const Arrays& initial,
                      std::optional<int64_t> max_steps) {
  return to_list(while_loop([&](const Arrays& carry) { return call(condition, carry).at(0); },
                            [&](const Arrays& carry) { return call(body, carry); }, initial,
                            max_steps));
}

// `body` takes the carry then the inputs, and returns the carry then the outputs.
ListsResult loop(const Flat& body, const Arrays& initial, const Arrays& inputs,
                 std::optional<int64_t> length, bool reverse, bool fuse) {
  const auto iteration = [&](const Arrays& carry, const Arrays& slices) {
    Arrays arguments = carry;
    arguments.insert(arguments.end(), slices.begin(), slices.end());
    const Arrays results = call(body, arguments);
    const auto middle = results.begin() + std::min(std::ssize(carry), std::ssize(results));
    return Scanned{{results.begin(), middle}, {middle, results.end()}};
  };
  const Scanned result = scan(iteration, initial, inputs, {length, reverse, fuse});
  return to_lists(result.carry, result.outputs);
}

ListResult branch(const Array& predicate, const Flat& if_true, const Flat& if_false) {
  return to_list(cond(
      predicate, [&] { return call(if_true, {}); }, [&] { return call(if_false, {}); }));
}

}  // namespace

void bind_transforms(nb::module_& m) {
  const nb::arg x;
  define(m, "stop_gradient", stop_gradient, "x"_a);
  define(m, "value_and_grad", differentiate);
  define(m, "variable_grad", differentiate_variables);
  define(m, "vjp", pull_back);
  define(m, "scan", loop, x, x, x, x.none(), x, x);
  define(m, "jvp", push_forward);
  define(m, "custom_vjp", call_custom);
  define(m, "vmap", map);
  define(m, "while_loop", loop_while, x, x, x, x.none());
  define(m, "cond", branch);
  define(m, "placeholder", placeholder, "shape"_a, "dtype"_a);
  m.def("is_tracing", is_tracing);
}

}  // namespace tindra::python
