// The distributions of choices among the positions of a last axis.
#include <algorithm>

#include "prob/families/counts.h"
#include "tindra/nn/functions.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

// The weights of the positions, in the form that they were given in.
class Weights {
 public:
  Weights(Name family, const Operand& value, bool are_logits)
      : are_logits_(are_logits), size_(vector_size(family, name(), value)) {
    const std::vector<double> known = host_values(value).value_or(std::vector<double>());
    const double none = are_logits ? -kInfinity : 0;
    for (auto row = known.begin(); row != known.end(); row += size_) {
      if (std::count(row, row + size_, none) == size_) {
        fail(family, ": received ", name(), " that are all ", none,
             ", expected at least one above that");
      }
    }
  }

  [[nodiscard]] Parameter parameter(const Operand& value) const {
    return {name(), value, are_logits_ ? Range::Real : Range::NonNegative, 1};
  }
  [[nodiscard]] int64_t size() const { return size_; }

  // Of the same form, and scaled to a total chance of 1.
  [[nodiscard]] Array normalised(const Term& x) const {
    return are_logits_ ? nn::log_softmax(x.array()) : x.array() / sum(x.array(), -1, true);
  }
  // count * log(chance), from elements of `normalised`.
  [[nodiscard]] Term log_power(const Term& count, const Term& x) const {
    return are_logits_ ? times_log(count, x) : xlogy(count, x);
  }
  [[nodiscard]] Term logs(const Term& x) const {
    return are_logits_ ? normalised(x) : log(Term(normalised(x)));
  }
  [[nodiscard]] Array chances(const Term& x) const {
    return are_logits_ ? exp(normalised(x)) : normalised(x);
  }

 private:
  [[nodiscard]] Name name() const { return are_logits_ ? "logits" : "probs"; }

  bool are_logits_;
  int64_t size_;
};

// `draws`, or -1 where the chances are NaN, as they are if no position has any weight.
Term if_defined(const Array& chances, const Array& draws, bool keepdims) {
  return tindra::where(any(isnan(chances), -1, keepdims), -1, draws);
}

// The element at position `k` of each vector of `table`, whose batch broadcasts with `k`.
Term entry_of(const Array& table, const Term& k) {
  const Shape batch = without_last(table.shape(), 1);
  Array places = k.integers();
  if (!batch.empty())
    places = places + reshape(positions({element_count(batch)}, 0) * table.shape().back(), batch);
  return gather_axis(reshape(table, {table.size()}), places, 0);
}

// Of exponential waits at these rates, each is the first to end with its own chance.
Term draw_choice(Source& source, const Array& chances) {
  const Term speeds = chances / source.with_event({chances.shape().back()}).exponential();
  return if_defined(chances, astype(argmax(speeds.array(), -1), DType::Int64), false);
}

// The intervals into which cutpoints divide the line, along the last axis.
struct Intervals {
  explicit Intervals(const Array& cutpoints)
      : low(padded(cutpoints, 1, 0, -kInfinity)),
        high(padded(cutpoints, 0, 1, kInfinity)),
        log_shares(tindra::where(any(diff(cutpoints) < 0, -1, true), kNaN,
                                 padded(special::log1mexp(-diff(cutpoints)), 1, 1, 0))) {}

  static Array padded(const Array& x, int64_t before, int64_t after, double value) {
    PadWidths widths(x.shape().size());
    widths.back() = {before, after};
    return pad(x, widths, PadMode::Constant, value);
  }

  Array low, high;
  Array log_shares;  // Of 1 - exp(low - high).
};

// sigmoid(high) - sigmoid(low) as a product, in which nothing cancels.
Term log_logistic_mass(const Term& low, const Term& high, const Term& log_share) {
  return kLogits.log_success(high) + kLogits.log_failure(low) + log_share;
}

Distribution one_choice(const Operand& value, bool are_logits) {
  const Weights weights("Categorical", value, are_logits);
  const int64_t size = weights.size();
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term outside = is_no_count(x) | (x >= static_cast<double>(size));
    const Term chosen = entry_of(weights.normalised(p[0]), kept_inside(outside, x, 0));
    return unless(outside, unless_impossible(1, weights.log_power(1, chosen)));
  };
  const auto sample = [=](Source& source, const Terms& p) {
    return draw_choice(source, weights.chances(p[0]));
  };
  return define({"Categorical", {weights.parameter(value)}, log_prob, sample},
                summed_methods(size - 1, [=](const Terms& p) { return weights.logs(p[0]); }));
}

