#include "ops/ode_derivatives.h"

#include <limits>

#include "core/vectors.h"
#include "ops/ode_steps.h"
#include "ops/precision.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::ode {
namespace {

using std::int64_t;

// The arrays that the state depends on through the equation: y0 and then the parameters.
Arrays inputs_of(const Problem& problem) { return joined(Arrays{problem.y0}, problem.parameters); }

int64_t count_elements(const Arrays& arrays) {
  int64_t count = 0;
  for (const Array& x : arrays) count += x.size();
  return count;
}

Function slope_at(const Problem& problem, const Array& t) {
  return [&problem, t](const Arrays& inputs) {
    return Arrays{problem.slope(t, inputs[0], part(inputs, 1))};
  };
}

Stepper stepper_of(const Problem& problem) {
  return {[&problem](const Array& t, const Array& y) {
            return problem.slope(t, y, problem.parameters);
          },
          problem.options};
}

// The solution, and how it changes along each row of `directions`, which are changes of the packed
// inputs. They are one matrix, so a step takes as many operations for many directions as for one.
// The results are (times, 1, state) and (times, directions, state).
Arrays sensitivities(const Problem& problem, const Array& directions) {
  const Arrays changes = unpacked(directions, inputs_of(problem));
  const auto slope = [&](const Array& t, const Array& matrix) {
    const Arrays inputs = joined(Arrays{row_of(matrix, 0)}, problem.parameters);
    const Function f = slope_at(problem, t);
    const Arrays slopes = vmap([&](const Arrays& along) { return jvp(f, inputs, along).tangents; })(
        joined(Arrays{rows_of(matrix, 1)}, part(changes, 1)));
    return concat({expand_dims(f(inputs)[0], 0), slopes[0]});
  };
  const Array path = Stepper(slope, problem.options)
                         .path(concat({expand_dims(problem.y0, 0), changes[0]}), problem.times);
  return split_at(path, {1}, 1);
}

int64_t count_directions(const Problem& problem) {
  return count_elements(problem.parameters) + (problem.y0_varies ? problem.y0.size() : 0);
}

// For each element of the packed inputs that may vary. The others come first.
Arrays all_sensitivities(const Problem& problem) {
  const int64_t count = count_directions(problem), all = count_elements(inputs_of(problem));
  return sensitivities(problem, eye(count, all, all - count, problem.y0.dtype()));
}

// The cotangent of the packed inputs.
Array by_sensitivities(const Problem& problem, const Array& cotangent, const Arrays& known) {
  Array jacobian = all_sensitivities(problem)[1];
  // Then it is computed again only for a second derivative.
  if (!known.empty()) jacobian = refined(jacobian, known[1]);
  const int64_t fixed = count_elements(inputs_of(problem)) - count_directions(problem);
  return pad(sum(jacobian * expand_dims(cotangent, 1), {0, 2}), {{fixed, 0}});
}

// The adjoint equation, for the state and then the cotangent of the packed inputs. A state that
// decays would blow up if it were solved far backwards, so it is set anew at every step of a
// forward solution. Only the latest of those are kept, and earlier ones are computed again when
// they are needed. So neither memory nor time depends on `max_steps`.
class Adjoint {
 public:
  explicit Adjoint(const Problem& problem) : problem_(problem), forward_(stepper_of(problem)) {}

  // The cotangent of the packed inputs, from that of the solution.
  [[nodiscard]] Array pull(const Array& cotangent) const {
    // The tolerances are for numbers near 1, whatever the scale of the loss.
    const Array largest = stop_gradient(max(abs(cotangent)));
    const Array scale = where(largest > 0, largest, 1);
    const Array& times = problem_.times;
    const int64_t parameters = count_elements(problem_.parameters);
    const Scanned result = scan(
        [&](const Arrays& carry, const Arrays& interval) {
          const Array total = carry[0] + pad(interval[3], {{0, parameters}});
          return Scanned{{across(interval[0], interval[1], interval[2], total)}};
        },
        {zeros({problem_.y0.size() + parameters}, problem_.y0.dtype())},
        {rows_of(times, 0, -1), rows_of(problem_.solution(), 0, -1), rows_of(times, 1),
         rows_of(cotangent, 1) / scale},
        {.reverse = true, .fuse = false});
    return result.carry[0] * scale + pad(row_of(cotangent, 0), {{0, parameters}});
  }

 private:
  static constexpr int64_t kKeptSteps = 128;

  // Between two steps of the forward solution, whose states are `earlier` and `later`.
  [[nodiscard]] Array slope(const Array& t, const Array& z, const Array& earlier,
                            const Array& later) const {
    const Arrays parts = unpacked(z, {problem_.y0, problem_.y0});
    // On its way back to 0, a state overshoots by its error, and the equation may be undefined
    // there, as `y^1.5` is.
    const Array error = 10 * (problem_.options.atol + problem_.options.rtol * abs(later));
    const Array overshoots =
        (earlier == 0) & (parts[0] * sign(later) < 0) & (abs(parts[0]) < error);
    const Arrays inputs = joined(Arrays{where(overshoots, 0, parts[0])}, problem_.parameters);
    const Differentiated pulled = vjp(slope_at(problem_, t), inputs, {-parts[1]});
    return packed(joined(pulled.values, pulled.gradients), z.dtype());
  }

