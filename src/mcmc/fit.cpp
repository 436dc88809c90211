#include "mcmc/fit.h"

#include "array/access.h"
#include "array/evaluate.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "mcmc/diagnose.h"

namespace tindra::mcmc {
namespace {

// Some columns of the rows that every chain has, as (chains, draws, ...).
ir::Value columns(const Chains& chains, int64_t first, const Shape& shape) {
  const ir::Value rows =
      data_node({chains.dtype, {chains.size(), chains.settings.draws, chains.row_size()}},
                chains.rows, ir::kAnywhere);
  const Shape leading{chains.size(), chains.kept()};
  return ir::reshape(
      ir::slice(rows, {0, 0, first}, {1, 1, 1}, joined(leading, Shape{element_count(shape)})),
      joined(leading, shape));
}

}  // namespace

NamedArrays Fit::draws() const {
  const DeviceScope host(Device("cpu"));
  NamedArrays draws;
  int64_t first = 0;
  for (const auto& [name, constraint] : state_->model->parameters) {
    draws.emplace(name, array_of(columns(state_->chains, first, constraint.shape())));
    first += element_count(constraint.shape());
  }
  return draws;
}

NamedArrays Fit::stats() const {
  const DeviceScope host(Device("cpu"));
  const Chains& chains = state_->chains;
  NamedArrays stats;
  int64_t column = chains.form.values;
  for (const auto& [name, dtype] : kColumns)
    stats.emplace(name,
                  array_of(ir::cast(columns(chains, column++, {}), dtype.value_or(chains.dtype))));
  return stats;
}

std::map<std::string, std::vector<Statistics>> Fit::summary() const {
  const Chains& chains = state_->chains;
  const std::vector<Statistics> all = summarise(
      chains.rows->address().pointer(), chains.dtype, chains.size(), chains.kept(),
      chains.form.values, chains.settings.draws * chains.row_size(), chains.row_size(), true);
  std::map<std::string, std::vector<Statistics>> summary;
  std::size_t first = 0;
  for (const auto& [name, constraint] : state_->model->parameters)
    first += (summary[name] = part(all, first, element_count(constraint.shape()))).size();
  return summary;
}

const std::vector<std::string>& Fit::warnings() const { return state_->warnings; }
bool Fit::interrupted() const { return !state_->chains.are_over(); }

std::vector<double> Fit::step_size() const {
  std::vector<double> steps(state_->chains.size());
  for (int64_t i = 0; i < std::ssize(steps); ++i) steps[i] = state_->chains.tuning(i).step_size;
  return steps;
}

Array Fit::inverse_mass() const {
  const DeviceScope host(Device("cpu"));
  const Chains& chains = state_->chains;
  const bool is_diagonal = chains.are_diagonal();
  const int64_t n = chains.form.dimension, each = is_diagonal ? n : n * n;
  std::vector<double> scales(chains.size() * each);
  for (int64_t number = 0; number < chains.size(); ++number) {
    const std::vector<double> own = chains.tuning(number, true).scale;
    const int64_t stride = std::ssize(own) == each ? 1 : n + 1;
    for (int64_t i = 0; i < std::ssize(own); ++i) scales[number * each + i * stride] = own[i];
  }
  const Shape shape = with_leading(chains.size(), Shape(is_diagonal ? 1 : 2, n));
  const ir::Value scale = node_of(Array(scales, shape));
  return array_of(!is_diagonal ? ir::matmul(ir::matrix_transpose(scale), scale)
                               : ir::binary(ir::Op::Mul, scale, scale));
}

Device Fit::device() const { return detail::Access::device(state_->device); }
const std::string& Fit::explanation() const { return state_->explanation; }
double Fit::seconds() const { return state_->seconds; }
double Fit::compile_seconds() const { return state_->compile_seconds; }

std::int64_t Fit::gradients() const {
  int64_t total = 0;
  for (const chain::Counts& counts : state_->chains.counts) total += counts.gradients;
  return total;
}

}  // namespace tindra::mcmc
