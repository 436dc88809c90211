// Linear algebra on $count row-major matrices $a, inside someone else's kernel. It works in the
// results' own memory, and all the problems of a batch take each step together.

//: kBlockCholesky
// As L D L', which takes one barrier a column. A row is shared among LANES_ threads.
{
  enum { THREADS_ = $threads, COUNT_ = $count, N_ = $n, LANES_ = $lanes };
  const $T nan_ = f32_from_bits(0x7fc00000), infinity_ = f32_from_bits(0x7f800000);
  for (u32 e_ = THREAD; e_ < COUNT_ * N_ * N_; e_ += THREADS_)
    $l[e_] = e_ % N_ <= e_ / N_ % N_ ? $a[e_] : 0;
  BARRIER();
  u32 k_ = 0;
  do {
    for (u32 e_ = THREAD; e_ < COUNT_ * N_ * LANES_; e_ += THREADS_) {
      const u32 row_ = e_ / LANES_, i_ = row_ % N_, top_ = row_ - i_, first_ = k_ + 1 + e_ % LANES_;
      if (first_ <= i_) {
        const $T pivot_ = $l[(top_ + k_) * N_ + k_];
        const $T scale_ = pivot_ > 0 && pivot_ < infinity_ ? -$l[row_ * N_ + k_] / pivot_ : nan_;
        for (u32 j_ = first_; j_ <= i_; j_ += LANES_)
          $l[row_ * N_ + j_] = fma(scale_, $l[(top_ + j_) * N_ + k_], $l[row_ * N_ + j_]);
      }
    }
    BARRIER();
  } while (++k_ + 1 < N_);
  // Any failure has reached the last pivot, and goes from there to the elements below the diagonal.
  for (u32 e_ = THREAD; e_ < COUNT_ * N_ * N_; e_ += THREADS_) {
    const u32 j_ = e_ % N_, start_ = e_ - e_ % (N_ * N_);
    const $T last_ = $l[start_ + N_ * N_ - 1];
    if (j_ < e_ / N_ % N_)
      $l[e_] *= last_ > 0 && last_ < infinity_ ? rsqrt($l[start_ + j_ * (N_ + 1)]) : nan_;
  }
  BARRIER();
  for (u32 e_ = THREAD; e_ < COUNT_ * N_; e_ += THREADS_) {
    const u32 i_ = e_ % N_;
    const $T pivot_ = $l[e_ * N_ + i_], corner_ = $l[(e_ - i_ + N_ - 1) * N_];
    $l[e_ * N_ + i_] = pivot_ > 0 && pivot_ < infinity_ && corner_ == corner_ ? sqrt(pivot_) : nan_;
  }
  BARRIER();
}

//: kBlockSolve
// The unknown that is found i-th is in row ROW_(i). A line is one column of one problem.
{
  enum { THREADS_ = $threads, N_ = $n, K_ = $k, LINES_ = $count * K_ };
#define ROW_(i) ($forwards ? (i) : N_ - 1 - (i))
#define A_(i, j) \
  $a[line_ / K_ * N_ * N_ + ($transpose ? ROW_(j) * N_ + ROW_(i) : ROW_(i) * N_ + ROW_(j))]
#define B_(i) $b[(line_ / K_ * N_ + ROW_(i)) * K_ + line_ % K_]
#define X_(i) $x[(line_ / K_ * N_ + ROW_(i)) * K_ + line_ % K_]
#define INVERSE_(i) ($unit ? 1 : 1 / A_(i, i))
  $method;
#undef ROW_
#undef A_
#undef B_
#undef X_
#undef INVERSE_
}

//: kThreadForEachLine
for (u32 line_ = THREAD; line_ < LINES_; line_ += THREADS_) {
  for (u32 i_ = 0; i_ < N_; ++i_) {
    const $T inverse_ = INVERSE_(i_);
    $T rest_ = B_(i_);
    for (u32 j_ = 0; j_ < i_; ++j_) rest_ = fma(-A_(i_, j_), X_(j_), rest_);
    X_(i_) = rest_ * inverse_;
  }
}
BARRIER();

