# Every target but gpu-check installs what it needs. CONTRIBUTING.md describes them.
BUILD ?= build
PYTHON ?= python3

VENV := .venv/bin
WITH_PACKAGE := PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/python
CONFIGURE := cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DRIDGELINE_EXAMPLES=ON
SANITIZED := $(BUILD)/sanitized
FUZZ_TARGETS ?= onnx bundle tensor_file run_config options http
KERNEL_TESTS ?= algebra cpu_attention cpu_functions cpu_kernels fixed_point integer_models
DIST ?= $(BUILD)/dist
GPU_FILES := $(BUILD)/gpu-files
ORT_FILES := $(abspath $(BUILD))/onnxruntime
INSTALL := sh scripts/install_packages.sh
CXX_FOLDERS := bench cli examples include python src tests
CXX_FILES = $(shell find $(CXX_FOLDERS) -name '*.cc' -o -name '*.cpp' -o -name '*.c' -o -name '*.h')
ADAPTER := $(wildcard python/ridgeline/torch/adapter/*.cc)
TORCH_HEADERS = $(wildcard .venv/lib/*/site-packages/torch/include)

LIBRARY_PACKAGES := libboost-dev libcli11-dev libfmt-dev libhwy-dev libminizip-dev libprotozero-dev \
	libsimdjson-dev libsodium-dev libxxhash-dev nlohmann-json3-dev zlib1g-dev
BUILD_PACKAGES := g++ ccache cmake ninja-build libxbyak-dev $(LIBRARY_PACKAGES)
DEMO_PACKAGES := $(BUILD_PACKAGES) dataset-fashion-mnist
DEVICE_PACKAGES := libclblast1 libdnnl-dev ocl-icd-libopencl1 oclgrind opencl-c-headers \
	pocl-opencl-icd
TEST_PACKAGES := $(DEMO_PACKAGES) $(DEVICE_PACKAGES) libgtest-dev python3-dev python3-venv
DATA_PACKAGES := fortunes lomiri-wallpapers-16.04 mate-backgrounds opencv-doc pocketsphinx-testdata \
	tuxpaint-stamps-default $(patsubst %,asterisk-core-sounds-%-wav,en es fr it ru)

fuzz_each = cd $(SANITIZED) && for target in $(FUZZ_TARGETS); do \
	RIDGELINE_FUZZ_TARGET=$$target ./fuzzer -timeout=60 $(1) corpus/$$target || exit; done

# The wheel's build then reuses the objects of the usual one.
export CMAKE_CXX_COMPILER_LAUNCHER := ccache

.NOTPARALLEL:
.PHONY: all demo test test-full test-sanitized test-aarch64 fuzz wheel bench bench-devices \
	bench-queues bench-pytorch bench-algebra fidelity gpu-files gpu-check lint format \
	corpus sanitized configure test-environment bench-environment vendor-headers real-data

all: configure
	cmake --build $(BUILD)

demo:
	@$(INSTALL) $(DEMO_PACKAGES)
	$(CONFIGURE)
	cmake --build $(BUILD) --target fashion_mnist
	$(BUILD)/examples/fashion_mnist examples/fashion_mnist/model.onnx \
		/usr/share/datasets/fashion-mnist

test: all
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	$(WITH_PACKAGE) -m pytest -q tests/python $(ARGS)

# TensorPlay and PyTorch cannot be in one process.
test-full: vendor-headers real-data all test-sanitized
	@$(INSTALL) dpkg-dev file pkg-config qemu-user
	$(WITH_PACKAGE) -m pytest -q tests/full $(ARGS)
	$(WITH_PACKAGE) -m pytest -q tests/tensorplay

test-sanitized: corpus
	ctest --test-dir $(SANITIZED) --output-on-failure --no-tests=error
	$(call fuzz_each,-runs=0)

test-aarch64: test-environment
	@$(INSTALL) g++-aarch64-linux-gnu mmdebstrap qemu-user
	PACKAGES="$(LIBRARY_PACKAGES)" scripts/test_aarch64.sh $(BUILD)/aarch64 \
		$(patsubst %,tests/python/test_%.py,$(KERNEL_TESTS)) -k 'not (opencl or device_tensors or command)' \
		tests/python/test_bundles.py::test_stored_bundles_give_the_same_results $(ARGS)

sanitized:
	@$(INSTALL) $(BUILD_PACKAGES) clang libclang-rt-dev libgtest-dev
	CXX=clang++ cmake -S . -B $(SANITIZED) -G Ninja --log-level=WARNING -DRIDGELINE_SANITIZE=ON \
		-DRIDGELINE_TESTS=ON $(patsubst %,-DRIDGELINE_%=OFF,CLI PYTHON EXAMPLES OPENCL CUDA ONEDNN ORT)
	cmake --build $(SANITIZED) --target ridgeline_tests fuzzer

