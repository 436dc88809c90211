// Choosing the mass matrix's form. A chain records a window of draws and gradients, and takes the
// geometric mean of their covariances, as nutpie does. It keeps those of its
// directions that stand out from the noise, if they would save more steps than they cost.
//
// With many dimensions it records only their projections on a basis, and the matrix is of low rank.
// In the right units a draw and its gradient cancel in every direction but the long and the narrow
// ones, so each window does a step of subspace iteration on their sum to find the next basis.

DEVICE real sum_of(const Chain* c, real own) {
  real sums[1] = {own};
  sum_across(c->shared, sums, 1);
  return sums[0];
}

// Makes the basis from the last window's sketches, with a little noise to fill it up.
DEVICE void renew_basis(Chain* c) {
  const i64 n = c->form.dimension;
  ROLLED for (i32 j = 0; j < c->form.span; ++j) {
    GLOBAL real* q = sketch_at(c, kBasis) + j * n;
    ROLLED for (i32 pass = 0; pass < 2; ++pass) {
      ROLLED for (i32 k = 0; k <= j; ++k) {
        GLOBAL const real* other = sketch_at(c, kBasis) + k * n;
        real along = 0;
        EACH(i) along += q[i] * other[i];
        along = sum_of(c, along);
        const bool is_sound = along > 0 && is_finite(along);
        if (k < j) EACH(i) q[i] -= along * other[i];
        if (k == j) EACH(i) q[i] = is_sound ? q[i] / sqrt(along) : 0;
      }
      if (pass > 0) break;
      EACH(i) {
        const real random = unit_interval(random_word(c->counts.key, c->counts.randoms + i));
        q[i] += (random - (real)0.5f) * (real)1e-4f / sqrt((real)n);
      }
      c->counts.randoms += n;
    }
  }
}

// Projects the current point's deviations, and adds to the sketches and to the bulk's spread.
DEVICE void project_point(Chain* c, GLOBAL real* records, i32 count) {
  const i64 n = c->form.dimension, rows = most_records(c->form.span);
  GLOBAL const real* point = point_at(c, c->counts.current);
  GLOBAL real *draw = vector_at(c, kMomentum), *gradient = vector_at(c, kScaledGradient);
  GLOBAL real* draw_left = vector_at(c, kFarPosition);
  GLOBAL real* gradient_left = vector_at(c, kFarScaledGradient);
  GLOBAL real *units = bulk_at(c, kUnits), *means = bulk_at(c, kMeans);
  const real share = 1 / (real)count, weight = sqrt(1 - share);
  EACH(i) {
    if (count == 1) {
      means[i] = point[i];
      means[n + i] = point[n + i];
      if (c->counts.choices == 0) units[i] = diagonal_of(c)[i];
    }
    draw[i] = draw_left[i] = (point[i] - means[i]) * weight / units[i];
    gradient[i] = gradient_left[i] = (point[n + i] - means[n + i]) * weight * units[i];
    means[i] += (point[i] - means[i]) * share;
    means[n + i] += (point[n + i] - means[n + i]) * share;
  }
  if (count == 1) renew_basis(c);
  ROLLED for (i32 j = 0; j < c->form.span; ++j) {
    GLOBAL const real* q = sketch_at(c, kBasis) + j * n;
    GLOBAL real* of_draws = sketch_at(c, kOfDraws) + j * n;
    GLOBAL real* of_gradients = sketch_at(c, kOfGradients) + j * n;
    real along[2] = {0, 0};
    EACH(i) {
      along[0] += q[i] * draw[i];
      along[1] += q[i] * gradient[i];
    }
    sum_across(c->shared, along, 2);
    EACH(i) {
      of_draws[i] = (count > 1 ? of_draws[i] : 0) + draw[i] * (along[0] + along[1]);
      of_gradients[i] = (count > 1 ? of_gradients[i] : 0) + gradient[i] * (along[0] + along[1]);
      draw_left[i] -= along[0] * q[i];
      gradient_left[i] -= along[1] * q[i];
    }
    if (THREAD != 0) continue;
    records[j * rows] = along[0];
    records[(c->form.span + j) * rows] = along[1];
  }
  GLOBAL real* squares = bulk_at(c, kSquares);
  EACH(i) {
    squares[i] = (count > 1 ? squares[i] : 0) + draw_left[i] * draw_left[i];
    squares[n + i] = (count > 1 ? squares[n + i] : 0) + gradient_left[i] * gradient_left[i];
  }
}

DEVICE void record_point(Chain* c) {
  const i64 n = c->form.dimension, rows = most_records(c->form.span);
  GLOBAL real* records = records_of(c) + c->counts.recorded;
  if (c->counts.recorded++ == 0) c->counts.recorded_steps = 0;
  c->counts.recorded_steps += c->counts.steps;
  if (!has_matrix(c)) {
    project_point(c, records, c->counts.recorded);
    return;
  }
  GLOBAL const real* point = point_at(c, c->counts.current);
  EACH(i) {
    records[i * rows] = point[i];
    records[(n + i) * rows] = point[n + i];
  }
}

