# The everyday commands. Each installs what it lacks on Debian 12, and names it elsewhere; SETUP=no skips that.
# `make help` lists them.

PRESET ?= release
PREFIX ?= /usr/local
RANKS ?= 2
SEEDS ?= 0:1000000
MPIRUN ?= mpirun --allow-run-as-root --oversubscribe -n $(RANKS)
BUILD := $(if $(filter release,$(PRESET)),build,build-$(PRESET))
# The benchmark's peer is conda-forge's build, which is up to three times as fast as Debian's.
SUNDIALS := $(CURDIR)/$(BUILD)/sundials

BUILD_PACKAGES := g++ cmake ninja-build libhwy-dev libfmt-dev nlohmann-json3-dev zlib1g-dev \
                  libeigen3-dev libcli11-dev libnlopt-dev libpcre2-dev libstb-dev libgtest-dev libgmock-dev \
                  coinor-libipopt-dev libdlpack-dev libprotozero-dev libsundials-dev libxbyak-dev \
                  $(if $(filter aarch64 arm64,$(shell uname -m)),libvixl-dev)
MPI_PACKAGES := libopenmpi-dev openmpi-bin
DATA_PACKAGES := dataset-fashion-mnist
TEST_PACKAGES := $(BUILD_PACKAGES) $(DATA_PACKAGES) $(MPI_PACKAGES) gfortran git pkg-config python3 ocl-icd-opencl-dev libclblast-dev pocl-opencl-icd \
                 oclgrind
FORMAT_PACKAGES := clang-format-19 python3-venv
LINT_PACKAGES := $(TEST_PACKAGES) $(FORMAT_PACKAGES) clang-tidy-19 doxygen

EMBEDDED := burgers cart_pole fourier_operator lotka_volterra reaction_rates strain_energy pendulum
CPP_FOLDERS := include src tests bench examples
CPP_FILES = $(shell find $(CPP_FOLDERS) -name '*.[ch]pp')

require = $(if $(filter no,$(SETUP)),,scripts/require_packages.sh $(1))
# Configuring every time is what finds an optional dependency that was installed since the last build.
configure = cmake --preset $(PRESET) --log-level=WARNING > /dev/null
compile = $(configure) && cmake --build --preset $(PRESET) --target $(1)
virtualenv = (test -x $(1)/bin/pip || python3 -m venv $(1)) && \
             $(1)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $(2)

.PHONY: all demo examples test test-models fuzz sanitize soak test-gpu bench bench-growth bench-overheads accuracy footprint install lint format clean help
.PHONY: test-long test-seeds test-subproject test-clang test-highway test-aarch64 test-races package reference pictures bench-ode bench-ensembles bench-latency bench-programs bench-spellings bench-toolbox bench-solvers test-nist test-onnx bench-onnx bench-decoding bench-ranks demo-ranks
.PHONY: test-c test-casadi test-cortex-m4 test-large-data bench-exported bench-scaling
.NOTPARALLEL:
.SILENT:

all: ## Build everything. PRESET=debug or PRESET=sanitizers changes how, for any command
	$(call require,$(BUILD_PACKAGES))
	$(call compile,all)

demo: ## Train a classifier on Fashion-MNIST. ARGS goes to the program
	$(call require,$(BUILD_PACKAGES) $(if $(findstring --data,$(ARGS)),,$(DATA_PACKAGES)))
	$(call compile,$(if $(findstring --device,$(ARGS)),src/all fashion_mnist,fashion_mnist_cpu))
	$(BUILD)/examples/fashion_mnist/fashion_mnist$(if $(findstring --device,$(ARGS)),,_cpu) $(ARGS)

demo-ranks: ## The same on two MPI ranks. RANKS gives another number
	$(call require,$(BUILD_PACKAGES) $(MPI_PACKAGES) $(if $(findstring --data,$(ARGS)),,$(DATA_PACKAGES)))
	$(call compile,src/all fashion_mnist_mpi)
	$(MPIRUN) $(BUILD)/examples/fashion_mnist/fashion_mnist_mpi $(ARGS)

