// A chain as its threads see it. Every thread has its own copy of the scalars and comes to the same
// decisions. Element i of every vector belongs to one thread, so most passes need no barrier.
//
// The includer defines `real`, THREADS, `cospi`, `philox` and `sum_across`; and ROLLED and CALLED,
// which keep a GPU's compiler from repeating code, and so halve its time. UNHOISTED and
// kLacksRegisters save an AMD card's registers.

typedef struct {
  real step_size;
  real jittered_step;  // The step of this trajectory.
  real log_goal, mean_log_step, mean_shortfall;
  real first_step, recent_rejection;  // Since dual averaging ended.
  real first_energy;
  real lp, energy, candidate_lp, candidate_energy;
  // Of the tree and of its newest subtree, where the first point weighs 1.
  real weight, new_weight;
  real acceptances;
  real worst_error;             // Of the energy, in this trajectory.
  real score, candidate_score;  // Of a climb.
} Numbers;

typedef struct {
  Form form;
  Settings settings;
  Counts counts;
  Numbers numbers;
  GLOBAL const u8* schedule;
  GLOBAL real* memory;
  GLOBAL real* rows;
  // Where the model is evaluated, and what came of that.
  GLOBAL real* position;
  real lp;
  GLOBAL const real* gradient;
  GLOBAL const real* values;
  LOCAL real* shared;
} Chain;

#define EACH_OF(i, count) ROLLED for (i32 i = UNHOISTED(THREAD); i < (count); i += THREADS)
#define EACH(i) EACH_OF(i, c->form.dimension)

// The sampler works in coordinates where the mass matrix is the identity: a move of r there is one
// of `scale` r in the position, and the force is the gradient times `scale`.
enum { kMomentum, kScaledGradient, kFarPosition, kFarScaledGradient, kMove, kGiven, kFirstLevel };

// What a scale of low rank keeps: vectors, of which some are pairs for the draws and the gradients,
// and then sets of `span` vectors.
enum { kUnitsInUse, kUnits, kMeans, kSquares = kMeans + 2, kBulkVectors = kSquares + 2 };
enum { kDirections, kBasis, kOfDraws, kOfGradients, kSketches };

// Whether a scale that is not diagonal is dense, or else of low rank.
DEVICE bool has_matrix(const Chain* c) {
  return c->form.is_dense || c->form.span == c->form.dimension;
}

DEVICE i64 products_size(const Chain* c) {
  return (i64)c->form.dimension * (c->form.is_dense ? c->form.dimension : 1);
}

// Memory holds the Numbers, those vectors, the subtrees, two points, the diagonal, the matrix or
// what a scale of low rank keeps, the windows, and what choosing a scale needs.
DEVICE i64 vector_offset(const Chain* c, i64 number) {
  return sizeof(Numbers) / sizeof(real) + number * c->form.dimension;
}

DEVICE i64 point_offset(const Chain* c, i64 which) {
  return vector_offset(c, kFirstLevel + 3 * (c->form.max_depth + 1) + 2 * which) +
         which * c->form.values;
}

DEVICE i64 window_offset(const Chain* c, i64 which) {
  const i64 n = c->form.dimension, span = c->form.span;
  const i64 vectors = has_matrix(c) ? 2 * n : span > 0 ? kBulkVectors + kSketches * span : 0;
  return point_offset(c, 2) + (1 + vectors) * n + which * 2 * (n + products_size(c));
}

DEVICE i64 records_offset(const Chain* c) {
  return window_offset(c, 2 - c->form.is_dense) + (i64)c->form.span * (1 + 2 * c->form.span);
}

DEVICE GLOBAL real* vector_at(const Chain* c, i32 number) {
  return c->memory + vector_offset(c, number);
}

// Of a subtree with 2^level points: its first momentum, its last, and the sum of all.
DEVICE GLOBAL real* subtree_at(const Chain* c, i32 level) {
  return vector_at(c, kFirstLevel + 3 * level);
}

// A position, its gradient and its values.
DEVICE GLOBAL real* point_at(const Chain* c, i32 which) {
  return c->memory + point_offset(c, which);
}

DEVICE GLOBAL real* diagonal_of(const Chain* c) { return point_at(c, 2); }

// A dense scale column by column, and then row by row.
DEVICE GLOBAL real* matrix_of(const Chain* c) { return diagonal_of(c) + c->form.dimension; }

DEVICE GLOBAL real* bulk_at(const Chain* c, i64 which) {
  return matrix_of(c) + which * c->form.dimension;
}

DEVICE GLOBAL real* sketch_at(const Chain* c, i64 which) {
  return bulk_at(c, kBulkVectors + which * c->form.span);
}

// How much longer than 1 each direction is. Two squares of the span follow.
DEVICE GLOBAL real* stretches_of(const Chain* c) {
  return c->memory + window_offset(c, 2 - c->form.is_dense);
}

// A column of a window for each element of the draws, and then for each of the gradients.
DEVICE GLOBAL real* records_of(const Chain* c) { return c->memory + records_offset(c); }

// The mean position, the mean gradient, and the summed products of deviations of each. There are
// two windows for a diagonal scale, and one for a dense one.
DEVICE GLOBAL real* window_at(const Chain* c, i32 which) {
  return c->memory + window_offset(c, which);
}

DEVICE real unit_interval(u64 word) {
  const i32 bits = sizeof(real) == 8 ? 52 : 23;
  return ((real)(i64)(word >> (64 - bits)) + (real)0.5f) / (real)((i64)1 << bits);
}

CALLED u64 random_word(u64 key, u64 counter) { return philox(key, counter); }

DEVICE real draw_uniform(Chain* c) {
  return unit_interval(random_word(c->counts.key, c->counts.randoms++));
}

// Box and Muller's transform, with 40 bits for the radius and 24 for the angle.
DEVICE real normal_from(u64 word) {
  return sqrt(-2 * log(unit_interval(word & ~(u64)0xFFFFFF))) * cospi(unit_interval(word << 40));
}

DEVICE bool is_finite(real x) { return x - x == 0; }  // NOLINT(misc-redundant-expression)
