// What the stand-in's compiler puts before HIP source, so that the host's compiler takes it. A block's
// threads are coroutines that take turns between barriers, and blocks run one after another.
#undef _FORTIFY_SOURCE  // It forbids a jump to another stack.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstring>
#include <tuple>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

static struct {
  unsigned x;
} threadIdx, blockIdx;

namespace pretend {

constexpr int kMostThreads = 1024, kStackBytes = 64 << 10;
static jmp_buf scheduler, threads[kMostThreads];
static char stacks[kMostThreads][kStackBytes];
static enum State { kExchanging, kAtBarrier, kEnded } states[kMostThreads];
static unsigned exchanges[kMostThreads];
static void (*body)();

template <class T, class From>
T bits_of(From x) {
  T result;
  std::memcpy(&result, &x, sizeof result);
  return result;
}

// These switch by _longjmp, since swapcontext makes a system call.
static void pause(State state) {
  states[threadIdx.x] = state;
  if (_setjmp(threads[threadIdx.x]) == 0) _longjmp(scheduler, 1);
}

static void resume(unsigned thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler) == 0) _longjmp(threads[thread], 1);
}

static void start(unsigned thread) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, kStackBytes};
  makecontext(&context, [] { body(), pause(kEnded); }, 0);
  threadIdx.x = thread;
  exchanges[thread] = 0;
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

// All of a block's threads meet the same barriers, so if the first meets none they are plain calls.
// Some wavefronts may exchange values while the others wait at a barrier.
static void run_block(unsigned count) {
  start(0);
  const bool waits = states[0] != kEnded;
  for (unsigned thread = 1; thread < count; ++thread) waits ? start(thread) : (threadIdx.x = thread, body());
  while (waits) {
    State next = kEnded;
    for (unsigned thread = 0; thread < count; ++thread) next = states[thread] < next ? states[thread] : next;
    if (next == kEnded) return;
    for (unsigned thread = 0; thread < count; ++thread) {
      if (states[thread] == next) resume(thread);
    }
  }
}

// Returns the size of the arguments, each of which follows the last at its own alignment.
template <class... Parameters>
std::size_t run(void (*kernel)(Parameters...), const char* packed, unsigned blocks, unsigned count) {
  static void (*chosen)(Parameters...);
  static std::tuple<Parameters...> arguments;
  std::size_t at = 0;
  const auto take = [&](auto& x) {
    at = (at + alignof(decltype(x)) - 1) / alignof(decltype(x)) * alignof(decltype(x));
    std::memcpy(&x, packed + at, sizeof x);
    at += sizeof x;
  };
  std::apply([&](auto&... each) { (take(each), ...); }, arguments);
  chosen = kernel;
  body = [] { std::apply(chosen, arguments); };
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block(count);
  return at;
}

}  // namespace pretend

static void __syncthreads() { pretend::pause(pretend::kAtBarrier); }

#define __umulhi(a, b) (unsigned)((unsigned long long)(a) * (b) >> 32)
#define __popc __builtin_popcount
#define __uint_as_float pretend::bits_of<float, unsigned>
#define __float_as_uint pretend::bits_of<unsigned, float>
#define __longlong_as_double pretend::bits_of<double, long long>
#define __double_as_longlong pretend::bits_of<long long, double>
#define __builtin_amdgcn_rcpf(x) (1.0f / (x))
#define atomicAdd(p, x) __atomic_fetch_add(p, x, __ATOMIC_RELAXED)
#define atomicOr(p, x) __atomic_fetch_or(p, x, __ATOMIC_RELAXED)
#define __builtin_amdgcn_fence(order, scope)
#define __hip_atomic_load(p, order, scope) __atomic_load_n(p, order)
#define atomicCAS __sync_val_compare_and_swap
#define atomicExch(p, x) __atomic_exchange_n(p, x, __ATOMIC_RELAXED)
inline unsigned atomicMax(unsigned* p, unsigned x) {
  unsigned old = 0;
  while (old < x && !__atomic_compare_exchange_n(p, &old, x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old;
}
#define rsqrt(x) (1 / sqrt(x))
#define sinpi(x) sin(M_PI * (x))
#define cospi(x) cos(M_PI * (x))

template <class A, class B>
auto min(A a, B b) { return a < b ? +a : +b; }
template <class A, class B>
auto max(A a, B b) { return a > b ? +a : +b; }
