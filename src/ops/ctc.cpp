// Each is one loop over the steps, for the whole batch, on logarithms of probabilities.
#include "tindra/ctc.h"

#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra::ctc {
namespace {

// The logarithm of no probability. Unlike minus infinity, it leaves gradients finite.
constexpr double kNever = -1e30;

Array is_possible(const Array& logarithm) { return ~(logarithm < kNever / 2); }

// `lengths` as a column, with none past `most`.
Array length_column(Name name, Name what, const Array& lengths, int64_t batch, int64_t most) {
  require_integers(name, what, lengths.dtype());
  if (lengths.shape() != Shape{batch}) {
    fail(name, ": received ", what, " of shape ", lengths.shape(), ", expected ", Shape{batch});
  }
  return reshape(clip(astype(lengths, DType::Int64), 0, most), {batch, 1});
}

// The arguments that all functions share, checked.
struct Emissions {
  Emissions(Name name, const Array& scores, const Array& lengths, int64_t blank_class)
      : logits(wide_floats(scores)), counts(lengths) {
    if (scores.ndim() != 3) {
      fail(name, ": received logits of shape ", scores.shape(),
           ", expected (batch, steps, classes)");
    }
    batch = scores.shape()[0];
    steps = scores.shape()[1];
    classes = scores.shape()[2];
    if (blank_class < -classes || blank_class >= classes) {
      fail(name, ": received the blank ", blank_class, ", expected one of ", classes, " classes");
    }
    blank = blank_class < 0 ? blank_class + classes : blank_class;
    counts = positions({1, steps}, 1) < length_column(name, "lengths", lengths, batch, steps);
  }

  // A step that does not count is a certain blank, which changes no spelling's probability.
  [[nodiscard]] Array log_probabilities() const {
    const Array is_real = expand_dims(counts, -1), real = where(is_real, logits, 0);
    const Array padding = where(positions({classes}, 0) == blank, zeros({}, real.dtype()), kNever);
    return where(is_real, maximum(real - logsumexp(real, -1, true), kNever), padding);
  }

  Array logits;
  Array counts;  // (batch, steps): whether each step counts.
  int64_t batch = 0;
  int64_t steps = 0;
  int64_t classes = 0;
  int64_t blank = 0;
};

// Each row of a matrix, moved right by `count` places.
Array delayed(const Array& x, int64_t count, const Operand& fill) {
  const Array longer = pad(x, {{0, 0}, {count, 0}}, PadMode::Constant, fill);
  return subscript(longer, {Slice{}, Slice{0, x.shape()[1]}});
}

// `take_along_axis` that checks nothing: past the end it reads `fill`.
Array picked(const Array& x, const Array& indices, int64_t axis, const Operand& fill = 0) {
  return take_along_axis(x, indices, axis, OutOfRange::Drop, fill);
}

// The prefixes of a search. Each array starts with the axes (batch, width). Those that are possible
// are distinct.
struct Beams {
  Array labels;    // (steps), ending in -1.
  Array sizes;     // How many labels each has.
  Array last;      // Its last label, or the blank if it has none.
  Array shared;    // (width): how many first labels it has in common with each other one.
  Array in_blank;  // The score of its paths that end in a blank.
  Array in_label;  // That of the others.

  static Beams of(const Arrays& a) { return {a[0], a[1], a[2], a[3], a[4], a[5]}; }
  [[nodiscard]] Arrays arrays() const { return {labels, sizes, last, shared, in_blank, in_label}; }
};

// The best prefixes after one more step, whose (batch, classes) scores are `step`.
Beams advanced(const Beams& beams, const Array& step, int64_t blank) {
  const int64_t batch = step.shape()[0], classes = step.shape()[1], width = beams.last.shape()[1];
  const auto down = [](const Array& a) { return expand_dims(a, 2); };
  const auto across = [](const Array& a) { return expand_dims(a, 1); };
  const Array total = logaddexp(beams.in_blank, beams.in_label), alive = is_possible(total);

  // A prefix grows by any label, but repeats its last one only after a blank.
  const Array label = positions({classes}, 0);
  const Array before = where(label == down(beams.last), down(beams.in_blank), down(total));
  const Array grown =
      reshape(where(label == blank, kNever, before + across(step)), {batch, width * classes});

  // One that grows into another of the beams gives its paths to that one.
  const Array has_parent = down(alive) & across(alive) & (beams.shared == across(beams.sizes)) &
                           (down(beams.sizes) == across(beams.sizes) + 1);
  const Array parent = astype(argmax(has_parent, 2), DType::Int64);
  const Array twin = where(any(has_parent, 2), parent * classes + beams.last, width * classes);
  const Array fresh =
      scatter(grown, {positions({batch, 1}, 0), twin}, kNever, Combine::Min, OutOfRange::Drop);
  const Array in_label =
      logaddexp(beams.in_label + picked(step, beams.last, 1), picked(grown, twin, 1, kNever));
  const Array in_blank = total + subscript(step, {Slice{}, Slice{blank, blank + 1}});

  const Array order = argsort(concat({logaddexp(in_blank, in_label), fresh}, 1), 1, true);
  const Array best = astype(subscript(order, {Slice{}, Slice{0, width}}), DType::Int64);
  const Array grows = best >= width, added = (best - width) % classes;
  const Array source = where(grows, floor_divide(best - width, classes), best);
  const Array sizes = picked(beams.sizes, source, 1);
  const Array is_end = down(grows) & (positions({beams.labels.shape()[2]}, 0) == down(sizes));
  const Array labels =
      where(is_end, down(astype(added, DType::Int32)), picked(beams.labels, down(source), 1));

  // Two prefixes share what their sources did, and at most the label after that.
  const Array shared = picked(picked(beams.shared, down(source), 1), across(source), 2);
  const Array next = picked(labels, shared, 2, -1);
  return {labels,
          sizes + grows,
          where(grows, added, picked(beams.last, source, 1)),
          shared + ((next >= 0) & (next == matrix_transpose(next))),
          maximum(picked(in_blank, best, 1, kNever), kNever),
          maximum(picked(concat({in_label, fresh}, 1), best, 1), kNever)};
}

}  // namespace

