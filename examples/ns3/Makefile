# `make` builds build/uplink-cell against Debian's libns3-dev and libgrpc++-dev. For an ns-3 that you built yourself,
# give its build folder: `make NS3_BUILD=~/ns-3/build`.
include ../cpp/client.mk
.DEFAULT_GOAL := build/uplink-cell

# Debian's pkg-config files for ns-3 are malformed, so the modules are named here.
NS3_MODULES := lte spectrum applications internet propagation mobility network core
ifdef NS3_BUILD
NS3_CXXFLAGS := -isystem $(NS3_BUILD)/include
# Its libraries carry the version and the build profile, as in libns3.48-lte-default.so.
NS3_LIB = $(firstword $(wildcard $(foreach tail,$1 $1-default $1-optimized $1-debug,$(NS3_BUILD)/lib/libns3*-$(tail).so)))
NS3_LDLIBS := $(foreach module,$(NS3_MODULES),$(call NS3_LIB,$(module))) -Wl,-rpath,$(NS3_BUILD)/lib
else
NS3_LDLIBS := $(addprefix -lns3-,$(NS3_MODULES))
endif
OBJECTS := $(addprefix build/,uplink_cell.o hetric_scheduler.o uplink_state.o pedestrian_fading.o)

build/uplink-cell: $(OBJECTS) $(CLIENT_LIB)
	$(CXX) $(LDFLAGS) $^ $(NS3_LDLIBS) $(CLIENT_LDLIBS) -o $@

# ns-3's headers need C++23 from 3.46 on.
build/%.o: %.cc $(wildcard *.h $(CLIENT_DIR)/*.h) $(CLIENT_STUBS)
	mkdir -p build
	$(CXX) $(CLIENT_CXXFLAGS) -std=c++23 $(NS3_CXXFLAGS) $(CXXFLAGS) -c $< -o $@

.PHONY: clean
clean:
	rm -rf build
