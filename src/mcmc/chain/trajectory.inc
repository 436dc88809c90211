// The sampler as a state machine: `advance` takes the model's value at the chain's position, and
// leaves the next position. So chains that share an evaluation never wait for each other's trees.
//
// NUTS is multinomial (Betancourt 2017). A trajectory always runs forwards: to grow the other end,
// it is turned round. Its points are numbered in the order that they are made, and like the bits of
// that number, there is at most one finished subtree of each size waiting for its sibling. The tree
// from before the last doubling is merely the largest of them.
//
// Plain HMC keeps or rejects its last point. With one step and no force it is random-walk
// Metropolis.

enum { kGoesOn, kEnded, kSaturated, kDiverged, kUndefined };

// A diagonal scale needs no pass of its own, so only the others are applied by the first of these.
DEVICE void scale_gradient(const Chain* c, GLOBAL const real* gradient) {
  share_vectors(c);
  if (!IS_DIAGONAL) apply_scale(c, true, gradient, vector_at(c, kScaledGradient));
}

DEVICE real scaled_gradient_of(const Chain* c, GLOBAL const real* gradient, i32 i) {
  return IS_DIAGONAL ? diagonal_of(c)[i] * gradient[i] : vector_at(c, kScaledGradient)[i];
}

DEVICE void begin_trajectory(Chain* c) {
  const i32 n = c->form.dimension;
  GLOBAL const real* point = point_at(c, c->counts.current);
  GLOBAL real* tree = subtree_at(c, 0);
  real kinetic[1] = {0};
  scale_gradient(c, point + n);
  EACH(i) {
    const real r = normal_from(random_word(c->counts.key, c->counts.randoms + i));
    kinetic[0] += r * r;
    vector_at(c, kMomentum)[i] = tree[i] = tree[n + i] = tree[2 * n + i] = r;
    vector_at(c, kScaledGradient)[i] = vector_at(c, kFarScaledGradient)[i] =
        scaled_gradient_of(c, point + n, i);
    c->position[i] = vector_at(c, kFarPosition)[i] = point[i];
  }
  c->counts.randoms += n;
  sum_across(c->shared, kinetic, 1);
  Numbers* x = &c->numbers;
  x->first_energy = x->energy = kinetic[0] / 2 - x->lp;
  x->weight = 1;
  x->new_weight = x->acceptances = x->worst_error = 0;
  x->jittered_step = x->step_size;
  if (c->settings.jitter > 0) x->jittered_step *= 1 + (real)c->settings.jitter * (2 * draw_uniform(c) - 1);
  c->counts.steps = 0;
}

// A leapfrog step up to where it needs the gradient.
DEVICE void begin_step(const Chain* c) {
  GLOBAL real* momentum = vector_at(c, kMomentum);
  EACH(i) momentum[i] += c->numbers.jittered_step / 2 * vector_at(c, kScaledGradient)[i];
  share_vectors(c);
  if (IS_DIAGONAL) {
    EACH(i) c->position[i] += c->numbers.jittered_step * (diagonal_of(c)[i] * momentum[i]);
    return;
  }
  apply_scale(c, false, momentum, vector_at(c, kMove));
  EACH(i) c->position[i] += c->numbers.jittered_step * vector_at(c, kMove)[i];
}

// The rest of it. Returns the energy.
DEVICE real end_step(const Chain* c) {
  GLOBAL real* momentum = vector_at(c, kMomentum);
  real kinetic[1] = {0};
  scale_gradient(c, c->gradient);
  EACH(i) {
    const real scaled_gradient = scaled_gradient_of(c, c->gradient, i);
    const real r = momentum[i] + c->numbers.jittered_step / 2 * scaled_gradient;
    vector_at(c, kScaledGradient)[i] = scaled_gradient;
    momentum[i] = r;
    kinetic[0] += r * r;
  }
  sum_across(c->shared, kinetic, 1);
  return kinetic[0] / 2 - c->lp;
}

// Joins `older` onto the front of `tree`. Like Stan, it looks for a U-turn over the whole, and over
// each half with the nearest point of the other, which catches one that the seam would hide.
DEVICE bool joins_without_turning(const Chain* c, GLOBAL const real* older, GLOBAL real* tree) {
  const i32 n = c->form.dimension;
  real along[6] = {0, 0, 0, 0, 0, 0};
  EACH(i) {
    const real a = older[i], b = older[n + i], before = older[2 * n + i];
    const real y = tree[i], z = tree[n + i], after = tree[2 * n + i];
    along[0] += a * (before + after);
    along[1] += z * (before + after);
    along[2] += a * (before + y);
    along[3] += y * (before + y);
    along[4] += b * (b + after);
    along[5] += z * (b + after);
    tree[i] = a;
    tree[2 * n + i] = before + after;
  }
  sum_across(c->shared, along, 6);
  return along[0] > 0 && along[1] > 0 && along[2] > 0 && along[3] > 0 && along[4] > 0 &&
         along[5] > 0;
}

DEVICE void swap_elements(GLOBAL real* a, GLOBAL real* b) {
  const real was = *a;
  *a = *b;
  *b = was;
}

DEVICE void turn_round(const Chain* c, GLOBAL real* tree) {
  const i32 n = c->form.dimension;
  EACH(i) {
    const real first = tree[i];
    tree[i] = -tree[n + i];
    vector_at(c, kMomentum)[i] = tree[n + i] = -first;
    tree[2 * n + i] = -tree[2 * n + i];
    swap_elements(c->position + i, vector_at(c, kFarPosition) + i);
    swap_elements(vector_at(c, kScaledGradient) + i, vector_at(c, kFarScaledGradient) + i);
  }
}

