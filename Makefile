# A front for CMake. docs/development.md describes the targets.
# `all`, `python` and `install` only name the packages that are missing. The others install them.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
RACE_FLAGS ?=
WRITE_FLAGS ?=
GROWTH_FLAGS ?=
REMOTE_FLAGS ?=
SPARK_FLAGS ?= --short
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst fuzz/fuzz_%.c,%,$(wildcard fuzz/fuzz_*.c))
PROCESSORS ?= x86_64 aarch64
DIST ?= dist
HUDIC_CACHE ?= $(HOME)/.cache/hudic
DUCKDB_VERSION ?= 2.0.1
DUCKDB_HEADERS ?= build/duckdb/include/$(DUCKDB_VERSION)

# The packages are installed without bytecode. Unless the first import may keep it, each process compiles them again.
unexport PYTHONDONTWRITEBYTECODE

BIN := build/venv/bin
PYTEST := $(BIN)/python -m pytest -q -n $(JOBS)
CTEST := ctest -j $(JOBS) --output-on-failure --no-tests=error --timeout 600
LIGHTLY_OPTIMISED := -DCMAKE_BUILD_TYPE=Debug '-DCMAKE_C_FLAGS_DEBUG=-O1 -g1'
SANITIZED := -DHUDIC_TESTS=ON $(LIGHTLY_OPTIMISED)
MEMORY_SANITIZERS := address,undefined
# Older sanitizers crash at random under the address layouts of newer kernels.
FIXED_LAYOUT = $(shell setarch -R true 2>/dev/null && echo setarch -R)
# What tests/compatibility keeps of a release is never changed, not even by a formatter.
C_FILES = $(shell find $(wildcard cli duckdb examples fuzz include python src tests) -name '*.[ch]' \
	-not -path 'tests/compatibility/*')
BENCH_TABLES := typical hot_keys old_layout wide_partial many_files log_heavy
CROSS := build/cross
ZIG_VERSION := 0.17.1
CONFORM := $(BIN)/python -B tests/support/conform.py
# What a build for another platform must pass besides the corpus: its writes, and its use of the system.
PLATFORM_TESTS := tests/cli/test_write_commands.py
WITH_DUCKDB = -DHUDIC_DUCKDB_HEADERS=$(abspath $(DUCKDB_HEADERS)) -DHUDIC_DUCKDB_VERSION=$(DUCKDB_VERSION)

# $(call configure,FOLDER,FLAGS)
configure = cmake -S . -B $(1) $(if $(wildcard $(1)/CMakeCache.txt),,-G Ninja) \
	--log-level=WARNING $(2) $(CMAKE_FLAGS) >/dev/null

# $(call cross_build,PLATFORM,FLAGS) builds in build/PLATFORM, unoptimised to be quick.
cross_build = $(call configure,build/$(1),-DCMAKE_TOOLCHAIN_FILE=cmake/cross/$(1).cmake -DCMAKE_BUILD_TYPE=Debug \
	-DCMAKE_C_FLAGS_DEBUG=-O0 $(2)) && cmake --build build/$(1) -j $(JOBS)

# $(call install_requirements,VENV,FILE)
install_requirements = scripts/install-packages python && python3 -m venv $(1) && \
	$(1)/bin/pip install --quiet --no-compile --disable-pip-version-check -r $(2) && touch $(1)/installed

.PHONY: all deps build-deps python duckdb wheel demo test test-c test-threads test-python test-clang test-spark \
	test-platforms test-aarch64 test-musl test-macos record-interface fuzz coverage lint-deps lint format bench install clean
.NOTPARALLEL:

all:
	@missing=; for tool in $(firstword $(CC)) cmake ninja; do command -v $$tool >/dev/null || missing="$$missing $$tool"; done; \
		[ -z "$$missing" ] || { echo "hudic needs:$$missing. On Debian or Ubuntu, run 'make deps'." >&2; exit 1; }
	@$(call configure,build)
	@cmake --build build -j $(JOBS)

deps: build-deps
	@scripts/install-packages python

build-deps:
	@scripts/install-packages build optional

python: all
	@$(call configure,build,-DHUDIC_PYTHON=ON)
	@cmake --build build -j $(JOBS)

duckdb: all $(DUCKDB_HEADERS)/duckdb_v2.h
	@$(call configure,build,$(WITH_DUCKDB))
	@cmake --build build -j $(JOBS)

wheel: build-deps build/venv/installed $(CROSS)/glibc/fetched $(PROCESSORS:%=$(CROSS)/%/fetched)
	@scripts/install-packages python $(filter aarch64,$(PROCESSORS))
	for processor in $(PROCESSORS); do \
		PATH="$(CURDIR)/$(BIN):$$PATH" scripts/make-wheel $$processor $(DIST) || exit; \
	done

