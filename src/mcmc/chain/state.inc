// What the host and a chain both know. Like the other .inc files here, it is compiled as C++ and,
// as text, in the GPUs' dialect, so it keeps to the C that they share.

// A chain's phase. From kNoStart on it has failed.
enum { kStarting, kClimbing, kSearching, kMoving, kNoStart, kNoStep, kRanAway, kEndlessLoop };
enum { kNuts, kHmc, kMetropolis };
// What the schedule may ask at the end of an iteration of warm-up, in the order that it is done.
enum { kCollect = 1, kSwitch = 2, kUpdate = 4, kRecord = 8, kChoose = 16, kRestart = 32 };
// Whether to ask if the chain is stuck, and whether the scale has ceased to change quickly.
enum { kInspect = 64, kSettled = 128 };
// The columns that follow a draw's values in its row.
enum { kLp, kEnergy, kAcceptance, kStepSize, kSteps, kDepth, kDiverging, kStatistics };
enum { kMostStarts = 100, kClimbs = 3, kMostRescues = 3 };
// In gradients: how long a climb goes on with no gain, and at all.
enum { kPatience = 10, kLongestClimb = 200 };
// The iterations between two of kInspect.
enum { kInspected = 25 };
// A first estimate of the correlations needs draws that differ, not ones that are independent.
enum { kShallowDepth = 5 };

// A GPU kernel is compiled for one of these.
typedef struct {
  i32 dimension;  // Of the unconstrained position.
  i32 values;     // The constrained elements of a draw.
  i32 method, is_dense, uses_gradients, max_depth;
  // In how many directions it looks for correlations, if it chooses the mass matrix's form.
  i32 span;
  i32 climbs;  // To its start, and when it is stuck.
} Form;

typedef struct {
  i32 warmup, thin, draws;
  i32 steps;  // Of plain HMC.
  i32 searches_first, adapts_step, adapts_scale, guesses_scale, chooses_target;
  i32 shallow;  // The first iterations, whose trees have at most kShallowDepth.
  f32 target, jitter;
  f32 step_cost;  // Of a leapfrog step with a diagonal scale, in multiply-adds.
} Settings;

typedef struct {
  u64 key, randoms;  // Philox's key, and its counter.
  i64 gradients;
  i32 phase;
  i32 tries;  // Of a start.
  i32 climbs_left, last_gain;
  i32 after_climbs;  // The phase to go on in, or kStarting if they have found a better point.
  i32 rescues;
  i32 troubles;  // Trajectories since the last inspection that did not end by turning.
  i32 way;       // Of a search: 1 while the step grows, -1 while it shrinks, and 0 at first.
  i32 iteration, kept;
  i32 steps;    // Of this trajectory.
  i32 current;  // Which of the two points is the last draw. The other is a candidate.
  i32 front;    // Which window is in use. The other fills up to replace it.
  i32 in_front, in_back;
  i32 recorded, recorded_steps, choices;  // For choosing the scale.
  i32 rank;      // The directions that a chosen scale stretches. With none it is diagonal.
  i32 averaged;  // Iterations since dual averaging began.
  // Since warm-up, in thinned iterations too. The undefined diverged to an energy that is not
  // finite.
  i32 divergences, undefined, saturations;
} Counts;

// The draws that a window for choosing the scale can hold.
DEVICE i32 most_records(i32 span) { return span < 18 ? 12 * span + 100 : 316; }

DEVICE bool is_idle(const Counts* counts, const Settings* settings) {
  return counts->phase >= kNoStart ||
         (counts->iteration >= settings->warmup && counts->kept >= settings->draws);
}
