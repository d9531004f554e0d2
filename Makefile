# Each target installs what it needs into .deps. docs/building.md has the details.
#
#   CUDA=0|1|12|13   decides the kind of build; by default, whether there are GPUs
#   TORCH=VERSION    the PyTorch wheel that `make gpu-package` is for
#   DATA=PATH        your images, for `make run`
#   ROWS=A,B WIDE=1  which benchmarks, and whether at more sizes
#   ONLY=PATTERN     the sources that `make lint` passes to clang-tidy
#   FUZZ_SECONDS=N   how long `make fuzz` spends on each parser
#   PREFIX=DIR       where `make install` puts SHAPE
#   JOBS=N           compilers at once; each needs about 1.5 GB

BUILD ?= build
JOBS ?= $(shell cores=$$(nproc); echo $$((cores < 8 ? cores : 8)))
TORCH ?= 2.11.0
FLAVOUR := $(shell scripts/flavour.sh $(CUDA))
ifeq ($(FLAVOUR),)
$(error CUDA must be 0, 1, 12 or 13)
endif

export CCACHE_BASEDIR := $(CURDIR)
export DATA RUN PREFIX
TOOLS := $(CURDIR)/.deps/tools
WITH_TOOLS := PATH="$(TOOLS)/bin:$$PATH"
LOGIN_TOOLS := $(CURDIR)/.deps/login
WITH_LOGIN_TOOLS := PATH="$(LOGIN_TOOLS)/bin:$$PATH"
LINT_TOOLS := $(CURDIR)/.deps/lint
LINT_WHEELS := $(CURDIR)/.deps/python-lint
# $(call compile,BUILD_DIR) TARGETS...
compile = $(WITH_TOOLS) cmake --build "$(1)" --parallel $(JOBS) --target
COMPILE := $(call compile,$(BUILD))

# $(call wheels_of,FLAVOUR): builds with the same PyTorch share one copy, and so the compiler cache.
wheels_of = $(CURDIR)/.deps/torch-$(shell sed -n 's/^torch==//p' deps/$(1).txt)
WHEELS := $(call wheels_of,$(FLAVOUR))
PEER_WHEELS := $(call wheels_of,parity)
PEER_PYTHON := $(PEER_WHEELS)/bin/python
PACKAGE_TORCH := $(firstword $(subst +, ,$(TORCH)))
PACKAGE_WHEELS := $(CURDIR)/.deps/torch-$(PACKAGE_TORCH)
PACKAGE_BUILD := $(BUILD)/gpu-package
BENCH_OPTIONS := $(if $(ROWS),--rows "$(ROWS)") $(if $(WIDE),--wide)

.PHONY: build login run install package gpu-package test test-cluster test-gpu-package lint sanitize fuzz parity \
  drivers bench regret thrift tools build-sanitize configure configure-gpu-package peers clean

build: configure
	@$(COMPILE) shape shape_mpi
	@echo "Built for $(FLAVOUR). To use it: source $(BUILD)/env.sh"

login:
	@scripts/environment.sh "$(LOGIN_TOOLS)" deps/common.txt
	@$(WITH_LOGIN_TOOLS) scripts/configure.sh "$(BUILD)/login" "$(LOGIN_TOOLS)" login
	@$(WITH_LOGIN_TOOLS) cmake --build "$(BUILD)/login" --parallel $(JOBS) --target shape
	@echo "Built $(BUILD)/login/bin/shape"

run: build
	@. "$(abspath $(BUILD))/env.sh" && scripts/quick-run.sh

install: build
	@scripts/install.sh "$(BUILD)" "$(TOOLS)" "$(WHEELS)" $(FLAVOUR) "$$PREFIX"

package: build
	@scripts/package.sh "$(BUILD)" "$(TOOLS)" "$(WHEELS)" $(FLAVOUR)

gpu-package: configure-gpu-package
	@$(call compile,$(PACKAGE_BUILD)) gpu_package
	@scripts/gpu-package.sh "$(PACKAGE_BUILD)" "$(TOOLS)" "$(PACKAGE_WHEELS)" "$(BUILD)/shape-gpu.tar.xz"

test-gpu-package: gpu-package
	@scripts/test-gpu-package.sh "$(BUILD)/shape-gpu.tar.xz" "$(TOOLS)" "$(PACKAGE_WHEELS)"

test: configure
	@$(COMPILE) all
	@$(WITH_TOOLS) ctest --test-dir "$(BUILD)" --output-on-failure --parallel 2

test-cluster: configure
	@$(COMPILE) test_cluster
	@scripts/test-cluster.sh "$(BUILD)/tests/test_cluster"

lint: configure
	@scripts/environment.sh "$(LINT_TOOLS)" deps/lint.txt
	@scripts/install-wheels.sh "$(TOOLS)" "$(LINT_WHEELS)" --requirement deps/python-lint.txt
	@PATH="$(LINT_WHEELS)/bin:$(LINT_TOOLS)/bin:$$PATH" scripts/lint.sh "$(BUILD)" "$(TOOLS)" $(JOBS) '$(ONLY)'

build-sanitize: tools
	@$(WITH_TOOLS) scripts/configure.sh "$(BUILD)/sanitize" "$(TOOLS)" sanitize
	@$(call compile,$(BUILD)/sanitize) test_suites

sanitize: build-sanitize
	@$(WITH_TOOLS) UBSAN_OPTIONS=print_stacktrace=1 \
	  ctest --test-dir "$(BUILD)/sanitize" --output-on-failure --parallel $(JOBS)

fuzz:
	@JOBS=$(JOBS) scripts/fuzz.sh $(FUZZ_SECONDS)

parity: build peers
	@$(COMPILE) probes
	SHAPE_BUILD="$(abspath $(BUILD))" "$(PEER_PYTHON)" -m pytest -q tests/parity

drivers: configure
	@$(COMPILE) drivers

bench: build drivers peers
	@$(COMPILE) probes
	"$(PEER_PYTHON)" bench/run.py "$(BUILD)" --device $(if $(filter cpu,$(FLAVOUR)),cpu,cuda) $(BENCH_OPTIONS)

regret: configure peers
	@$(COMPILE) regret_driver
	SHAPE_BUILD="$(abspath $(BUILD))" "$(PEER_PYTHON)" bench/regret.py

thrift: configure peers
	@$(COMPILE) thrift_driver
	SHAPE_BUILD="$(abspath $(BUILD))" "$(PEER_PYTHON)" bench/thrift.py

tools:
	@scripts/environment.sh "$(TOOLS)" deps/common.txt deps/compute.txt

configure: tools
	@scripts/install-wheels.sh "$(TOOLS)" "$(WHEELS)" $(if $(filter cpu,$(FLAVOUR)),--no-deps) \
	  --requirement deps/$(FLAVOUR).txt
	@$(WITH_TOOLS) scripts/configure.sh "$(BUILD)" "$(TOOLS)" $(FLAVOUR) "$(WHEELS)"

configure-gpu-package: tools
	@scripts/install-wheels.sh "$(TOOLS)" "$(PACKAGE_WHEELS)" torch==$(PACKAGE_TORCH)
	@$(WITH_TOOLS) scripts/configure.sh "$(PACKAGE_BUILD)" "$(TOOLS)" cuda "$(PACKAGE_WHEELS)"

peers: tools
	@scripts/install-wheels.sh "$(TOOLS)" "$(PEER_WHEELS)" --requirement deps/parity.txt

clean:
	rm -rf "$(BUILD)"