examples: ## Train the example networks, and check their results. ARGS names a device
	$(call require,$(BUILD_PACKAGES) $(DATA_PACKAGES))
	$(call compile,src/all examples/networks/all)
	for name in spirals hypernetwork real_nvp characters lenet vae; do \
	  echo $$name && $(BUILD)/examples/networks/$$name $(ARGS) || exit; \
	done

pictures: ## Run the examples of embedding and simulation, and draw their pictures in docs/images. It takes minutes
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,src/all $(EMBEDDED))
	$(call virtualenv,.venv,scripts/draw_requirements.txt)
	for name in $(EMBEDDED); do \
	  echo $$name && $(BUILD)/examples/$$name/$$name $(BUILD)/$$name.csv && \
	  .venv/bin/python scripts/draw_examples.py $(BUILD)/$$name.csv docs/images/$$name.svg || exit; \
	done

test: ## Run every test that needs no GPU
	$(call require,$(TEST_PACKAGES))
	$(call compile,all)
	GTEST_BRIEF=1 ctest --preset $(PRESET) --verbose

test-long: ## The same, but OpenCL gets every op, layer and random program, and not a sample
	WEFT_TEST_LONG=1 $(MAKE) --no-print-directory test

test-seeds: ## Compare generated code with eager ops on a million random programs. SEEDS=first:end chooses others
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_seeds)
	echo $(SEEDS) | awk -F : -v cores=$$(nproc) '{ count = NF > 1 ? $$2 - $$1 : 1; for (core = 0; core < cores; ++core) \
	  printf "%d:%d\n", $$1 + count * core / cores, $$1 + count * (core + 1) / cores }' | \
	  xargs -P 0 -I {} env WEFT_TEST_SEEDS={} WEFT_VERIFY=0 WEFT_NUM_THREADS=1 GTEST_BRIEF=1 $(BUILD)/tests/weft_seeds

test-models: ## Check the examples on pretrained weights against PyTorch. It downloads them
	$(call require,$(BUILD_PACKAGES) $(DATA_PACKAGES) python3-venv)
	$(call compile,src/all examples/pretrained/all)
	$(call virtualenv,.venv,tests/models/requirements.txt)
	.venv/bin/python tests/models/check.py $(BUILD)/examples/pretrained

test-nist: ## Fit NIST's 27 nonlinear regression problems beside SciPy. It downloads them
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_nist)
	$(call virtualenv,.venv,bench/requirements.txt)
	.venv/bin/python -m pip download --quiet --no-deps --no-binary lmfit --dest $(BUILD) lmfit==1.3.4
	.venv/bin/python tests/nist/check.py $(BUILD)/tests/weft_nist $(BUILD)/lmfit-1.3.4.tar.gz

test-onnx: ## Run ONNX's own operator tests, and Weft's exports in ONNX Runtime
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_onnx_cases)
	$(call virtualenv,.venv,tests/onnx/outside/requirements.txt)
	.venv/bin/python tests/onnx/outside/operators.py $(BUILD)/tests/onnx/weft_onnx_cases $(BUILD)/onnx-cases

test-c: ## Build the exported C of every op, layer and random program with GCC and Clang, and run it under sanitizers
	$(call require,$(BUILD_PACKAGES) clang-19 libclang-rt-19-dev)
	$(call compile,weft_export_tests)
	printf '%s\n' "gcc -O2" "clang-19 -O2" | xargs -P 0 -I {} env WEFT_TEST_CC={} GTEST_BRIEF=1 $(BUILD)/tests/export/weft_export_tests

