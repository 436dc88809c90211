#include "array/self_check.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <set>

#include "core/float16.h"
#include "core/interrupts.h"
#include "core/sha256.h"
#include "core/system.h"
#include "core/text.h"
#include "core/vectors.h"
#include "core/version.h"
#include "doctor/probes.h"
#include "runtime/compiling.h"
#include "runtime/disk_cache.h"
#include "runtime/profiler.h"
#include "tindra/json.h"

namespace tindra::health {
namespace {

constexpr const char* kVerdictFormat = "self-check 1";

bool is_wanted() {
  const std::string setting = environment_variable("TINDRA_SELF_CHECK");
  if (!setting.empty() && setting != "0" && setting != "1")
    fail("TINDRA_SELF_CHECK: received '", setting, "', expected 0 or 1");
  return setting != "0";
}

// What nearly every model uses, in few enough kernels to compile in a second.
Probes quick_probes(gpu::GpuDevice& device) {
  Probes probes = elementwise_probes(DType::Float32, ir::element_cost(ir::Op::Tanh));
  probes.push_back(combining_probe(ir::Op::Reduce, ir::Op::Add, DType::Float32, {37, 301, 1}));
  probes.push_back(matmul_probe(DType::Float32, {1, 67, 45, 71}));
  Probe recurrence = recurrence_probe(Cell::Plain, 7, false);
  if (implementation_for(recurrence, device)) probes.push_back(std::move(recurrence));
  return probes;
}

// For what few programs use, or needs a library loaded. It is checked when it is first chosen, for
// each type apart: a library has other kernels for each, which are slow to load.
Probes probes_at_first_use(const backend::Implementation& implementation, DType dtype) {
  if (implementation.op == ir::Op::Attention)
    return joined(attention_probes(dtype), Probes{decoding_probe(dtype)});
  if (implementation.op == ir::Op::Fourier) return fourier_probes(dtype);
  if (ir::is_linalg(implementation.op))
    return {large_factorisation_probe(implementation.op, dtype)};
  if (implementation.op == ir::Op::Sweep) {
    Probe probe = recurrence_probe(Cell::Lstm, 256, false);
    probe.replaceable = ir::Op::Sweep;
    return {probe};
  }
  if (implementation.op == ir::Op::Convolution) {
    if (implementation.library_version) return large_convolution_probes(dtype);
    // Matrix instructions take only larger ones.
    const Probes small = convolution_probes(dtype, 2, 5);
    return takes_probe(implementation, small[0]) ? small : convolution_probes(dtype, 6, 44);
  }
  // Hopper's product of rounded operands needs tiles for most multiprocessors.
  if (implementation.takes_16_bits && !implementation.library_version)
    return {matmul_probe(dtype, {1, 1100, 136, 520})};
  const Product product = is_half(dtype) ? Product{1, 264, 136, 200} : Product{1, 517, 451, 449};
  if (!implementation.library_version) return {matmul_probe(dtype, product)};
  return {matmul_probe(dtype, product), biased_matmul_probe(dtype, {1, 517, 456, 448})};
}

void switch_off(backend::Device& device, const std::string& implementation) {
  if (implementation == kReplay) device.queue().may_record = false;
  device.disabled.emplace(implementation, "it failed the self-check");
}

struct Verdict {
  // The reason for each implementation that failed, where "" stands for the whole device.
  Json reasons = Json::object();
  bool is_lasting = true;  // Not if the cause may be a full disk or a busy card.
};

// If they cannot even run together, it finds out which cannot: those with no replacement, or one
// other.
std::optional<Failure> first_failure(const Probes& probes, backend::Device& device,
                                     Verdict& verdict) {
  if (probes.empty()) return {};
  const std::size_t disabled = device.disabled.size();
  try {
    const std::vector<Failure> failures = run_probes(probes, device);
    return failures.empty() ? std::nullopt : std::optional(failures[0]);
  } catch (const DeviceError& error) {
    verdict.is_lasting = false;
    // A library that could not plan them has been disabled, and its replacement is not to blame.
    if (device.disabled.size() > disabled) return {};
    if (!probes.back().replaceable || probes.size() == 1) {
      const backend::Implementation* used = implementation_for(probes.back(), device);
      return Failure{.implementation = used ? used->name : "", .detail = error.what()};
    }
  }
  if (auto failure = first_failure(part(probes, 0, probes.size() - 1), device, verdict))
    return failure;
  return first_failure({probes.back()}, device, verdict);
}

// Only the first failure of a run is believed, as the later ones may follow from it.
Verdict examine(backend::Device& device, FunctionRef<Probes()> probes) {
  const runtime::Compiling compiling;
  // Under a profile, HIP replays nothing.
  Verdict verdict{.is_lasting = runtime::Profiler::get() == nullptr};
  try {
    while (const std::optional<Failure> failure = first_failure(probes(), device, verdict)) {
      verdict.reasons = verdict.reasons.with(failure->implementation, failure->text());
      if (failure->implementation.empty()) break;
      switch_off(device, failure->implementation);
    }
  } catch (const MemoryError& error) {
    notify_of_this_rank(
        cat("the self-check of ", device.properties().name, " is put off: ", error.what()));
    verdict.is_lasting = false;
  }
  return verdict;
}

std::string key_of(const Json& subject) { return sha256(subject.dump()); }

// Acts on the verdict that is kept for `subject`, or on a new one. Returns why the device cannot be
// used, or "".
std::string check_once(backend::Device& device, const Json& subject, FunctionRef<Probes()> probes) {
  const Uninterrupted whole;  // Half a check must not count as one.
  const std::string key = key_of(subject), &name = device.properties().name;
  const DiskCache cache;
  const std::optional<std::string> kept = cache.get(key);
  const auto [verdict, is_lasting] = kept ? Verdict{Json::parse(*kept)} : examine(device, probes);
  if (!kept && is_lasting) cache.put(key, verdict.dump());

  const std::string advice = cat(". `tindra doctor --device ", name,
                                 "` writes a report, `tindra cache clear` has it checked again, "
                                 "and TINDRA_SELF_CHECK=0 skips the check");
  if (!verdict[""].is_null())
    return cat("it failed the self-check: ", verdict[""].as_string(), advice);
  for (const auto& [implementation, reason] : verdict.as_object()) {
    switch_off(device, implementation);
    notify_of_this_rank(
        cat("not using ", implementation, " on ", name,
            ", which will be slower; it failed the self-check: ", reason.as_string(), advice));
  }
  return "";
}

// Checks each implementation that has probes of its own when a program first chooses it.
class FirstUses {
 public:
  FirstUses(backend::Device& device, const Json& card) : device_(device), card_(card) {}

