// The square root of the inverse mass matrix: applying it, and estimating it from a window of
// draws.

// Element i of a dense matrix times `x`. One thread reads along its row, and many side by side.
DEVICE real row_times(const Chain* c, GLOBAL const real* by_rows, GLOBAL const real* by_columns,
                      GLOBAL const real* x, i32 i) {
  const i64 n = c->form.dimension;
  real sum = 0;
  for (i64 j = 0; j < n; ++j)
    sum += (THREADS == 1 ? by_rows[i * n + j] : by_columns[j * n + i]) * x[j];
  return sum;
}

DEVICE real move_of(const Chain* c, GLOBAL const real* momentum, i32 i) {
  GLOBAL const real* scale = scale_of(c);
  if (!c->form.is_dense) return scale[i] * momentum[i];
  return row_times(c, scale + matrix_size(c), scale, momentum, i);
}

DEVICE real scaled_gradient_of(const Chain* c, GLOBAL const real* gradient, i32 i) {
  GLOBAL const real* scale = scale_of(c);
  if (!c->form.is_dense) return scale[i] * gradient[i];
  return row_times(c, scale, scale + matrix_size(c), gradient, i);
}

// Before an element's thread lets a dense product read it.
DEVICE void share_vectors(const Chain* c) {
  if (c->form.is_dense) BARRIER();
}

DEVICE void set_diagonal(const Chain* c, i32 i, real value) {
  const i64 at = c->form.is_dense ? (i64)i * c->form.dimension + i : i;
  scale_of(c)[at] = value;
  if (c->form.is_dense) scale_of(c)[matrix_size(c) + at] = value;
}

// Welford's update with the current point, which is number `count` from 1.
DEVICE void add_to_window(const Chain* c, i32 which, i32 count) {
  const i64 n = c->form.dimension;
  const real share = 1 / (real)count;
  for (i32 part = 0; part <= c->form.uses_gradients; ++part) {
    GLOBAL const real* x = point_at(c, c->counts.current) + part * n;
    GLOBAL real* mean = window_at(c, which) + part * n;
    GLOBAL real* products = window_at(c, which) + 2 * n + part * matrix_size(c);
    share_vectors(c);
    for (i64 j = 0; j < (c->form.is_dense ? n : 1); ++j) EACH(i) {
        const i64 other = c->form.is_dense ? j : i;
        const real product = (x[i] - mean[i]) * (x[other] - mean[other]) * (1 - share);
        products[j * n + i] = count == 1 ? 0 : products[j * n + i] + product;
      }
    share_vectors(c);
    EACH(i) mean[i] = count == 1 ? x[i] : mean[i] + (x[i] - mean[i]) * share;
  }
}

// From draws alone it is their variance, shrunk as Stan does, though towards a thousandth of the
// last estimate, which has the right units. With gradients it is the geometric mean of that and of
// the gradients' precision, which is exact for independent normals after two draws.
DEVICE void estimate_diagonal(const Chain* c) {
  const real count = (real)c->counts.in_front;
  GLOBAL const real* squares = window_at(c, c->counts.front) + 2 * c->form.dimension;
  GLOBAL real* scale = scale_of(c);
  EACH(i) {
    real variance = c->form.uses_gradients ? sqrt(squares[i] / squares[c->form.dimension + i]) : 0;
    if (!(variance > 0 && is_finite(variance))) {
      variance =
          (squares[i] * count / (count - 1) + (real)0.005f * scale[i] * scale[i]) / (count + 5);
    }
    if (variance > 0 && is_finite(variance)) scale[i] = sqrt(variance);
  }
}

