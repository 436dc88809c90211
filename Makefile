# Every target installs what it needs. See `make help`.

VENV ?= .venv
REFERENCE_VENV ?= build/reference-venv
STATISTICS_VENV ?= build/statistics-venv
TENSORFLOW_VENV ?= build/tensorflow-venv
KERAS_VENV ?= build/keras-venv
OLDER_KERAS_VERSION := 3.15.1
OLDER_KERAS := build/keras-$(OLDER_KERAS_VERSION)
KERAS_HUB_VERSION := 0.32.0
KERAS_HUB := build/keras-hub-$(KERAS_HUB_VERSION)
# Grain, which feeds text to KerasHub's `fit`, and what it needs beyond the test extra.
GRAIN := grain array-record cloudpickle etils fsspec portpicker psutil zipp
TFP_VERSION := 0.26.0.dev20261216
TFP := build/tensorflow-probability
HUB_CLIENT := build/hub-client
DOCS_VENV ?= build/docs-venv
PEER_VENV ?= build/peer-venv
PYMC_VENV ?= build/pymc-venv
CMDSTAN_ENV ?= build/cmdstan
ROCM_ENV ?= build/rocm
POCL_ENV ?= build/pocl
ACTIONLINT_ENV ?= build/actionlint
WHEEL_VENV ?= build/wheel-venv
INTEL_OPENCL_ENV ?= build/intel-opencl
RUSTICL_ENV ?= build/rusticl
ARM_LIBRARIES := build/arm-libraries
CLANG_TIDY ?= clang-tidy-22
JOBS ?= $(shell nproc)

BIN := $(abspath $(VENV))/bin
HAS_NVIDIA := $(wildcard /dev/nvidiactl)
# NVIDIA's wheels are large, so a toolkit on the machine is used instead.
HAS_NVRTC := $(wildcard $(addsuffix /lib64/libnvrtc.so.1[23],/usr/local/cuda $(CUDA_HOME)))
CUDA_WHEELS := $(if $(HAS_NVIDIA),$(if $(HAS_NVRTC),,cuda))
RUNTIME := project tf $(CUDA_WHEELS)
DEVICE ?= $(if $(HAS_NVIDIA),cuda,cpu)
comma := ,
TINDRA_TEST_DEVICES ?= cpu,opencl$(if $(HAS_NVIDIA),$(comma)cuda)
TEST_ENV := TINDRA_CACHE_DIR=$(CURDIR)/build/kernel-cache TINDRA_TEST_DEVICES=$(TINDRA_TEST_DEVICES)
# Files that git would track, whether or not they have been added yet.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
# Installs conda-forge's package $(2) in the new folder $(1), if the test $(3) holds and it can.
from_conda = if [ ! -d $(1) ] && $(3) && command -v micromamba >/dev/null; then \
	micromamba create -q -y -p $(abspath $(1)) -c conda-forge $(2); fi
# Sets the variable $(1) to the path $(2), if that exists when the recipe runs.
if_there = $(1)=$$([ ! -e $(2) ] || echo $(abspath $(2)))
WORKERS = $(if $(filter 1,$(JOBS)),,-n $(JOBS) --dist worksteal)
# These need SciPy, ArviZ and PyMC, which Keras would import if they were in its environment.
STATISTICS_TESTS := tests/prob tests/mcmc tests/pymc_adapter
# tests/conftest.py does the same for Python's.
SKIP_LONG = $(if $(TINDRA_TEST_ALL)$(TINDRA_TEST_SAMPLE),,-E '$(shell grep '^^[A-Z]' tests/long_tests.txt | paste -sd'|')')
ON_X86 := [ "$$(uname -m)" = x86_64 ]

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: help configure build build-tests rocm pocl prepare demo test test-all environments test-cpp test-python test-statistics \
	test-tf test-cluster test-keras test-keras-sample check-races check-races-cuda sanitize fuzz lint \
	lint-cpp lint-python lint-workflows tidy format docs wheel check-wheel check-install benchmark benchmark-sampling benchmark-ranks \
	benchmark-memory benchmark-startup benchmark-arrays benchmark-cores benchmark-generation \
	benchmark-tensorflow benchmark-pymc hub clean opencl-drivers test-opencl test-opencl-sample \
	configure-arm test-arm test-arm-kernels

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 20

configure:
	@scripts/install-packages build
	@scripts/make-venv $(VENV) build
	cmake --preset dev -DPython_EXECUTABLE=$(BIN)/python --log-level=WARNING