corpus: sanitized all
	PYTHONPATH=$(abspath $(BUILD))/python:.:tests/python $(VENV)/python tests/fuzz/seeds.py $(SANITIZED)/corpus

fuzz: corpus
	$(call fuzz_each,-max_total_time=600 $(ARGS))

# With the libraries that it needs inside it.
wheel: test-environment
	$(RM) -r $(BUILD)/wheel
	CXX="$${CXX:-c++}" $(VENV)/pip wheel --disable-pip-version-check -q --no-deps -w $(BUILD)/wheel .
	PATH="$(abspath $(VENV)):$$PATH" auditwheel repair -w $(DIST) $(BUILD)/wheel/*.whl

bench: bench-environment real-data configure
	cmake --build $(BUILD) --target ridgeline_python
	$(WITH_PACKAGE) -m bench $(ARGS)

bench-devices: vendor-headers configure
	cmake --build $(BUILD) --target ridgeline_python
	$(WITH_PACKAGE) -m bench.devices $(ARGS)

bench-queues: vendor-headers configure
	@$(INSTALL) wrk
	cmake --build $(BUILD) --target ridgeline_python ridgeline_cli queue_client
	$(WITH_PACKAGE) -m bench.queues $(ARGS)

bench-pytorch: bench-environment configure
	cmake --build $(BUILD) --target ridgeline_python
	$(WITH_PACKAGE) -m bench.pytorch $(ARGS)

bench-algebra: bench-environment configure
	cmake --build $(BUILD) --target ridgeline_python
	$(WITH_PACKAGE) -m bench.algebra $(ARGS)

# The command, with the libraries that another machine may lack.
gpu-files: all
	mkdir -p $(GPU_FILES)
	cp $(BUILD)/ridgeline $$(ldd $(BUILD)/ridgeline | grep -oE '/\S+/lib(fmt|minizip|simdjson|sodium)\S+') \
		$(GPU_FILES)

gpu-check:
	$(PYTHON) -m bench.gpu $(GPU_FILES)/ridgeline $(ARGS)

fidelity: bench-environment real-data configure
	cmake --build $(BUILD) --target ridgeline_python
	$(WITH_PACKAGE) -m bench.fidelity $(ARGS)

# mypy needs the benchmark's packages, to check the calls to them.
lint: vendor-headers configure
	@$(INSTALL) clang-format clang-tidy
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/python scripts/check_layers.py
	$(VENV)/mypy
	@printf '%s\n' $(filter-out $(ADAPTER),$(filter %.cc,$(CXX_FILES))) | \
		xargs -t -n 1 -P "$$(nproc)" clang-tidy -p $(BUILD) --quiet
	clang-tidy --quiet $(filter %.cpp,$(CXX_FILES)) $(wildcard src/hls/project/library/*.h) -- -xc++ \
		-std=c++17 -Iinclude -Isrc/hls/project/simulator/vitis -I/usr/include/xrt \
		-Wno-pragma-once-outside-header
	clang-tidy --quiet --checks=-bugprone-suspicious-include $(firstword $(ADAPTER)) -- -std=c++20 \
		-DUSE_KINETO -Iinclude -isystem $(TORCH_HEADERS) -isystem $(TORCH_HEADERS)/kineto \
		$(addprefix -include ,$(wordlist 2,99,$(ADAPTER)))

format: test-environment
	@$(INSTALL) clang-format
	@clang-format -i $(CXX_FILES)
	$(VENV)/ruff check --select I --fix
	$(VENV)/ruff format

configure: test-environment
	$(CONFIGURE) -DRIDGELINE_CLI=ON -DRIDGELINE_PYTHON=ON -DRIDGELINE_TESTS=ON

test-environment:
	@$(INSTALL) $(TEST_PACKAGES)
	test -x $(VENV)/pip || $(PYTHON) -m venv .venv
	$(VENV)/pip install --disable-pip-version-check -q -r requirements/test.txt

bench-environment: test-environment
	$(VENV)/pip install --disable-pip-version-check -q -r requirements/bench.txt

# Where there is no CUDA toolkit, its headers come with PyTorch.
vendor-headers: bench-environment
	@$(INSTALL) libxrt-dev uuid-dev
	test -d $(ORT_FILES)/include || micromamba create -q -y -p $(ORT_FILES) \
		-c conda-forge --override-channels --no-deps 'onnxruntime-cpp=1.24.2=*cpu'
	$(CONFIGURE) -DCMAKE_INCLUDE_PATH="$(ORT_FILES)/include;$$(printf '%s;' \
		$(abspath .venv)/lib/*/site-packages/nvidia/cu*/include)"

real-data:
	@$(INSTALL) $(DATA_PACKAGES)
