# Each target does everything it needs on a fresh machine, starting with the environment in environment.yml.
#
#   make                      build/bin/sprat and build/lib/libsprat.so
#   make install [PREFIX=DIR] installs them, with the headers and the rest, under ~/.local
#   make package              build/sprat-VERSION-linux-x86_64.tar.gz: the same tree, to unpack anywhere
#   make python               build/python/sprat: the Python package, for PYTHONPATH
#   make wheel [PYTHON=PATH]  build/sprat-VERSION-*.whl: the Python package and the command, for python3
#   make test                 the C++ tests, the command's, the Python package's and ONNX's own
#   make test-package         builds programs against the unpacked archive, with the system's own tools; installs the wheel
#   make test-ray             runs examples/ray on a local Ray, and kills one of its workers
#   make test-models          builds real models, and checks sprat's answers on them
#   make test-random-graphs   runs random graphs on sprat and on ONNX Runtime; GRAPHS=N says how many
#   make test-arm             cross-compiles the kernels' tests for 64-bit Arm, and runs them under QEMU
#   make sanitize             the C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer, then under ThreadSanitizer
#   make fuzz [FUZZERS=onnx]  runs each fuzzer for FUZZ_SECONDS, or until it finds a fault
#   make operators            rewrites the table in docs/operators.md
#   make demo [IMAGE=my.jpg]  classifies a photo with ResNet-50
#   make bench [ARGS=--help]  times sprat beside ONNX Runtime, OpenVINO and PyTorch
#   make bench-libraries      times rapidocr, silero-vad, piper and fastembed on sprat.ort and on ONNX Runtime
#   make bench-single         times each operator of ONNX alone, beside ONNX Runtime
#   make bench-quantizers     compares the error of `sprat quantize` with that of ONNX Runtime's quantizer
#   make bench-scale          times loads of 10,000 and 100,000 nodes, and runs models of 3 GB
#   make server               build/bin/sprat-server, the inference server
#   make bench-server         loads that server with ResNet-50, and compares it with `sprat bench`
#   make bench-python         times calls from Python, beside ONNX Runtime and `sprat bench`
#   make bench-endurance      follows resident memory over 10,000 random shapes, a huge request and a trim
#   make lint                 formatters, linters and the type checker
#   make gpu-pack             build/sprat-gpu-check.tar.xz: the GPU check, for a machine that has a GPU
#   make gpu-check            packs the check and runs it here; with SIMULATED=1, on the simulated device

SHELL := bash
BUILD ?= build
PREFIX ?= $(HOME)/.local

# Outside the checkout, so that every clone shares it.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sprat
ENV := $(CACHE)/env
DEMO := $(CACHE)/demo
BENCH_ENV := $(CACHE)/benchmark-env
BENCH_PYTHON ?= $(BENCH_ENV)/bin/python
BENCH_MODELS ?= $(CACHE)/benchmark-models
RAY_ENV := $(CACHE)/ray-env
ARM := $(CACHE)/arm
# The wheel is for the user's own Python.
PYTHON := $(or $(shell command -v python3),$(ENV)/bin/python)
GPU_PACK := $(BUILD)/sprat-gpu-check.tar.xz
# The check times sprat beside PyTorch only if this Python has it.
GPU_PYTHON ?= python
FUZZERS ?= onnx compiled npy server
FUZZ_SECONDS ?= 1200
CONDA := $(firstword $(shell command -v micromamba mamba conda))

# The environment is not activated, because that would bring in conda's own compiler flags.
unexport CFLAGS CXXFLAGS CPPFLAGS
export PATH := $(ENV)/bin:$(PATH)
export CC := $(ENV)/bin/x86_64-conda-linux-gnu-gcc
export CXX := $(ENV)/bin/x86_64-conda-linux-gnu-g++
export LDFLAGS := -Wl,-rpath,$(ENV)/lib -Wl,-rpath-link,$(ENV)/lib -L$(ENV)/lib
export CMAKE_PREFIX_PATH := $(ENV)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
# With relative paths, a clone in another folder finds its objects in the cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

# Files that git tracks or would track.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
c_sources = $(call sources,'*.c' '*.h' '*.cpp' '*.hpp' '*.cuh')
simulated = $(if $(filter 1,$(SIMULATED)),--simulated)

.PHONY: python bench-python bench-single test-random-graphs test-arm bench-endurance
.PHONY: sanitize sanitize-address sanitize-thread fuzz
.PHONY: all everything install package test test-package test-models operators demo bench gpu-pack gpu-check lint format
.PHONY: wheel variables test-ray bench-libraries $(RAY_ENV)/bin/python
.PHONY: bench-quantizers bench-scale server bench-server environment $(BENCH_ENV)/bin/python

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) --target sprat_command

