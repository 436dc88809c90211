#include "mcmc/model.h"

#include <set>

#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "tindra/defaults.h"
#include "tindra/transforms.h"

namespace tindra::mcmc {
namespace {

using namespace ir;

// Past this, storing what follows from the data may cost more than computing it again.
constexpr int64_t kMostFoldedBytes = int64_t{256} << 20;

void count_elements(Model& model) {
  std::set<std::string> names;
  for (const auto& [name, constraint] : model.parameters) {
    if (!names.insert(name).second) fail("sample: the parameter '", name, "' is listed twice");
    model.dimension += constraint.free_size();
    model.values += element_count(constraint.shape());
  }
  if (model.dimension == 0)
    fail("sample: the parameters have no free elements, expected at least one");
  if (model.values > 1 << 28)
    fail("sample: the parameters have ", model.values, " elements, expected at most 2^28");
}

// The density with its Jacobians, and the values.
Arrays evaluate_model(const LogDensity& log_density, const Model& model, const Value& position) {
  NamedArrays point;
  Values values, jacobians;
  int64_t first = 0;
  for (const auto& [name, constraint] : model.parameters) {
    const Constrained made =
        constraint.constrain(array_of(slice_axis(position, 0, first, constraint.free_size())));
    first += constraint.free_size();
    point.emplace(name, made.value);
    values.push_back(reshape(node_of(made.value), {made.value.size()}));
    jacobians.push_back(node_of(made.log_jacobian));
  }
  Value total = node_of(log_density(point));
  if (!total->shape().empty())
    fail("sample: the log density returned ", total->type, ", expected a scalar; sum its terms");
  if (!is_floating(total->dtype()) && total->traced)
    fail<TypeError>("sample: the log density returned ", total->dtype(), ", expected a float");
  if (model.dtype == DType::Float64 && total->dtype() != model.dtype && total->traced) {
    fail<TypeError>(
        "sample: the log density returned float32 for float64 parameters; remove the cast, or "
        "sample with dtype float32");
  }
  total = cast(total, model.dtype);
  for (const Value& jacobian : jacobians) {
    if (uniform_value(jacobian) != 0.0) total = binary(Op::Add, total, jacobian);
  }
  return arrays_of({total, concat(values, 0)});
}

}  // namespace

Model trace_model(const LogDensity& log_density, const Parameters& parameters, DType dtype,
                  bool differentiates) {
  Model model{parameters, dtype};
  count_elements(model);
  const Value position = parameter({dtype, {model.dimension}});
  const DefaultFloatScope floats(dtype);
  Values results;
  const std::vector<Trace::Use> uses = Trace::run([&] {
    const auto f = [&](const Arrays& free) {
      return evaluate_model(log_density, model, node_of(free[0]));
    };
    const Arrays at{array_of(position)};
    const Differentiated found = differentiates
                                     ? value_and_grad(f, at)
                                     : Differentiated{f(at), {array_of(like(position, 0))}};
    results = nodes_of({found.values[0], found.gradients[0], found.values[1]});
  });
  Values stand_ins, variables;
  for (const Trace::Use& use : uses) {
    if (use.is_assigned())
      fail("sample: the log density assigns a Variable, expected a pure function");
    stand_ins.push_back(use.parameter);
    variables.push_back(node_of(use.variable.value()));
  }
  results = substitute(results, stand_ins, variables);
  model.placement = results[0]->placement;

  const auto lock = lock_engine();
  Closure closure = close_over({position}, results, &has_data);
  model.function = fold_constants({*closure.graph, std::move(closure.captured)}, kMostFoldedBytes);
  bring_to_host(model.function.constants);
  return model;
}

void bring_to_host(Values& constants) {
  const auto lock = lock_engine();
  runtime::Context& host = host_context();

  // They would otherwise be computed where they are pinned, which needs kernels of their own.
  const auto on_host = [&](const Node& node) {
    if (&node.data->context() == &host) return node.data;
    auto copy = std::make_shared<runtime::Storage>(host, node.data->bytes());
    copy->copy_from(*node.data);
    return copy;
  };
  Values lazy;
  for (const Value& constant : constants) {
    if (!has_data(*constant)) lazy.push_back(constant);
  }
  const Closure closure = close_over({}, lazy, &has_data);
  runtime::Storages arguments;
  for (const Value& leaf : closure.captured) arguments.push_back(on_host(*leaf));
  const runtime::Storages computed = runtime::Program(*closure.graph, {}, host).run(arguments, 1);
  host.synchronize();
  auto next = computed.begin();
  for (Value& constant : constants) {
    constant =
        data_node(constant->type, has_data(*constant) ? on_host(*constant) : *next++, kAnywhere);
    constant->data->check_verdict();
  }
}

std::unique_ptr<cpu::Bytecode> compile_bytecode(const Model& model) {
  std::vector<const char*> constants;
  for (const Value& constant : model.function.constants)
    constants.push_back(constant->data->address().pointer());
  return std::make_unique<cpu::Bytecode>(model.function.graph, constants, host_context().device());
}

std::string value_name(const Model& model, int64_t element) {
  for (const auto& [name, constraint] : model.parameters) {
    const Shape& shape = constraint.shape();
    if (element >= element_count(shape)) {
      element -= element_count(shape);
      continue;
    }
    std::string text = name;
    const Shape strides = row_major_strides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      text += cat(axis == 0 ? "[" : ", ", element / strides[axis] % shape[axis]);
    return shape.empty() ? text : text + ']';
  }
  return "";
}

}  // namespace tindra::mcmc