//: kThreadsAlongLines
enum { LANES_ = $lanes, EACH_ = (N_ + LANES_ - 1) / LANES_, AT_ONCE_ = THREADS_ / LANES_ };
u32 first_ = 0;
do {
  const u32 line_ = first_ + THREAD / LANES_;
  // A thread with no line gets rows past the end.
  const u32 lane_ = line_ < LINES_ && THREAD < AT_ONCE_ * LANES_ ? THREAD % LANES_ : N_;
  $T rest_[EACH_], inverse_[EACH_];
#pragma unroll
  for (u32 r_ = 0; r_ < EACH_; ++r_) {
    const u32 i_ = lane_ + r_ * LANES_;
    rest_[r_] = i_ < N_ ? B_(i_) : 0;
    inverse_[r_] = i_ < N_ ? INVERSE_(i_) : 0;
  }
  u32 k_ = 0;
  do {
#pragma unroll
    for (u32 r_ = 0; r_ < EACH_; ++r_) {
      if (lane_ + r_ * LANES_ == k_) X_(k_) = rest_[r_] * inverse_[r_];
    }
    BARRIER();
#pragma unroll
    for (u32 r_ = 0; r_ < EACH_; ++r_) {
      const u32 i_ = lane_ + r_ * LANES_;
      if (i_ > k_ && i_ < N_) rest_[r_] = fma(-A_(i_, k_), X_(k_), rest_[r_]);
    }
  } while (++k_ < N_);
} while ((first_ += AT_ONCE_) < LINES_);
BARRIER();

//: kBlockLu
// Until the end, the magnitude of a matrix's sign is one more than the row of its latest pivot.
{
  enum { THREADS_ = $threads, COUNT_ = $count, M_ = $m, N_ = $n, LANES_ = $lanes };
  for (u32 e_ = THREAD; e_ < COUNT_ * M_ * N_; e_ += THREADS_) $lu[e_] = $a[e_];
  for (u32 e_ = THREAD; e_ < COUNT_ * M_; e_ += THREADS_) $order[e_] = e_ % M_;
  BARRIER();
  u32 k_ = 0;
  do {
    for (u32 e_ = THREAD; e_ < COUNT_; e_ += THREADS_) {
      $T largest_ = -1;
      u32 best_ = k_;
      for (u32 i_ = k_; i_ < M_; ++i_) {
        const $T size_ = fabs($lu[(e_ * M_ + i_) * N_ + k_]);
        best_ = size_ > largest_ ? i_ : best_;
        largest_ = size_ > largest_ ? size_ : largest_;
      }
      const i64 kept_ = $order[e_ * M_ + k_];
      $order[e_ * M_ + k_] = $order[e_ * M_ + best_];
      $order[e_ * M_ + best_] = kept_;
      $sign[e_] = (k_ > 0 && $sign[e_] < 0) != (best_ != k_) ? -($T)(best_ + 1) : ($T)(best_ + 1);
    }
    BARRIER();
    for (u32 e_ = THREAD; e_ < COUNT_ * N_; e_ += THREADS_) {
      const u32 top_ = e_ / N_ * M_ * N_ + e_ % N_, best_ = (u32)fabs($sign[e_ / N_]) - 1;
      const $T kept_ = $lu[top_ + k_ * N_];
      $lu[top_ + k_ * N_] = $lu[top_ + best_ * N_];
      $lu[top_ + best_ * N_] = kept_;
    }
    BARRIER();
    for (u32 e_ = THREAD; e_ < COUNT_ * M_ * LANES_; e_ += THREADS_) {
      const u32 row_ = e_ / LANES_, pivots_ = (row_ - row_ % M_ + k_) * N_;
      if (row_ % M_ > k_) {
        const $T pivot_ = $lu[pivots_ + k_],
                 scale_ = -$lu[row_ * N_ + k_] / (pivot_ == 0 ? 1 : pivot_);
        for (u32 j_ = k_ + 1 + e_ % LANES_; j_ < N_; j_ += LANES_)
          $lu[row_ * N_ + j_] = fma(scale_, $lu[pivots_ + j_], $lu[row_ * N_ + j_]);
      }
    }
    BARRIER();
  } while (++k_ < N_);
  for (u32 e_ = THREAD; e_ < COUNT_ * M_ * N_; e_ += THREADS_) {
    const $T pivot_ = $lu[e_ - e_ % (M_ * N_) + e_ % N_ * (N_ + 1)];
    if (e_ % N_ < e_ / N_ % M_ && pivot_ != 0) $lu[e_] /= pivot_;
  }
  for (u32 e_ = THREAD; e_ < COUNT_; e_ += THREADS_) $sign[e_] = $sign[e_] < 0 ? -1 : 1;
  BARRIER();
}