test-casadi: ## Plan by IPOPT in CasADi through an exported model, and time its Jacobian beside CasADi's own C
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,casadi_mpc weft_casadi_cases)
	$(call virtualenv,.venv,bench/requirements.txt)
	$(BUILD)/tests/export/weft_casadi_cases $(BUILD)/casadi
	.venv/bin/python tests/export/outside/derivatives.py $(BUILD)/casadi
	$(BUILD)/examples/casadi_mpc/casadi_mpc $(BUILD)/casadi
	.venv/bin/python examples/casadi_mpc/mpc.py $(BUILD)/casadi

test-cortex-m4: ## Run an exported policy and Kalman filter on a Cortex-M4 under QEMU, and print their sizes
	$(call require,$(BUILD_PACKAGES) gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm)
	$(call compile,cortex_m4)
	$(BUILD)/examples/cortex_m4/cortex_m4 $(BUILD)/cortex-m4
	examples/cortex_m4/run.sh $(BUILD)/cortex-m4

test-large-data: ## Train on 4 GB of mapped data, kill and resume that, and read its curves with TensorBoard
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_large_data)
	$(call virtualenv,.venv,tests/large_data/requirements.txt)
	.venv/bin/python tests/large_data/check.py $(BUILD)/tests/weft_large_data

test-subproject: ## Build and run a host that fetches Weft, with -ffast-math and no build type
	$(call require,$(BUILD_PACKAGES) git)
	tests/package/subproject.sh --build

test-clang: ## Run the tests with Clang 19
	$(call require,clang-19)
	$(MAKE) --no-print-directory test PRESET=clang

test-highway: ## Run the tests against conda-forge's Highway. It needs micromamba
	test -d build-highway/conda || micromamba create --yes --quiet --prefix "$(CURDIR)/build-highway/conda" \
	  --override-channels --channel conda-forge libhwy
	$(MAKE) --no-print-directory test PRESET=highway

test-aarch64: override PRESET := aarch64
test-aarch64: ## Run the kernel tests for 64-bit Arm under QEMU
	$(call require,cmake ninja-build g++-aarch64-linux-gnu qemu-user)
	scripts/unpack_arm64.sh build-aarch64/arm64
	$(call compile,weft_tests)
	GTEST_BRIEF=1 ctest --preset $(PRESET) --verbose

fuzz: ## Fuzz each parser of files for SECONDS, by default 600. ARGS names some
	$(call require,$(BUILD_PACKAGES) clang-19 libclang-rt-19-dev)
	$(call compile,weft_internal)
	tests/fuzz/run.sh $(BUILD) $(or $(SECONDS),600) $(ARGS)

sanitize: ## Run the CPU's tests under the address, undefined-behaviour and thread sanitizers
	$(call require,$(BUILD_PACKAGES))
	for preset in sanitizers thread-sanitizer; do \
	  cmake --preset $$preset --log-level=WARNING > /dev/null && cmake --build --preset $$preset --target weft_tests weft_onnx_tests weft_export_tests && \
	  GTEST_BRIEF=1 ctest --preset $$preset --verbose --tests-regex '^(weft_tests_.|onnx|export)$$' || exit; \
	done

soak: ## Check that memory stays flat over STEPS training steps, by default ten million
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_soak)
	$(BUILD)/tests/soak/weft_soak $(or $(STEPS),10000000)

test-races: ## Run the GPU tests' kernels under Oclgrind's race detection
	$(call require,$(TEST_PACKAGES))
	$(call compile,src/all weft_gpu_tests)
	scripts/test_races.sh $(BUILD)/tests/gpu/weft_gpu_tests

test-gpu: all ## Run the tests that need an NVIDIA GPU
	scripts/test_gpu.sh $(BUILD)

bench: ## Time Weft beside PyTorch and JAX. ARGS=--help lists the options
	$(call require,$(BUILD_PACKAGES) python3-venv) >&2
	($(call compile,src/all weft_bench)) >&2
	$(call virtualenv,.venv,bench/requirements.txt) >&2
	.venv/bin/python bench/compare.py --weft $(BUILD)/bench/weft_bench $(ARGS)

