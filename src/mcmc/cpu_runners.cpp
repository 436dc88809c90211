#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>

#include "array/contexts.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "mcmc/runner.h"
#include "mcmc/split.h"
#include "runtime/executable.h"
#include "runtime/explain.h"
#include "runtime/profiler.h"

namespace tindra::mcmc {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::microseconds kSpell{40'000};

class WholeOnCpu : public Runner {
 public:
  WholeOnCpu(const Model& model, Chains& chains)
      : chains_(chains), machine_(chain::machine(model.dtype)) {
    while (std::ssize(codes_) < std::min<int64_t>(thread_count(), chains.size()))
      codes_.push_back(compile_bytecode(model));
    explanation = cat("each chain runs whole, as bytecode, on one of ", codes_.size(), " threads");
  }

  // Chains take turns, so that a run that is stopped has draws from all of them.
  void work() override {
    std::vector<int64_t> busy;
    for (int64_t i = 0; i < chains_.size(); ++i) {
      if (!chain::is_idle(&chains_.counts[i], &chains_.settings)) busy.push_back(i);
    }
    std::ranges::stable_sort(busy, {}, [&](int64_t i) { return chains_.counts[i].iteration; });
    const auto end = Clock::now() + kSpell;
    const auto turn = kSpell / ceil_div(std::ssize(busy), std::ssize(codes_));
    std::atomic<std::size_t> next = 0;
    parallel_for(std::min(std::ssize(codes_), std::ssize(busy)), [&](int64_t worker) {
      for (std::size_t i = 0; (i = next++) < busy.size();) {
        take_turn(*codes_[worker], chains_.place(busy[i]), Clock::now() + turn);
        if (Clock::now() > end) return;
      }
    });
  }

 private:
  // What every step writes is copied, so that threads share no cache line.
  void take_turn(const cpu::Bytecode& code, const chain::Place& home, Clock::time_point end) const {
    const std::size_t bytes = chains_.form.dimension * chains_.float_bytes();
    chain::Counts counts = *home.counts;
    chain::Place place = home;
    place.counts = &counts;
    place.position = std::memcpy(code.argument(0), home.position, bytes);
    const chain::Evaluation evaluation{code.result(0), code.result(1), code.result(2)};
    // The clock costs as much as a tenth of a small step, so it is read ever less often.
    for (int64_t steps = 1, look = 1;; ++steps) {
      code.run();
      if (!machine_.advance(place, evaluation)) break;
      if (steps < look) continue;
      if (Clock::now() >= end) break;
      look += 1 + steps / 16;
    }
    std::memcpy(home.position, place.position, bytes);
    *home.counts = counts;
  }

  Chains& chains_;
  const chain::Machine& machine_;
  std::vector<std::unique_ptr<cpu::Bytecode>> codes_;
};

class TogetherOnCpu : public Runner {
 public:
  TogetherOnCpu(const Model& model, Chains& chains)
      : chains_(chains),
        function_(sort_constant_indices(model.function, 0)),
        graph_(for_all_chains(function_.graph, 1, chains.size())),
        program_(graph_, {}, host_context().device()),
        arena_(host_context(), program_.arena_bytes()) {
    program_.load();
    is_interruptible = true;
    const int64_t number = ++host_context().statistics.programs_compiled;
    if (runtime::Profiler* profiler = runtime::Profiler::get()) {
      const auto held = profiler->lock();
      program_.add_to_profile(*profiler, number);
    }
    bring_to_host(function_.constants);
    std::vector<backend::Address> external{{chains.positions.data(), 0}};
    for (const ir::Value& constant : function_.constants)
      external.push_back(constant->data->address());
    for (const ir::Value& result : graph_.results)
      external.push_back(results_.emplace_back(host_context(), result->type.bytes()).address());
    buffers_ = program_.bind(std::move(external), arena_.address());
    explanation = cat("all chains share a batched program\n",
                      runtime::explain("the model", program_, {}).details);
  }

  void work() override {
    std::unique_lock<std::recursive_mutex> held;
    if (runtime::Profiler* profiler = runtime::Profiler::get()) held = profiler->lock();
    const chain::Machine& machine = chain::machine(chains_.dtype);
    const auto advance = [&](int64_t i) {
      const auto own = [&](int result) {
        return results_[result].address().pointer() +
               i * (results_[result].bytes() / chains_.size());
      };
      machine.advance(chains_.place(i), {own(0), own(1), own(2)});
    };
    // Handing over costs a few microseconds.
    const int64_t each = ceil_div(2048, chains_.form.dimension + 32);
    for (const auto end = Clock::now() + kSpell; !chains_.are_over() && Clock::now() < end;) {
      program_.launch(buffers_, arena_.address());
      host_context().statistics.launches += program_.launches();
      parallel_for(ceil_div(chains_.size(), each), [&](int64_t group) {
        for (int64_t i = group * each; i < std::min(chains_.size(), (group + 1) * each); ++i)
          advance(i);
      });
    }
  }

 private:
  Chains& chains_;
  WithConstants function_;
  ir::Graph graph_;
  runtime::Executable program_;
  runtime::Storage arena_;
  std::deque<runtime::Storage> results_;
  std::vector<backend::Address> buffers_;
};

}  // namespace

std::unique_ptr<Runner> run_whole_on_cpu(const Model& model, Chains& chains) {
  return std::make_unique<WholeOnCpu>(model, chains);
}

std::unique_ptr<Runner> run_together_on_cpu(const Model& model, Chains& chains) {
  return std::make_unique<TogetherOnCpu>(model, chains);
}

}  // namespace tindra::mcmc
