#include "mcmc/chain_kernel.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/codegen/block_code.h"
#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/kernel_library.h"
#include "backends/gpu/kernels/sizes.h"
#include "core/vectors.h"
#include "mcmc/costs.h"

namespace tindra::mcmc {
namespace {

// LANES threads, a power of two, are all that own an element. Every thread gets the same bits.
constexpr std::string_view kSums = R"(
DEVICE void sum_across(LOCAL real* shared, real* values, const int count) {
#if SHUFFLES > 1
  if (THREAD < max(LANES, SHUFFLES)) {
    _Pragma("unroll") for (int apart = (THREADS > SHUFFLES ? min(LANES, SHUFFLES) : SHUFFLES) / 2; apart > 0; apart /= 2) {
      _Pragma("unroll") for (int k = 0; k < count; ++k) values[k] += SHUFFLE_XOR(values[k], apart);
    }
  }
  if (THREADS == SHUFFLES) return;
  const int groups = (LANES + SHUFFLES - 1) / SHUFFLES;
  if (THREAD % SHUFFLES == 0) {
    _Pragma("unroll") for (int k = 0; k < count; ++k) shared[k * THREADS + THREAD / SHUFFLES] = values[k];
  }
#else
  const int groups = min(LANES, 16);
  for (int k = 0; k < count; ++k) shared[k * THREADS + THREAD] = values[k];
#if LANES > 16
  BARRIER();
  for (int k = 0; k < count && THREAD < groups; ++k) {
    for (int i = groups; i < LANES; i += groups) values[k] += shared[k * THREADS + THREAD + i];
    shared[k * THREADS + THREAD] = values[k];
  }
#endif
#endif
  BARRIER();
  _Pragma("unroll") for (int k = 0; k < count; ++k) {
    values[k] = shared[k * THREADS];
    for (int i = 1; i < groups; ++i) values[k] += shared[k * THREADS + i];
  }
  BARRIER();
}
)";

// Other kernels may follow it in a module, so it leaves no macro behind.
constexpr std::string_view kKernel = R"(
typedef ${real} real;
#define THREADS ${threads}
#define LANES ${lanes}
#define ROLLED _Pragma("unroll 1")
#define CALLED ${called}
${shuffles}
${sums}
${chain}
KERNEL(THREADS) void ${name}(BUFFER(const char, plan), BUFFER(Counts, counts), BUFFER(const char, constants),
    ALIASED_BUFFER(char, exchange), BUFFER(real, rows), BUFFER(i32, fault), WORDS(2)) {
BIND(const char, plan) BIND(Counts, counts) BIND(const char, constants) BIND(char, exchange) BIND(real, rows) BIND(i32, fault)
SHARED real sums[6 * THREADS];
SHARED f32x4 pool[${pool}];
LOCAL char* near = (LOCAL char*)pool;
const u64 chains = WORD(0), number = BLOCK;
GLOBAL char* far = ${far};
Chain chain;
Chain* c = &chain;
const Form form = {${form}};
c->form = form;
c->settings = *(GLOBAL const Settings*)plan;
c->counts = counts[number];
c->schedule = (GLOBAL const u8*)plan + sizeof(Settings);
c->memory = (GLOBAL real*)(${memory});
c->numbers = *(GLOBAL const Numbers*)c->memory;
c->rows = rows + number * c->settings.draws * (form.values + kStatistics);
c->position = (GLOBAL real*)(${position});
c->gradient = (GLOBAL const real*)(${gradient});
c->values = (GLOBAL const real*)(${values});
c->shared = sums;
bool gave_up = false;
BARRIER();
for (u32 step = 0; step < WORD(1) && !is_idle(&c->counts, &c->settings); ++step) {
  ${tail}
  if (gave_up) break;
  c->lp = *(GLOBAL const real*)(${lp});
  advance(c);
  BARRIER();
}
${head}
if (gave_up) c->counts.phase = kEndlessLoop;
if (THREAD == 0) {
  counts[number] = c->counts;
  *(GLOBAL Numbers*)c->memory = c->numbers;
}
}
#undef THREADS
#undef LANES
#undef ROLLED
#undef CALLED
#undef SHUFFLES
#undef SHUFFLE_XOR
#undef EACH
#undef EACH_OF
)";

