// tindra bench

#include "bench/compare.h"
#include "bench/meter.h"
#include "bench/report.h"
#include "bench/sampling.h"
#include "bench/training.h"
#include "command.h"
#include "core/format.h"
#include "core/vectors.h"
#include "io/text_file.h"
#include "tindra/distributed.h"

namespace tindra::cli {
namespace {

using namespace bench;
using Flags = std::vector<Flag>;

const Flags kRunFlags{
    {"model", "WORKLOAD", "The workload, as tf_cnn_benchmarks names it"},
    {"device", "NAME", "cpu, gpu, cuda:1 and so on (default: the best)"},
    {"repeats", "N", "Measure in this many fresh processes", "1"},
};
const Flags kTrainingFlags{
    {"batch-size", "N", "Training: rows in a step (default, or 0: the workload's)"},
    {"num-batches", "N", "Training: timed steps (default: a second's worth; 100 for trivial)"},
    {"num-warmup-batches", "N", "Training: steps before those (default: 0.2 s; 10 for trivial)"},
    {"optimizer", "NAME", "Training: sgd, momentum, rmsprop or adam (default: the workload's)"},
    {"forward-only", nullptr, "Training: time the predictions alone"},
};
const Flags kSamplingFlags{
    {"chains", "N", "Sampling: chains", "4"},
    {"warmup", "N", "Sampling: warm-up iterations of each chain", "1000"},
    {"draws", "N", "Sampling: kept draws of each chain", "1000"},
    {"seeds", "N", "Sampling: runs, each with its own seed (default: 5, or what fits in 10 s)"},
};
const Flags kCompareFlags{
    {"compare", nullptr, "Compare two reports that --json wrote"},
    {"tolerance", "PERCENT", "Comparing: by how much a step may slow", "10"},
    {"strict", nullptr, "Comparing: exit with 4 if the noise may hide a slowdown"},
};

void refuse(const Arguments& arguments, const Flags& flags, std::string_view purpose) {
  for (const Flag& flag : flags) {
    const bool is_given = flag.value ? arguments.has(flag.name) : arguments.is_on(flag.name);
    if (is_given) fail<UsageError>("--", flag.name, " does not apply to ", purpose);
  }
}

std::optional<std::int64_t> given(const Arguments& arguments, const char* name,
                                  std::int64_t least) {
  return arguments.has(name) ? std::optional(arguments.integer(name, least)) : std::nullopt;
}

std::string workload_name(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.size() > 1)
    fail<UsageError>("unexpected '", operands[1], "'; two reports need --compare");
  if (operands.empty() && !arguments.has("model"))
    fail<UsageError>("no workload was given; `tindra bench --help` lists them");
  if (operands.empty()) return arguments.text("model");
  if (arguments.has("model") && arguments.text("model") != operands[0])
    fail<UsageError>("two workloads were given, ", operands[0], " and ", arguments.text("model"));
  return operands[0];
}

// tf_cnn_benchmarks also takes CPU and GPU.
std::optional<std::string> device_name(const Arguments& arguments) {
  if (!arguments.has("device")) return {};
  return io::lowercase(arguments.text("device"));
}

TrainingOptions training_options(const Arguments& arguments) {
  TrainingOptions options{.batch_size = given(arguments, "batch-size", 0),
                          .warmup_steps = given(arguments, "num-warmup-batches", 0),
                          .steps = given(arguments, "num-batches", 1),
                          .forward_only = arguments.is_on("forward-only")};
  if (options.batch_size == 0) options.batch_size.reset();
  if (arguments.has("optimizer"))
    options.optimizer = arguments.choice("optimizer", {"sgd", "momentum", "rmsprop", "adam"});
  return options;
}

SamplingOptions sampling_options(const Arguments& arguments) {
  constexpr std::int64_t kFewestForEss = 4;
  return {arguments.integer("chains", 1), arguments.integer("warmup", 0),
          arguments.integer("draws", kFewestForEss), given(arguments, "seeds", 1)};
}

// Checks the command line, and returns what measures in this process.
std::function<Report(Meter&)> plan(const Arguments& arguments) {
  const std::string name = workload_name(arguments);
  std::vector<std::string> known;
  for (const TrainingWorkload& workload : training_workloads()) {
    if (known.emplace_back(workload.name) != name) continue;
    refuse(arguments, joined(kSamplingFlags, kCompareFlags), "the training workload " + name);
    return std::bind_front(measure_training, workload, training_options(arguments));
  }
  for (const SamplingWorkload& workload : sampling_workloads()) {
    if (known.emplace_back(workload.name) != name) continue;
    refuse(arguments, joined(kTrainingFlags, kCompareFlags), "the sampling workload " + name);
    return std::bind_front(measure_sampling, workload, sampling_options(arguments));
  }
  fail_unknown("workload", name, known);
}

std::vector<std::string> words_for_one_process(const Arguments& arguments) {
  std::vector<std::string> words{"bench", workload_name(arguments)};
  for (const Flag& flag : joined(kRunFlags, kTrainingFlags, kSamplingFlags)) {
    if (arguments.has(flag.name))
      words.push_back(cat("--", flag.name, '=', arguments.text(flag.name)));
  }
  words.insert(words.end(), {"--repeats=1", "--json"});
  return words;
}

Report measure(const Arguments& arguments) {
  constexpr std::int64_t kMostRepeats = 100;
  const auto planned = plan(arguments);
  const std::int64_t repeats = arguments.integer("repeats", 1, kMostRepeats);
  if (repeats > 1 && distributed::size() > 1)
    fail<UsageError>(
        "--repeats starts processes of its own, which ranks cannot; run mpirun again instead");
  if (repeats > 1) return measure_in_processes(words_for_one_process(arguments), repeats);
  Meter meter(device_name(arguments));
  return planned(meter);
}

Outcome compare_reports(const Arguments& arguments) {
  refuse(arguments, joined(kRunFlags, kTrainingFlags, kSamplingFlags), "--compare");
  const std::vector<std::string>& paths = arguments.operands();
  if (paths.size() != 2) fail<UsageError>("--compare needs two reports: BEFORE.json AFTER.json");
  const double tolerance = arguments.number("tolerance", 0, 1000) / 100;
  const Report before = read_report(paths[0]);
  const Comparison comparison = compare(before, read_report(paths[1]), tolerance);
  Outcome outcome{to_json(comparison), to_text(comparison)};
  if (comparison.is_regression()) outcome.exit = Exit::Regression;
  if (comparison.is_inconclusive() && arguments.is_on("strict")) outcome.exit = Exit::Inconclusive;
  return outcome;
}

Outcome run_bench(const Arguments& arguments) {
  if (arguments.is_on("compare")) return compare_reports(arguments);
  const Report report = measure(arguments);
  return {to_json(report), to_text(report)};
}

std::string bench_help() {
  const auto name = [](const auto& workload) { return workload.name; };
  return cat("Training workloads: ", join(training_workloads(), " ", name),
             "\nSampling workloads: ", join(sampling_workloads(), " ", name),
             "\n\nTo catch a slowdown:\n"
             "  tindra bench mlp --repeats 5 --json > before.json\n"
             "  tindra bench mlp --repeats 5 --json > after.json\n"
             "  tindra bench --compare before.json after.json\n");
}

const Registration kBench({"bench", "WORKLOAD | --compare BEFORE.json AFTER.json", 0, 2,
                           "Measure start-up and throughput, or compare two measurements",
                           bench_help(),
                           joined(kRunFlags, kTrainingFlags, kSamplingFlags, kCompareFlags),
                           run_bench});

}  // namespace
}  // namespace tindra::cli
