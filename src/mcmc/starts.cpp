#include "mcmc/starts.h"

#include <algorithm>
#include <cmath>

#include "core/format.h"
#include "core/vectors.h"
#include "tindra/defaults.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"

namespace tindra::mcmc {
namespace {

// One array of `shape` for all chains, or one for each, as float64 on the CPU.
Arrays for_chains(std::string_view what, const Array& given, const Shape& shape, int64_t chains) {
  const Array value = astype(given, DType::Float64);
  if (value.shape() == shape) return {value};
  if (value.shape() == with_leading(chains, shape)) {
    const std::vector<double> all = value.to_vector<double>();
    const auto size = static_cast<std::size_t>(element_count(shape));
    Arrays each;
    for (int64_t i = 0; i < chains; ++i) each.emplace_back(part(all, i * size, size), shape);
    return each;
  }
  if (value.ndim() == 0) return {broadcast_to(value, shape)};
  fail("sample: ", what, " has shape ", value.shape(), ", expected ", shape, ", or ",
       with_leading(chains, shape), " for one in each chain");
}

bool all_finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

bool is_symmetric(const Array& x) {
  return (max(abs(x - matrix_transpose(x))) / max(abs(x))).item<double>() <= 1e-5;
}

// With as many chains as elements, a matrix could pass for a diagonal in each chain.
bool looks_dense(const Array& mass, int64_t dimension, int64_t chains) {
  const Shape square{dimension, dimension};
  return dimension > 1 &&
         (mass.shape() == with_leading(chains, square) ||
          (mass.shape() == square &&
           (dimension != chains || (is_symmetric(mass) && any(mass != max(mass)).item<bool>()))));
}

}  // namespace

bool asks_for_matrix(const Model& model, const Options& options) {
  if (options.mass || !options.inverse_mass) return options.mass == Mass::Dense;
  const DeviceScope host(Device("cpu"));
  return looks_dense(astype(*options.inverse_mass, DType::Float64), model.dimension,
                     options.chains);
}

Starts::Starts(const Model& model, const Options& options)
    : chains_(options.chains),
      dimension_(model.dimension),
      positions_(1, std::vector<double>(dimension_, NAN)),
      step_sizes_(options.step_size.empty() ? std::vector{1.0} : options.step_size) {
  const DeviceScope host(Device("cpu"));
  const DefaultFloatScope floats(DType::Float64);
  int64_t first = 0;
  NamedArrays unused = options.initial;
  for (const auto& [name, constraint] : model.parameters) {
    if (const auto given = unused.extract(name))
      add_initial(name, constraint, given.mapped(), first);
    first += constraint.free_size();
  }
  if (!unused.empty())
    fail("sample: received an initial value for '", unused.begin()->first, "', expected one of '",
         join(model.parameters, "', '", [](const auto& each) { return each.first; }), "'");

  const bool is_dense = asks_for_matrix(model, options);
  if (options.inverse_mass) {
    add_inverse_mass(*options.inverse_mass, is_dense);
    return;
  }
  std::vector<double>& identity =
      scales_.emplace_back(is_dense ? dimension_ * dimension_ : dimension_);
  for (int64_t i = 0; i < dimension_; ++i) identity[is_dense ? i * (dimension_ + 1) : i] = 1;
}

void Starts::add_initial(const std::string& name, const Constraint& constraint, const Array& value,
                         int64_t first) {
  const Arrays values =
      for_chains(cat("the initial value of '", name, "'"), value, constraint.shape(), chains_);
  if (values.size() > positions_.size())
    positions_.resize(values.size(), std::vector(positions_[0]));
  std::vector<double> free;
  for (std::size_t i = 0; i < positions_.size(); ++i) {
    if (i < values.size()) free = constraint.unconstrain(values[i]).to_vector<double>();
    if (!all_finite(free)) {
      fail("sample: chain ", i, " cannot start: the initial value of '", name,
           "' is not finite and strictly inside ", constraint.describe());
    }
    std::ranges::copy(free, positions_[i].begin() + first);
  }
}

void Starts::add_inverse_mass(const Array& given, bool is_dense) {
  const Shape square{dimension_, dimension_};
  const Array mass = astype(given, DType::Float64);
  if (!is_dense && looks_dense(mass, dimension_, chains_))
    fail("sample: the inverse mass of shape ", mass.shape(),
         " is a matrix, but the mass is named as diagonal");
  const Array whole = is_dense && mass.ndim() == 0 ? mass * eye(dimension_) : mass;
  for (const Array& each :
       for_chains("the inverse mass", whole, is_dense ? square : Shape{dimension_}, chains_)) {
    if (is_dense && !is_symmetric(each)) fail("sample: the inverse mass is not symmetric");
    const Array root = is_dense ? matrix_transpose(linalg::cholesky(each)) : sqrt(each);
    const std::vector<double>& scale = scales_.emplace_back(root.to_vector<double>());
    if (!all_finite(scale) || (!is_dense && std::ranges::min(scale) == 0))
      fail("sample: the inverse mass is not finite and positive", is_dense ? " definite" : "");
  }
}

chain::Tuning Starts::of(int64_t number) const {
  const auto own = [&](const auto& list) { return list[list.size() == 1 ? 0 : number]; };
  return {own(positions_), own(scales_), own(step_sizes_)};
}

}  // namespace tindra::mcmc
