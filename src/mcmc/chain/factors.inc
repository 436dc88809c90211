// The linear algebra of a mass matrix, for one block. Matrices are n by n, column by column.

// Overwrites a symmetric matrix with its lower Cholesky factor.
CALLED bool factor_in_place(i64 n, GLOBAL real* a) {
  bool is_definite = true;
  ROLLED for (i64 j = 0; j < n; ++j) {
    BARRIER();
    real pivot = a[j * n + j];
    ROLLED for (i64 k = 0; k < j; ++k) pivot -= a[k * n + j] * a[k * n + j];
    is_definite = is_definite && pivot > 0 && is_finite(pivot);
    BARRIER();
    EACH_OF(i, n) {
      real sum = a[j * n + i];
      ROLLED for (i64 k = 0; k < j; ++k) sum -= a[k * n + i] * a[k * n + j];
      a[j * n + i] = i < j ? 0 : sum / sqrt(pivot);
    }
  }
  BARRIER();
  return is_definite;
}

// By one thread.
DEVICE real dot_of(i64 n, GLOBAL const real* a, GLOBAL const real* b) {
  enum { kApart = THREADS == 1 ? 8 : 4 };
  real sums[8] = {0, 0, 0, 0, 0, 0, 0, 0};
  i64 i = 0;
  ROLLED for (; i + kApart <= n; i += kApart)
    for (i32 k = 0; k < kApart; ++k) sums[k] += a[i + k] * b[i + k];
  ROLLED for (; i < n; ++i) sums[0] += a[i] * b[i];
  return sums[0] + sums[4] + (sums[2] + sums[6]) + (sums[1] + sums[5] + (sums[3] + sums[7]));
}

// Rotates columns a and b of `m` until they are orthogonal, and those of `follower` with them.
CALLED bool rotate_columns(i64 n, GLOBAL real* m, GLOBAL real* follower, i64 a, i64 b) {
  const real aa = dot_of(n, m + a * n, m + a * n), bb = dot_of(n, m + b * n, m + b * n);
  const real ab = dot_of(n, m + a * n, m + b * n);
  if (!(fabs(ab) > (real)1e-4f * sqrt(aa) * sqrt(bb))) return false;
  const real cotangent = (bb - aa) / (2 * ab);
  const real tangent =
      (cotangent < 0 ? -1 : 1) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
  const real cosine = 1 / sqrt(1 + tangent * tangent);
  ROLLED for (i32 part = 0; part < (follower == m ? 1 : 2); ++part) {
    GLOBAL real* x = part == 0 ? m : follower;
    ROLLED for (i64 i = 0; i < n; ++i) {
      const real left = x[a * n + i], right = x[b * n + i];
      x[a * n + i] = cosine * (left - tangent * right);
      x[b * n + i] = cosine * (right + tangent * left);
    }
  }
  return true;
}

// One-sided Jacobi, with every round of a tournament turning disjoint pairs.
DEVICE void orthogonalise_columns(const Chain* c, i32 n, GLOBAL real* m, GLOBAL real* follower) {
  const i32 rounds = (n - 1) | 1;
  real turns[1] = {1};
  ROLLED for (i32 sweep = 0; sweep < 30 && turns[0] > 0; ++sweep) {
    turns[0] = 0;
    ROLLED for (i32 round = 0; round < rounds; ++round) {
      BARRIER();
      EACH_OF(pair, (rounds + 1) / 2) {
        const i32 b = pair == 0 ? rounds : (round + rounds - pair) % rounds;
        if (b < n && rotate_columns(n, m, follower, (round + pair) % rounds, b)) turns[0] = 1;
      }
    }
    sum_across(c->shared, turns, 1);
  }
  BARRIER();
}

// With K K' the draws' covariance and L L' the gradients', the matrix S with S L L' S = K K' is
// their geometric mean. If L' K = U D V', then S = A A' for A = K V / sqrt(D), which replaces `k`.
// Returns the trace of D, which is that of either covariance once A has whitened it.
DEVICE real blend_factors(const Chain* c, i64 n, GLOBAL real* k, GLOBAL const real* l,
                          GLOBAL real* m) {
  ROLLED for (i64 j = 0; j < n; ++j) EACH_OF(i, n) m[j * n + i] = dot_of(n, l + i * n, k + j * n);
  orthogonalise_columns(c, (i32)n, m, k);
  real trace[1] = {0};
  EACH_OF(j, n) {
    const real length = sqrt(dot_of(n, m + j * n, m + j * n));
    ROLLED for (i64 i = 0; i < n; ++i) k[j * n + i] /= sqrt(length);
    trace[0] += length;
  }
  sum_across(c->shared, trace, 1);
  BARRIER();
  return trace[0];
}
