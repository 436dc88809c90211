// Finding a start. From a random point the density may be 1e70 below its peak, where energies have
// no digits left, or in the basin of a mode with no mass. So a chain first climbs, from several
// points if it may choose them, and it does so again if it gets stuck in warm-up.

// Elements that the user did not give, which are NaN there, start between -2 and 2. A chain that is
// stuck looks as far around those that were given.
DEVICE void choose_start(Chain* c) {
  GLOBAL const real* given = vector_at(c, kGiven);
  EACH(i) {
    const real random = 4 * unit_interval(random_word(c->counts.key, c->counts.randoms + i)) - 2;
    c->position[i] = !is_finite(given[i]) ? random : given[i] + (c->counts.rescues ? random : 0);
  }
  c->counts.randoms += c->form.dimension;
  c->counts.phase = kStarting;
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

// From the current point, forgetting any earlier warm-up.
DEVICE void begin_warmup(Chain* c) {
  Counts* n = &c->counts;
  n->iteration = n->in_front = n->in_back = n->troubles = n->way = 0;
  n->recorded = n->choices = n->rank = 0;
  GLOBAL const real* gradient = point_at(c, n->current) + c->form.dimension;
  if (n->rescues > 0 ? c->settings.adapts_scale : c->settings.guesses_scale)
    guess_scale(c, gradient);
  if (c->settings.searches_first) c->numbers.step_size = 1;
  restart_averaging(c);
  if (c->settings.searches_first) n->phase = kSearching;
}

// Has a stuck chain look for a far better point. With none, it goes on in the phase `otherwise`.
DEVICE void rescue(Chain* c, i32 otherwise) {
  c->counts.phase = otherwise;
  if (!c->form.climbs || c->counts.rescues == kMostRescues) return;
  ++c->counts.rescues;
  c->counts.after_climbs = otherwise;
  c->counts.climbs_left = kClimbs;
  c->numbers.score = c->numbers.lp;
  choose_start(c);
}

DEVICE void end_climb(Chain* c) {
  if (--c->counts.climbs_left > 0) {
    choose_start(c);
  } else if (c->counts.after_climbs == kStarting) {
    begin_warmup(c);
  } else {
    c->counts.phase = c->counts.after_climbs;
  }
}

// Rprop (Riedmiller and Braun 1993), which reads only the gradient's signs, and so minds neither
// its size nor the elements' units. An element's stride shrinks to the posterior's width, so as in
// Pathfinder's ELBO a point's score adds their logarithms to its density. They count twice, so that
// going down the neck of a funnel never pays. The best point is the candidate.
DEVICE void climb(Chain* c, bool is_defined) {
  const real first_stride = (real)0.125f;
  Counts* n = &c->counts;
  Numbers* x = &c->numbers;
  GLOBAL real* stride = vector_at(c, kMomentum);
  GLOBAL real* last_way = vector_at(c, kScaledGradient);
  GLOBAL const real* best = point_at(c, 1 - n->current);
  real volume[1] = {0};
  EACH(i) {
    if (n->steps == 0) {
      stride[i] = first_stride;
      last_way[i] = 0;
    }
    volume[0] += 2 * log(fmin(stride[i] / first_stride, (real)1));
  }
  sum_across(c->shared, volume, 1);
  const real score = c->lp + volume[0];
  if (is_defined && (n->steps == 0 || score > x->candidate_score)) {
    if (n->steps == 0 || score > x->candidate_score + 1) n->last_gain = n->steps;
    save_point(c, 1 - n->current);
    x->candidate_lp = c->lp;
    x->candidate_score = score;
  }
  if (++n->steps <= n->last_gain + kPatience && n->steps < kLongestClimb) {
    EACH(i) {
      const real slope = is_defined ? c->gradient[i] : best[c->form.dimension + i];
      const real way = slope > 0 ? 1 : slope < 0 ? -1 : 0;
      const real agrees = is_defined ? way * last_way[i] : -1;
      stride[i] *= agrees > 0 ? (real)1.3f : agrees < 0 ? (real)0.5f : 1;
      last_way[i] = agrees < 0 ? 0 : way;
      c->position[i] = (is_defined ? c->position[i] : best[i]) + way * stride[i];
    }
    return;
  }
  // Modes of a like height must each keep their chains, or R-hat could not tell of them.
  const bool is_first = n->rescues == 0 && n->after_climbs != kStarting;
  if (is_first || x->candidate_score > x->score + 20 + 2 * (real)c->form.dimension) {
    n->current = 1 - n->current;
    n->after_climbs = kStarting;
    x->lp = x->candidate_lp;
    x->score = x->candidate_score;
  }
  end_climb(c);
}

// Takes in the model's value in the phases before warm-up.
DEVICE void seek_start(Chain* c) {
  Counts* n = &c->counts;
  real found[2] = {0, 0};
  EACH(i) {
    if (!is_finite(c->gradient[i])) found[0] = 1;
    if (!is_finite(vector_at(c, kGiven)[i])) found[1] = 1;
  }
  sum_across(c->shared, found, 2);
  const bool is_defined = found[0] == 0 && is_finite(c->lp), may_choose = found[1] > 0;
  if (n->phase == kStarting) {
    const bool is_first = n->climbs_left == 0;
    n->tries += is_first;
    if (!is_defined) {
      if (!is_first) {
        end_climb(c);
      } else if (may_choose && n->tries < kMostStarts) {
        choose_start(c);
      } else {
        n->phase = kNoStart;
      }
      return;
    }
    if (!c->form.climbs) {
      save_point(c, n->current);
      c->numbers.lp = c->lp;
      begin_warmup(c);
      return;
    }
    if (is_first) {
      n->climbs_left = may_choose ? kClimbs : 1;
      n->after_climbs = kNoStart;
    }
    n->phase = kClimbing;
    n->steps = 0;
  }
  if (c->form.climbs) climb(c, is_defined);
}
