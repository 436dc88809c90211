// The square root of the inverse mass matrix: applying it, and estimating it from a window of
// draws, in the form that was asked for.

// A macro, so that a compiler drops the other scales' barriers before it has optimised anything.
#define IS_DIAGONAL (!c->form.is_dense && (c->form.span == 0 || c->counts.rank == 0))

// Before an element's thread lets a dense product read it.
DEVICE void share_vectors(const Chain* c) {
  if (!IS_DIAGONAL && has_matrix(c)) BARRIER();
}

// Multiplies `x` by I + U S U', for orthonormal directions U and their stretches S.
DEVICE void stretch(const Chain* c, GLOBAL real* x) {
  const i64 n = c->form.dimension;
  ROLLED for (i32 j = 0; j < c->counts.rank; j += 4) {
    GLOBAL const real* u = sketch_at(c, kDirections) + j * n;
    real along[4] = {0, 0, 0, 0};
    for (i32 k = 0; THREADS == 1 && k < 4; ++k) along[k] = dot_of(n, u + k * n, x);
    if (THREADS > 1) EACH(i) for (i32 k = 0; k < 4; ++k) along[k] += u[k * n + i] * x[i];
    sum_across(c->shared, along, 4);
    for (i32 k = 0; k < 4; ++k) along[k] *= stretches_of(c)[j + k];
    EACH(i) {
      x[i] += along[0] * u[i] + along[1] * u[n + i] +
              (along[2] * u[2 * n + i] + along[3] * u[3 * n + i]);
    }
  }
}

// A scale that is not diagonal, or its transpose, times `x`.
DEVICE void apply_scale(const Chain* c, bool is_transposed, GLOBAL const real* x,
                        GLOBAL real* result) {
  const i64 n = c->form.dimension;
  if (!has_matrix(c)) {
    GLOBAL const real* units = bulk_at(c, kUnitsInUse);
    EACH(i) result[i] = is_transposed ? units[i] * x[i] : x[i];
    stretch(c, result);
    if (!is_transposed) EACH(i) result[i] *= units[i];
    return;
  }
  // One thread reads along its row, and many side by side.
  GLOBAL const real* by_columns = matrix_of(c) + (is_transposed ? n * n : 0);
  GLOBAL const real* by_rows = matrix_of(c) + (is_transposed ? 0 : n * n);
  EACH(i) {
    real sum = THREADS == 1 ? dot_of(n, by_rows + i * n, x) : 0;
    for (i64 j = 0; THREADS > 1 && j < n; ++j) sum += by_columns[j * n + i] * x[j];
    result[i] = sum;
  }
}

// Far from a normal's mean the gradient goes as its precision, and near it as the root of that.
DEVICE void guess_scale(const Chain* c, GLOBAL const real* gradient) {
  const i64 n = c->form.dimension;
  EACH(i) diagonal_of(c)[i] = 1 / sqrt(fmax(fabs(gradient[i]), (real)0.01f));
  ROLLED for (i64 j = 0; c->form.is_dense && j < 2 * n; ++j) EACH(i) matrix_of(c)[j * n + i] =
      i == j % n ? diagonal_of(c)[i] : 0;
  share_vectors(c);
}

// Welford's update with the current point, which is number `count` from 1.
DEVICE void add_to_window(const Chain* c, i32 which, i32 count) {
  const i64 n = c->form.dimension;
  const real share = 1 / (real)count;
  for (i32 part = 0; part <= c->form.uses_gradients; ++part) {
    GLOBAL const real* x = point_at(c, c->counts.current) + part * n;
    GLOBAL real* mean = window_at(c, which) + part * n;
    GLOBAL real* products = window_at(c, which) + 2 * n + part * products_size(c);
    if (c->form.is_dense) BARRIER();
    for (i64 j = 0; j < (c->form.is_dense ? n : 1); ++j) EACH(i) {
        const i64 other = c->form.is_dense ? j : i;
        const real product = (x[i] - mean[i]) * (x[other] - mean[other]) * (1 - share);
        products[j * n + i] = count == 1 ? 0 : products[j * n + i] + product;
      }
    if (c->form.is_dense) BARRIER();
    EACH(i) mean[i] = count == 1 ? x[i] : mean[i] + (x[i] - mean[i]) * share;
  }
}

// From draws alone it is their variance, shrunk as Stan does, though towards a thousandth of the
// last estimate, which has the right units. With gradients it is the geometric mean of that and of
// the gradients' precision, which is exact for independent normals after two draws.
DEVICE void estimate_diagonal(const Chain* c) {
  const real count = (real)c->counts.in_front;
  GLOBAL const real* squares = window_at(c, c->counts.front) + 2 * c->form.dimension;
  GLOBAL const real* position = point_at(c, c->counts.current);
  GLOBAL real* scale = diagonal_of(c);
  EACH(i) {
    real variance = c->form.uses_gradients ? sqrt(squares[i] / squares[c->form.dimension + i]) : 0;
    if (!(variance > 0 && is_finite(variance))) {
      // Stan's windows are few. At every iteration, this would shrink a frozen element for good.
      if (c->form.uses_gradients && squares[i] == 0) continue;
      variance =
          (squares[i] * count / (count - 1) + (real)0.005f * scale[i] * scale[i]) / (count + 5);
    }
    // A move must outlast the position's rounding.
    const real least = (sizeof(real) == 8 ? (real)4e-15f : (real)2e-6f) * fabs(position[i]);
    if (variance > 0 && is_finite(variance)) scale[i] = fmax(sqrt(variance), least);
  }
}

// The same two estimates as matrices. The window is used up. One that says nothing, as when the
// chain has not moved, leaves the scale as it is.
DEVICE void estimate_dense(Chain* c) {
  const i64 n = c->form.dimension;
  const real count = (real)c->counts.in_front;
  GLOBAL real* scale = matrix_of(c);
  GLOBAL real* of_draws = window_at(c, 0) + 2 * n;
  GLOBAL real* of_gradients = of_draws + n * n;
  EACH(i) {
    if (c->form.uses_gradients) {
      // In directions that the window has not seen, the ridges give the diagonal estimate.
      const real ridge = 1 + (sizeof(real) == 8 ? (real)1e-6f : (real)1e-4f);
      const real variance = of_draws[i * n + i] / count, squares = of_gradients[i * n + i];
      of_draws[i * n + i] *= ridge;
      of_gradients[i * n + i] = squares > 0 ? squares * ridge : count / variance;
    } else {
      real last = 0;
      for (i64 j = 0; j < n; ++j) last += scale[j * n + i] * scale[j * n + i];
      of_draws[i * n + i] += (real)0.005f * last;
      for (i64 j = 0; j < n; ++j) of_draws[j * n + i] *= count / ((count - 1) * (count + 5));
    }
  }
  bool is_sound = true;
  for (i32 part = 0; part <= c->form.uses_gradients; ++part) {
    if (!factor_in_place(n, of_draws + part * n * n)) is_sound = false;
  }
  if (!is_sound) return;
  if (c->form.uses_gradients) blend_factors(c, n, of_draws, of_gradients, scale);
  for (i64 j = 0; j < n; ++j)
    EACH(i) scale[j * n + i] = scale[n * n + i * n + j] = of_draws[j * n + i];
  BARRIER();
}