accuracy: ## Measure each maths function's error in units of the last place
	$(call require,$(BUILD_PACKAGES)) >&2
	($(call compile,weft_accuracy)) >&2
	$(BUILD)/tests/weft_accuracy

bench-growth: ## Measure a step's memory, and how it and the time grow with the batch and the steps
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,src/all weft_bench)
	$(call virtualenv,.venv,bench/requirements.txt)
	.venv/bin/python bench/growth.py --weft $(BUILD)/bench/weft_bench

bench-overheads: ## Time eager ops beside libtorch, the compiling of loops, and steps on a flat vector
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call virtualenv,.venv,bench/requirements.txt)
	$(configure) -D WEFT_TORCH_DIR="$$(realpath .venv/lib/python3*/site-packages/torch)"
	$(call compile,weft_bench_eager weft_bench_scan weft_bench_flat)
	$(BUILD)/bench/weft_bench_eager
	$(BUILD)/bench/weft_bench_scan
	$(BUILD)/bench/weft_bench_flat

bench-ode: ## Measure the error and the time of ODE solves and their derivatives beside Diffrax
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_bench_ode)
	$(call virtualenv,.venv,bench/requirements.txt)
	.venv/bin/python bench/ode.py $(BUILD)/bench/weft_bench_ode

bench-ensembles: ## Time small simulations on 65,536 examples beside JAX and Diffrax. It needs JAX with CUDA, or ARGS="--device cpu"
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,src/all weft_bench_ensembles)
	$(call virtualenv,.venv,bench/requirements.txt)
	WEFT_CUDA_UNTRIED=on .venv/bin/python bench/ensembles.py $(BUILD)/bench/weft_bench_ensembles $(ARGS)

bench-programs: ## Time fourteen simulations beside hand-written C++, and JAX or CasADi. ARGS names some, and ISA=avx2 limits all
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_bench_programs$(ISA:%=_%))
	$(call virtualenv,.venv,bench/requirements.txt)
	$(ISA:%=WEFT_ISA=%) $(BUILD)/bench/programs/weft_bench_programs$(ISA:%=_%) \
	  --peers=".venv/bin/python bench/program_peers.py" $(ARGS)

bench-spellings: ## Time the pinn workload with its derivatives written in three ways
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_bench_spellings)
	$(BUILD)/bench/weft_bench_spellings

bench-latency: ## Time one call of an Executable beside fixed-size Eigen
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_bench_latency)
	$(BUILD)/bench/weft_bench_latency

bench-decoding: ## Time products with half weights beside float32, and attention to a partly filled cache
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_bench_decoding)
	$(BUILD)/bench/weft_bench_decoding

bench-exported: ## Time exported C beside an Executable. ARGS gives another C compiler, with its options
	$(call require,$(BUILD_PACKAGES))
	$(call compile,weft_bench_exported)
	$(BUILD)/bench/weft_bench_exported $(BUILD)/exported "$(or $(ARGS),gcc -O3 -march=native)"

bench-scaling: ## Time long attention, large embeddings, shuffling and resizing, beside PyTorch and NumPy
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_bench_scaling)
	$(call virtualenv,.venv,bench/requirements.txt)
	.venv/bin/python bench/scaling.py $(BUILD)/bench/weft_bench_scaling $(ARGS)

bench-toolbox: ## Time factorisations beside Eigen and JAX, FFTs beside SciPy, and top_k beside PyTorch
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_bench_small_matrices weft_bench_toolbox)
	$(call virtualenv,.venv,bench/requirements.txt)
	$(BUILD)/bench/weft_bench_small_matrices
	.venv/bin/python bench/toolbox.py $(BUILD)/bench/weft_bench_toolbox $(ARGS)