Array loss(const Array& logits, const Array& lengths, const Array& labels,
           const Array& label_lengths, int64_t blank) {
  constexpr Name kName = "ctc.loss";
  const Emissions x(kName, logits, lengths, blank);
  require_integers(kName, "labels", labels.dtype());
  if (labels.ndim() != 2 || labels.shape()[0] != x.batch) {
    fail(kName, ": received labels of shape ", labels.shape(), ", expected a row for each of ",
         logits.shape());
  }
  const int64_t most = labels.shape()[1];
  const Array sizes = length_column(kName, "label lengths", label_lengths, x.batch, most);
  const Array given = where(positions({most}, 0) < sizes, astype(labels, DType::Int64), x.blank);
  const Array checked = array_of(ir::check_index(node_of(given), 0, x.classes, kName));

  // A path moves through states, which are the labels with a blank before and after each. It may
  // skip a blank that parts two different labels.
  const Array pairs = stack({checked, full_like(checked, x.blank)}, 2);
  const Array states =
      pad(reshape(pairs, {x.batch, 2 * most}), {{0, 0}, {1, 0}}, PadMode::Constant, x.blank);
  const Array state = positions(states.shape(), 1);
  const Array may_skip = (state % 2 == 1) & (states != delayed(states, 2, -1));
  const Array by_class =
      reshape(matrix_transpose(x.log_probabilities()), {x.batch * x.classes, x.steps});
  const Array by_state = gather_axis(by_class, positions({x.batch, 1}, 0) * x.classes + states, 0);

  const auto step = [&](const Arrays& carry, const Arrays& inputs) {
    const Array& stay = carry[0];
    const Array move = delayed(stay, 1, kNever);
    const Array skip = where(may_skip, delayed(stay, 2, kNever), kNever);
    const Array top = stop_gradient(maximum(stay, maximum(move, skip)));
    const Array ways = exp(stay - top) + exp(move - top) + exp(skip - top);
    return Scanned{{top + log(ways) + inputs[0]}, {}};
  };
  const Array start = where(state == 0, zeros(states.shape(), x.logits.dtype()), kNever);
  const Array end = scan(step, {start}, {moveaxis(by_state, 2, 0)}, {.fuse = false}).carry[0];
  const Array total =
      logsumexp(where((state == 2 * sizes) | (state == 2 * sizes - 1), end, kNever), 1);
  return where(is_possible(total), -total, kInfinite);
}

Decoded greedy_decode(const Array& logits, const Array& lengths, int64_t blank,
                      bool merge_repeated) {
  const Emissions x("ctc.greedy_decode", logits, lengths, blank);
  const Array path = astype(argmax(x.logits, 2), DType::Int32);
  Array is_kept = x.counts & (path != x.blank);
  if (merge_repeated) is_kept = is_kept & (path != delayed(path, 1, -1));
  return {picked(where(is_kept, path, -1), argsort(~is_kept, 1), 1),
          sum(where(x.counts, max(x.logits, 2), 0), 1)};
}

Decoded beam_search(const Array& logits, const Array& lengths, int64_t width, int64_t count,
                    int64_t blank) {
  constexpr Name kName = "ctc.beam_search";
  const Emissions x(kName, logits, lengths, blank);
  if (count < 1 || count > width) {
    fail(kName, ": received a count of ", count, ", expected one from 1 to the width, ", width);
  }
  check_shape(kName, {x.batch, width, width});
  const Shape each{x.batch, width};
  const Array never = full(each, kNever, x.logits.dtype());
  const Beams start{full({x.batch, width, x.steps}, -1, DType::Int32),
                    zeros(each, DType::Int64),
                    full(each, x.blank, DType::Int64),
                    zeros({x.batch, width, width}, DType::Int64),
                    where(positions(each, 1) == 0, 0, never),
                    never};
  const auto step = [&](const Arrays& carry, const Arrays& inputs) {
    return Scanned{advanced(Beams::of(carry), inputs[0], x.blank).arrays(), {}};
  };
  const Beams end = Beams::of(
      scan(step, start.arrays(), {moveaxis(x.log_probabilities(), 1, 0)}, {.fuse = false}).carry);
  const auto best = [&](const Array& a) { return subscript(a, {Slice{}, Slice{0, count}}); };
  const Array scores = best(logaddexp(end.in_blank, end.in_label)), found = is_possible(scores);
  return {where(expand_dims(found, 2), best(end.labels), -1), where(found, scores, -kInfinite)};
}

}  // namespace tindra::ctc
