#include "array/health/self_check.h"

#include <cstdlib>

#include "array/health/probes.h"
#include "core/sha256.h"
#include "core/text.h"
#include "core/vectors.h"
#include "core/version.h"
#include "runtime/compiling.h"
#include "runtime/disk_cache.h"
#include "tindra/json.h"

namespace tindra::health {
namespace {

constexpr const char* kVerdictFormat = "self-check 1";

bool is_wanted() {
  const char* given = std::getenv("TINDRA_SELF_CHECK");
  const std::string_view setting = given && *given ? given : "1";
  if (setting != "0" && setting != "1")
    fail("TINDRA_SELF_CHECK: received '", setting, "', expected 0 or 1");
  return setting == "1";
}

// What nearly every model uses, in few enough kernels to compile in a second.
Probes quick_probes(const backend::Device& device) {
  Probes probes = elementwise_probes(DType::Float32, ir::element_cost(ir::Op::Tanh));
  probes.push_back(combining_probe(ir::Op::Reduce, ir::Op::Add, DType::Float32, {37, 301, 1}));
  probes.push_back(matmul_probe(DType::Float32, {1, 67, 45, 71}));
  Probe large = matmul_probe(DType::Float32, {1, 517, 451, 449});
  const backend::Implementation* chosen = implementation_for(large, device);
  const bool is_a_library = chosen && chosen->make_kernel;
  if (is_a_library) probes.push_back(std::move(large));
  Probe recurrence = recurrence_probe(Cell::Plain, 7, false);
  if (implementation_for(recurrence, device)) probes.push_back(std::move(recurrence));
  return probes;
}

void switch_off(backend::Device& device, const std::string& implementation) {
  if (implementation == kReplay) device.queue().may_record = false;
  position_of(device.distrusted, implementation);
}

// The reason for each implementation that failed, where "" stands for the whole device. Only the
// first failure of a run is believed, as the later ones may follow from it.
Json examine(backend::Device& device) {
  const runtime::Compiling compiling;
  Json verdict = Json::object();
  for (;;) {
    const std::vector<Failure> failures = run_probes(quick_probes(device), device);
    if (failures.empty()) return verdict;
    verdict = verdict.with(failures[0].implementation, failures[0].text());
    if (failures[0].implementation.empty()) return verdict;
    switch_off(device, failures[0].implementation);
  }
}

}  // namespace

std::string self_check(gpu::GpuDevice& device, const std::string& driver) {
  if (!is_wanted()) return "";
  const backend::Facts& facts = device.facts();
  const std::string key =
      sha256(Json::list({kVerdictFormat, version(), facts.name, facts.description, facts.uses_tf32,
                         driver, device.driver().compiler_identity()})
                 .dump());
  const DiskCache cache;
  const std::optional<std::string> kept = cache.get(key);
  const Json verdict = kept ? Json::parse(*kept) : examine(device);
  if (!kept) cache.put(key, verdict.dump());

  const std::string advice =
      cat(". `tindra doctor --device ", facts.name,
          "` writes a report, and `tindra cache clear` has it checked again");
  if (!verdict[""].is_null())
    return cat("it failed the self-check: ", verdict[""].as_string(), advice);
  for (const auto& [implementation, reason] : verdict.as_object()) {
    switch_off(device, implementation);
    notify_once(cat("not using ", implementation, " on ", facts.name,
                    ", which will be slower; it failed the self-check: ", reason.as_string(),
                    advice));
  }
  return "";
}

}  // namespace tindra::health
