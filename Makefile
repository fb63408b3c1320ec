PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := tests/cli tests/server tests/io tests/columns tests/export tests/report \
	tests/model/file tests/model/test_migrations.py tests/kernels/runtime \
	tests/estimators/test_inputs.py tests/estimators/test_scikit_learn.py \
	tests/backends/test_dask.py tests/test_signatures.py

.PHONY: demo test test-lowest benchmark

demo: .venv/core
	$(BIN)/loclin demo

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal

# A quick set, which touches each dependency, on the lowest versions that pyproject.toml allows.
test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest -n 2 --dist worksteal $(QUICK_TESTS)

benchmark: .venv/benchmark
	$(BIN)/python -m benchmarks.suite $(SETS)

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/benchmark: .venv/core
	$(BIN)/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group $(@F)
	touch $@

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' $< | sed -E 's/(\[.*\])?>=/==/' > $(@D)/lowest.txt
	$(@D)/bin/pip install --quiet "pip>=25.1"
	$(@D)/bin/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group test \
		--constraint $(@D)/lowest.txt
	touch $@
