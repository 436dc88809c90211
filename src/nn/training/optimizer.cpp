#include "nn/training/optimizer.h"

#include <array>
#include <cmath>

#include "array/access.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/access.h"
#include "nn/naming.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

using detail::OptimizerState;
using Step = UpdateRule::Step;

// It must stay finite as a float32.
constexpr double kMostRate = 1e38;

Array assigned(const Variable& variable, const Array& value) {
  variable.assign(value);
  return value;
}

UpdateRule sgd(Settings& settings) {
  const double momentum = settings.number("momentum", 0, 0, 1);
  const bool nesterov = settings.flag("nesterov", false);
  if (momentum == 0) return {{}, [](const Step& s) { return s.gradient * s.rate; }};
  return {{1}, [=](const Step& s) {
            const Array push = s.gradient * s.rate;
            const Array velocity = assigned(s.moments[0], s.moments[0].value() * momentum - push);
            return nesterov ? push - velocity * momentum : -velocity;
          }};
}

UpdateRule rmsprop(Settings& settings) {
  const double rho = settings.number("rho", 0.9, 0, 1);
  const double momentum = settings.number("momentum", 0, 0, 1);
  const double epsilon = settings.number("epsilon", 1e-7, 0);
  const bool centered = settings.flag("centered", false);
  return {std::vector<std::size_t>(1 + (momentum > 0) + centered, 1), [=](const Step& s) {
            const auto average = [&](const Variable& moment, const Array& x) {
              return assigned(moment, rho * moment.value() + (1 - rho) * x);
            };
            Array variance = average(s.moments[0], square(s.gradient));
            if (centered) variance = variance - square(average(s.moments.back(), s.gradient));
            const Array push = s.rate * s.gradient / sqrt(variance + epsilon);
            return momentum > 0 ? assigned(s.moments[1], momentum * s.moments[1].value() + push)
                                : push;
          }};
}

UpdateRule adam(Settings& settings) {
  const double beta_1 = settings.number("beta_1", 0.9, 0, 1);
  const double beta_2 = settings.number("beta_2", 0.999, 0, 1);
  const double epsilon = settings.number("epsilon", 1e-7, 0);
  const bool amsgrad = settings.flag("amsgrad", false);
  return {part<std::size_t>({2, 1}, 0, 1 + amsgrad), [=](const Step& s) {
            const auto average = [&](const Variable& moment, const Array& x, double beta) {
              return assigned(moment, moment.value() + (x - moment.value()) * (1 - beta));
            };
            const Array first = average(s.moments[0], s.gradient, beta_1);
            Array second = average(s.moments[1], square(s.gradient), beta_2);
            if (amsgrad) second = assigned(s.moments[2], maximum(s.moments[2].value(), second));
            const Array rate =
                s.rate * sqrt(1 - pow(beta_2, s.number)) / (1 - pow(beta_1, s.number));
            return first * rate / (sqrt(second) + epsilon);
          }};
}

struct OptimizerKind {
  const char* class_name;
  double rate;
  UpdateRule (*make)(Settings&);
};

constexpr std::array<OptimizerKind, 4> kOptimizerKinds = {{{"SGD", 0.01, sgd},
                                                           {"RMSprop", 0.001, rmsprop},
                                                           {"Adam", 0.001, adam},
                                                           {"AdamW", 0.001, adam}}};

const OptimizerKind& optimizer_named(const std::string& name) {
  for (const OptimizerKind& kind : kOptimizerKinds) {
    if (same_words(kind.class_name, name)) return kind;
  }
  fail<UnsupportedError>("the optimizer '", name,
                         "' is not supported; there are sgd, rmsprop, adam and adamw");
}

// As data, so that no kernel depends on the value.
Array scalar(double value, DType dtype) {
  if (dtype == DType::Float64) return {std::vector{value}, {}};
  return {std::vector{static_cast<float>(value)}, {}};
}

double read(const Variable& variable) {
  const Array value = variable.value();
  return value.dtype() == DType::Float64 ? value.item<double>() : value.item<float>();
}

Json with_common(const Json& settings, double rate, std::optional<double> weight_decay,
                 const Clipping& clip) {
  const Json result = settings.with("learning_rate", rate)
                          .with("clipvalue", clip.value)
                          .with("clipnorm", clip.norm)
                          .with("global_clipnorm", clip.global_norm);
  return weight_decay ? result.with("weight_decay", weight_decay) : result;
}

Json settings_of(const AdamOptions& options) {
  return with_common(Json::object({{"beta_1", options.beta_1},
                                   {"beta_2", options.beta_2},
                                   {"epsilon", options.epsilon},
                                   {"amsgrad", options.amsgrad}}),
                     options.learning_rate, options.weight_decay, options.clip);
}

}  // namespace

