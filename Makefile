# Every target installs what it is missing: Debian packages, and Python packages into .venv.
PYTHON ?= python3
BIN := .venv/bin
FASHION := /usr/share/datasets/fashion-mnist
JOBS := $(shell nproc)
SOURCES = $(shell find include src python/bindings tests bench examples \
            -name '*.cpp' -o -name '*.hpp' -o -name '*.cu' -o -name '*.cuh')
NEON_TILE := src/backends/cpu/int8/neon.cpp

# GCC 16 and CMake 4.4 must be on the PATH.
BUILD_PACKAGES := ninja-build python3-dev python3-venv libhwy-dev libxxhash-dev \
                  opencl-clhpp-headers dataset-fashion-mnist
TEST_PACKAGES := libgtest-dev clang-22 clang-format-22 clang-tidy-22 ccache git \
                 libstdc++-12-dev-arm64-cross ocl-icd-libopencl1 pocl-opencl-icd libvulkan1 mesa-vulkan-drivers
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
define need
@missing=$$(for name in $(1); do \
  dpkg-query -Wf '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
[ -z "$$missing" ] || { $(SUDO) apt-get update -qq && \
  $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; }
endef

JOBS_ENV := CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS)
PORTABLE := -Ccmake.define.NEARMOST_OPENCL=ON -Ccmake.define.NEARMOST_WEBGPU=ON
# The packages' tests build the same sources in other folders, and find the objects here.
CACHED := CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$(CURDIR)/build/ccache CCACHE_BASEDIR=$(CURDIR)

# Clang is told of g++'s standard library, which need not be the system's.
CLANG := CXX=clang++-22 CXXFLAGS=--gcc-install-dir=$(dir $(shell g++ -print-libgcc-file-name))

# $(call install,build folder,pip options)
install = $(JOBS_ENV) $(BIN)/pip install -q --no-build-isolation -Cbuild-dir=$(1) $(2) .
# $(call sharded,build folder) runs the C++ tests on every core.
sharded = seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I{} env GTEST_TOTAL_SHARDS=$(JOBS) \
          GTEST_SHARD_INDEX={} $(1)/tests/cpp/nearmost_tests --gtest_brief=1

.PHONY: demo test lint format test-cpp test-sanitize test-python test-packages test-threads \
        test-neon fuzz bench wheel release build-tools test-tools clean
.NOTPARALLEL:

demo: build-tools
	NEARMOST_CUDA=$$(nvidia-smi -L >/dev/null 2>&1 && echo AUTO || echo OFF) $(call install,build/demo)
	$(BIN)/nearmost devices
	$(BIN)/nearmost search $(FASHION)/train-images-idx3-ubyte.gz $(FASHION)/t10k-images-idx3-ubyte.gz \
	  -o build/fashion-hits.npz
	$(BIN)/python examples/check_fashion.py $(FASHION) build/fashion-hits.npz

# The wheel has every back end, so it needs nvcc.
WHEEL_CUDA ?= ON
WHEEL_BUILD ?= build/wheel
wheel: build-tools
	@$(BIN)/pip install -q --group wheel
	rm -rf dist build/untagged
	$(BIN)/python -m build -q --no-isolation --sdist
	NEARMOST_CUDA=$(WHEEL_CUDA) $(JOBS_ENV) $(BIN)/python -m build -q --no-isolation --wheel \
	  -o build/untagged -Cbuild-dir=$(WHEEL_BUILD) $(PORTABLE)
	PATH=$(CURDIR)/$(BIN):$$PATH $(BIN)/auditwheel repair -w dist build/untagged/*.whl

test: lint test-cpp test-sanitize test-python test-packages

lint: test-tools
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@clang-format-22 --dry-run --Werror $(SOURCES)
	$(CLANG) cmake --preset lint >/dev/null
	@printf '%s\n' $(filter-out $(NEON_TILE),$(filter %.cpp,$(SOURCES))) | \
	  xargs -P $(JOBS) -n 1 clang-tidy-22 --quiet -p build/lint
	clang-tidy-22 --quiet $(NEON_TILE) -- --target=aarch64-linux-gnu -std=c++23 -Isrc

format: test-tools
	$(BIN)/ruff format
	@clang-format-22 -i $(SOURCES)

# The build that the tests use: with CUDA wherever nvcc is, and with warnings as errors.
release: test-tools
	$(CACHED) $(call install,build/release,-Ccmake.define.NEARMOST_TESTS=ON \
	  -Ccmake.define.NEARMOST_WERROR=ON $(PORTABLE))

test-cpp: release
	$(call sharded,build/release)

test-sanitize: test-tools
	cmake --preset sanitize >/dev/null && cmake --build build/sanitize -j $(JOBS) -t nearmost_tests
	$(call sharded,build/sanitize)

test-python: release
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal

test-packages: release
	$(CACHED) $(MAKE) wheel WHEEL_CUDA=AUTO WHEEL_BUILD=build/release
	$(CACHED) $(JOBS_ENV) $(BIN)/pytest -q tests/packages

test-threads: test-tools
	$(call need,libclang-rt-dev)
	$(CLANG) cmake --preset threads >/dev/null && cmake --build build/threads -j $(JOBS) -t nearmost_tests
	setarch -R build/threads/tests/cpp/nearmost_tests --gtest_brief=1 --gtest_filter='Indexes*:Graphs*'

FUZZ_SECONDS ?= 600
fuzz: release
	$(call need,libclang-rt-dev)
	$(CLANG) cmake --preset fuzz >/dev/null && cmake --build build/fuzz -j $(JOBS) -t nearmost_fuzz
	$(BIN)/python tests/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && tests/fuzz/nearmost_fuzz corpus -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	  -malloc_limit_mb=512

# Debian's cross compiler is too old, so this one is conda-forge's.
build/arm-gcc:
	micromamba create -qy -p $(CURDIR)/$@ -c conda-forge 'gxx_impl_linux-aarch64>=15'

test-neon: test-tools build/arm-gcc
	$(call need,qemu-user googletest)
	cmake --preset neon >/dev/null && cmake --build build/neon -j $(JOBS)
	for cpu in max cortex-a53; do \
	  qemu-aarch64 -cpu $$cpu -L build/arm-gcc/aarch64-conda-linux-gnu/sysroot \
	    build/neon/tests/cpp/nearmost_tests --gtest_brief=1 || exit; done

BENCH ?= search
WORKLOADS ?= fashion:2000 fashion:1 --rows 200000
bench: release
	$(BIN)/pip install -q --group bench
	$(BIN)/python bench/$(BENCH).py $(WORKLOADS)

build-tools:
	$(call need,$(BUILD_PACKAGES))
	@[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -q 'pip>=25.1' && $(BIN)/pip install -q --group build

test-tools: build-tools
	$(call need,$(TEST_PACKAGES))
	@$(BIN)/pip install -q --group test

clean:
	rm -rf build