# pip uses one core, so it installs what only running needs while the compiler works.
build: configure ## Build the Python module, the command and the C++ examples
	@scripts/make-venv $(VENV) $(RUNTIME) & \
		cmake --build --preset dev -j $(JOBS) --target _core tindra_cli examples; \
		status=$$?; wait $$! && exit $$status
	@cmake --build --preset dev --target stubs
	@install build/dev/cli/tindra $(BIN)/tindra
	@{ echo "$(CURDIR)/python"; cat python/tindra_keras.pth; } > "$$($(BIN)/python -c \
		'import sysconfig; print(sysconfig.get_path("purelib"))')/tindra_checkout.pth"

build-tests: configure
	@scripts/install-packages test
	cmake --build --preset dev -j $(JOBS) --target tindra_tests tindra_hip_tests tindra_nn_driver \
		tindra_pretend_hip

# Debian's hiprtc lacks gfx942, gfx1100 and gfx1201. Without micromamba, the tests of those are skipped.
rocm: ## Install ROCm 6's compiler from conda-forge, for `tindra kernels` and its tests
	@$(call from_conda,$(ROCM_ENV),hip-runtime-amd=6.3.3,$(ON_X86))

# The system's is one release, and each miscompiles in its own way.
pocl: ## Install PoCL 7 from conda-forge, for its test
	@$(call from_conda,$(POCL_ENV),pocl-cpu=7.1,$(ON_X86))

opencl-drivers: ## Install Intel's and Mesa's OpenCL drivers for the CPU, where only their tests see them
	@$(call from_conda,$(INTEL_OPENCL_ENV),intel-opencl-rt=2026.2,$(ON_X86))
	@if [ ! -d $(RUSTICL_ENV) ] && command -v apt-get >/dev/null; then \
		scripts/install-packages rusticl && \
		scripts/unpack-packages $(RUSTICL_ENV) $$(dpkg --print-architecture) mesa-opencl-icd; fi

prepare: build build-tests environments
	@CLANG_TIDY=$(CLANG_TIDY) scripts/install-packages races lint tidy
	@scripts/make-venv $(VENV) test lint

demo: build ## Train a masked LSTM with Keras
	KERAS_BACKEND=tindra $(BIN)/python examples/text_lstm.py $(ARGS)

test: test-cpp test-python test-tf ## Run the C++ and the Python tests, but for the long ones

test-all: export TINDRA_TEST_SAMPLE ?= 0
test-all: environments test test-statistics test-keras-sample test-opencl test-arm ## The same with those, and all that needs other environments

test-cpp: build-tests
	$(TEST_ENV) ctest --preset dev -j $(JOBS) $(SKIP_LONG)

# A test that needs one of the `environments` is skipped unless it is there.
test-python: build build-tests
	@scripts/install-packages test
	@scripts/make-venv $(VENV) test
	$(TEST_ENV) $(call if_there,TINDRA_REFERENCE_PYTHON,$(REFERENCE_VENV)/bin/python) \
		$(call if_there,TINDRA_TEST_OLDER_KERAS,$(OLDER_KERAS)) \
		$(call if_there,TINDRA_TEST_KERAS_HUB,$(KERAS_HUB)) \
		$(call if_there,TINDRA_TEST_ROCM,$(ROCM_ENV)) $(call if_there,TINDRA_TEST_POCL,$(POCL_ENV)) \
		$(BIN)/python -m pytest $(WORKERS) $(addprefix --ignore=,$(STATISTICS_TESTS)) $(ARGS)

# Importing tindra.tf adds to Array, so the other tests must not share its process.
test-tf: build ## Test tindra.tf, against TensorFlow if `make environments` has installed it
	@scripts/make-venv $(VENV) test
	$(TEST_ENV) $(call if_there,TINDRA_TENSORFLOW_PYTHON,$(TENSORFLOW_VENV)/bin/python) \
		$(call if_there,TINDRA_TEST_TFP,$(TFP)) $(BIN)/python -m pytest $(WORKERS) tests/tf $(ARGS)