DEVICE void propose(Chain* c, real energy) {
  save_point(c, 1 - c->counts.current);
  c->numbers.candidate_lp = c->lp;
  c->numbers.candidate_energy = energy;
}

DEVICE void accept(Chain* c) {
  c->counts.current = 1 - c->counts.current;
  c->numbers.lp = c->numbers.candidate_lp;
  c->numbers.energy = c->numbers.candidate_energy;
}

DEVICE i32 grow_tree(Chain* c, real energy, real weight) {
  Numbers* x = &c->numbers;
  const i32 n = c->form.dimension, number = c->counts.steps;
  // Within a subtree each point is the candidate in proportion to its weight.
  const bool is_first = x->new_weight == 0;
  x->new_weight += weight;
  if (is_first || draw_uniform(c) * x->new_weight < weight) propose(c, energy);

  i32 joins = 0;
  while (number >> joins & 1) ++joins;
  const bool has_doubled = number >> joins == 0;
  GLOBAL real* tree = subtree_at(c, joins);
  EACH(i) tree[i] = tree[n + i] = tree[2 * n + i] = vector_at(c, kMomentum)[i];
  i32 joined = 0;
  while (joined < joins && joins_without_turning(c, subtree_at(c, joined), tree)) ++joined;
  // A subtree that turns within itself could not have been grown from each of its points.
  if (joined < joins - has_doubled) return kEnded;
  if (!has_doubled) return kGoesOn;

  // Favouring the new half moves further, and leaves the same distribution.
  if (x->new_weight >= x->weight || draw_uniform(c) * x->weight < x->new_weight) accept(c);
  x->weight += x->new_weight;
  x->new_weight = 0;
  if (joined < joins) return kEnded;
  if (joins == c->form.max_depth) return kSaturated;
  if (joins == kShallowDepth && c->counts.iteration < c->settings.shallow) return kEnded;
  if (draw_uniform(c) < (real)0.5f) turn_round(c, tree);
  return kGoesOn;
}

DEVICE void keep_draw(Chain* c, real acceptance, bool has_diverged) {
  GLOBAL const real* values = point_at(c, c->counts.current) + 2 * c->form.dimension;
  GLOBAL real* row = c->rows + (i64)c->counts.kept++ * (c->form.values + kStatistics);
  EACH_OF(i, c->form.values) row[i] = values[i];
  if (THREAD != 0) return;
  i32 depth = 0;
  while (c->form.method == kNuts && c->counts.steps >> depth != 0) ++depth;
  row += c->form.values;
  row[kLp] = c->numbers.lp;
  row[kEnergy] = c->numbers.energy;
  row[kAcceptance] = acceptance;
  row[kStepSize] = c->numbers.jittered_step;
  row[kSteps] = (real)c->counts.steps;
  row[kDepth] = (real)depth;
  row[kDiverging] = has_diverged ? 1 : 0;
}

DEVICE void end_iteration(Chain* c, real acceptance, i32 outcome) {
  const i32 since_warmup = c->counts.iteration++ - c->settings.warmup;
  if (since_warmup < 0) {
    c->counts.troubles += outcome != kEnded;
    adapt(c, acceptance);
  } else {
    c->counts.divergences += outcome >= kDiverged;
    c->counts.undefined += outcome == kUndefined;
    c->counts.saturations += outcome == kSaturated;
    if ((since_warmup + 1) % c->settings.thin == 0) keep_draw(c, acceptance, outcome >= kDiverged);
  }
}

// Takes in the point that a step has reached. Returns whether the trajectory goes on.
DEVICE bool take_point(Chain* c) {
  const real energy = end_step(c), gain = c->numbers.first_energy - energy;
  const bool is_lost = !is_finite(energy) || gain < -1000;
  // The cap keeps sums finite. A chain in equilibrium would meet it once in e^60 steps.
  const real weight = is_lost ? 0 : exp(fmin(gain, (real)60));
  real acceptance = fmin(weight, (real)1);
  if (c->counts.phase == kSearching) {
    search_step(c, acceptance);
    return false;
  }
  // No step is short enough for a wall, beyond which the density is undefined.
  if (is_finite(energy)) c->numbers.worst_error = fmax(c->numbers.worst_error, fabs(gain));
  const i32 steps = ++c->counts.steps;
  i32 outcome = kEnded;
  if (is_lost && c->form.method != kMetropolis)
    outcome = is_finite(energy) ? kDiverged : kUndefined;
  if (c->form.method == kNuts) {
    c->numbers.acceptances += acceptance;
    if (!is_lost) outcome = grow_tree(c, energy, weight);
    if (outcome == kGoesOn) return true;
    acceptance = c->numbers.acceptances / (real)steps;
  } else if (!is_lost && steps < c->settings.steps) {
    return true;
  } else if (draw_uniform(c) < weight) {
    propose(c, energy);
    accept(c);
  }
  end_iteration(c, acceptance, outcome);
  return false;
}

// Requires a chain that is not idle.
DEVICE void advance(Chain* c) {
  ++c->counts.gradients;
  bool goes_on = false;
  if (c->counts.phase < kSearching) {
    seek_start(c);
  } else {
    goes_on = take_point(c);
  }
  if (c->counts.phase != kSearching && c->counts.phase != kMoving) return;
  if (!goes_on) begin_trajectory(c);
  begin_step(c);
}