// The spread of the draws over that of the gradients, outside the basis, is the square of a scale.
// Returns it, having readied the units and the basis for the next window.
DEVICE real measure_bulk(const Chain* c, GLOBAL real* old_units) {
  const i64 n = c->form.dimension;
  GLOBAL const real* squares = bulk_at(c, kSquares);
  real sums[2] = {0, 0};
  EACH(i) {
    sums[0] += squares[i] / (real)n;
    sums[1] += squares[n + i] / (real)n;
  }
  sum_across(c->shared, sums, 2);
  EACH(i) {
    real inside = 0;  // The share of this element that the basis hides.
    ROLLED for (i32 j = 0; j < c->form.span; ++j) inside +=
        sketch_at(c, kBasis)[j * n + i] * sketch_at(c, kBasis)[j * n + i];
    const real ratio = (squares[i] + inside * sums[0]) / (squares[n + i] + inside * sums[1]);
    const real change = ratio > 0 && is_finite(ratio) ? sqrt(sqrt(ratio)) : 1;
    old_units[i] = bulk_at(c, kUnits)[i];
    bulk_at(c, kUnits)[i] *= change;
    ROLLED for (i32 j = 0; j < c->form.span; ++j) {
      GLOBAL real* next = sketch_at(c, kOfDraws) + j * n + i;
      *next = *next / change + sketch_at(c, kOfGradients)[j * n + i] * change;
    }
  }
  return sqrt(sqrt(sums[0] / sums[1]));
}

// Centres the records, and puts them in `units` that it finds, or in those of `level`. Returns the
// sum of each draw times its gradient.
DEVICE real standardise_records(const Chain* c, i32 count, real level, GLOBAL real* units) {
  const i64 k = c->form.span, rows = most_records(c->form.span);
  GLOBAL real* records = records_of(c);
  real cross = 0;
  BARRIER();
  EACH_OF(j, k) {
    GLOBAL real *x = records + j * rows, *g = records + (k + j) * rows;
    real mean_x = 0, mean_g = 0;
    ROLLED for (i32 i = 0; has_matrix(c) && i < count; ++i) {
      mean_x += (x[i] - mean_x) / (real)(i + 1);
      mean_g += (g[i] - mean_g) / (real)(i + 1);
    }
    ROLLED for (i32 i = 0; i < count; ++i) {
      x[i] -= mean_x;
      g[i] -= mean_g;
    }
    real unit = level;
    if (has_matrix(c))
      units[j] = unit = sqrt(sqrt(dot_of(count, x, x)) / sqrt(dot_of(count, g, g)));
    ROLLED for (i32 i = 0; i < count; ++i) {
      x[i] /= unit;
      g[i] *= unit;
    }
    cross += dot_of(count, x, g);
  }
  BARRIER();
  return sum_of(c, cross);
}

// Their two covariances, of which only the lower triangles are read.
DEVICE void multiply_records(const Chain* c, i32 count, GLOBAL real* products) {
  const i64 k = c->form.span, rows = most_records(c->form.span);
  GLOBAL const real* records = records_of(c);
  const real ridge = 1 + (sizeof(real) == 8 ? (real)1e-11f : (real)1e-5f);
  EACH_OF(e, 2 * k * k) {
    const i64 first = e / k, second = first / k * k + e % k;
    products[e] = second < first ? 0
                                 : dot_of(count, records + first * rows, records + second * rows) *
                                       (first == second ? ridge : 1);
  }
}

// A large estimate pays only if the draws and the gradients are far from cancelling in some
// direction. Power iteration finds the worst.
DEVICE bool is_worth_estimating(const Chain* c, i32 count, GLOBAL real* scratch) {
  const i64 k = c->form.span, rows = most_records(c->form.span);
  if (k <= 16 || c->counts.rank > 0) return true;
  GLOBAL const real *x = records_of(c), *g = x + k * rows;
  GLOBAL real* direction = stretches_of(c);
  real spread = 0, length = 1;
  EACH_OF(j, k) spread += dot_of(count, x + j * rows, x + j * rows) / (real)k;
  spread = sum_of(c, spread);
  EACH_OF(j, k) direction[j] = x[j * rows + count - 1] + g[j * rows + count - 1];
  ROLLED for (i32 pass = 0; pass < 4; ++pass) {
    BARRIER();
    EACH_OF(i, count) {
      real along = 0;
      ROLLED for (i64 j = 0; j < k; ++j) along += (x[j * rows + i] + g[j * rows + i]) * direction[j];
      scratch[i] = along / (length * spread);
    }
    BARRIER();
    real squares = 0;
    EACH_OF(j, k) {
      direction[j] = dot_of(count, x + j * rows, scratch) + dot_of(count, g + j * rows, scratch);
      squares += direction[j] * direction[j];
    }
    length = sqrt(sum_of(c, squares));
  }
  BARRIER();
  const real spent = (real)c->counts.recorded_steps * (real)c->settings.step_cost;
  return length > (real)0.3f && spent * length > (real)(60 * k * k * k);
}

