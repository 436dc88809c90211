#include "runtime/program.h"

#include "compiler/partition/partition.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "runtime/check/checking.h"
#include "runtime/compiling.h"
#include "runtime/profiler.h"
#include "transforms/checkpointing.h"
#include "transforms/complex.h"
#include "transforms/legalise.h"

namespace tindra::runtime {
namespace {

// Below this a replay saves nothing.
constexpr int64_t kFewestRecordedLaunches = 2;
// Any number of segments costs one more forward pass, so there is no need to creep up on it.
constexpr int64_t kMoreSegments = 8, kMostSegments = 1 << 20;

// The program that called back still has its temporaries in the arena.
void refuse_in_callback() {
  if (backend::is_in_callback())
    fail<UnsupportedError>(
        "callback: the function computed with Tindra's arrays, expected only host data");
}

}  // namespace

Program::Program(const ir::Graph& graph, const compiler::Updates& updates, Context& context,
                 backend::CompileContext* compile_context)
    : context_(context), graph_(graph), updates_(updates) {
  transforms::legalise(graph_.results);
  graph_ = transforms::lower_complex(graph_);
  if (const distributed::World* world = distributed::process_world();
      world && compiler::involves_ranks(graph_)) {
    compiler::Partition own = compiler::partition(graph_, {world->rank(), world->size()});
    graph_ = std::move(own.graph);
    shared_digest_ = std::move(own.digest);
  }
  for (const ir::Value& node : ir::topological_order(graph_.results)) {
    calls_back_ |= is_or_holds(*node, [](const ir::Node& x) { return x.op == ir::Op::Callback; });
    may_stop_early_ |= is_or_holds(*node, [](const ir::Node& x) {
      return x.op == ir::Op::While || (x.op == ir::Op::Scan && x.as<ir::ScanLayout>().stops);
    });
  }
  compile(graph_, compile_context);
  for (std::size_t i = 0; i < graph_.results.size() - updates.parameters.size(); ++i) {
    result_bytes_.push_back(graph_.results[i]->type.bytes());
  }
}

void Program::compile(const ir::Graph& graph, backend::CompileContext* compile_context) {
  refuse_in_callback();
  const Compiling compiling;
  std::shared_ptr<Executable> executable;
  const std::size_t known = compile_context ? compile_context->kernels.size() : 0;
  backend::Device& device = context_.device();
  const auto make = [&] {
    // An earlier try's kernels may never have been compiled.
    if (compile_context) compile_context->kernels.resize(known);
    executable = std::make_shared<Executable>(graph, updates_, device, compile_context);
    executable->divide_arena();
  };
  const auto prepare = [&] {
    context_.statistics.kernels_compiled += device.prepare_program(make);
    executable->load();
  };
  context_.queue().is_host() ? prepare() : without_host_lock(prepare);
  replays_ = LruCache<Replay>(kMostReplays);
  executable_ = std::move(executable);
  number_ = ++context_.statistics.programs_compiled;
  is_profiled_ = false;
  if (context_.reference)
    executable_->check_with(
        {context_.reference, check_mode() == CheckMode::ValuesAndNans, title()});
}

Storages Program::make_room() {
  const int64_t wanted = executable_->arena_bytes(), segments = segments_;
  for (int64_t before = INT64_MAX;;) {
    const int64_t bytes = executable_->arena_bytes();
    try {
      Storages arena;
      for (const int64_t piece : executable_->arena_pieces())
        arena.push_back(context_.arena(piece, arena.size()));
      if (segments_ > segments) {
        notify_of_this_rank(
            cat(format_bytes(static_cast<double>(wanted)), " of temporaries do not fit on ",
                context_.device().properties().name,
                ", so recurrences run in segments and their activations are computed twice"));
      }
      return arena;
    } catch (const MemoryError&) {
      if (bytes >= std::exchange(before, bytes)) throw;
      const ir::Values cut =
          transforms::in_segments(graph_.results, segments_ * kMoreSegments, bytes / 64);
      if (cut == graph_.results) throw;
      compile({graph_.parameters, cut});
      segments_ = std::min(segments_ * kMoreSegments, kMostSegments);
    }
  }
}

Storages Program::run(const Storages& arguments, int64_t count) {
  refuse_in_callback();
  const auto is_suspect = [](const auto& x) { return x->verdict && !x->verdict->known; };
  const bool assigns = !updates_.parameters.empty();
  context_.claim(assigns && std::ranges::none_of(arguments, is_suspect));
  if (executable_.use_count() > 1) {  // Abandoned work is still inside its kernels.
    compile(graph_);
    segments_ = 1;
  }
  // Everything that can fail comes before the first launch, so a failure changes no state.
  bool depends_on_checks = executable_->checks_indices();
  std::vector<backend::Address> external;
  for (const auto& argument : arguments) {
    argument->check_verdict();
    depends_on_checks |= is_suspect(argument);
    external.push_back(argument->address());
  }
  Storages results;
  for (const int64_t bytes : result_bytes_) {
    external.push_back(results.emplace_back(std::make_shared<Storage>(context_, bytes))->address());
  }
  const Storages room = make_room();
  const backend::Address arena = room[0]->address();
  for (const auto& piece : std::span(room).subspan(1)) external.push_back(piece->address());
  if (depends_on_checks) {
    const auto verdict = context_.expect_checks(assigns);
    for (const auto& result : results) result->verdict = verdict;
  }

  std::unique_lock<std::recursive_mutex> held;
  if (Profiler* profiler = Profiler::get()) {
    held = profiler->lock();
    if (!std::exchange(is_profiled_, true)) {
      executable_->add_to_profile(*profiler, number_);
      replays_ = LruCache<Replay>(kMostReplays);  // Those recorded so far time nothing.
    }
  }

  for (const int updated : updates_.parameters) arguments[updated]->is_replicated &= replicas_ > 0;
  context_.statistics.launches += count * executable_->launches();
  const bool is_shared = !shared_digest_.empty();
  if (context_.queue().is_host() && !is_shared) {
    run_on_host(executable_->bind(std::move(external), arena), room[0], joined(arguments, results),
                count);
    return results;
  }

  std::string key;
  append_bytes(key, arena.base);
  for (const backend::Address& address : external) append_bytes(key, address.base);
  Replay* replay = replays_.find(key);
  if (!replay) replay = &replays_.insert(std::move(key), {});

  std::vector<backend::Address> buffers;
  if (!replay->recording || is_shared) buffers = executable_->bind(std::move(external), arena);
  const auto launch = [&] { executable_->launch(buffers, arena); };
  const auto run_all = [&] {
    for (int64_t i = 0; i < count; ++i) {
      check_for_interrupt();
      is_shared ? run_with_ranks(*replay, arguments, launch)
                : run_once(*replay, next_way(*replay), launch);
    }
  };
  // A few launches are queued at once, and many wait for room in the device's queue. In a first
  // run, libraries set themselves up.
  constexpr int64_t kQuicklyQueued = 256;
  const bool may_wait =
      is_shared || !replay->has_run || count * executable_->launches() > kQuicklyQueued;
  may_wait ? without_host_lock(run_all) : run_all();
  if (is_shared) results.erase(results.begin());
  return results;
}

void Program::run_on_host(std::vector<backend::Address> buffers,
                          const std::shared_ptr<Storage>& arena, Storages held, int64_t count) {
  using namespace std::chrono_literals;
  int64_t bytes = executable_->arena_bytes();
  for (const auto& storage : held) bytes += storage->bytes();
  const bool is_small = bytes < (256 << 10);
  // A loop that may stop takes another time at each run. If small, it can be left at any launch.
  const auto expected =
      may_stop_early_
          ? (is_small ? 1ms : 1s)
          : count * duration_.value_or(is_small && executable_->launches() < 1000 ? 10us : 1s);
  // A callback expects the caller's thread, and the profiler's lock is the caller's.
  const bool stays = calls_back_ || context_.reference != nullptr || Profiler::get() != nullptr;

  auto work = [executable = executable_, buffers = std::move(buffers), arena,
               held = std::move(held), count] {
    for (int64_t i = 0; i < count; ++i) executable->launch(buffers, arena->address());
  };
  const auto start = std::chrono::steady_clock::now();
  if (expected > 100ms && !stays) {
    run_abandonably(std::move(work));
  } else if (expected > 200us || stays) {
    without_host_lock(work);
  } else {
    work();  // Getting the host's lock back could take far longer.
  }
  duration_ = (std::chrono::steady_clock::now() - start) / static_cast<double>(count);
}

std::uint64_t Program::next_way(const Replay& replay) const {
  if (replay.recording) return replay.number;
  const int64_t launches = executable_->launches();
  // The first run is direct: it may be the only one, and libraries set themselves up in it.
  const bool records = replay.has_run && replay.number == 0 &&
                       launches >= kFewestRecordedLaunches &&
                       launches <= context_.device().properties().most_recorded_launches &&
                       !executable_->waits() && context_.queue().may_record;
  return records ? kRecord : kDirectly;
}

void Program::run_once(Replay& replay, std::uint64_t way, FunctionRef<void()> launch) {
  replay.has_run = true;
  if (way == kRecord) {
    replay.recording = context_.queue().record(launch);
    replay.number = ++last_recording_;
  }
  if (way == kDirectly || !replay.recording) return launch();
  replay.recording->replay();
}

void Program::run_with_ranks(Replay& replay, const Storages& arguments,
                             FunctionRef<void()> launch) {
  const std::uint64_t way = agree_on_run(shared_digest_, next_way(replay),
                                         std::span(arguments).subspan(first_replica_, replicas_));
  try {
    run_once(replay, way, launch);
  } catch (...) {
    distributed::process_world()->spoil();
    throw;
  }
}

void Program::replicate(std::size_t first, std::size_t count, std::string_view constants) {
  first_replica_ = first;
  replicas_ = count;
  shared_digest_ += constants;
}

std::string Program::title() const {
  return cat("program ", number_, " on ", context_.device().properties().name);
}

}  // namespace tindra::runtime