// Overwrites a symmetric matrix with its lower Cholesky factor, column by column.
DEVICE bool factor_in_place(const Chain* c, GLOBAL real* a) {
  const i64 n = c->form.dimension;
  bool is_definite = true;
  for (i64 j = 0; j < n; ++j) {
    BARRIER();
    real pivot = a[j * n + j];
    for (i64 k = 0; k < j; ++k) pivot -= a[k * n + j] * a[k * n + j];
    is_definite = is_definite && pivot > 0 && is_finite(pivot);
    BARRIER();
    EACH(i) {
      real sum = a[j * n + i];
      for (i64 k = 0; k < j; ++k) sum -= a[k * n + i] * a[k * n + j];
      a[j * n + i] = i < j ? 0 : sum / sqrt(pivot);
    }
  }
  BARRIER();
  return is_definite;
}

// Rotates columns a and b of `m` until they are orthogonal, and those of `follower` with them.
DEVICE bool rotate_columns(i64 n, GLOBAL real* m, GLOBAL real* follower, i64 a, i64 b) {
  real aa = 0, bb = 0, ab = 0;
  for (i64 i = 0; i < n; ++i) {
    aa += m[a * n + i] * m[a * n + i];
    bb += m[b * n + i] * m[b * n + i];
    ab += m[a * n + i] * m[b * n + i];
  }
  if (!(fabs(ab) > (real)1e-4f * sqrt(aa) * sqrt(bb))) return false;
  const real cotangent = (bb - aa) / (2 * ab);
  const real tangent =
      (cotangent < 0 ? -1 : 1) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
  const real cosine = 1 / sqrt(1 + tangent * tangent);
  for (i32 part = 0; part < 2; ++part) {
    GLOBAL real* x = part == 0 ? m : follower;
    for (i64 i = 0; i < n; ++i) {
      const real left = x[a * n + i], right = x[b * n + i];
      x[a * n + i] = cosine * (left - tangent * right);
      x[b * n + i] = cosine * (right + tangent * left);
    }
  }
  return true;
}

// With K K' the draws' covariance and L L' the gradients', the matrix S with S L L' S = K K' is
// their geometric mean. If L' K = U D V', then S = A A' for A = K V / sqrt(D). One-sided Jacobi
// finds V, with every round of a tournament turning disjoint pairs. A replaces `k`.
DEVICE void blend_factors(Chain* c, GLOBAL real* k, GLOBAL const real* l, GLOBAL real* m) {
  const i64 n = c->form.dimension;
  for (i64 j = 0; j < n; ++j) EACH(i) {
      real sum = 0;
      for (i64 row = 0; row < n; ++row) sum += l[i * n + row] * k[j * n + row];
      m[j * n + i] = sum;
    }
  const i32 rounds = (c->form.dimension - 1) | 1;
  real turns[1] = {1};
  for (i32 sweep = 0; sweep < 30 && turns[0] > 0; ++sweep) {
    turns[0] = 0;
    for (i32 round = 0; round < rounds; ++round) {
      BARRIER();
      EACH_OF(pair, (rounds + 1) / 2) {
        const i32 b = pair == 0 ? rounds : (round + rounds - pair) % rounds;
        if (b < n && rotate_columns(n, m, k, (round + pair) % rounds, b)) turns[0] = 1;
      }
    }
    sum_across(c->shared, turns, 1);
  }
  BARRIER();
  EACH(j) {
    real squares = 0;
    for (i64 i = 0; i < n; ++i) squares += m[j * n + i] * m[j * n + i];
    for (i64 i = 0; i < n; ++i) k[j * n + i] /= sqrt(sqrt(squares));
  }
  BARRIER();
}

// The same two estimates as matrices. The window is used up. One that says nothing, as when the
// chain has not moved, leaves the scale as it is.
DEVICE void estimate_dense(Chain* c) {
  const i64 n = c->form.dimension;
  const real count = (real)c->counts.in_front;
  GLOBAL real* scale = scale_of(c);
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
    if (!factor_in_place(c, of_draws + part * n * n)) is_sound = false;
  }
  if (!is_sound) return;
  if (c->form.uses_gradients) blend_factors(c, of_draws, of_gradients, scale);
  for (i64 j = 0; j < n; ++j)
    EACH(i) scale[j * n + i] = scale[n * n + i * n + j] = of_draws[j * n + i];
  BARRIER();
}