hub: configure ## Install KerasHub, and the older Keras that it needs
	@[ -d $(OLDER_KERAS) ] || $(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--no-deps --no-compile --target $(OLDER_KERAS) keras==$(OLDER_KERAS_VERSION)
	@[ -d $(KERAS_HUB)/grain ] || $(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--no-deps --no-compile --target $(KERAS_HUB) keras-hub==$(KERAS_HUB_VERSION) \
		regex sentencepiece 'tokenizers<1' $(GRAIN)

environments: rocm pocl hub ## Install JAX, TensorFlow, an older Keras, KerasHub, ROCm and a recent PoCL, for their tests
	@PIP_COMPILE=0 scripts/make-venv $(REFERENCE_VENV) reference
	@PYTHON=$(BIN)/python PIP_COMPILE=0 scripts/make-venv $(TENSORFLOW_VENV) tensorflow
	@# With its dependencies, tf-keras would put `tensorflow` on top of `tensorflow-cpu`.
	@[ -d $(TFP) ] || $(TENSORFLOW_VENV)/bin/python -m pip install --quiet --disable-pip-version-check \
		--no-deps --no-compile --target $(TFP) tfp-nightly==$(TFP_VERSION) 'tf-keras==2.22.*' \
		attrs cloudpickle decorator dm-tree setuptools

# The drivers take one core each, and each prints when it has ended.
test-opencl: build build-tests opencl-drivers ## Run the doctor and the engine's tests on Intel's and Mesa's OpenCL
	@scripts/make-venv $(VENV) test
	@printf '%s\n' $(INTEL_OPENCL_ENV) $(RUSTICL_ENV) | $(TEST_ENV) xargs -n 1 -P $(JOBS) sh -c \
		'[ -d $$0 ] || { echo "Skipped: $$0 is not installed"; exit; }; \
		text=$$(scripts/on-opencl $$0 $(BIN)/python scripts/run_opencl_tests.py $(OPENCL_ARGS) 2>&1); \
		status=$$?; printf "== %s\n%s\n" $$0 "$$text"; exit $$status'

test-opencl-sample: OPENCL_ARGS = --seconds 120
test-opencl-sample: test-opencl ## The same for a sample that takes two minutes

configure-arm:
	@scripts/install-packages build test arm
	cmake --preset arm --log-level=WARNING

test-arm: ON_ARM = LD_LIBRARY_PATH=$$(find $(abspath $(ARM_LIBRARIES)) -name '*.so.*' -printf '%h\n' | sort -u | paste -sd:)
test-arm: configure-arm ## Build for 64-bit Arm, and run the C++ tests and the doctor under qemu-user
	@[ -d $(ARM_LIBRARIES) ] || scripts/unpack-packages $(ARM_LIBRARIES) arm64 libopenblas0-pthread \
		libgfortran5 '^libzip[0-9]' '^libssl3' libbz2-1.0 zlib1g
	cmake --build --preset arm -j $(JOBS)
	$(ON_ARM) ctest --preset arm -j $(JOBS)
	$(ON_ARM) cmake --build --preset arm --target doctor

test-arm-kernels: configure-arm ## The same for the CPU's vector kernels alone
	cmake --build --preset arm -j $(JOBS) --target test_vector_kernels

test-cluster: export TINDRA_TEST_SAMPLE ?= 0
test-cluster: build build-tests ## Run the tests of several ranks through srun, on two nodes; needs root
	@scripts/install-packages cluster
	@scripts/make-venv $(VENV) test
	$(TEST_ENV) scripts/in-cluster $(BIN)/python -m pytest tests/distributed $(ARGS)

test-statistics: build ## Test the sampler and the distributions against SciPy, ArviZ and PyMC
	@scripts/install-packages test
	@PYTHON=$(BIN)/python PIP_COMPILE=0 scripts/make-venv $(STATISTICS_VENV) statistics $(CUDA_WHEELS)
	$(TEST_ENV) PYTHONPATH=$(CURDIR)/python $(STATISTICS_VENV)/bin/python -m pytest \
		$(WORKERS) $(STATISTICS_TESTS) $(ARGS)
	$(TEST_ENV) PYTHONPATH=$(CURDIR)/python $(STATISTICS_VENV)/bin/python -m pytest \
		$(WORKERS) tests/docs -m statistics

# Set FRAMEWORKS empty to do without TensorFlow and PyTorch. pip is told not to compile each module,
# which would take longer than the rest of the installation.
FRAMEWORKS ?= test-keras-frameworks
test-keras: build ## Run Keras's own tests on this backend; FOLDERS and ARGS go to the runner
	@PYTHON=$(BIN)/python PIP_COMPILE=0 scripts/make-venv $(KERAS_VENV) project $(CUDA_WHEELS) \
		test-keras $(FRAMEWORKS)
	$(TEST_ENV) TINDRA_DEVICE=$(DEVICE) PYTHONPATH=$(CURDIR)/python $(KERAS_VENV)/bin/python \
		scripts/run_keras_tests.py $(FOLDERS) $(WORKERS) $(ARGS)

test-keras-sample: FRAMEWORKS =
test-keras-sample: override ARGS += --sample 0.05 --seed $(or $(TINDRA_TEST_SAMPLE),0) -q
test-keras-sample: test-keras ## The same for a sample, without TensorFlow and PyTorch

check-races: RACE_TESTS ?= SweepTemplates.*:On/LinalgKernels.*/opencl:On/Kernels.RunningTotals*/opencl:On/ChainKernels.*/opencl
check-races: configure ## Look for races and stray accesses in the hand-written kernels, with Oclgrind
	@scripts/install-packages races
	cmake --build --preset dev -j $(JOBS) --target tindra_tests
	scripts/check-races $(JOBS) build/dev/tests/tindra_tests '$(RACE_TESTS)'

check-races-cuda: build ## The same on an NVIDIA card, with compute-sanitizer
	@scripts/make-venv $(VENV) test
	scripts/check-races-cuda $(BIN)/python

# It starts with no kernels, so that compiling them is checked too.
sanitize: ## Run the C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer
	@scripts/install-packages build test
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize -j $(JOBS)
	@rm -rf build/sanitize/kernel-cache
	$(TEST_ENV) TINDRA_CACHE_DIR=$(CURDIR)/build/sanitize/kernel-cache ctest --preset sanitize -j $(JOBS)

fuzz: TARGETS ?= $(patsubst tests/fuzz/%_fuzzer.cpp,%,$(wildcard tests/fuzz/*_fuzzer.cpp))
fuzz: FUZZ_SECONDS ?= 60
fuzz: configure ## Run libFuzzer on each parser in TARGETS for FUZZ_SECONDS
	@scripts/install-packages fuzz
	cmake --build --preset dev -j $(JOBS) --target tindra
	scripts/fuzz $(FUZZ_SECONDS) $(TARGETS)

lint: lint-python lint-cpp lint-workflows tidy ## Check formatting, types, layering, workflows and clang-tidy's rules

lint-python: build
	@scripts/make-venv $(VENV) test lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lint-cpp:
	@scripts/install-packages lint
	@scripts/make-venv $(VENV)
	$(BIN)/python scripts/check_layers.py
	@clang-format --dry-run --Werror $(call sources,'*.h' '*.cpp' '*.cuh' '*.cl')

lint-workflows:
	@$(call from_conda,$(ACTIONLINT_ENV),actionlint=1.7.12,$(ON_X86))
	@if [ -d $(ACTIONLINT_ENV) ]; then $(ACTIONLINT_ENV)/bin/actionlint .github/workflows/*.yml; \
		else echo "Skipped actionlint, which needs micromamba and x86-64"; fi

# It takes the batches that the compiler does. Set FILES to check only some.
tidy: configure
	@CLANG_TIDY=$(CLANG_TIDY) scripts/install-packages tidy
	@$(BIN)/python scripts/run_tidy.py --tool $(CLANG_TIDY) --build build/dev --jobs $(JOBS) $(FILES)

format: ## Format every source file
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) lint
	@clang-format -i $(call sources,'*.h' '*.cpp' '*.cuh' '*.cl')
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

wheel: ## Build a manylinux wheel in dist/; needs micromamba
	@scripts/install-packages build
	@scripts/make-venv $(WHEEL_VENV) build wheel
	JOBS=$(JOBS) scripts/build-wheel $(WHEEL_VENV)

check-wheel: wheel ## Install that wheel with its extras in a fresh environment, and use it
	scripts/check-install "$$(ls -t dist/*.whl | head -1)"
# Sphinx repeats a warning only if it reads the page again, so it starts afresh.
docs: build ## Build the manual as a site, in build/docs
	@scripts/install-packages docs
	@PYTHON=$(BIN)/python PIP_COMPILE=0 scripts/make-venv $(DOCS_VENV) docs
	@rm -rf build/docs build/doxygen docs/reference/api/cpp docs/reference/api/python
	doxygen docs/site/Doxyfile
	$(DOCS_VENV)/bin/python -m sphinx --quiet --fail-on-warning --conf-dir docs/site . build/docs
	@ln -s README.html build/docs/index.html
	@echo "Open build/docs/index.html"

check-install: ## Install the last commit with CMake and with pip, and use each
	@scripts/install-packages build test
	JOBS=$(JOBS) scripts/check-install

benchmark: build ## Time Tindra and its peers; DEVICE and ARGS go to benchmarks/run.py
	@scripts/make-venv $(PEER_VENV) peers $(if $(filter cuda,$(DEVICE)),peers-cuda)
	$(BIN)/python benchmarks/run.py --device $(DEVICE) --peer-python $(PEER_VENV)/bin/python $(ARGS)

benchmark-sampling: build ## Time NUTS against NumPyro and Stan; DEVICE and ARGS go to the runner
	@scripts/make-venv $(PEER_VENV) peers $(if $(filter cuda,$(DEVICE)),peers-cuda)
	@$(call from_conda,$(CMDSTAN_ENV),cmdstan,[ $(DEVICE) = cpu ])
	$(BIN)/python benchmarks/run_sampling.py --device $(DEVICE) \
		--peer-python $(PEER_VENV)/bin/python --cmdstan $(CMDSTAN_ENV) $(ARGS)

benchmark-pymc: build ## Time PyMC models against nutpie, or NumPyro on a GPU; DEVICE and ARGS too
	@PYTHON=$(BIN)/python scripts/make-venv $(PYMC_VENV) pymc-peers $(CUDA_WHEELS) \
		$(if $(filter cuda,$(DEVICE)),pymc-peers-cuda)
	PYTHONPATH=$(CURDIR)/python $(PYMC_VENV)/bin/python benchmarks/run_pymc.py --device $(DEVICE) $(ARGS)

benchmark-ranks: build ## Time one process against several ranks; ARGS go to the runner
	$(BIN)/python benchmarks/run_ranks.py $(ARGS)

benchmark-memory: build ## Check that memory stays flat over many steps and models; DEVICE and ARGS too
	KERAS_BACKEND=tindra TINDRA_DEVICE=$(DEVICE) $(BIN)/python benchmarks/run_memory.py $(ARGS)

benchmark-startup: build ## Time start-up and small workloads from C++; DEVICE and ARGS go to the runner
	@scripts/make-venv $(PEER_VENV) peers $(if $(filter cuda,$(DEVICE)),peers-cuda)
	$(BIN)/python benchmarks/run_startup.py --device $(DEVICE) \
		--peer-python $(PEER_VENV)/bin/python $(ARGS)

benchmark-arrays: build ## Time array operations against JAX; DEVICE and ARGS go to the runner
	@scripts/make-venv $(PEER_VENV) reference $(if $(filter cuda,$(DEVICE)),peers-cuda)
	$(BIN)/python benchmarks/run_arrays.py --device $(DEVICE) --peer-python $(PEER_VENV)/bin/python $(ARGS)

benchmark-cores: build ## Time a step and one prediction on all the CPU's cores; ARGS go to the runner
	@scripts/make-venv $(PEER_VENV) peers
	$(BIN)/python benchmarks/run_cores.py --peer-python $(PEER_VENV)/bin/python $(ARGS)

benchmark-generation: build hub ## Time KerasHub's generate against JAX; DEVICE and ARGS go to the runner
	@scripts/make-venv $(PEER_VENV) reference $(if $(filter cuda,$(DEVICE)),peers-cuda)
	@[ -d $(HUB_CLIENT) ] || $(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--no-compile --target $(HUB_CLIENT) huggingface_hub safetensors
	PYTHONPATH=$(OLDER_KERAS):$(KERAS_HUB):$(HUB_CLIENT) $(BIN)/python benchmarks/run_generation.py \
		--device $(DEVICE) --peer-python $(PEER_VENV)/bin/python $(ARGS)

benchmark-tensorflow: build ## Time tindra.tf against TensorFlow on the CPU; ARGS go to the runner
	@PYTHON=$(BIN)/python PIP_COMPILE=0 scripts/make-venv $(TENSORFLOW_VENV) tensorflow
	$(BIN)/python benchmarks/run_tensorflow.py --peer-python $(TENSORFLOW_VENV)/bin/python $(ARGS)

clean: ## Remove what was built
	rm -rf build dist python/tindra/*.so python/tindra/_core.pyi
