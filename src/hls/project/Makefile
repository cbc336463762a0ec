# For Vitis 2023.1. `sim` and `plugin` need only g++; `run` needs XRT; the others need Vitis.
include design.mk

CXXFLAGS ?= -O2
XILINX_XRT ?= /usr

HOST := design.cpp host/tensors.cpp host/files.cpp
LIBRARY := $(wildcard library/*.h)
SIMULATOR := build/kernels.o build/simulator.o $(addprefix build/,$(notdir $(HOST:.cpp=.o)))
# Hardware wraps integers around, and rounds each float product by itself.
SIMULATE = $(CXX) $(CXXFLAGS) -std=c++17 -fwrapv -ffp-contract=off -fPIC -fvisibility=hidden \
	-I. -Isimulator/vitis

.PHONY: plugin host sw_emu hw_emu hw clean
.DELETE_ON_ERROR:
vpath %.cpp host simulator

sim: $(SIMULATOR) build/main.o
	$(CXX) $^ -o $@

plugin: plugin.so
plugin.so: $(SIMULATOR) build/plugin.o
	$(CXX) -shared $^ -o $@

build/%.o: %.cpp $(wildcard host/*.h simulator/*.h simulator/vitis/*.h)
	@mkdir -p build
	$(SIMULATE) -c $< -o $@
build/kernels.o: $(LIBRARY) $(wildcard kernels/*)
build/simulator.o: link.cfg

host: run
run: host/xrt_main.cpp $(HOST) $(wildcard host/*.h)
	$(CXX) $(CXXFLAGS) -std=c++17 -I$(XILINX_XRT)/include -I$(XILINX_XRT)/include/xrt \
		$(filter %.cpp,$^) -L$(XILINX_XRT)/lib -lxrt_coreutil -pthread -o $@

define TARGET
$1: build/$1/design.xclbin run $(if $(filter hw,$1),,emconfig.json)

build/$1/%.xo: kernels/%.cpp $(LIBRARY) design.mk
	@mkdir -p build/$1
	v++ --compile --target $1 --platform $(PLATFORM) --kernel $$* -I$(CURDIR) \
		--temp_dir build/$1/$$* -o $$@ $$<

build/$1/design.xclbin: $(KERNELS:%=build/$1/%.xo) link.cfg
	v++ --link --target $1 --platform $(PLATFORM) --config link.cfg \
		--temp_dir build/$1/link -o $$@ $$(filter %.xo,$$^)
endef
$(foreach target,sw_emu hw_emu hw,$(eval $(call TARGET,$(target))))

emconfig.json:
	emconfigutil --platform $(PLATFORM) --od .

clean:
	$(RM) -r build sim plugin.so run emconfig.json
