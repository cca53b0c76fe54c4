# `make` builds build/small-cells against Debian's libns3-dev (3.37) and libgrpc++-dev.
include ../cpp/client.mk
.DEFAULT_GOAL := build/small-cells

# Debian's pkg-config files for ns-3 are malformed, so the modules are named here.
NS3_MODULES := lte wifi spectrum applications propagation mobility network core
OBJECTS := $(addprefix build/,small_cells.o carrier.o wifi_network.o)

build/small-cells: $(OBJECTS) $(CLIENT_LIB)
	$(CXX) $(LDFLAGS) $^ $(addprefix -lns3-,$(NS3_MODULES)) $(CLIENT_LDLIBS) -o $@

build/%.o: %.cc $(wildcard *.h) $(CLIENT_STUBS)
	mkdir -p build
	$(CXX) $(CLIENT_CXXFLAGS) $(CXXFLAGS) -c $< -o $@

.PHONY: clean
clean:
	rm -rf build
