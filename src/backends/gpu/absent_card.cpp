#include "backends/gpu/absent_card.h"

#include <cstdlib>
#include <cstring>

namespace tindra::gpu {
namespace {

using backend::Address;

class IdleLauncher final : public Launcher {
  void launch(std::span<const Address> /*buffers*/) override {}
};

class AbsentDriver final : public Driver {
 public:
  explicit AbsentDriver(AbsentCard card) : card_(std::move(card)) {}

  [[nodiscard]] const backend::DeviceProperties& properties() const override {
    return card_.properties;
  }
  [[nodiscard]] Language language() const override { return card_.language; }
  [[nodiscard]] std::string compiler_identity() const override { return card_.compiler_identity; }
  [[nodiscard]] int parallel_compiles() const override { return 1; }
  std::string compile(const std::string& source) override { return card_.compile(source); }
  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override {
    card_.on_load(binary, names);
    return {names.size(), this};
  }
  std::unique_ptr<Launcher> launcher(FunctionHandle /*function*/, const Grid& /*grid*/,
                                     std::vector<std::uint32_t> /*words*/) override {
    return std::make_unique<IdleLauncher>();
  }

  // Pages that nothing touches cost nothing.
  void* allocate(std::int64_t bytes) override { return std::calloc(bytes + 1, 1); }
  void release(void* base) override { std::free(base); }
  void upload(Address to, const void* from, std::int64_t bytes) override {
    if (bytes > 0) std::memmove(to.pointer(), from, bytes);
  }
  void download(void* to, Address from, std::int64_t bytes) override {
    upload({to}, from.pointer(), bytes);
  }
  void copy(Address to, Address from, std::int64_t bytes) override {
    upload(to, from.pointer(), bytes);
  }
  void synchronize() override {}
  void throttle() override {}

 private:
  AbsentCard card_;
};

}  // namespace

std::unique_ptr<Driver> open_absent(AbsentCard card) {
  return std::make_unique<AbsentDriver>(std::move(card));
}

}  // namespace tindra::gpu