everything: $(BUILD)/build.ninja
	cmake --build $(BUILD)

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: all
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

# pip comes back for `all` and `variables`, as it does when it installs from source: see tools/package/wheel/backend.py.
wheel: all
	pip --python "$(PYTHON)" wheel --no-deps --wheel-dir $(BUILD) .

variables:
	@SPRAT_BUILD="$(abspath $(BUILD))" env --null

test: everything
	ctest --test-dir $(BUILD) --output-on-failure
	SPRAT=$(abspath $(BUILD))/bin/sprat pytest --ignore tests/package --ignore tests/ray

test-package: package wheel
	SPRAT=$(abspath $(BUILD))/bin/sprat WHEEL_PYTHON="$(PYTHON)" pytest tests/package

test-ray: python $(RAY_ENV)/bin/python
	PYTHONPATH=$(abspath $(BUILD))/python $(RAY_ENV)/bin/python -m pytest tests/ray

test-models: all $(BENCH_PYTHON)
	PYTHONPATH=tools $(BENCH_PYTHON) -m benchmark.check --sprat $(BUILD)/bin/sprat --models $(BENCH_MODELS) $(ARGS)

test-random-graphs: python $(BENCH_PYTHON)
	cmake --build $(BUILD) --target runtime_tests
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
	SPRAT_TEST_FOLDER="$$folder" SPRAT_TEST_GRAPHS=$(or $(GRAPHS),3000) $(BUILD)/bin/runtime_tests '[.export]' && \
	PYTHONPATH=tools:$(BUILD)/python $(BENCH_PYTHON) -m benchmark.random_graphs "$$folder"

test-arm: export SPRAT_ARM := $(ARM)
test-arm: export CMAKE_TOOLCHAIN_FILE := $(CURDIR)/cmake/arm/toolchain.cmake
test-arm: export LDFLAGS := -Wl,-rpath,$(ARM)/libraries/lib -Wl,-rpath-link,$(ARM)/libraries/lib
test-arm: environment $(ARM)/catch2
	@$(call conda_environment,$(ARM)/tools,cmake/arm/tools.yml)
	@export CONDA_SUBDIR=linux-aarch64 CONDA_OVERRIDE_GLIBC=2.39; \
	$(call conda_environment,$(ARM)/libraries,cmake/arm/libraries.yml)
	cmake -B $(BUILD)/arm -G Ninja -DSPRAT_CARRY=OFF -DSPRAT_CUDA=OFF -DSPRAT_PYTHON=OFF
	cmake --build $(BUILD)/arm --target backends_tests
	SPRAT_TEST_DEVICE=cpu ctest --test-dir $(BUILD)/arm --verbose -R backends

# The one library that comes from Debian.
$(ARM)/catch2:
	mkdir -p $(ARM) && rm -rf $@.part
	mmdebstrap --variant=extract --arch=arm64 --include=libcatch2-dev trixie $@.part && mv $@.part $@

sanitize: sanitize-address sanitize-thread

sanitize-address sanitize-thread: sanitize-%: $(BUILD)/%/build.ninja
	cmake --build $(BUILD)/$* --target sprat_tests
	ctest --test-dir $(BUILD)/$* --output-on-failure

# Each fuzzer keeps its corpus, and what it finds, in build/fuzz.
fuzz: everything $(BUILD)/address/build.ninja
	cmake --build $(BUILD)/address --target $(FUZZERS:%=%_fuzzer)
	set -e; for name in $(FUZZERS); do \
	  corpus=$(BUILD)/fuzz/$$name; \
	  [ -d $$corpus ] || python tests/fuzz/seeds.py $$name $$corpus $(BUILD)/bin; \
	  $(BUILD)/address/bin/$${name}_fuzzer $$corpus -artifact_prefix=$$corpus- -max_total_time=$(FUZZ_SECONDS) \
	    -max_len=16384 -entropic=0 -detect_leaks=0 -timeout=20 -malloc_limit_mb=256 -rss_limit_mb=4096; \
	done

operators: all
	python tools/operator_table.py $(BUILD)/bin/sprat

demo: all $(DEMO)/resnet50.onnx
	@$(BUILD)/bin/sprat run $(DEMO)/resnet50.onnx -i "$${IMAGE:-$(DEMO)/cat.png}" --crop 0.875 --imagenet \
	  --top 5 --softmax --labels $(DEMO)/labels.txt --time

