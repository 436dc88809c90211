// What the host and a chain both know. Like the other .inc files here, it is compiled as C++ and,
// as text, in the GPUs' dialect, so it keeps to the C that they share.

// A chain's phase. From kNoStart on it has failed.
enum { kStarting, kSearching, kMoving, kNoStart, kNoStep, kRanAway, kEndlessLoop };
enum { kNuts, kHmc, kMetropolis };
// What the schedule may ask at the end of an iteration of warm-up, in the order that it is done.
enum { kCollect = 1, kSwitch = 2, kUpdate = 4, kRestart = 8 };
// The columns that follow a draw's values in its row.
enum { kLp, kEnergy, kAcceptance, kStepSize, kSteps, kDepth, kDiverging, kStatistics };
enum { kMostStarts = 100 };

// A GPU kernel is compiled for one of these.
typedef struct {
  i32 dimension;  // Of the unconstrained position.
  i32 values;     // The constrained elements of a draw.
  i32 method, is_dense, uses_gradients, max_depth;
} Form;

typedef struct {
  i32 warmup, thin, draws;
  i32 steps;  // Of plain HMC.
  i32 searches_first, adapts_step, guesses_scale;
  f32 target, jitter;
} Settings;

typedef struct {
  u64 key, randoms;  // Philox's key, and its counter.
  i64 gradients;
  i32 phase;
  i32 tries;  // Of a start.
  i32 way;    // Of a search: 1 while the step grows, -1 while it shrinks, and 0 at first.
  i32 iteration, kept;
  i32 steps;    // Of this trajectory.
  i32 current;  // Which of the two points is the last draw. The other is a candidate.
  i32 front;    // Which window is in use. The other fills up to replace it.
  i32 in_front, in_back;
  i32 averaged;  // Iterations since dual averaging began.
  // Since warm-up, in thinned iterations too. The undefined diverged to an energy that is not
  // finite.
  i32 divergences, undefined, saturations;
} Counts;

DEVICE bool is_idle(const Counts* counts, const Settings* settings) {
  return counts->phase >= kNoStart ||
         (counts->iteration >= settings->warmup && counts->kept >= settings->draws);
}