int threads_up_to(int64_t wanted, int most) {
  return static_cast<int>(gpu::power_of_two(std::min<int64_t>(wanted, most)));
}

// Every thread repeats the chain's scalar work, which costs nothing until blocks crowd each other.
int threads_for(const Split& split, int64_t chains, const backend::Facts& facts) {
  if (facts.threads_take_turns) return 1;
  const int most =
      std::min(chains > 2 * facts.multiprocessors ? 128 : 256, facts.max_block_threads);
  return threads_up_to(
      std::max({widest(split.tail), widest(split.head), int64_t{facts.warp_width}}),
      static_cast<int>(std::bit_floor(static_cast<unsigned>(most))));
}

// One thread needs none, and PoCL takes many seconds to compile those inside branches.
void drop_barriers(std::string& text) {
  constexpr std::string_view kBarrier = "BARRIER()";
  for (std::size_t at = 0; (at = text.find(kBarrier, at)) != std::string::npos;)
    text.replace(at, kBarrier.size(), "(void)0");
}

}  // namespace

ChainKernel::ChainKernel(const Split& split, const chain::Form& form, int64_t memory_bytes,
                         int64_t chains, gpu::Language language, const backend::Facts& facts) {
  const ir::Values& evaluation = split.tail.results;
  const DType dtype = evaluation[0]->dtype();
  threads = threads_for(split, chains, facts);
  const auto region = [&](int64_t bytes) {
    return Region{std::exchange(exchange_bytes, exchange_bytes + round_up(bytes, 256)), bytes};
  };
  const auto place = [](const Region& at) {
    return cat("exchange + (chains * ", at.offset, " + number * ", at.bytes, ")");
  };
  memory = region(memory_bytes);
  position = region(split.tail.parameters[0]->type.bytes());
  gpu::Places shared, head_results, tail_arguments{place(position)}, tail_results;
  for (const ir::Value& constant : part(split.head.parameters, 1)) {
    constants.push_back(
        std::exchange(constant_bytes, constant_bytes + round_up(constant->type.bytes(), 256)));
    shared.push_back(cat("constants + ", constants.back()));
  }
  for (const ir::Value& x : split.head.results)
    head_results.push_back(place(sent.emplace_back(region(x->type.bytes()))));
  for (const ir::Value& x : split.middle.results)
    tail_arguments.push_back(place(returned.emplace_back(region(x->type.bytes() / chains))));
  for (const ir::Value& x : evaluation) tail_results.push_back(place(region(x->type.bytes())));

  const int64_t sum_bytes = int64_t{6} * 8 * threads;
  gpu::BlockWriter writer(facts, threads, std::min(facts.shared_bytes, 48 << 10) - sum_bytes - 256);
  const std::string tail = writer.write(split.tail, joined(tail_arguments, shared), tail_results);
  const std::string head =
      writer.write(split.head, joined(gpu::Places{place(position)}, shared), head_results);
  text = gpu::fill_in(
      kKernel,
      {{"real", gpu::type_name(dtype)},
       {"threads", threads},
       {"called", language == gpu::Language::Cuda ? "static __device__ __noinline__" : "DEVICE"},
       {"lanes", threads_up_to(form.dimension, threads)},
       {"shuffles", gpu::shuffles(language, threads)},
       {"sums", kSums},
       {"chain", chain::source()},
       {"name", gpu::KernelLibrary::kName},
       {"pool", ceil_div(writer.near_bytes(), 16)},
       {"far", place(region(writer.far_bytes()))},
       {"form", cat(form.dimension, ", ", form.values, ", ", form.method, ", ", form.is_dense, ", ",
                    form.uses_gradients, ", ", form.max_depth)},
       {"memory", place(memory)},
       {"position", place(position)},
       {"lp", tail_results[0]},
       {"gradient", tail_results[1]},
       {"values", tail_results[2]},
       {"tail", tail},
       {"head", head}});
  if (threads == 1) drop_barriers(text);
}

}  // namespace tindra::mcmc
