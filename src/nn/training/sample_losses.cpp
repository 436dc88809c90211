#include "nn/training/sample_losses.h"

#include <array>
#include <numbers>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/access.h"
#include "nn/exact.h"
#include "nn/naming.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

constexpr double kEpsilon = 1e-7;

std::string rows_text(Shape shape) {
  if (!shape.empty()) shape[0] = kAny;
  return shape_text(shape);
}

// Whether they differ by no more than a last axis of extent 1.
bool are_alike(const Shape& a, const Shape& b) {
  const Shape one = {1};
  return a == b || joined(a, one) == b || a == joined(b, one);
}

Array in_shape(const Array& x, const Shape& shape, const Array& predictions, const char* advice) {
  if (!are_alike(x.shape(), shape)) {
    fail("received targets of shape ", rows_text(x.shape()), " for predictions of shape ",
         rows_text(predictions.shape()), ", expected ", rows_text(shape), advice);
  }
  return reshape(x, shape);
}

using ElementLoss = std::function<Array(const Array& y, const Array& p)>;

SampleLoss mean_of(const ElementLoss& term) {
  return [=](const Array& y, const Array& p) {
    const Array terms = term(matched(y, p), p);
    return Tensor{terms.ndim() > 1 ? mean(terms, -1) : terms};
  };
}

Array squared_error(const Array& y, const Array& p) { return square(y - p); }
Array absolute_error(const Array& y, const Array& p) { return abs(y - p); }

Array percentage_error(const Array& y, const Array& p) {
  return 100 * abs((y - p) / maximum(abs(y), kEpsilon));
}

Array logarithmic_error(const Array& y, const Array& p) {
  return square(log1p(maximum(p, kEpsilon)) - log1p(maximum(y, kEpsilon)));
}

Array log_cosh(const Array& y, const Array& p) {
  return p - y + softplus(-2 * (p - y)) - std::numbers::ln2;
}

Array poisson(const Array& y, const Array& p) { return p - y * log(p + kEpsilon); }

// Labels of 0 and 1 stand for -1 and 1.
Array hinge(const Array& y, const Array& p) {
  return maximum(1 - where(all((y == 0) | (y == 1)), 2 * y - 1, y) * p, 0);
}

Array squared_hinge(const Array& y, const Array& p) { return square(hinge(y, p)); }

template <Array (*kTerm)(const Array&, const Array&)>
SampleLoss plain(Settings& /*settings*/) {
  return mean_of(kTerm);
}

SampleLoss huber(Settings& settings) {
  return mean_of([delta = settings.number("delta", 1, 0)](const Array& y, const Array& p) {
    const Array error = abs(p - y);
    return where(error <= delta, 0.5 * square(error), delta * (error - 0.5 * delta));
  });
}

SampleLoss divergence(Settings& /*settings*/) {
  return [](const Array& targets, const Array& p) {
    const Array y = clip(matched(targets, p), kEpsilon, 1);
    return Tensor{sum(y * log(y / clip(p, kEpsilon, 1)), -1)};
  };
}

SampleLoss cosine(Settings& settings) {
  settings.only("axis", -1);
  return [](const Array& y, const Array& p) {
    return Tensor{-sum(unit_vectors(matched(y, p)) * unit_vectors(p), -1)};
  };
}

struct Crossentropy {
  explicit Crossentropy(Settings& settings)
      : scores{settings.flag("from_logits", false), kEpsilon},
        smoothing(settings.number("label_smoothing", 0, 0, 1)) {
    settings.only("axis", -1);
  }

  [[nodiscard]] Array smoothed(const Array& y, int64_t classes) const {
    return smoothing == 0 ? y : y * (1 - smoothing) + smoothing / static_cast<double>(classes);
  }

  ScoreOptions scores;
  double smoothing;
};

SampleLoss binary(Settings& settings) {
  return mean_of([c = Crossentropy(settings)](const Array& y, const Array& p) {
    return binary_cross_entropy(p, c.smoothed(y, 2), c.scores);
  });
}