// Makes the scale from the columns of `axes`, which are orthonormal, and their stretches.
DEVICE void adopt_scale(Chain* c, GLOBAL const real* units, real level, GLOBAL const real* axes) {
  const i64 n = c->form.dimension, k = c->form.span;
  GLOBAL real* stretches = stretches_of(c);
  if (has_matrix(c)) {
    ROLLED for (i64 j = 0; j < n; ++j) EACH(i) {
      real sum = i == j ? 1 : 0;
      ROLLED for (i64 a = 0; a < n; ++a) sum += axes[a * n + i] * stretches[a] * axes[a * n + j];
      matrix_of(c)[j * n + i] = matrix_of(c)[n * n + i * n + j] = units[i] * sum;
    }
    c->counts.rank = (i32)n;
    return;
  }
  EACH(i) bulk_at(c, kUnitsInUse)[i] = units[i] * level;
  i32 rank = 0;
  ROLLED for (i64 a = 0; a < k; ++a) {
    const real own = stretches[a];
    BARRIER();
    if (own == 0) continue;
    EACH(i) {
      real sum = 0;
      ROLLED for (i64 j = 0; j < k; ++j) sum += sketch_at(c, kBasis)[j * n + i] * axes[a * k + j];
      sketch_at(c, kDirections)[rank * n + i] = sum;
    }
    if (THREAD == 0) {
      stretches[a] = 0;
      stretches[rank] = own;
    }
    ++rank;
  }
  // `stretch` takes four at a time.
  ROLLED for (i64 a = rank; a < k; ++a) EACH(i) sketch_at(c, kDirections)[a * n + i] = 0;
  c->counts.rank = rank;
}

// From a window whose covariances have been factored.
DEVICE void weigh_directions(Chain* c, i32 count, real cross, GLOBAL const real* units, real level,
                             GLOBAL real* axes) {
  const i64 n = c->form.dimension, k = c->form.span;
  GLOBAL real* scratch = has_matrix(c) ? matrix_of(c) : sketch_at(c, kDirections);
  const real trace = blend_factors(c, k, axes, axes + k * k, scratch);
  orthogonalise_columns(c, (i32)k, axes, axes);
  // A normal's whitened gradients are minus its draws, and any window gives its covariance exactly.
  // What is left over scatters the logarithms of the scales, by the edge of Wigner's semicircle.
  const real spare = (real)(count - k - 1);
  const real misfit = fmax(1 + cross / trace, (real)0) * (real)count / spare;
  const real noise = 2 * sqrt(misfit * (real)k / spare);
  GLOBAL real* stretches = stretches_of(c);
  EACH_OF(j, k) {
    const real length = sqrt(dot_of(k, axes + j * k, axes + j * k)), size = log(length);
    ROLLED for (i64 i = 0; i < k; ++i) axes[j * k + i] /= length;
    const real shrunk = fabs(size) > noise ? size - noise * noise / size : 0;
    stretches[j] = has_matrix(c) || fabs(shrunk) > (real)0.2f ? exp(shrunk) - 1 : 0;
  }
  BARRIER();
  real longest = 1, shortest = 1, used = 0;
  ROLLED for (i64 j = 0; j < k; ++j) {
    longest = fmax(longest, 1 + stretches[j]);
    shortest = fmin(shortest, 1 + stretches[j]);
    used += stretches[j] != 0 ? 1 : 0;
  }
  // The shortest direction limits the step. Trajectories turn with the bulk of the directions, so
  // they cross the longest by a random walk.
  const real cost =
      (real)n * (has_matrix(c) ? 2 * (real)n : 6 * used) / (real)c->settings.step_cost;
  c->counts.rank = 0;
  // A curved posterior has other correlations in its tails, where a matrix would make it diverge.
  const real least_gain = (real)1.25f * (1 + cost) * (1 + 8 * misfit);
  if (longest * longest / shortest > least_gain && is_finite(longest))
    adopt_scale(c, units, level, axes);
}

// At the end of a window, which is used up. One that says nothing leaves the scale as it is.
DEVICE void choose_scale(Chain* c) {
  const i64 n = c->form.dimension, k = c->form.span;
  const i32 count = c->counts.recorded;
  c->counts.recorded = 0;
  ++c->counts.choices;
  GLOBAL real* units = vector_at(c, kMomentum);
  GLOBAL real* products = stretches_of(c) + k;
  const real level = has_matrix(c) ? 1 : measure_bulk(c, units);
  const real cross = standardise_records(c, count, level, units);
  if (is_worth_estimating(c, count, products)) {
    multiply_records(c, count, products);
    bool is_sound = true;
    ROLLED for (i32 part = 0; part < 2; ++part) {
      if (!factor_in_place(k, products + part * k * k)) is_sound = false;
    }
    if (is_sound) weigh_directions(c, count, cross, units, level, products);
  }
  ROLLED for (i64 j = 0; !has_matrix(c) && j < k; ++j) EACH(i) sketch_at(c, kBasis)[j * n + i] =
      sketch_at(c, kOfDraws)[j * n + i];
  BARRIER();
}