  // Takes `total` from the time `end` back to `begin`, where the state is `y`.
  [[nodiscard]] Array across(const Array& begin, const Array& y, const Array& end,
                             const Array& total) const {
    const Point first = forward_.start(begin, y, end - begin);
    const Arrays last = while_loop(
        [&](const Arrays& carry) { return abs(carry[0] - begin) > 0; },
        [&](const Arrays& carry) { return over_latest_steps(first, carry[0], carry[1]); },
        {end, total});
    return where(last[0] == begin, last[1], std::numeric_limits<double>::quiet_NaN());
  }

  // Solves from `first` to `end`, and takes `total` back over as many of those steps as were kept.
  // Returns the time that it has come to, which is NaN after a failure, and `total` there.
  [[nodiscard]] Arrays over_latest_steps(const Point& first, const Array& end,
                                         const Array& total) const {
    const DType dtype = total.dtype();
    const int64_t size = problem_.y0.size();
    const auto row_for = [&](const Point& point) { return packed({point.t, point.y}, dtype); };
    // The number of accepted steps, and a ring with the time and the state after each.
    Arrays kept{zeros({}, DType::Int64), broadcast_to(row_for(first), {kKeptSteps, 1 + size})};
    const Point last = forward_.advance(
        first, end, kept, [&](const Arrays& old, const Point& before, const Point& after) {
          const Array count = old[0] + astype(after.t != before.t, DType::Int64);
          return Arrays{count, dynamic_update_slice(old[1], expand_dims(row_for(after), 0),
                                                    {count % kKeptSteps, 0})};
        });
    const auto row_after = [&](const Array& step) {
      return row_of(dynamic_slice(kept[1], {step % kKeptSteps, 0}, {1, 1 + size}), 0);
    };
    const Array oldest = maximum(kept[0] - (kKeptSteps - 1), 0);
    const Arrays reached = while_loop(
        [&](const Arrays& carry) { return (carry[3] > oldest) & ~isnan(carry[0]); },
        [&](const Arrays& carry) {
          const Array goal = row_after(carry[3] - 1), later = rows_of(row_after(carry[3]), 1);
          const auto backwards = [&](const Array& t, const Array& z) {
            return slope(t, z, rows_of(goal, 1), later);
          };
          const Array z = concat({later, carry[1]});
          const Point point =
              Stepper(backwards, problem_.options)
                  .advance({carry[0], z, backwards(carry[0], z), carry[2]}, row_of(goal, 0));
          return Arrays{point.t, rows_of(point.y, size), point.step_size, carry[3] - 1};
        },
        {last.t, total, last.step_size, kept[0]});
    return part(reached, 0, 2);
  }

  const Problem& problem_;
  Stepper forward_;
};

// `jvp` transposes a pull-back, which it cannot do for a loop. So the transpose is stated here.
Array by_adjoint(const Problem& problem, const Array& cotangent) {
  return custom_vjp([&](const Arrays& given) { return Arrays{Adjoint(problem).pull(given[0])}; },
                    [&](const Arrays&, const Arrays& direction) {
                      const Array largest = stop_gradient(max(abs(direction[0])));
                      const Array scale = where(largest > 0, largest, 1);
                      const Array unit = expand_dims(direction[0] / scale, 0);
                      return Arrays{scale * squeeze(sensitivities(problem, unit)[1], 1)};
                    })({cotangent})[0];
}

}  // namespace

Array Problem::solution() const { return stepper_of(*this).path(y0, times); }

// The adjoint costs about as much arithmetic as eight directions, and several times the operations.
// While the sensitivities are small, it is the number of operations that takes the time.
bool Problem::uses_sensitivities() const {
  const int64_t count = count_directions(*this);
  return options.gradient ? options.gradient == Gradient::Forward
                          : count <= 8 || count * y0.size() <= 1024;
}

Arrays Problem::solution_and_jacobian() const {
  const Arrays both = all_sensitivities(*this);
  // The state may have a solution where its sensitivities have none. Otherwise this takes no step.
  const Array has_failed = any(isnan(both[0]));
  const Array alone = stepper_of(*this).path(y0, where(has_failed, times, row_of(times, 0)));
  return {where(has_failed, alone, squeeze(both[0], 1)), both[1]};
}

Arrays Problem::pull_back(const Array& cotangent, const Arrays& known) const {
  // The first row is y0 itself, whatever the first time is.
  const Array later = pad(rows_of(cotangent, 1), {{1, 0}, {0, 0}});
  const Arrays pulled = unpacked(
      uses_sensitivities() ? by_sensitivities(*this, later, known) : by_adjoint(*this, later),
      inputs_of(*this));

  // A later time moves its row along the slope. A later start is like a y0 that has moved against
  // it.
  const Array slopes = vmap([&](const Arrays& row) {
    return Arrays{slope(row[0], row[1], parameters)};
  })({times, solution()})[0];
  const Array weights = concat({expand_dims(-pulled[0], 0), rows_of(cotangent, 1)});
  return joined(Arrays{pulled[0] + row_of(cotangent, 0), sum(weights * slopes, 1)},
                part(pulled, 1));
}

}  // namespace tindra::ode
