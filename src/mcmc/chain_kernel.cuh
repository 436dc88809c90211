// A block advances one chain by WORD(1) steps. $head and $tail are the model's statements before
// and after its batched middle, which runs between launches.

//: kDefinitions
typedef $real real;
enum { THREADS = $threads };
#define ROLLED _Pragma("unroll 1")
#define CALLED $called
// AMD's compiler would compute every address before the loop of steps, and run out of registers.
#ifdef __AMDGCN__
enum { kLacksRegisters = 1 };
#else
enum { kLacksRegisters = 0 };
#endif

//: kSums
// $lanes threads, a power of two, are all that own an element. Every thread gets the same bits.
DEVICE void sum_across(LOCAL real* shared, real* values, const int count) {
#if SHUFFLES > 1
  if (THREAD < max($lanes, SHUFFLES)) {
#pragma unroll
    for (int apart = (THREADS > SHUFFLES ? min($lanes, SHUFFLES) : SHUFFLES) / 2; apart > 0;
         apart /= 2) {
      UNROLLED(k, count) {
        real other;
        SHUFFLE_XOR(real, other, values[k], apart);
        values[k] += other;
      }
    }
  }
  if (THREADS == SHUFFLES) return;
  const int groups = ($lanes + SHUFFLES - 1) / SHUFFLES;
  if (THREAD % SHUFFLES == 0) {
    UNROLLED(k, count) shared[k * THREADS + THREAD / SHUFFLES] = values[k];
  }
#else
  const int groups = min($lanes, 16);
  for (int k = 0; k < count; ++k) shared[k * THREADS + THREAD] = values[k];
#if $lanes > 16
  BARRIER();
  for (int k = 0; k < count && THREAD < groups; ++k) {
    for (int i = groups; i < $lanes; i += groups) values[k] += shared[k * THREADS + THREAD + i];
    shared[k * THREADS + THREAD] = values[k];
  }
#endif
#endif
  BARRIER();
  UNROLLED(k, count) {
    values[k] = shared[k * THREADS];
    for (int i = 1; i < groups; ++i) values[k] += shared[k * THREADS + i];
  }
  BARRIER();
}

//: kKernel
// It comes after chain/*.inc. Other kernels may follow in a module, so it undefines its macros.
SHUFFLING KERNEL($threads) void $name(BUFFER(const char, plan), BUFFER(Counts, counts),
                                      BUFFER(const char, constants), ALIASED_BUFFER(char, exchange),
                                      BUFFER(real, rows), BUFFER(i32, fault), WORDS(2)) {
  BIND(const char, plan);
  BIND(Counts, counts);
  BIND(const char, constants);
  BIND(char, exchange);
  BIND(real, rows);
  BIND(i32, fault);
  SHARED real sums[6 * THREADS];
  SHARED_VECTORS(pool, $pool, 16);
  LOCAL char* shared_pool = (LOCAL char*)pool;
  const u64 chains = WORD(0), number = BLOCK;
  GLOBAL char* global_pool = $global_pool;
  Chain chain;
  Chain* c = &chain;
  const Form form = {$form};
  c->form = form;
  c->settings = *(GLOBAL const Settings*)plan;
  c->counts = counts[number];
  c->schedule = (GLOBAL const u8*)plan + sizeof(Settings);
  c->memory = (GLOBAL real*)($memory);
  c->numbers = *(GLOBAL const Numbers*)c->memory;
  c->rows = rows + number * c->settings.draws * (form.values + kStatistics);
  c->position = (GLOBAL real*)($position);
  c->gradient = (GLOBAL const real*)($gradient);
  c->values = (GLOBAL const real*)($values);
  c->shared = sums;
  bool gave_up = false;
  BARRIER();
  for (u32 step = 0; step < WORD(1) && !is_idle(&c->counts, &c->settings); ++step) {
    $tail;
    if (gave_up) break;
    c->lp = *(GLOBAL const real*)($lp);
    advance(c);
    BARRIER();
  }
  $head;
  if (gave_up) c->counts.phase = kEndlessLoop;
  if (THREAD == 0) {
    counts[number] = c->counts;
    *(GLOBAL Numbers*)c->memory = c->numbers;
  }
  CHECK_LOOPS
}
#undef ROLLED
#undef CALLED
#undef IS_DIAGONAL
#undef EACH
#undef EACH_OF
