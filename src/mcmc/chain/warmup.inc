// Finding a step size and a scale.

// Past this in the unconstrained space, a position or a step means that nothing holds the chain
// back.
DEVICE real farthest() { return sizeof(real) == 8 ? (real)1e30f : (real)1e15f; }

// Doubles or halves the step until the acceptance of a single one crosses 0.8.
DEVICE void search_step(Chain* c, real acceptance) {
  const i32 way = acceptance > (real)0.8f ? 1 : -1;
  if (c->counts.way == -way) {
    // A step that grew too long is a fair start for dual averaging, but not one to keep.
    if (way < 0 && !(c->settings.adapts_step && c->counts.iteration < c->settings.warmup))
      c->numbers.step_size /= 2;
    restart_averaging(c);
    return;
  }
  c->counts.way = way;
  c->numbers.step_size *= way == 1 ? 2 : (real)0.5f;
  if (c->numbers.step_size > farthest()) rescue(c, kRanAway);
  if (c->numbers.step_size < (real)1e-30f) rescue(c, kNoStep);
}

// Nesterov's dual averaging, with the constants of Hoffman and Gelman (2014).
DEVICE void adapt_step(Chain* c, real acceptance) {
  Numbers* x = &c->numbers;
  const real count = (real)++c->counts.averaged, root = sqrt(count);
  x->mean_shortfall += ((real)c->settings.target - acceptance - x->mean_shortfall) / (count + 10);
  const real log_step =
      fmin(fmax(x->log_goal - 20 * root * x->mean_shortfall, (real)-70), (real)70);
  x->mean_log_step += (log_step - x->mean_log_step) * sqrt(root) / count;
  x->step_size = exp(c->counts.iteration < c->settings.warmup ? log_step : x->mean_log_step);
}

// Dual averaging swings too widely to tell which step is safe, so Robbins and Monro's method takes
// over. A large error of the energy counts as many rejections. Those come long before divergences,
// where the curvature varies, and hardly ever in a posterior that is nearly normal.
DEVICE void refine_step(Chain* c, real acceptance, bool is_first) {
  Numbers* x = &c->numbers;
  if (is_first && c->counts.averaged > 0) x->step_size = exp(x->mean_log_step);
  if (is_first || c->counts.averaged == 0) x->first_step = x->step_size;
  if (is_first) x->recent_rejection = (real)0.2f;
  if (is_first && c->counts.averaged > 10) c->counts.averaged = 10;
  x->recent_rejection += (1 - acceptance - x->recent_rejection) / 16;
  // A step this short has been left behind by the scale.
  if (x->recent_rejection < (real)0.002f) x->step_size = fmin(x->step_size * (real)1.2f, farthest());
  const real allowed = 1 - (real)c->settings.target;
  // The error at a jump in the density stays, however short the step.
  const real danger = 4 * x->step_size > x->first_step ? fmin(x->worst_error / 50, (real)1) : 0;
  const real loss = 1 - acceptance + 30 * danger * danger;
  const real count = fmin((real)++c->counts.averaged + 3, (real)150);
  // The loss goes as the square of the step. The count has a limit, since the scale still drifts.
  x->step_size *= exp(fmax((allowed - loss) / (2 * allowed * count), (real)-0.3f));
}

// Whether trajectories keep failing to turn, or the position's rounding swallows the steps.
DEVICE bool is_stuck(const Chain* c) {
  const real epsilon = sizeof(real) == 8 ? (real)1e-14f : (real)1e-6f;
  real frozen = 0;
  EACH(i) {
    const real move = c->numbers.step_size * diagonal_of(c)[i];
    if (IS_DIAGONAL && move < epsilon * fabs(point_at(c, c->counts.current)[i])) frozen = 1;
  }
  return sum_of(c, frozen) > 0 || 4 * c->counts.troubles > 3 * kInspected;
}

// At the end of an iteration of warm-up, which has been counted.
DEVICE void adapt(Chain* c, real acceptance) {
  Counts* n = &c->counts;
  const i32 asked = c->schedule[n->iteration - 1];
  if (c->settings.adapts_step && c->settings.chooses_target && (asked & kSettled)) {
    refine_step(c, acceptance, !(c->schedule[n->iteration - 2] & kSettled));
  } else if (c->settings.adapts_step) {
    adapt_step(c, acceptance);
  }
  if (asked & kCollect) {
    ++n->in_front;
    ++n->in_back;
    for (i32 which = 0; which < 2 - c->form.is_dense; ++which)
      add_to_window(c, which, which == n->front && !c->form.is_dense ? n->in_front : n->in_back);
  }
  if (asked & kSwitch) {
    n->front = 1 - n->front;
    n->in_front = n->in_back;
    n->in_back = 0;
  }
  if ((asked & kUpdate) && c->form.is_dense) estimate_dense(c);
  if ((asked & kUpdate) && !c->form.is_dense) estimate_diagonal(c);
  bool restarts = asked & kRestart;
  if (c->form.span > 0 && (asked & kRecord)) record_point(c);
  if (c->form.span > 0 && (asked & kChoose)) {
    const bool was_diagonal = IS_DIAGONAL;
    if (kLacksRegisters) c->memory = UNHOISTED(c->memory);
    if (kLacksRegisters && THREAD == 0) *(GLOBAL Numbers*)c->memory = c->numbers;
    choose_scale(c);
    if (kLacksRegisters) c->numbers = *(GLOBAL const Numbers*)c->memory;
    restarts = was_diagonal != IS_DIAGONAL || (!was_diagonal && !(asked & kSettled));
    if (!was_diagonal && n->averaged > 30) n->averaged = 30;
  }
  if (restarts && c->settings.adapts_step) {
    n->phase = kSearching;
    n->way = 0;
  }
  if (c->form.climbs && (asked & kInspect)) {
    if (is_stuck(c)) rescue(c, n->phase);
    n->troubles = 0;
  }
  real escaped[1] = {0};
  EACH(i) {
    if (fabs(point_at(c, n->current)[i]) > farthest()) escaped[0] = 1;
  }
  sum_across(c->shared, escaped, 1);
  if (escaped[0] > 0) n->phase = kRanAway;
}
