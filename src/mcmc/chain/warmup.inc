// Finding a start, a step size and a scale.

// Past this in the unconstrained space, a position or a step means that nothing holds the chain
// back.
DEVICE real farthest() { return sizeof(real) == 8 ? (real)1e30f : (real)1e15f; }

// Elements that the user did not give, which are NaN there, start between -2 and 2.
DEVICE void choose_start(Chain* c) {
  GLOBAL const real* given = vector_at(c, kGiven);
  EACH(i) {
    const real random = 4 * unit_interval(random_word(c->counts.key, c->counts.randoms + i)) - 2;
    c->position[i] = is_finite(given[i]) ? given[i] : random;
  }
  c->counts.randoms += c->form.dimension;
}

DEVICE void save_point(const Chain* c, i32 which) {
  GLOBAL real* point = point_at(c, which);
  EACH(i) {
    point[i] = c->position[i];
    point[c->form.dimension + i] = c->gradient[i];
  }
  EACH_OF(i, c->form.values) point[2 * c->form.dimension + i] = c->values[i];
}

DEVICE void restart_averaging(Chain* c) {
  c->counts.phase = kMoving;
  c->counts.averaged = 0;
  c->numbers.log_goal = log(10 * c->numbers.step_size);
  c->numbers.mean_log_step = c->numbers.mean_shortfall = 0;
}

// Whether the position will do. If not, there is another, or the chain has failed.
DEVICE bool try_start(Chain* c) {
  real found[2] = {0, 0};
  EACH(i) {
    if (!is_finite(c->gradient[i])) found[0] = 1;
    if (!is_finite(vector_at(c, kGiven)[i])) found[1] = 1;
  }
  sum_across(c->shared, found, 2);
  ++c->counts.tries;
  if (found[0] > 0 || !is_finite(c->lp)) {
    if (found[1] == 0 || c->counts.tries == kMostStarts) {
      c->counts.phase = kNoStart;
    } else {
      choose_start(c);
    }
    return false;
  }
  save_point(c, c->counts.current);
  c->numbers.lp = c->lp;
  // Far from a normal's mean the gradient goes as its precision, and near it as the root of that.
  if (c->settings.guesses_scale)
    EACH(i) set_diagonal(c, i, 1 / sqrt(fmax(fabs(c->gradient[i]), (real)0.01f)));
  restart_averaging(c);
  if (c->settings.searches_first) c->counts.phase = kSearching;
  return true;
}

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
  if (c->numbers.step_size > farthest()) c->counts.phase = kRanAway;
  if (c->numbers.step_size < (real)1e-30f) c->counts.phase = kNoStep;
}

// Nesterov's dual averaging, with the constants of Hoffman and Gelman (2014).
DEVICE void adapt_step(Chain* c, real acceptance) {
  Numbers* x = &c->numbers;
  const real count = (real)++c->counts.averaged, root = sqrt(count);
  x->mean_shortfall += ((real)c->settings.target - acceptance - x->mean_shortfall) / (count + 10);
  const real log_step =
      fmin(fmax(x->log_goal - 20 * root * x->mean_shortfall, (real)-70), (real)70);
  x->mean_log_step += (log_step - x->mean_log_step) * sqrt(root) / count;
  x->step_size = exp(c->counts.iteration + 1 < c->settings.warmup ? log_step : x->mean_log_step);
}

// At the end of an iteration of warm-up.
DEVICE void adapt(Chain* c, real acceptance) {
  Counts* n = &c->counts;
  const i32 asked = c->schedule[n->iteration];
  if (c->settings.adapts_step) adapt_step(c, acceptance);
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
  if ((asked & kRestart) && c->settings.adapts_step) {
    n->phase = kSearching;
    n->way = 0;
  }
  real escaped[1] = {0};
  EACH(i) {
    if (fabs(point_at(c, n->current)[i]) > farthest()) escaped[0] = 1;
  }
  sum_across(c->shared, escaped, 1);
  if (escaped[0] > 0) n->phase = kRanAway;
}