SampleLoss categorical(Settings& settings) {
  return [c = Crossentropy(settings)](const Array& targets, const Array& p) {
    const Array y = in_shape(targets, p.shape(), p, "; integer labels need the sparse form");
    if (p.ndim() < 2 || p.shape().back() < 2)
      fail("categorical cross-entropy needs two classes or more; use the binary form");
    const Array smooth = c.smoothed(astype(y, p.dtype()), p.shape().back());
    return Tensor{categorical_cross_entropy(p, smooth, -1, c.scores)};
  };
}

SampleLoss sparse(Settings& settings) {
  const std::optional<int64_t> ignored = settings.optional_integer("ignore_class");
  return [=, c = Crossentropy(settings)](const Array& y, const Array& p) {
    Array labels = labels_for(y, p);
    std::optional<Array> counts;
    if (ignored) {
      counts = astype(labels, DType::Int64) != *ignored;
      labels = where(*counts, labels, 0);
    }
    const Array loss = sparse_categorical_cross_entropy(p, labels, -1, c.scores);
    if (c.smoothing == 0) return Tensor{loss, counts};
    const Array even = categorical_cross_entropy(p, ones_like(p) / p.shape().back(), -1, c.scores);
    return Tensor{(1 - c.smoothing) * loss + c.smoothing * even, counts};
  };
}

constexpr std::array<SampleLossKind, 14> kKinds = {{
    {"MeanSquaredError", "MeanSquaredError", "mse", plain<squared_error>},
    {"MeanAbsoluteError", "MeanAbsoluteError", "mae", plain<absolute_error>},
    {"MeanAbsolutePercentageError", "MeanAbsolutePercentageError", "mape", plain<percentage_error>},
    {"MeanSquaredLogarithmicError", "MeanSquaredLogarithmicError", "msle",
     plain<logarithmic_error>},
    {"Huber", "", "huber", huber},
    {"LogCosh", "LogCoshError", "logcosh", plain<log_cosh>},
    {"BinaryCrossentropy", "BinaryCrossentropy", "bce", binary},
    {"CategoricalCrossentropy", "CategoricalCrossentropy", "", categorical},
    {"SparseCategoricalCrossentropy", "SparseCategoricalCrossentropy", "", sparse},
    {"KLDivergence", "KLDivergence", "kld", divergence},
    {"Poisson", "Poisson", "", plain<poisson>},
    {"Hinge", "Hinge", "", plain<hinge>},
    {"SquaredHinge", "SquaredHinge", "", plain<squared_hinge>},
    {"CosineSimilarity", "CosineSimilarity", "", cosine},
}};

}  // namespace

const SampleLossKind* find_sample_loss(const std::string& name) {
  for (const SampleLossKind& kind : kKinds) {
    for (const std::string_view known : {kind.loss_class, kind.metric_class, kind.short_name}) {
      if (!known.empty() && same_words(known, name)) return &kind;
    }
  }
  return nullptr;
}

SampleLoss aligned(const Measure& own) {
  return [own](const Array& y, const Array& p) {
    return Tensor{own(are_alike(y.shape(), p.shape()) ? reshape(y, p.shape()) : y, p)};
  };
}

Array matched(const Array& targets, const Array& predictions) {
  return astype(in_shape(targets, predictions.shape(), predictions, ""), predictions.dtype());
}

Array labels_for(const Array& targets, const Array& predictions) {
  if (predictions.ndim() < 2) fail("received predictions with no axis of classes");
  const Shape shape = part(predictions.shape(), 0, predictions.ndim() - 1);
  Array labels = in_shape(targets, shape, predictions, "; the sparse form takes integer labels");
  return is_integer(labels.dtype()) ? labels : exact_integers(labels, DType::Int32, "labels");
}

bool are_labels(const Shape& targets, const Shape& predictions) {
  return targets.size() < predictions.size() || targets.size() < 2 || targets.back() == 1;
}

Array unit_vectors(const Array& x, const Shape& axes, std::optional<double> epsilon) {
  const double least = epsilon.value_or(kEpsilon);
  return x * rsqrt(maximum(sum(square(x), axes, true), least * least));
}

}  // namespace tindra::nn
