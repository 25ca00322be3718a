PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist loadfile

KERNEL_TESTS := tests/test_geometry.py tests/test_kmeans_kernels.py tests/test_dbscan_kernels.py tests/test_linkage.py
KERNEL_TESTS += tests/test_index.py tests/test_mixture.py tests/test_optics.py tests/test_mean_shift.py
KERNEL_TESTS += tests/test_kmeans_sized.py
AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+sse4.2,+f16c

.PHONY: demo test test-avx2 test-bounds test-peers test-clients lint docs compare

demo: .venv/has-demo
	$(BIN)/python -m benchmarks.demo

test: .venv/has-dev
	$(PYTEST)

# Only for x86 machines.
test-avx2: .venv/has-dev
	$(AVX2) $(PYTEST) $(KERNEL_TESTS)

test-bounds: .venv/has-dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNEL_TESTS) tests/test_fuzz.py

test-peers: .venv/has-dev
	$(BIN)/python -m tests.peers

# BERTopic comes without its own requirements, which would bring PyTorch.
test-clients: .venv/has-dev .venv/has-clients
	$(BIN)/python -m pip install --quiet --no-deps bertopic
	$(BIN)/python -m pytest -q -W ignore tests/clients/check_*.py

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual and the reference, at build/site/index.html. A broken link or docstring fails it.
docs: .venv/has-docs
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

compare: .venv/has-demo
	$(BIN)/python -m benchmarks.compare

# Each marker stands for one installed extra.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