demo: build-deps all
	@rm -rf build/demo && mkdir build/demo
	build/hudic scan examples/trips --no-meta --as-of 20261225093918653 -o build/demo/requests.parquet
	build/hudic scan examples/trips --no-meta --where "status != 'requested'" -o build/demo/updates.parquet
	build/hudic write build/demo/trips build/demo/requests.parquet --key id --order-by ts --partition-by city
	build/hudic write build/demo/trips build/demo/updates.parquet
	build/hudic delete build/demo/trips --where "id = 't5'"
	build/hudic scan build/demo/trips --no-meta --format table
	build/hudic compact build/demo/trips
	build/hudic timeline build/demo/trips

test: test-python test-c test-threads

test-python: deps python duckdb build/venv/installed
	@scripts/install-packages test
	$(PYTEST) $(PYTEST_FLAGS)

test-c: build/venv/installed
	@scripts/install-packages build optional test
	@$(call configure,build/asan,$(SANITIZED) -DHUDIC_SANITIZE=$(MEMORY_SANITIZERS))
	@cmake --build build/asan -j $(JOBS)
	cd build/asan && $(FIXED_LAYOUT) $(CTEST)
	HUDIC=build/asan/hudic $(FIXED_LAYOUT) $(PYTEST) tests/conformance/test_corpus.py -k 'not record_batch'

test-threads:
	@scripts/install-packages build optional test
	@$(call configure,build/tsan,$(SANITIZED) -DHUDIC_SANITIZE=thread)
	@cmake --build build/tsan -j $(JOBS) --target thread_tests
	cd build/tsan && $(FIXED_LAYOUT) $(CTEST) -R threads

