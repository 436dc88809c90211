// A block's BM by BN tile on one of AMD's matrix instructions, whose layouts matrix_cores.h gives.
// Its squares of 16 by 16 are dealt to two rows of wavefronts.

enum {
  LANES = $lanes,
  GROUPS = LANES / 16,
  SUMS_EACH = 16 / GROUPS,
  WAVES_ACROSS = THREADS / LANES / 2
};
enum { SQUARES_DOWN = BM / 32, SQUARES_ACROSS = BN / 16 / WAVES_ACROSS };
// In shared memory each row of the left factor, and column of the right, is a line of PITCH.
enum { PITCH = BK + 16 / sizeof($E) };
typedef f32 Sums __attribute__((vector_size(4 * SUMS_EACH)));
#if $each == 1
typedef $E Operand;
#else
typedef $element Operand __attribute__((vector_size(2 * $each)));
#endif
const u32 line = THREAD % 16, group = THREAD % LANES / 16, wave = THREAD / LANES;
const u32 wave_row = wave % 2 * 16, wave_column = wave / 2 * 16;

Sums sums[SQUARES_DOWN][SQUARES_ACROSS] = {};

const auto operand = [=](const $E* lines, u32 first_line, u32 deep) {
  struct {
    $E at[$each];
  } elements;
  UNROLLED(e, $each) {
    elements.at[e] = lines[(first_line + line) * PITCH + deep + group * $each % $depth + e];
  }
  return __builtin_bit_cast(Operand, elements);
};

const auto multiply_tiles = [&](const $E* a_lines, const $E* b_lines) {
  UNROLLED(step, BK / $depth) {
    Operand right[SQUARES_ACROSS];
    UNROLLED(j, SQUARES_ACROSS) {
      right[j] = operand(b_lines, j * WAVES_ACROSS * 16 + wave_column, step * $depth);
    }
    UNROLLED(i, SQUARES_DOWN) {
      const Operand left = operand(a_lines, i * 32 + wave_row, step * $depth);
      UNROLLED(j, SQUARES_ACROSS) sums[i][j] = $builtin(left, right[j], sums[i][j] $modifiers);
    }
  }
};

// Writes 64 rows of the tile, from row 64 * pass on.
const auto store_sums = [&](f32* to, int pass) {
  UNROLLED(i, 2) {
    UNROLLED(e, SUMS_EACH) {
      const u32 row = i * 32 + wave_row + (e / $row_run * GROUPS + group) * $row_run + e % $row_run;
      UNROLLED(j, SQUARES_ACROSS) {
        to[row * BN + j * WAVES_ACROSS * 16 + wave_column + line] = sums[2 * pass + i][j][e];
      }
    }
  }
};
