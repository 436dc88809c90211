// AMD GPUs through the HIP runtime.
#include <algorithm>
#include <array>

#include "backends/gpu/driver_kinds.h"
#include "backends/gpu/hip/api.h"
#include "backends/gpu/hip/hiprtc.h"
#include "backends/gpu/hip/targets.h"
#include "backends/gpu/process_guard.h"
#include "backends/gpu/streams/stream_driver.h"
#include "core/text.h"

namespace tindra::gpu {
namespace hip {
namespace {

struct Card {
  std::string target;
  backend::DeviceProperties properties;
  double speed = 0;
  std::string serial;
};

// Without features, as in "gfx906:xnack-": code for the bare target runs with any.
std::string query_target(int number) {
  const PropertiesLayout layout = properties_layout(api().major);
  // With room for a later release to add to it.
  std::vector<char> properties(4 * layout.bytes);
  check(api().get_properties(properties.data(), number), "query a device");
  const std::string name = &properties[layout.target_offset];
  return name.substr(0, name.find(':'));
}

Card query_card(int number) {
  const auto attribute = [&](int which) {
    int value = 0;
    check(api().hipDeviceGetAttribute(&value, which, number), "query a device");
    return value;
  };
  std::array<char, 257> name{};
  check(api().hipDeviceGetName(name.data(), name.size() - 1, number), "query a device");
  std::size_t memory = 0;
  check(api().hipDeviceTotalMem(&memory, number), "query a device");

  Card card{query_target(number)};
  backend::DeviceProperties& properties = card.properties = properties_of_target(card.target);
  properties.name = cat("hip:", number);
  properties.description = cat(name[0] ? name.data() : "AMD GPU", " (", card.target, "), ",
                               format_bytes(static_cast<double>(memory)));
  properties.memory = static_cast<std::int64_t>(memory);
  // Instantiating a graph recurses along it, with some 200 bytes of the stack for each node.
  properties.most_recorded_launches = 8192;
  properties.multiprocessors = attribute(hipDeviceAttributeMultiprocessorCount);
  properties.max_block_threads =
      std::min(properties.max_block_threads, attribute(hipDeviceAttributeMaxThreadsPerBlock));
  properties.shared_bytes =
      std::min(properties.shared_bytes, attribute(hipDeviceAttributeMaxSharedMemoryPerBlock));
  const double lanes = properties.warp_width == 32 ? 128 : 64;
  card.speed = lanes * properties.multiprocessors * attribute(hipDeviceAttributeClockRate) / 1000;
  // Not every card has a UUID of its own, so its number is part of this.
  card.serial = cat(number, ' ', streams::serial_of(api().hipDeviceGetUuid, number));
  return card;
}

// Kept, so that a forked child can still list the cards without calling the driver.
const std::vector<Card>& cards() {
  static const std::vector<Card> list = [] {
    int count = 0;
    check(api().hipGetDeviceCount(&count), "count devices");
    std::vector<Card> found;
    found.reserve(count);
    for (int number = 0; number < count; ++number) found.push_back(query_card(number));
    return found;
  }();
  return list;
}

Hiprtc compiler_for(const Card& card) { return Hiprtc(card.target, api().major, api().folder); }

class HipDriver final : public streams::StreamDriver {
 public:
  HipDriver(int number, const Card& card)
      : StreamDriver(calls(), number, card.properties), hiprtc_(compiler_for(card)) {}

  [[nodiscard]] Language language() const override { return Language::Hip; }
  [[nodiscard]] std::string compiler_identity() const override { return hiprtc_.identity(); }
  // hiprtc holds a lock while it compiles.
  [[nodiscard]] int parallel_compiles() const override { return 1; }

  std::string compile(const std::string& source) override {
    require_usable_drivers();
    return hiprtc_.compile(source);
  }

 private:
  Hiprtc hiprtc_;
};

std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
  for (const Card& card : cards())
    found.push_back({card.properties.description, true, card.speed, Vendor::Amd});
  return found;
}

std::string refusal(int number) {
  const Card& card = cards().at(number);
  try {
    compiler_for(card);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

About about(int number) {
  return {cards().at(number).target, cat("HIP ", api().major, '.', api().minor, '.', api().patch),
          cards().at(number).serial};
}

std::unique_ptr<Driver> open(int number) {
  return std::make_unique<HipDriver>(number, cards().at(number));
}

}  // namespace
}  // namespace hip

const DriverKind kHipKind{"hip", hip::candidates, hip::refusal, hip::about, hip::open};

}  // namespace tindra::gpu
