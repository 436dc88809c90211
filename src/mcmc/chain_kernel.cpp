#include "mcmc/chain_kernel.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/codegen/block_code.h"
#include "backends/gpu/codegen/shuffles.h"
#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/kernel_library.h"
#include "backends/gpu/kernels/sizes.h"
#include "core/vectors.h"
#include "mcmc/chain_kernel.cuh.h"
#include "mcmc/costs.h"

namespace tindra::mcmc {
namespace {

int threads_up_to(int64_t wanted, int most) {
  return static_cast<int>(gpu::power_of_two(std::min<int64_t>(wanted, most)));
}

// Every thread repeats the chain's scalar work, which costs nothing until blocks crowd each other.
int threads_for(const Split& split, int64_t chains, const backend::DeviceProperties& properties) {
  if (properties.threads_are_a_loop) return 1;
  const int most =
      std::min(chains > 2 * properties.multiprocessors ? 128 : 256, properties.max_block_threads);
  return threads_up_to(
      std::max({widest(split.tail), widest(split.head), int64_t{properties.warp_width}}),
      static_cast<int>(std::bit_floor(static_cast<unsigned>(most))));
}

void replace_all(std::string& text, std::string_view old, std::string_view by) {
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += by.size())
    text.replace(at, old.size(), by);
}

}  // namespace

ChainKernel::ChainKernel(const Split& split, const chain::Form& form, int64_t memory_bytes,
                         int64_t chains, gpu::Language language,
                         const backend::DeviceProperties& properties) {
  const ir::Values& evaluation = split.tail.results;
  const DType dtype = evaluation[0]->dtype();
  threads = threads_for(split, chains, properties);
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
  gpu::BlockWriter writer(properties, threads,
                          std::min(properties.shared_bytes, 48 << 10) - sum_bytes - 256);
  const std::string tail = writer.write(split.tail, joined(tail_arguments, shared), tail_results);
  const std::string head =
      writer.write(split.head, joined(gpu::Places{place(position)}, shared), head_results);
  text = gpu::fill_in(
      cat(chain_kernel_cuh::kDefinitions, gpu::shuffles(language, properties, threads),
          chain_kernel_cuh::kSums, chain::source(), chain_kernel_cuh::kKernel),
      {{"real", gpu::type_name(dtype)},
       {"threads", threads},
       {"called", language == gpu::Language::Cuda ? "static __device__ __noinline__" : "DEVICE"},
       {"lanes", threads_up_to(form.dimension, threads)},
       {"name", gpu::KernelLibrary::kName},
       {"pool", ceil_div(writer.shared_bytes(), 16)},
       {"global_pool", place(region(writer.global_bytes()))},
       {"form", cat(form.dimension, ", ", form.values, ", ", form.method, ", ", form.is_dense, ", ",
                    form.uses_gradients, ", ", form.max_depth, ", ", form.span, ", ", form.climbs)},
       {"memory", place(memory)},
       {"position", place(position)},
       {"lp", tail_results[0]},
       {"gradient", tail_results[1]},
       {"values", tail_results[2]},
       {"tail", tail},
       {"head", head}});
  // PoCL's time grows steeply with the barriers inside branches, even those that are never taken.
  replace_all(text, "c->form.is_dense", cat(form.is_dense));
  replace_all(text, "c->form.span", cat(form.span));
  replace_all(text, "c->form.climbs", cat(form.climbs));
  if (threads == 1) replace_all(text, "BARRIER()", "(void)0");
}

}  // namespace tindra::mcmc
