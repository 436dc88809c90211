// The Cholesky factor $l of each small matrix $a, and the solution of lower-triangular $a $x = $b.

//: kTeams
// A team of SIDE by SIDE threads has one piece of work, on matrices padded to N rows. The teams
// that a last block has left over repeat a piece, and store nothing.
typedef $T real;
enum { SIDE = $side, R = $each, N = SIDE * R, TEAM = SIDE * SIDE, TEAMS = $threads / TEAM };
const u32 team = THREAD / TEAM, x = THREAD % SIDE, y = THREAD / SIDE % SIDE, n = $n;
const idx pieces = $pieces, wanted = (idx)block * TEAMS + team, piece = min(wanted, pieces - 1);

//: kCholesky
// The matrix stays in registers, dealt out in both directions, and is factored as L D L'. A step
// passes one column through shared memory. The roots of D are taken at the end, all at once.
LOCAL real* columns = (LOCAL real*)shared + team * 2 * N;
const idx from = $a_offset + piece * $a_matrix;
real a[R * R], pivots[R];
UNROLLED(e, R * R) {
  const u32 i = y + e / R * SIDE, j = x + e % R * SIDE;
  a[e] = e % R <= e / R && j <= i && i < n ? $a[from + i * $a_row + j * $a_column] : 0;
}
int failed = 0;
UNROLLED(p, R) {
  const u32 steps = min(n - p * SIDE, (u32)SIDE);
  u32 step = 0;
  pivots[p] = 1;
  do {
    LOCAL real* column = columns + step % 2 * N;
    UNROLLED(r, R) {
      if (r >= p && x == step) column[y + r * SIDE] = a[r * R + p];
    }
    BARRIER();
    const real pivot = column[p * SIDE + step];
    real left[R], right[R];
    UNROLLED(r, R) {
      left[r] = r >= p ? -column[y + r * SIDE] : 0;
      right[r] = r >= p ? column[x + r * SIDE] : 0;
    }
    failed |= !(pivot > 0 && pivot < (real)f32_from_bits(0x7f800000));
    pivots[p] = x == step ? pivot : pivots[p];
    const real inverse = 1 / pivot;
    UNROLLED(e, R * R) {
      const int r = e % R, c = e / R;
      if (r >= c && (c > p || (c == p && x > step)))
        a[r * R + c] = fma(left[r], right[c] * inverse, a[r * R + c]);
    }
  } while (++step < steps);
}
UNROLLED(c, R) {
  const real scale = failed ? (real)f32_from_bits(0x7fc00000) : rsqrt(pivots[c]);
  UNROLLED(r, R) {
    const u32 i = y + r * SIDE, j = x + c * SIDE;
    if (wanted < pieces && i < n && j < n)
      $l[(piece * n + i) * n + j] = c <= r && j <= i ? a[r * R + c] * scale : 0;
  }
}

//: kSolve
// A piece is SIDE columns of one problem, and a thread has R adjacent unknowns of one column. At
// each step one row of threads finds its own, and those below subtract them. The triangle is in
// shared memory as R by R tiles, with reciprocals on its diagonal.
enum { TILE = $tile, TRIANGLE = SIDE * (SIDE + 1) / 2 * TILE };
LOCAL real* tiles = (LOCAL real*)shared + team * (TRIANGLE + 2 * R * SIDE);
#define ELEMENT(i, j) tiles[((i) / R * ((i) / R + 1) / 2 + (j) / R) * TILE + (i) % R * R + (j) % R]
const idx matrix = $by_strips, column = (piece - matrix * $strips) * SIDE + x;
const idx from = $a_offset + matrix * $a_matrix, a_row = $a_row, a_column = $a_column;
// Neighbouring threads read neighbouring elements, whichever way the matrix lies.
const u32 down = $by_rows ? y : x, across = x + y - down, place = y * SIDE + x;
const real diagonal = place < n && !$unit ? $a[from + place * (a_row + a_column)] : 1;
real a[R * R], unknowns[R];
UNROLLED(e, R * R) {
  const u32 i = down + e / R * SIDE, j = across + e % R * SIDE;
  a[e] = e % R <= e / R && j < i && i < n ? $a[from + i * a_row + j * a_column] : 0;
}
UNROLLED(r, R) {
  const u32 i = y * R + r;
  unknowns[r] = i < n && column < $k
                    ? $b[$b_offset + matrix * $b_matrix + i * $b_row + column * $b_column]
                    : 0;
}
if (place < N) ELEMENT(place, place) = 1 / diagonal;
UNROLLED(e, R * R) {
  const u32 i = down + e / R * SIDE, j = across + e % R * SIDE;
  if (e % R <= e / R && j < i) ELEMENT(i, j) = -a[e];
}
#undef ELEMENT
BARRIER();
u32 step = 0;
do {
  LOCAL real* known = tiles + TRIANGLE + step % 2 * R * SIDE + x;
  LOCAL const real* tile = tiles + (y * (y + 1) / 2 + step) * TILE;
  if (y == step) {
    UNROLLED(e, R * R) {
      if (e % R <= e / R) a[e] = tile[e];
    }
    UNROLLED(e, R * R) {
      const int r = e / R, c = e % R;
      if (c < r) unknowns[r] = fma(a[e], unknowns[c], unknowns[r]);
      if (c == r) known[r * SIDE] = unknowns[r] *= a[e];
    }
  }
  BARRIER();
  if (y > step) {
    UNROLLED(e, R * R)
      unknowns[e % R] = fma(tile[e % R * R + e / R], known[e / R * SIDE], unknowns[e % R]);
  }
} while (++step * R < n);
UNROLLED(r, R) {
  const u32 i = y * R + r;
  if (wanted < pieces && i < n && column < $k)
    $x[$x_offset + matrix * $x_matrix + i * $x_row + column] = unknowns[r];
}
