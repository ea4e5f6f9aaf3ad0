# Each target sets up what it needs, in .venv. Only Python 3.11+, make and a C compiler are assumed.
PYTHON ?= python3
BASE ?= HEAD
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet
KERNELS := $(wildcard $(addprefix fastmetrics/_kernels/*.,pyx pxd h))
PYTEST_BENCH := $(BIN)/python -m pytest bench -q --benchmark-quiet

.PHONY: demo names docs test test-quick lint test-checked test-minimum test-install bench bench-quick bench-docs compare clean

demo: .venv/built .venv/group-demo
	$(BIN)/python examples/demo.py

# Coverage starts before pytest, whose warning filters import the package.
test: .venv/built .venv/group-test
	$(BIN)/python -m coverage run -m pytest -q $(ARGS)
	$(BIN)/python -m coverage report

# Without the simulations, the clusters and the browser, and with a process for each core.
test-quick: .venv/built .venv/group-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -m 'not slow' --numprocesses auto $(ARGS)

docs: .venv/built .venv/group-docs
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/docs

lint: .venv/built .venv/group-test .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

# The suite on a copy of the tree, built with bounds checks and AddressSanitizer. Needs Linux and
# gcc. The C++ runtime is preloaded too, so that the sanitizer finds it when PyArrow throws.
# The JVM and Chromium hang under the sanitizer, and pytrec_eval trips it, so their tests are left out.
test-checked: .venv/built .venv/group-test .venv/group-build
	rm -rf build/checked-tree && mkdir -p build/checked-tree
	tar cf - --exclude='*.so' fastmetrics tests bench docs examples *.md *.py *.toml | tar xf - -C build/checked-tree
	cd build/checked-tree && FASTMETRICS_CHECKED=1 $(BIN)/python setup.py -q build_ext --inplace
	cd build/checked-tree && PYTHONPATH="$$PWD" PYTHONMALLOC=malloc \
	  ASAN_OPTIONS=detect_leaks=0:handle_segv=0:allocator_may_return_null=1:malloc_context_size=0 \
	  LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	  $(BIN)/python -m pytest -q --capture=sys -k 'not spark and not browser and not trec_eval' $(ARGS)

# The suite with the oldest NumPy, PyArrow and so on that are declared. Needs Python 3.11 or 3.12.
test-minimum: .venv/built
	$(BIN)/python -m venv build/minimum
	$(BIN)/python -m pip --python build/minimum install --quiet --group test --group minimum
	pwd > "$$(echo build/minimum/lib/*/site-packages)/tree.pth"
	build/minimum/bin/python -m pytest -q $(ARGS)

# Writes the table in docs/names.md from the registry.
names: .venv/built
	$(BIN)/python -m bench.names

test-install: .venv/group-build
	$(BIN)/python .ci/check_install.py

bench: .venv/built .venv/group-bench
	$(PYTEST_BENCH) $(ARGS)

bench-quick: .venv/built .venv/group-bench
	$(PYTEST_BENCH) --rows 500000
	$(BIN)/python -m bench.nightly --rows 200000 --times 2
	$(BIN)/python -m bench.segments --rows 200000
	$(BIN)/python -m bench.predictions --rows 200000
	$(BIN)/python -m bench.questions --rows 200000
	$(BIN)/python -m bench.units --rows 200000
	$(BIN)/python -m bench.slices --rows 100000
	$(BIN)/python -m bench.cliffs --rows 200000
	$(BIN)/python -m bench.scans --rows 50000
	$(BIN)/python -m bench.growth --parts 3
	$(BIN)/python -m bench.walk --values 100000 --only plain
	$(BIN)/python -m bench.resampling --rows 200000 --rounds 0

bench-docs: .venv/built .venv/group-bench .venv/peers
	$(PYTEST_BENCH) --write
	$(BIN)/python -m bench.nightly --write
	$(BIN)/python -m bench.scaling --write
	$(BIN)/python -m bench.large --write
	$(BIN)/python -m bench.scans --write
	$(BIN)/python -m bench.segments --write
	$(BIN)/python -m bench.predictions --write
	$(BIN)/python -m bench.questions --write
	$(BIN)/python -m bench.units --write
	$(BIN)/python -m bench.slices --write
	$(BIN)/python -m bench.cliffs --write
	$(BIN)/python -m bench.walk --write
	$(BIN)/python -m bench.growth --write
	$(BIN)/python -m bench.serial --write
	$(BIN)/python -m bench.resampling --write
	$(BIN)/python -m bench.cluster --write
	$(BIN)/python -m bench.coverage --write
	$(BIN)/python -m bench.gates --write
	$(BIN)/python -m bench.explanations --write

# Times the working tree against the commit BASE, and fails on a clear regression.
compare: .venv/built .venv/group-bench
	@rm -rf build/base && mkdir -p build/base/source
	@git archive $(BASE) | tar xf - -C build/base/source
	@$(PIP) --no-deps --target build/base/package ./build/base/source >&2
	@$(BIN)/python -m bench.compare build/base/package .

clean:
	rm -rf .venv build dist *.egg-info
	find fastmetrics -name '*.so' -delete

.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	touch $@

# An isolated build has new headers each time, which would make every module look out of date.
# A change to setup.py may be a change of flags, so it starts afresh.
.venv/built: $(KERNELS) setup.py .venv/group-build
	@echo "Compiling the kernels that changed. All of them take a few minutes."
	$(if $(filter setup.py,$?),rm -rf build/c)
	$(PIP) --no-build-isolation --editable '.[cli,plot]'
	touch $@

.venv/group-%: pyproject.toml | .venv/created
	$(PIP) --group $*
	touch $@

# A peer that cannot be installed is reported as absent.
.venv/peers: pyproject.toml | .venv/created
	for peer in $$($(BIN)/python -c "import tomllib; \
	  print(*tomllib.load(open('pyproject.toml', 'rb'))['dependency-groups']['peers'])"); \
	  do $(PIP) $$peer || true; done
	$(PIP) --no-deps pysubgroup || true
	touch $@
