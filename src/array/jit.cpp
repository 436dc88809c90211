#include "array/jit.h"

#include <algorithm>
#include <cstdio>

#include "array/constants.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/replicas.h"
#include "array/trace.h"
#include "array/traced.h"
#include "array/watch.h"
#include "compiler/partition/partition.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "runtime/compiling.h"
#include "runtime/explain.h"
#include "tindra/defaults.h"

namespace tindra {

using detail::VariableState;
using namespace ir;

// A function traced for one device and one set of types. The program takes the arguments, the
// variables, and the captured arrays.
struct Specialisation {
  struct Used {
    std::shared_ptr<VariableState> state;
    bool assigned;
  };

  std::vector<Used> variables;
  Values captured;
  std::vector<Type> result_types;
  std::optional<runtime::Program> program;
  bool is_replicated = false;  // Whether a run may give any of its variables rank 0's value.
  ProgramCache::Statics statics;
};

namespace {

runtime::Explanation explanation(const Specialisation& made, const Values& arguments) {
  constexpr std::size_t kMostNamed = 4;
  runtime::ExternalBytes bytes;
  std::string title = made.program->title();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    bytes.arguments += arguments[i]->type.bytes();
    if (i < kMostNamed) title += cat(i ? ", " : " for ", arguments[i]->type);
  }
  if (arguments.size() > kMostNamed) title += cat(" and ", arguments.size() - kMostNamed, " more");
  for (const auto& variable : made.variables) bytes.variables += variable.state->type.bytes();
  for (const Value& constant : made.captured) bytes.constants += constant->type.bytes();
  for (const Type& type : made.result_types) bytes.results += type.bytes();
  return runtime::explain(title, made.program->executable(), bytes);
}

void explain_if_asked(const Specialisation& made, const Values& arguments) {
  if (!runtime::prints_explanations()) return;
  const runtime::Explanation text = explanation(made, arguments);
  std::fputs(
      cat("tindra: ", text.headline, '\n', text.is_trivial ? "" : text.details + '\n').c_str(),
      stderr);
}

std::shared_ptr<Specialisation> specialise(
    const Function& f, const Values& arguments, int device,
    std::map<int, backend::CompileContext>& compile_contexts) {
  const runtime::Compiling compiling;
  auto result = std::make_shared<Specialisation>();
  detail::TracedFunction traced = trace_function(f, arguments);
  const Values& results = traced.graph.results;
  result->result_types = types_of(part(results, 0, results.size() - traced.assigned.size()));
  for (const Variable& variable : traced.variables)
    result->variables.push_back({detail::Access::state(variable), false});
  for (const int position : traced.assigned)
    result->variables[position - arguments.size()].assigned = true;
  const auto lock = lock_engine();
  WithConstants function{std::move(traced.graph), std::move(traced.constants)};
  if (!function.constants.empty()) {
    // What is kept stays in proportion to the constants themselves.
    constexpr int64_t kMostGrowth = 4;
    const Value& largest = *std::ranges::max_element(
        function.constants, {}, [](const Value& x) { return x->type.bytes(); });
    function = sort_constant_indices(fold_constants(function, kMostGrowth * largest->type.bytes()),
                                     device);
    function = spell_constant_exponents(function, device);
  }
  result->captured = std::move(function.constants);
  // A copy, so that no kernel of a program that fails to load is remembered.
  backend::CompileContext context = compile_contexts[device];
  context.earlier = context.kernels.size();
  result->program.emplace(function.graph, compiler::Updates{traced.assigned, true},
                          context_of(device), &context);
  compile_contexts[device] = std::move(context);
  result->is_replicated = distributed::world() && compiler::is_one_process(function.graph);
  if (result->is_replicated) {
    evaluate_nodes(result->captured, device);
    result->program->replicate(arguments.size(), traced.variables.size(),
                               cat(distributed::fingerprint_of(arrays_of(result->captured))));
  }
  explain_if_asked(*result, arguments);
  return result;
}

bool is_inside_transform(const Arrays& arguments) {
  return is_tracing() || Watch::is_active() || std::ranges::any_of(arguments, &Array::is_traced);
}

int placement_of(const Values& arguments) {
  int placement = current_placement();
  for (const Value& argument : arguments) {
    if (placement == kAnywhere) placement = argument->placement;
  }
  return placement;
}

}  // namespace