// Each position takes a binomial share of the draws that those before it have left.
Array draw_counts(Source& source, const Term& total, const Array& chances) {
  const int64_t size = chances.shape().back();
  const Array own = moveaxis(chances, -1, 0);
  const Array later = subscript(flip(cumulative_sum(flip(own, 0), 0, {}, true), 0), {Slice{1}});
  const Array both = own + later, divisor = tindra::where(both > 0, both, 1);
  const auto body = [&](const Arrays& left, const Arrays& inputs) {
    Source fresh("sample", inputs[0], source.shape());
    const Array count = draw_binomial(fresh, Term::given(left[0]), inputs[1], inputs[2]);
    return Scanned{{left[0] - count}, {count}};
  };
  const Scanned counts = scan(body, {broadcast_to(total.integers(), source.shape())},
                              {source.keys(size), own / divisor, later / divisor}, {.fuse = false});
  return moveaxis(counts.outputs[0], 0, -1);
}

Distribution many_choices(const Operand& total_count, const Operand& value, bool are_logits) {
  const Weights weights("Multinomial", value, are_logits);
  const Shape event{weights.size()};
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term &n = p[0], total = event_sum(x, event);
    // Counts past the type's whole numbers have been rounded, and so has their sum.
    const Term rounding = floor(n * (default_float() == DType::Float64 ? 0x1p-53 : 0x1p-24));
    const Term outside = event_any(is_no_count(x), event) |
                         (abs(total - n) > rounding * static_cast<double>(weights.size()));
    const Term k = kept_inside(per_event(outside), x, 0);
    const auto of_many = [&] {
      const Term mean = per_event(n) * weights.chances(p[1]);
      const Expected expected{mean, log(per_event(n)) + weights.logs(p[1]), mean - k};
      return log_factorial_excess(n) + event_sum(log_poisson_mass(k, expected), event);
    };
    const auto of_few = [&] {
      const Term log_orders = lgamma(n + 1) - event_sum(lgamma(k + 1), event);
      return log_orders + event_sum(weights.log_power(k, weights.normalised(p[1])), event);
    };
    return unless(outside, unless_impossible(1, either(is_many(n), of_many, of_few)));
  };
  const auto sample = [=](Source& source, const Terms& p) {
    const Array chances = weights.chances(p[1]);
    return if_defined(chances, draw_counts(source, p[0], chances), true);
  };
  const auto mean = [=](const Terms& p) { return per_event(p[0]) * Term(weights.chances(p[1])); };
  const auto covariance = [=](const Terms& p) {
    const Array chances = expand_dims(weights.chances(p[1]), -2);
    return per_event(mean(p)) * Term(eye(event[0]) - chances);
  };
  return define(
      {"Multinomial",
       {{"total_count", total_count, Range::Count}, weights.parameter(value)},
       log_prob,
       sample,
       event},
      {.support = {0,
                   total_count.array() ? Operand(expand_dims(*total_count.array(), -1))
                                       : total_count,
                   Kind::Integer},
       .mean = mean,
       .variance = [=](const Terms& p) { return mean(p) * (1 - Term(weights.chances(p[1]))); },
       .covariance = covariance});
}

}  // namespace

Distribution categorical(const Operand& probs) { return one_choice(probs, false); }
Distribution categorical_logits(const Operand& logits) { return one_choice(logits, true); }

Distribution ordered_logistic(const Operand& cutpoints, const Operand& loc) {
  const int64_t count = vector_size("OrderedLogistic", "cutpoints", cutpoints);
  const std::vector<double> known = host_values(cutpoints).value_or(std::vector<double>());
  for (int64_t i = 1; i < std::ssize(known); ++i) {
    if (i % count != 0 && known[i] < known[i - 1]) {
      fail("OrderedLogistic: received cutpoints ", known[i - 1], " and then ", known[i],
           ", expected them to increase");
    }
  }
  const auto log_prob = [=](const Term& x, const Terms& p) {
    return on_counts(x, static_cast<double>(count), [&](const Term& k) {
      const Intervals all(p[0].array());
      return log_logistic_mass(entry_of(all.low, k) - p[1], entry_of(all.high, k) - p[1],
                               entry_of(all.log_shares, k));
    });
  };
  const auto log_masses = [](const Terms& p) {
    const Intervals all(p[0].array());
    return log_logistic_mass(Term(all.low) - per_event(p[1]), Term(all.high) - per_event(p[1]),
                             all.log_shares);
  };
  return define({"OrderedLogistic",
                 {{"cutpoints", cutpoints, Range::Real, 1}, {"loc", loc, Range::Real}},
                 log_prob,
                 [=](Source& source, const Terms& p) {
                   return draw_choice(source, exp(log_masses(p)).array());
                 }},
                summed_methods(count, log_masses));
}

Distribution multinomial(const Operand& total_count, const Operand& probs) {
  return many_choices(total_count, probs, false);
}
Distribution multinomial_logits(const Operand& total_count, const Operand& logits) {
  return many_choices(total_count, logits, true);
}

}  // namespace tindra::distributions