bench: all $(BENCH_PYTHON)
	PYTHONPATH=tools $(BENCH_PYTHON) -m benchmark --sprat $(BUILD)/bin/sprat --models $(BENCH_MODELS) $(ARGS)

python: $(BUILD)/build.ninja
	cmake --build $(BUILD) --target sprat_command sprat_python

bench-python: python $(BENCH_PYTHON)
	PYTHONPATH=tools:$(BUILD)/python $(BENCH_PYTHON) -m benchmark.calls --sprat $(BUILD)/bin/sprat --models $(BENCH_MODELS) $(ARGS)

bench-single: python $(BENCH_PYTHON)
	PYTHONPATH=tools:$(BUILD)/python $(BENCH_PYTHON) -m benchmark.single $(ARGS)

bench-endurance: python $(BENCH_PYTHON)
	PYTHONPATH=tools:$(BUILD)/python $(BENCH_PYTHON) -m benchmark.endurance $(ARGS)

bench-libraries: python $(BENCH_PYTHON)
	PYTHONPATH=tools:$(BUILD)/python $(BENCH_PYTHON) -m benchmark.libraries --inputs $(BENCH_MODELS)/libraries $(ARGS)

bench-quantizers: all $(BENCH_PYTHON)
	PYTHONPATH=tools $(BENCH_PYTHON) -m benchmark.quantizers --sprat $(BUILD)/bin/sprat --models $(BENCH_MODELS)

bench-scale: all $(BENCH_PYTHON)
	PYTHONPATH=tools $(BENCH_PYTHON) -m benchmark.scale --sprat $(BUILD)/bin/sprat --folder $(BUILD) $(ARGS)

server: $(BUILD)/build.ninja
	cmake --build $(BUILD) --target sprat_command sprat_server

bench-server: server $(DEMO)/resnet50.onnx
	python examples/server/load_test.py $(BUILD)/bin/sprat $(DEMO)/resnet50.onnx --batch $(ARGS)

gpu-pack: everything
	PYTHONPATH=tools python -m gpu_check.pack $(BUILD) $(GPU_PACK) $(simulated)

gpu-check: gpu-pack
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
	python -m tarfile --filter data -e $(GPU_PACK) "$$folder" && \
	$(GPU_PYTHON) "$$folder/sprat-gpu-check" --results $(BUILD)/gpu-results $(simulated) $(ARGS)

# clang-tidy needs the headers that the build generates.
lint: all
	@clang-format --dry-run --Werror $(c_sources)
	ruff format --check
	ruff check
	mypy
	python tools/lint/tidy.py $(BUILD) $(CACHE)/clang-tidy

format: environment
	@clang-format -i $(c_sources)
	ruff format

$(BUILD)/build.ninja: | environment
	cmake -B $(BUILD) -G Ninja

$(BUILD)/address/build.ninja $(BUILD)/thread/build.ninja: $(BUILD)/%/build.ninja: | environment
	CC=clang-22 CXX=clang++-22 cmake -B $(BUILD)/$* -G Ninja -DSPRAT_SANITIZE=$* -DSPRAT_CUDA=OFF -DSPRAT_PYTHON=OFF

$(DEMO)/resnet50.onnx: | environment
	python examples/demo/prepare.py $(DEMO)

# Each environment keeps a copy of the list that it was made from, and is updated when the list differs.
# $(call conda_environment,FOLDER,LIST)
conda_environment = cmp -s $(2) $(1)/environment.yml && exit; \
  if [ -z "$(CONDA)" ]; then \
    echo 'sprat needs micromamba, mamba or conda. Install the first with: "$${SHELL}" <(curl -L micro.mamba.pm/install.sh)' >&2; \
    exit 1; \
  fi; \
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    $(CONDA) env $(if $(wildcard $(1)/conda-meta),update,create) --prefix $(1) --file $(2) && \
  cp $(2) $(1)/environment.yml

environment:
	@$(call conda_environment,$(ENV),environment.yml)

# $(call virtual_environment,FOLDER,REQUIREMENTS,OPTIONS)
virtual_environment = cmp -s $(2) $(1)/requirements.txt || \
  { python -m venv $(3) $(1) && $(1)/bin/python -m pip install -r $(2) && cp $(2) $(1)/requirements.txt; }

$(BENCH_ENV)/bin/python: environment
	@$(call virtual_environment,$(BENCH_ENV),tools/benchmark/requirements.txt)

$(RAY_ENV)/bin/python: environment
	@$(call virtual_environment,$(RAY_ENV),examples/ray/requirements.txt,--system-site-packages)
