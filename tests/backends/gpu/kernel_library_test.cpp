#include "backends/gpu/kernel_library.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <mutex>

#include "core/text.h"
#include "support/environment.h"

namespace tindra::gpu {
namespace {

using backend::Address;

// Its binaries are their source behind a version, and its handles point at kernels' names.
class TextDriver final : public Driver {
 public:
  std::string identity = "text";
  std::string version = "v1";
  int parallel = 1;
  std::vector<std::string> modules;
  int loads = 0;

  [[nodiscard]] std::string compiler_identity() const override { return identity; }
  [[nodiscard]] int parallel_compiles() const override { return parallel; }
  std::string compile(const std::string& source) override {
    if (source.find("mistake") != std::string::npos) fail<DeviceError>("a mistake");
    const std::lock_guard lock(mutex_);
    modules.push_back(source);
    return version + source;
  }
  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override {
    if (!binary.starts_with(version)) fail<DeviceError>("refused");
    ++loads;
    std::vector<FunctionHandle> handles;
    for (const std::string& name : names) {
      EXPECT_NE(binary.find("void " + name), std::string::npos);
      handles.push_back(&names_.emplace_back(name));
    }
    return handles;
  }

  [[nodiscard]] const backend::DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] Language language() const override { return Language::Cuda; }
  std::unique_ptr<Launcher> launcher(FunctionHandle, const Grid&,
                                     std::vector<std::uint32_t>) override {
    return nullptr;
  }
  void* allocate(std::int64_t) override { return nullptr; }
  void release(void*) override {}
  void upload(Address, const void*, std::int64_t) override {}
  void download(void*, Address, std::int64_t) override {}
  void copy(Address, Address, std::int64_t) override {}
  void synchronize() override {}
  void throttle() override {}

 private:
  backend::DeviceProperties properties_;
  std::mutex mutex_;
  std::deque<std::string> names_;
};

class KernelLibraryTest : public ::testing::Test {
 protected:
  static std::string source(const std::string& body) { return "void KERNEL_NAME() {" + body + "}"; }

  // How many kernels a new process would compile.
  std::int64_t build(const std::vector<std::string>& bodies, const std::string& prelude = "//") {
    KernelLibrary library(driver, prelude);
    std::vector<const FunctionHandle*> handles;
    handles.reserve(bodies.size());
    for (const std::string& body : bodies) handles.push_back(&library.request("k", source(body)));
    const std::int64_t compiled = library.build();
    for (const FunctionHandle* handle : handles) EXPECT_NE(*handle, nullptr);
    return compiled;
  }

  testing::TemporaryFolder cache;
  testing::ScopedVariable cache_variable{"TINDRA_CACHE_DIR", cache.path().c_str()};
  TextDriver driver;
};

TEST_F(KernelLibraryTest, LoadsEachSourceOnce) {
  KernelLibrary library(driver, "");
  const FunctionHandle& sum = library.request("sum", source("a"));
  EXPECT_EQ(&library.request("sum", source("a")), &sum);
  EXPECT_EQ(sum, nullptr);
  for (int i = 0; i < 100; ++i) library.request("other", source(cat(i)));
  EXPECT_EQ(library.build(), 101);
  EXPECT_TRUE(static_cast<const std::string*>(sum)->starts_with("sum_"));
  EXPECT_EQ(&library.request("sum", source("a")), &sum);
  EXPECT_EQ(library.build(), 0);
  EXPECT_EQ(driver.loads, 1);
}

TEST_F(KernelLibraryTest, FindsKernelsOnDiskInAnyCompany) {
  EXPECT_EQ(build({"a", "b", "c"}), 3);
  EXPECT_EQ(build({"c", "a"}), 0);
  EXPECT_EQ(driver.loads, 2);
  EXPECT_EQ(build({"b", "d"}), 1);
}

TEST_F(KernelLibraryTest, CompilesAgainForAnotherPreludeOrCompiler) {
  EXPECT_EQ(build({"a"}), 1);
  EXPECT_EQ(build({"a"}, "// another"), 1);
  driver.identity = "another";
  EXPECT_EQ(build({"a"}), 1);
}

TEST_F(KernelLibraryTest, ReplacesDamagedAndRefusedEntries) {
  build({"a", "b"});
  driver.version = "v2";
  EXPECT_EQ(build({"a", "b"}), 2);
  EXPECT_EQ(build({"a", "b"}), 0);
  for (const auto& file : cache.files()) {
    std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  }
  EXPECT_EQ(build({"a", "b"}), 2);
  EXPECT_EQ(build({"a", "b"}), 0);
}

TEST_F(KernelLibraryTest, BalancesModulesBySize) {
  driver.parallel = 2;
  build({std::string(3000, '!'), std::string(1000, 'x'), std::string(1000, 'y'),
         std::string(1000, 'z')});
  ASSERT_EQ(driver.modules.size(), 2);
  for (const std::string& module : driver.modules) {
    EXPECT_TRUE(module.starts_with("//"));
    EXPECT_NE(module.find('!') == std::string::npos, module.find("xx") == std::string::npos);
    EXPECT_NEAR(module.size(), 3150, 150);
  }
  build({"alone"});
  EXPECT_EQ(driver.modules.size(), 3);
}

TEST_F(KernelLibraryTest, RecoversFromAFailedCompile) {
  KernelLibrary library(driver, "");
  const FunctionHandle& good = library.request("k", source("a"));
  library.request("k", source("mistake"));
  EXPECT_THROW(library.build(), DeviceError);
  EXPECT_EQ(library.build(), 0);
  library.request("k", source("a"));
  EXPECT_EQ(library.build(), 1);
  EXPECT_NE(good, nullptr);
}

TEST_F(KernelLibraryTest, DumpsWholeSourcesEvenWhenCached) {
  build({"a"}, "// prelude");
  const testing::TemporaryFolder folder;
  const testing::ScopedVariable dump("TINDRA_DUMP_KERNELS", (folder.path() + "/new").c_str());
  EXPECT_EQ(build({"a"}, "// prelude"), 0);
  ASSERT_EQ(folder.files().size(), 1);
  EXPECT_EQ(folder.files()[0].extension(), ".cu");
  std::string text;
  std::getline(std::ifstream(folder.files()[0]), text, '\0');
  EXPECT_EQ(text, driver.modules[0]);
}

}  // namespace
}  // namespace tindra::gpu
