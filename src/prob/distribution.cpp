// The checks, the types and the shapes around a definition's densities, draws and moments.
#include "core/format.h"
#include "core/shape.h"
#include "prob/methods.h"
#include "prob/source.h"
#include "tindra/defaults.h"
#include "tindra/linalg.h"

namespace tindra::distributions {
namespace {

void gather_parameters(const Definition& d, std::vector<Operand>& operands) {
  for (const auto& [name, value] : d.parameters) operands.push_back(value);
  for (const Distribution& each : d.parts) gather_parameters(each.definition(), operands);
}

// `event` is the shape of the statistic for one member of the batch.
Array statistic(const Definition& d, Name method, const Definition::Statistic& compute,
                const Shape& event) {
  if (!compute) lacks(d, method);
  const DType dtype = result_float(d);
  const DefaultFloatScope scope(dtype);
  return fitted(d, method, astype(compute(), dtype), joined(d.batch_shape, event));
}

Definition::Statistic variance_of(const Definition& d) {
  if (d.variance) return d.variance;
  if (d.stddev) return [&] { return square(d.stddev()); };
  if (d.covariance) return [&] { return linalg::diagonal(d.covariance()); };
  return {};
}

// `log_prob`, with -inf for each event of `rank` axes that has an element outside the support.
Array ruled_out_beyond(const Support& support, const Array& x, std::size_t rank,
                       const Array& log_prob) {
  const Term value = Term::given(x);
  Term outside = (value < Term::given(support.low)) | (value > Term::given(support.high));
  if (support.kind == Kind::Integer) outside = outside | is_fractional(value);
  if (outside.is(0)) return log_prob;
  const Array each = broadcast_to(outside.array(),
                                  broadcast_shapes("log_prob", outside.array().shape(), x.shape()));
  return tindra::where(any(each, last_axes(rank)), -kInfinity, log_prob);
}

Array draw_by_inversion(const Distribution& distribution, Source& source) {
  // A uniform draw is finest near 0, so each tail takes that end.
  const Array log_tail = log((0.5 * source.uniform()).array());
  const LogTails tails = special::from_one_tail((source.uniform() < 0.5).array(), log_tail);
  Array x = distribution.quantile_of_logs(tails.lower, tails.upper);
  if (distribution.support().kind != Kind::Integer) return x;
  return astype(tindra::where(less(abs(x), 0x1p63), x, -1), DType::Int64);
}

}  // namespace

DType result_float(const Definition& d, std::vector<Operand> operands) {
  gather_parameters(d, operands);
  return common_float(operands);
}

Shape outcomes_shape(const Definition& d, Name method, const Shape& value) {
  const std::string name = cat(d.name, ".", method);
  if (only_last(value, d.event_shape.size()) != d.event_shape)
    fail(name, ": received shape ", value, ", expected one that ends in ", d.event_shape);
  return broadcast_shapes(name, without_last(value, d.event_shape.size()), d.batch_shape);
}

Array fitted(const Definition& d, Name method, const Array& result, const Shape& shape) {
  const Shape& given = result.shape();
  const auto fits = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (given.size() > shape.size() ||
      !std::equal(given.rbegin(), given.rend(), shape.rbegin(), fits)) {
    fail(d.name, ".", method, ": the family gave shape ", given, ", expected ", shape,
         ". Check the batch_shape and the event_shape that it declares");
  }
  return broadcast_to(result, shape);
}

Array log_masses(const Distribution& d, int64_t count) {
  const Array outcomes = before_event(positions({count}, 0), d.batch_shape().size());
  return moveaxis(d.log_prob(outcomes), 0, -1);
}

Distribution::Distribution(Definition definition) {
  check_shape(definition.name, joined(definition.batch_shape, definition.event_shape));
  definition_ = std::make_shared<const Definition>(std::move(definition));
}

const Shape& Distribution::batch_shape() const { return definition_->batch_shape; }
const Shape& Distribution::event_shape() const { return definition_->event_shape; }

Support Distribution::support() const {
  const DefaultFloatScope scope(result_float(*definition_));
  return definition_->support ? definition_->support() : Support{};
}

bijectors::Bijector Distribution::default_bijector() const {
  if (definition_->default_bijector) return definition_->default_bijector();
  const Support set = support();
  if (set.kind != Kind::Continuous) {
    fail(definition_->name, " is not continuous, so no smooth map leads onto its support. Sum a ",
         "discrete parameter out of the density");
  }
  return bijectors::interval(set.low, set.high);
}

Array Distribution::log_prob(const Operand& value) const {
  const Definition& d = *definition_;
  if (!d.log_prob && !d.log_prob_anywhere) lacks(d, "log_prob");
  const Shape shape = outcomes_shape(d, "log_prob", value.shape());
  const DefaultFloatScope scope(result_float(d, {value}));
  if (d.log_prob_anywhere) return fitted(d, "log_prob", d.log_prob_anywhere(value), shape);
  const Array x = as_default_float(value);
  return ruled_out_beyond(support(), x, d.event_shape.size(),
                          fitted(d, "log_prob", d.log_prob(x), shape));
}

Array Distribution::prob(const Operand& value) const { return exp(log_prob(value)); }

Array Distribution::sample(const Operand& key, const Shape& shape) const {
  check_shape(cat(definition_->name, ".sample"), shape);
  return sample_broadcast(key, joined(shape, batch_shape()));
}

Array Distribution::sample_broadcast(const Operand& key, const Shape& batch) const {
  const Definition& d = *definition_;
  const std::string name = cat(d.name, ".sample");
  if (broadcast_shapes(name, batch, d.batch_shape) != batch)
    fail(name, ": received shape ", batch, ", expected one that ", d.batch_shape, " broadcasts to");
  const DefaultFloatScope scope(result_float(d));
  const Shape shape = joined(batch, d.event_shape);
  if (d.sample) return fitted(d, "sample", d.sample(checked_key(name, key), batch), shape);
  const bool has_tails = d.cdf || d.log_cdf || d.survival || d.log_survival;
  if (!d.event_shape.empty() || !(has_tails || d.quantile || d.quantile_of_logs))
    lacks(d, "sample");
  Source source(name, key, batch);
  return draw_by_inversion(*this, source);
}

Array Distribution::mean() const {
  return statistic(*definition_, "mean", definition_->mean, event_shape());
}

Array Distribution::variance() const {
  return statistic(*definition_, "variance", variance_of(*definition_), event_shape());
}

Array Distribution::stddev() const {
  Definition::Statistic compute = definition_->stddev;
  if (const auto variance = variance_of(*definition_); variance && !compute)
    compute = [=] { return sqrt(variance()); };
  return statistic(*definition_, "stddev", compute, event_shape());
}

Array Distribution::mode() const {
  return statistic(*definition_, "mode", definition_->mode, event_shape());
}

Array Distribution::covariance() const {
  if (event_shape().size() != 1)
    lacks(*definition_, "covariance", ", since its events are not vectors");
  return statistic(*definition_, "covariance", definition_->covariance,
                   joined(event_shape(), event_shape()));
}

Array Distribution::entropy() const {
  return statistic(*definition_, "entropy", definition_->entropy, {});
}

std::string Distribution::describe() const {
  std::vector<std::string> arguments;
  for (const Distribution& each : definition_->parts) arguments.push_back(each.describe());
  for (const auto& [name, value] : definition_->parameters) {
    if (!name.empty()) arguments.push_back(cat(name, "=", brief(value)));
  }
  if (!definition_->note.empty()) arguments.push_back(definition_->note);
  return cat(definition_->name, "(", join(arguments), ")");
}

const Operand& Distribution::parameter(std::string_view name) const {
  for (const auto& each : definition_->parameters) {
    if (each.first == name) return each.second;
  }
  fail(describe(), " has no parameter '", name, "'");
}

}  // namespace tindra::distributions
