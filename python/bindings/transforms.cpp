// The transforms, on flat lists of arrays. python/tindra adds the nesting.
#include "tindra/transforms.h"

#include <chrono>
#include <utility>

#include "array/access.h"
#include "array/vmap.h"
#include "bindings.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::python {
namespace {

nb::object to_list(const Arrays& arrays) { return nb::list(to_python(arrays)); }

nb::object to_lists(const Arrays& first, const Arrays& second) {
  return nb::make_tuple(to_list(first), to_list(second));
}

Arrays call(const Argument& f, const Arrays& arguments) {
  return Argument{f.operation, f.object(to_list(arguments))}.as<Arrays>();
}

// A compiled function that is lent its Python function for each call. Were it to own the function,
// a cycle through it would be invisible to the garbage collector.
class Program {
 public:
  [[nodiscard]] nb::object run(nb::handle f, nb::handle arguments, nb::handle count) const {
    const auto arrays = Argument{"jit", arguments}.as<Arrays>();
    const auto runs = Argument{"repeat", count}.as<int64_t>();
    const Loan loan(f);
    // A long repetition goes in pieces, between which signal handlers run.
    for (int64_t left = runs, piece = is_tracing() ? runs : 1;;) {
      if (piece >= left) return to_list(compiled_.repeat(arrays, left));
      const auto start = std::chrono::steady_clock::now();
      static_cast<void>(compiled_.repeat(arrays, piece));
      left -= piece;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (std::chrono::steady_clock::now() - start < std::chrono::milliseconds(10)) piece *= 8;
    }
  }

  [[nodiscard]] nb::str explain(nb::handle f, nb::handle arguments) const {
    const Loan loan(f);
    return to_python(compiled_.explain(Argument{"explain", arguments}.as<Arrays>()));
  }

 private:
  class Loan {
   public:
    explicit Loan(nb::handle f) : outer_(std::exchange(lent, f.ptr())) {}
    ~Loan() { lent = outer_; }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

   private:
    PyObject* outer_;
  };

  static inline thread_local PyObject* lent = nullptr;
  Compiled compiled_{[](const Arrays& arguments) { return call({"jit", lent}, arguments); }};
};

nb::object differentiate(const Argument& f, const Arrays& arguments) {
  const auto result =
      value_and_grad([&](const Arrays& traced) { return call(f, traced); }, arguments);
  return to_lists(result.values, result.gradients);
}

nb::object differentiate_variables(const Argument& f, const Argument& variables,
                                   const Argument& unconnected) {
  const bool zeros = unconnected.choice({"zero", "none"}) == 0;
  Variables cells;
  for (const nb::handle cell : variables.object) cells.push_back(nb::cast<const Variable&>(cell));
  const auto result = value_and_grad([&] { return call(f, {}); }, cells);
  nb::list gradients;
  for (const Array& gradient : result.gradients) {
    const bool is_connected = ir::uniform_value(node_of(gradient)) != 0.0;
    gradients.append(is_connected || zeros ? to_python(gradient) : nb::none());
  }
  return nb::make_tuple(to_list(result.values), gradients);
}

nb::object pull_back(const Argument& f, const Arrays& arguments, const Arrays& cotangents) {
  const auto result =
      vjp([&](const Arrays& traced) { return call(f, traced); }, arguments, cotangents);
  return to_lists(result.values, result.gradients);
}

nb::object push_forward(const Argument& f, const Arrays& arguments, const Arrays& tangents) {
  const auto result =
      jvp([&](const Arrays& traced) { return call(f, traced); }, arguments, tangents);
  return to_lists(result.values, result.tangents);
}

// `rule` takes the arguments then the cotangents.
nb::object call_custom(const Argument& f, const Argument& rule, const Arrays& arguments) {
  return to_list(custom_vjp([&](const Arrays& traced) { return call(f, traced); },
                            [&](const Arrays& traced, const Arrays& cotangents) {
                              return call(rule, joined(traced, cotangents));
                            })(arguments));
}

// How many results there are is known only once `f` is traced, so `out_axes` is a function.
nb::object map(const Argument& f, const Arrays& arguments, const Argument& in_axes,
               const Argument& out_axes) {
  using Axis = std::optional<int64_t>;
  return to_list(map_over([&](const Arrays& traced) { return call(f, traced); }, arguments,
                          in_axes.each<Axis>("axes"),
                          [&] {
                            return Argument{"vmap", out_axes.object()}.each<Axis>("axes");
                          }));
}

nb::object loop_while(const Argument& condition, const Argument& body, const Arrays& initial,
                      std::optional<int64_t> max_steps) {
  return to_list(while_loop([&](const Arrays& carry) { return call(condition, carry).at(0); },
                            [&](const Arrays& carry) { return call(body, carry); }, initial,
                            max_steps));
}

// `body` takes the carry then the inputs, and returns the carry then the outputs.
nb::object loop(const Argument& body, const Arrays& initial, const Arrays& inputs,
                std::optional<int64_t> length, bool reverse, bool fuse) {
  const auto turn = [&](const Arrays& carry, const Arrays& slices) {
    Arrays arguments = carry;
    arguments.insert(arguments.end(), slices.begin(), slices.end());
    const Arrays results = call(body, arguments);
    const auto middle = results.begin() + std::min(std::ssize(carry), std::ssize(results));
    return Scanned{{results.begin(), middle}, {middle, results.end()}};
  };
  const Scanned result = scan(turn, initial, inputs, {length, reverse, fuse});
  return to_lists(result.carry, result.outputs);
}

nb::object branch(const Array& predicate, const Argument& if_true, const Argument& if_false) {
  return to_list(cond(
      predicate, [&] { return call(if_true, {}); }, [&] { return call(if_false, {}); }));
}

}  // namespace

void bind_transforms(nb::module_& m) {
  nb::class_<Program>(m, "Program", nb::is_final())
      .def(nb::init<>())
      .def("run", &Program::run)
      .def("explain", &Program::explain);
  const nb::arg x;
  define(m, "stop_gradient", stop_gradient);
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