  void validate(const backend::Implementation& chosen, DType dtype) {
    // Its probes would run without it, and leave a pass for other processes.
    if (device_.disabled.contains(chosen.name)) return;
    const Use use{&chosen, dtype};
    if ((!chosen.library_version && !chosen.is_checked_at_first_use) ||
        seen_.contains({chosen.name, dtype}))
      return;
    if (put_off_ && !DiskCache().get(key_of(subject(use)))) {
      position_of(*put_off_, use);
      return;
    }
    seen_.emplace(chosen.name, dtype);
    check(use);
  }

  // Checks nearly always pass, so the program's kernels are compiled beside theirs, not after them.
  int64_t prepare_checked(FunctionRef<void()> prepare) {
    std::vector<Use> uses;
    int64_t compiled = 0;
    std::exception_ptr error;
    try {
      const std::unique_ptr<std::vector<Use>, std::function<void(void*)>> putting_off(
          &uses, [this, outer = std::exchange(put_off_, &uses)](void*) { put_off_ = outer; });
      prepare();
      // Probes may add to the list.
      for (std::size_t i = 0; i != uses.size();) request_kernels(probes(uses[i++]), device_);
      compiled = device_.finish_preparing();
    } catch (const DeviceError&) {
      error = std::current_exception();  // A check may yet find what to do without.
    }
    for (const auto& [chosen, dtype] : uses) validate(*chosen, dtype);
    if (error) std::rethrow_exception(error);
    return compiled;
  }

 private:
  using Use = std::pair<const backend::Implementation*, DType>;

  [[nodiscard]] Json subject(const Use& use) const {
    const auto& [chosen, dtype] = use;
    const std::string library = chosen->library_version ? chosen->library_version() : "";
    return Json::list({card_, chosen->name, cat(dtype), library});
  }

  [[nodiscard]] Probes probes(Use use) const {
    Probes all = probes_at_first_use(*use.first, use.second);
    std::erase_if(
        all, [&](const Probe& probe) { return implementation_for(probe, device_) != use.first; });
    return all;
  }

  void check(const Use& use) {
    const std::string fault = check_once(device_, subject(use), [&] { return probes(use); });
    if (fault.empty()) return;
    // The device is in use by now, so a failure that names no implementation falls on this one.
    switch_off(device_, use.first->name);
    notify_of_this_rank(
        cat("not using ", use.first->name, " on ", device_.properties().name, "; ", fault));
  }

  backend::Device& device_;
  Json card_;
  std::set<std::pair<std::string, DType>> seen_;
  std::vector<Use>* put_off_ = nullptr;  // While a program is being prepared.
};

}  // namespace

std::string self_check(gpu::GpuDevice& device, const gpu::About& about) {
  if (!is_wanted()) return "";
  const backend::DeviceProperties& properties = device.properties();
  const Json card =
      Json::list({kVerdictFormat, version(), about.serial.empty() ? properties.name : about.serial,
                  properties.description, properties.uses_tf32, about.driver,
                  device.driver().compiler_identity()});
  std::string fault = check_once(device, card, [&] { return quick_probes(device); });
  const auto uses = std::make_shared<FirstUses>(device, card);
  device.validate = std::bind_front(&FirstUses::validate, uses);
  device.prepare_checked = std::bind_front(&FirstUses::prepare_checked, uses);
  return fault;
}

}  // namespace tindra::health