std::shared_ptr<Specialisation> ProgramCache::find(const Function& f, const Values& arguments,
                                                   Statics& statics, int device) {
  std::string key;
  append_bytes(key, device);
  append_bytes(key, default_float());
  append_bytes(key, distributed::world() != nullptr);
  append_bytes(key, statics ? statics->hash() : 0);
  append_bytes(key, arguments.size());
  for (const Value& argument : arguments) {
    append_bytes(key, argument->dtype());
    append_bytes(key, argument->shape().size());
    for (const int64_t extent : argument->shape()) append_bytes(key, extent);
  }
  const auto look_up = [&] {
    const auto lock = lock_engine();
    const auto* found = specialisations_.find(key);
    return found ? *found : nullptr;
  };
  // Comparing and tracing run the caller's code, which may wait for other threads, so neither has
  // the lock. Unequal statics with one hash take successive keys.
  for (; auto found = look_up(); key += '+') {
    if (statics && !statics->equals(*found->statics)) continue;
    statics = found->statics;
    return found;
  }
  std::shared_ptr<Specialisation> made = specialise(f, arguments, device, compile_contexts_);
  made->statics = statics;
  const auto lock = lock_engine();
  return specialisations_.insert(std::move(key), std::move(made));
}

Arrays ProgramCache::repeat(const Function& f, const Arrays& arguments, Statics& statics,
                            std::int64_t count) {
  if (count < 1) fail("repeat: received a count of ", count, ", expected at least 1");
  if (is_inside_transform(arguments)) {
    const auto iteration = [&](const Arrays&, const Arrays&) {
      f(arguments);
      return Scanned{};
    };
    if (count > 1) scan(iteration, {}, {}, {.length = count - 1, .fuse = false});
    return f(arguments);
  }
  const Values given = nodes_of(arguments);
  const int placement = placement_of(given);
  const int device = resolve_placement(placement);
  const std::shared_ptr<Specialisation> chosen = find(f, given, statics, device);

  const auto lock = lock_engine();
  {
    evaluate_nodes(chosen->captured, device);
    Values needed = given;
    for (const auto& variable : chosen->variables) needed.push_back(variable.state->value);
    evaluate_with_variables(needed, device);
  }
  runtime::Storages storages;
  for (const Value& argument : given) storages.push_back(storage_on(device, *argument));
  for (const auto& [state, assigned] : chosen->variables)
    storages.push_back(settle(*state, assigned || chosen->is_replicated, device));
  for (const Value& constant : chosen->captured) storages.push_back(storage_on(device, *constant));

  const runtime::Storages results = chosen->program->run(storages, count);
  Arrays arrays;
  for (std::size_t i = 0; i < results.size(); ++i) {
    arrays.push_back(array_of(data_node(chosen->result_types[i], results[i], placement)));
  }
  return arrays;
}

std::string ProgramCache::explain(const Function& f, const Arrays& arguments, Statics& statics) {
  const Values given = nodes_of(arguments);
  const runtime::Explanation text =
      explanation(*find(f, given, statics, resolve_placement(placement_of(given))), given);
  return cat(text.headline, '\n', text.details);
}

struct Compiled::State {
  Function function;
  ProgramCache programs;
};

Compiled::Compiled(Function f) : state_(std::make_shared<State>()) {
  state_->function = std::move(f);
}

Arrays Compiled::operator()(const Arrays& arguments) const { return repeat(arguments, 1); }

Arrays Compiled::repeat(const Arrays& arguments, std::int64_t count) const {
  ProgramCache::Statics none;
  return state_->programs.repeat(state_->function, arguments, none, count);
}

std::string Compiled::explain(const Arrays& arguments) const {
  ProgramCache::Statics none;
  return state_->programs.explain(state_->function, arguments, none);
}

Compiled jit(Function f) { return Compiled(std::move(f)); }

}  // namespace tindra