# Unoptimised, to be quick: clang finds its warnings before it optimises.
test-clang: build/venv/installed
	@scripts/install-packages build optional python fuzz
	@CC=clang $(call configure,build/clang,-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O0 -DHUDIC_PYTHON=ON \
		-DHUDIC_VECTORS=OFF)
	@cmake --build build/clang -j $(JOBS)
	HUDIC=build/clang/hudic $(PYTEST) -o pythonpath='tests tests/support build/clang/python' -k 'not record_batch' \
		$(patsubst %,tests/*/test_%.py,compatibility corpus parquet avro_logs filters output text_safety)

test-platforms: test-aarch64 test-musl test-macos

test-aarch64: build/venv/installed $(CROSS)/aarch64/fetched
	@scripts/install-packages build aarch64 platforms
	@$(call cross_build,aarch64)
	@printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu "$${0%%/*}/hudic" "$$@"\n' >build/aarch64/emulated
	@chmod +x build/aarch64/emulated
	$(CONFORM) --hudic build/aarch64/emulated --groups core,rules,query
	HUDIC=build/aarch64/emulated $(PYTEST) $(PLATFORM_TESTS)

test-musl: build/venv/installed $(CROSS)/x86_64/fetched
	@scripts/install-packages build platforms
	@$(call cross_build,musl)
	$(CONFORM) --hudic build/musl/hudic
	HUDIC=build/musl/hudic $(PYTEST) $(PLATFORM_TESTS)

test-macos: $(CROSS)/arm64/fetched $(CROSS)/zig/cc $(DUCKDB_HEADERS)/duckdb_v2.h
	@scripts/install-packages build
	@$(call cross_build,macos,-DHUDIC_PYTHON=ON $(WITH_DUCKDB))

test-spark: export HUDIC_CACHE := $(HUDIC_CACHE)
test-spark: build-deps all build/spark-venv/installed
	@scripts/install-packages spark
	build/spark-venv/bin/python -B tools/spark/interop.py $(SPARK_FLAGS)

record-interface: deps python build/venv/installed
	@PYTHONPATH=tests:tests/support:build/python $(BIN)/python -B -m compatibility.interface

fuzz: build-deps all build/venv/installed
	@scripts/install-packages fuzz
	@CC=clang $(call configure,build/fuzz,$(LIGHTLY_OPTIMISED) -DHUDIC_FUZZ=ON \
		-DHUDIC_SANITIZE=$(MEMORY_SANITIZERS))
	@cmake --build build/fuzz -j $(JOBS) --target $(addprefix fuzz_,$(FUZZ_TARGETS))
	$(BIN)/python -B fuzz/seeds.py build/libhudic.so build/fuzz/seeds
	@echo $(FUZZ_TARGETS) | xargs -n 1 -P $(JOBS) $(FIXED_LAYOUT) fuzz/run build/fuzz $(FUZZ_SECONDS)

# The tests that are left out build programs of their own against the library.
coverage: build/venv/installed
	@scripts/install-packages build optional test python
	@CC=gcc $(call configure,build/coverage,-DHUDIC_TESTS=ON -DHUDIC_PYTHON=ON -DCMAKE_BUILD_TYPE=Debug \
		'-DCMAKE_C_FLAGS=--coverage -fprofile-update=atomic')
	@cmake --build build/coverage -j $(JOBS)
	@find build/coverage -name '*.gcda' -delete
	cd build/coverage && $(CTEST)
	HUDIC=build/coverage/hudic $(PYTEST) -o 'pythonpath=tests tests/support build/coverage/python' \
		--ignore-glob='*_install.py' --ignore=tests/test_docs.py --ignore=tests/duckdb_extension $(PYTEST_FLAGS)
	@scripts/sum-coverage build/coverage

lint-deps: build-deps build/venv/installed $(DUCKDB_HEADERS)/duckdb_v2.h
	@scripts/install-packages lint

lint: lint-deps
	$(BIN)/ruff check --quiet
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy python
	scripts/check-layers
	@clang-format --dry-run --Werror $(C_FILES)
	@$(call configure,build/lint,-DHUDIC_TESTS=ON -DHUDIC_PYTHON=ON -DCMAKE_BUILD_TYPE=Debug $(WITH_DUCKDB))
	@echo $(filter %.c,$(C_FILES)) | \
		xargs -n 1 -P $(JOBS) clang-tidy --quiet -p build/lint --extra-arg=-fno-caret-diagnostics

format: build/venv/installed
	@scripts/install-packages lint
	$(BIN)/ruff format --quiet
	@clang-format -i $(C_FILES)

bench: export HUDIC_CACHE := $(HUDIC_CACHE)
bench: deps python duckdb build/bench-venv/installed
	@scripts/install-packages spark bench cargo
	@PATH="$$PATH:$${CARGO_HOME:-$$HOME/.cargo}/bin" cargo build --release --manifest-path bench/hudi_core/Cargo.toml \
		--target-dir "$(HUDIC_CACHE)/hudi-core" || \
		echo "Going on without hudi-rs's crate. It needs protoc and Rust 1.94.1 or later, which rustup installs." >&2
	@for table in $(BENCH_TABLES); do \
		[ -e "$(HUDIC_CACHE)/bench/$$table/answers/snapshot.parquet" ] || \
		PATH="$(CURDIR)/build/bench-venv/bin:$$PATH" TZ=UTC SPARK_LOCAL_IP=127.0.0.1 \
			python bench/make_bench.py $$table || exit; \
	done
	build/bench-venv/bin/python bench/details.py
	PYTHONPATH=build/python build/bench-venv/bin/python bench/race_python.py
	status=0; build/bench-venv/bin/python bench/race.py $(RACE_FLAGS) || status=1; \
		build/bench-venv/bin/python bench/tpch.py || status=1; \
		build/bench-venv/bin/python -B bench/race_writes.py $(WRITE_FLAGS) || status=1; \
		build/bench-venv/bin/python bench/write_growth.py $(GROWTH_FLAGS) || status=1; \
		build/bench-venv/bin/python -B bench/limit_growth.py || status=1; \
		build/bench-venv/bin/python bench/remote.py $(REMOTE_FLAGS) && exit $$status

install: all
	cmake --install build --prefix "$(PREFIX)"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ! command -v ldconfig >/dev/null || ldconfig

clean:
	rm -rf build

$(DUCKDB_HEADERS)/duckdb_v2.h:
	@scripts/install-packages cargo
	duckdb/fetch-headers $(DUCKDB_VERSION) $(@D)

$(CROSS)/%/fetched: scripts/fetch-libraries
	@scripts/fetch-libraries $* $(@D)

$(CROSS)/arm64/fetched: $(CROSS)/aarch64/fetched scripts/make-macos-stubs
	@scripts/install-packages aarch64
	@scripts/make-macos-stubs $(<D) $(@D)

$(CROSS)/glibc/fetched:
	@command -v micromamba >/dev/null || { echo "hudic needs micromamba, to fetch glibc 2.28 from conda-forge." \
		"Without it, 'pip wheel .' builds a wheel for this machine." >&2; exit 1; }
	@echo "Fetching glibc 2.28 into $(@D)"
	@rm -rf $(@D)
	@micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge --no-deps \
		$(foreach system,linux-64 linux-aarch64,sysroot_$(system)=2.28 kernel-headers_$(system)=4.18)
	@touch $@

# Without its sanitizer and runtime library, zig has nothing of its own to compile.
$(CROSS)/zig/cc: | build/venv/installed
	@echo "Installing zig into $(@D)"
	@$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --upgrade --target $(@D) ziglang==$(ZIG_VERSION)
	@printf '#!/bin/sh\nexec "$${0%%/*}/ziglang/zig" ar "$$@"\n' >$(@D)/ar
	@printf '#!/bin/sh\nexec "$${0%%/*}/ziglang/zig" cc -target aarch64-macos -fno-sanitize=undefined -rtlib=none -g0 "$$@"\n' >$@
	@chmod +x $(@D)/ar $@

build/venv/installed: tests/requirements.txt
	@echo "Installing the Python packages of $< into $(@D)"
	@$(call install_requirements,$(@D),$<)

build/bench-venv/installed: bench/requirements.txt
	@echo "Installing the Python packages of $< into $(@D)"
	@$(call install_requirements,$(@D),$<)

build/spark-venv/installed: tools/spark/requirements.txt
	@echo "Installing the Python packages of $< into $(@D)"
	@$(call install_requirements,$(@D),$<)