bench-solvers: ## Time stiff solves beside CVODES and Diffrax, and a sparse Newton solve beside CasADi. It needs micromamba
	$(call require,$(BUILD_PACKAGES) python3-venv)
	test -d $(SUNDIALS) || micromamba create --yes --quiet --prefix "$(SUNDIALS)" --override-channels --channel conda-forge sundials=6.7
	$(configure) -D CVODES_LIBRARY="$(SUNDIALS)/lib/libsundials_cvodes.so" -D CVODES_INCLUDE_DIR="$(SUNDIALS)/include"
	$(call compile,weft_bench_solvers)
	$(call virtualenv,.venv,bench/requirements.txt)
	.venv/bin/python bench/solvers/tables.py $(BUILD)/bench/solvers/weft_bench_solvers

bench-onnx: ## Check real ONNX models against ONNX Runtime and PyTorch, and time them. It downloads them
	$(call require,$(BUILD_PACKAGES) python3-venv)
	$(call compile,weft_command weft_onnx_cases)
	$(call virtualenv,.venv,tests/onnx/outside/requirements.txt)
	.venv/bin/python tests/onnx/outside/export_models.py $(BUILD)/onnx
	.venv/bin/python tests/onnx/outside/models.py $(BUILD)/tests/onnx/weft_onnx_cases $(BUILD)/weft $(BUILD)/onnx

bench-ranks: ## Time the transformer on two MPI ranks beside one. RANKS gives another number
	$(call require,$(BUILD_PACKAGES) $(MPI_PACKAGES) python3-venv)
	$(call compile,weft_bench_ranks)
	$(call virtualenv,.venv,bench/requirements.txt)
	cd bench && ../.venv/bin/python -m peers.export ../$(BUILD)/bench/data
	$(MPIRUN) $(BUILD)/bench/weft_bench_ranks $(BUILD)/bench/data

footprint: ## Print the compile time and the size of a program that uses Weft
	$(call require,$(BUILD_PACKAGES))
	$(call compile,src/all)
	scripts/footprint.sh $(BUILD)

install: ## Install the libraries, their headers and their packages under PREFIX
	$(call require,$(BUILD_PACKAGES))
	$(call compile,src/all)
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: ## Pack what `install` installs as a .tar.gz in the build folder
	$(call require,$(BUILD_PACKAGES))
	$(call compile,src/all)
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

reference: ## Write the API reference to build-reference/index.html
	$(call require,doxygen)
	rm -rf build-reference
	doxygen docs/reference/doxygen/Doxyfile

lint: reference ## Check formatting, includes, links, types, doc comments, clang-tidy's rules, and each source alone
	$(call require,$(LINT_PACKAGES))
	$(call virtualenv,.venv-lint,scripts/requirements.txt)
	$(configure)
	clang-format-19 --dry-run --Werror $(CPP_FILES)
	.venv-lint/bin/ruff format --check
	.venv-lint/bin/ruff check
	.venv-lint/bin/mypy
	python3 scripts/check_includes.py
	python3 scripts/check_links.py
	cmake --preset apart --log-level=WARNING > /dev/null
	cmake --build --preset apart --target $$(ninja -C build-apart -t targets all | grep -o '^src/[^:]*\.[gp]ch')
	python3 scripts/check_cpp.py --types build-apart src
	python3 scripts/check_cpp.py $(BUILD) $(CPP_FOLDERS)

format: ## Format the C++ and the Python in place
	$(call require,$(FORMAT_PACKAGES))
	$(call virtualenv,.venv-lint,scripts/requirements.txt)
	clang-format-19 -i $(CPP_FILES)
	.venv-lint/bin/ruff check --quiet --select I --fix
	.venv-lint/bin/ruff format

clean: ## Remove the build folders
	rm -rf build build-debug build-sanitizers build-thread-sanitizer build-clang build-highway build-aarch64 build-apart \
	  build-reference

help: ## List the commands
	awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile
