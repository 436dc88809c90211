#include "prob/bijectors/parts.h"
#include "prob/combinators/quadrature.h"
#include "prob/methods.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

using bijectors::Bijector;

struct Image {
  Distribution base;
  Bijector map;
  Bijector back;
  std::size_t rank;  // Of an event after the map.

  [[nodiscard]] bool is_elementwise() const { return map.input_rank() + map.output_rank() == 0; }

  [[nodiscard]] Array log_prob(const Operand& value) const {
    const Array y = as_default_float(value);
    const auto [x, log_det] = bijectors::map_events(back, y, rank);
    const Array density = base.log_prob(x);
    // The inverse gives NaN for what is outside the image.
    const Array is_outside =
        any(isnan(x), last_axes(base.event_shape().size())) & ~any(isnan(y), last_axes(rank));
    return where(is_outside | (density == -kInfinity), -kInfinity, density + log_det);
  }

  // A map that is undefined at an infinite end is taken to have no bound there.
  [[nodiscard]] Support support() const {
    if (!is_elementwise() || !map.definition().increases) return {};
    const Support inner = base.support();
    const Array up = map.increases();
    const Array first = map.forward(as_default_float(inner.low));
    const Array last = map.forward(as_default_float(inner.high));
    const Array low = where(up, first, last), high = where(up, last, first);
    // Ends that are out of order show that the map is not monotone between them.
    const Array is_broken = low >= high;
    return {where(is_broken, kNaN, where(isnan(low), -kInfinity, low)),
            where(is_broken, kNaN, where(isnan(high), kInfinity, high))};
  }

  [[nodiscard]] Array log_tail(const Array& y, bool upper) const {
    const Array x = map.inverse(y), up = map.increases();
    const Array tail = where(up == upper, base.log_survival(x), base.log_cdf(x));
    return where(isnan(as_default_float(support().low)), kNaN, tail);
  }

  [[nodiscard]] Array quantile(const Array& lower, const Array& upper) const {
    const Array up = map.increases();
    return map.forward(base.quantile_of_logs(where(up, lower, upper), where(up, upper, lower)));
  }

  [[nodiscard]] Pieces pieces(const Array& log_odds, const Array& low, const Array& high) const {
    const Array up = map.increases();
    const Support ends = support();
    const Array least = as_default_float(ends.low), most = as_default_float(ends.high);
    const auto source = [&](const Array& y) {
      const Array is_low = y <= least;
      return where(is_low | (y >= most), where(is_low == up, -kInfinity, full_like(y, kInfinity)),
                   map.inverse(y));
    };
    const Array a = source(low), b = source(high);
    const Pieces inner = pieces_between(base, log_odds, where(up, a, b), where(up, b, a));
    return {map.forward(inner.points), inner.log_masses};
  }

  // Any point serves to find the slopes of an affine map.
  [[nodiscard]] Array origin() const { return zeros(base.event_shape()); }

  [[nodiscard]] Array entropy() const {
    return base.entropy() + bijectors::map_events(map, origin(), base.event_shape().size()).log_det;
  }
};

// Of an affine map between vectors. The covariance's own batch may be the larger.
Array mapped_covariance(const Image& image, const Shape& batch) {
  const auto linear = [&](const Array& rows) {
    const Array spread = broadcast_to(rows, joined(batch, only_last(rows.shape(), 2)));
    const Function forward = [&](const Arrays& x) { return Arrays{image.map.forward(x[0])}; };
    const Array directions = moveaxis(spread, -2, 0);
    return moveaxis(jvp(forward, {zeros_like(directions)}, {directions}).tangents[0], 0, -1);
  };
  return linear(linear(as_default_float(image.base.covariance())));
}

void add_affine_statistics(Definition& d, const Image& image) {
  d.mean = [=] { return image.map.forward(image.base.mean()); };
  d.mode = [=] { return image.map.forward(image.base.mode()); };
  d.entropy = [=] { return image.entropy(); };
  if (image.rank == 1 && image.base.event_shape().size() == 1)
    d.covariance = [=, batch = d.batch_shape] { return mapped_covariance(image, batch); };
  if (image.is_elementwise()) {
    d.stddev = [=] {
      return image.base.stddev() * exp(image.map.forward_log_det_jacobian(image.origin()));
    };
  }
}

}  // namespace

Distribution transformed(const Distribution& base, const Bijector& bijector) {
  const Shape& event = base.event_shape();
  if (base.support().kind != Kind::Continuous)
    fail("Transformed: received ", base.describe(), ", expected a continuous distribution");
  if (event.size() < bijector.input_rank()) {
    fail("Transformed: ", bijector.describe(), " takes events of rank ", bijector.input_rank(),
         ", but those of ", base.describe(), " have shape ", event, ". Wrap it in Independent");
  }
  // Where the map's events are smaller than the base's, its batch reaches into them.
  const std::size_t spare = event.size() - bijector.input_rank();
  const Shape inner = without_last(event, bijector.input_rank());
  if (broadcast_shapes("Transformed", only_last(bijector.batch_shape(), spare), inner) != inner) {
    fail("Transformed: the parameters of ", bijector.describe(),
         " do not broadcast to events of shape ", event);
  }
  const Shape mapped = bijector.forward_event_shape(event);
  const Image image{base, bijector, invert(bijector), mapped.size()};
  Definition d{.name = "Transformed",
               .batch_shape = broadcast_shapes("Transformed", base.batch_shape(),
                                               without_last(bijector.batch_shape(), spare)),
               .event_shape = mapped,
               .support = [=] { return image.support(); },
               .default_bijector =
                   [=] {
                     return bijectors::chain({bijector, base.default_bijector()});
                   },
               .log_prob_anywhere = [=](const Operand& y) { return image.log_prob(y); },
               .sample =
                   [=](const Array& key, const Shape& batch) {
                     return bijector.forward(base.sample_broadcast(key, batch));
                   },
               .parts = {base},
               .note = bijector.describe()};
  for (const Operand& parameter : bijector.definition().parameters)
    d.parameters.emplace_back("", parameter);
  if (event.empty() && image.is_elementwise()) {
    d.log_cdf = [=](const Array& y) { return image.log_tail(y, false); };
    d.log_survival = [=](const Array& y) { return image.log_tail(y, true); };
    d.quantile_of_logs = [=](const Array& lower, const Array& upper) {
      return image.quantile(lower, upper);
    };
    if (base.definition().pieces) {
      d.pieces = [=](const Array& log_odds, const Array& low, const Array& high) {
        return image.pieces(log_odds, low, high);
      };
    }
  }
  if (bijector.definition().is_affine) add_affine_statistics(d, image);
  return Distribution(std::move(d));
}

}  // namespace tindra::distributions