OptimizerState::OptimizerState(Settings settings)
    : iterations(Array(std::vector<std::int32_t>{0}, {})),
      rate(scalar(settings.number("learning_rate", optimizer_named(settings.class_name()).rate, 0,
                                  kMostRate),
                  default_float())),
      class_name_(settings.class_name()),
      settings_(settings.all()),
      rule_(optimizer_named(class_name_).make(settings)),
      weight_decay_(settings.optional_number("weight_decay", 0)) {
  if (class_name_ == "AdamW" && !weight_decay_) {
    weight_decay_ = 0.004;
    settings_ = settings_.with("weight_decay", weight_decay_);
  }
  const auto bound = [&](std::string_view key) {
    const std::optional<double> value = settings.optional_number(key, 0);
    return value == 0 ? std::nullopt : value;  // As in Keras, 0 is no bound.
  };
  clip_ = {bound("clipvalue"), bound("clipnorm"), bound("global_clipnorm")};
  if (clip_.value.has_value() + clip_.norm.has_value() + clip_.global_norm.has_value() > 1)
    fail(class_name_, ": received more than one way of clipping, expected at most one");
  settings.only("use_ema", false);
  settings.ignore({"name", "ema_momentum", "ema_overwrite_frequency"});
  settings.finish();
}

const Variables& OptimizerState::moments_of(const Variable& weight) {
  const auto [found, is_new] = moments_.try_emplace(tindra::detail::Access::state(weight).get());
  if (!is_new) return found->second;
  weights_.push_back(weight);
  for (const std::size_t count : rule_.blocks) {
    for (std::size_t i = 0; i < count; ++i)
      found->second.emplace_back(zeros(weight.shape(), weight.dtype()));
  }
  return found->second;
}

Variables OptimizerState::variables_for(const Variables& weights) {
  Variables all = {iterations, rate};
  std::size_t first = 0;
  for (const std::size_t count : rule_.blocks) {
    for (const Variable& weight : weights) extend(all, part(moments_of(weight), first, count));
    first += count;
  }
  return all;
}

Arrays OptimizerState::clipped(Arrays gradients) const {
  std::optional<Array> squares;
  for (const Array& gradient : clip_.global_norm ? gradients : Arrays{})
    squares = squares ? *squares + sum(square(gradient)) : sum(square(gradient));
  for (Array& gradient : gradients) {
    if (clip_.value) gradient = clip(gradient, -*clip_.value, *clip_.value);
    if (const auto most = clip_.norm ? clip_.norm : clip_.global_norm) {
      const Array norm = sqrt(squares ? *squares : sum(square(gradient)));
      gradient = gradient * astype(*most / maximum(norm, *most), gradient.dtype());
    }
  }
  return gradients;
}

void OptimizerState::apply(const Arrays& gradients, const Variables& weights) {
  if (gradients.size() != weights.size())
    fail(class_name_, ": received ", gradients.size(), " gradients for ", weights.size(),
         " weights");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (gradients[i].shape() != weights[i].shape() || !is_floating(weights[i].dtype())) {
      fail(class_name_, ": received a gradient of shape ", gradients[i].shape(), " for a ",
           weights[i].dtype(), " weight of shape ", weights[i].shape());
    }
  }
  const Arrays bounded = clipped(gradients);
  const Array number = assigned(iterations, iterations.value() + 1);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const DType dtype = weights[i].dtype();
    const Step step{astype(bounded[i], dtype), astype(rate.value(), dtype), astype(number, dtype),
                    moments_of(weights[i])};
    Array weight = weights[i].value();
    if (weight_decay_) weight = weight - weight * *weight_decay_ * step.rate;
    weights[i].assign(weight - rule_.change(step));
  }
}

Json OptimizerState::describe() const {
  return keras_object("keras.optimizers", class_name_, settings_.with("learning_rate", read(rate)));
}

Optimizer::Optimizer(const char* name) : Optimizer(std::string(name)) {}

Optimizer::Optimizer(const std::string& name, const Json& settings)
    : state_(
          std::make_shared<OptimizerState>(Settings(optimizer_named(name).class_name, settings))) {}

void Optimizer::apply(const Arrays& gradients, const Variables& weights) const {
  state_->apply(gradients, weights);
}

double Optimizer::learning_rate() const { return read(state_->rate); }

void Optimizer::set_learning_rate(double rate) const {
  if (std::isnan(rate) || rate < 0 || rate > kMostRate)
    fail("received a learning rate of ", rate, ", expected a number from 0 to ", kMostRate);
  state_->rate.assign(scalar(rate, state_->rate.dtype()));
}

int64_t Optimizer::iterations() const { return state_->iterations.value().item<std::int32_t>(); }
Variables Optimizer::variables() const { return state_->variables_for(state_->weights_seen()); }

Optimizer optimizer_from(const Json& object) {
  if (!is_from_keras(object))
    fail<UnsupportedError>("the optimizer ", identifier_of(object), " is not one of Keras's");
  return {identifier_of(object), object.is_string() ? Json::object() : object["config"]};
}

Optimizer SGD(const SGDOptions& options) {
  const Json own = Json::object({{"momentum", options.momentum}, {"nesterov", options.nesterov}});
  return {"SGD", with_common(own, options.learning_rate, options.weight_decay, options.clip)};
}

Optimizer RMSprop(const RMSpropOptions& options) {
  const Json own = Json::object({{"rho", options.rho},
                                 {"momentum", options.momentum},
                                 {"epsilon", options.epsilon},
                                 {"centered", options.centered}});
  return {"RMSprop", with_common(own, options.learning_rate, options.weight_decay, options.clip)};
}

Optimizer Adam(const AdamOptions& options) { return {"Adam", settings_of(options)}; }
Optimizer AdamW(const AdamOptions& options) { return {"AdamW", settings_of(options)}; }

}  // namespace tindra::nn
