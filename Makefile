PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
WORKERS ?= 2
BIN := .venv/bin
QUICK_TESTS := tests/cli tests/server tests/io tests/columns tests/export tests/report \
	tests/model/file tests/model/test_migrations.py tests/kernels/runtime \
	tests/estimators/test_inputs.py tests/estimators/test_scikit_learn.py \
	tests/backends/test_dask.py tests/test_signatures.py

.PHONY: demo docs tutorial-plots lint test test-lowest test-newest benchmark

demo: .venv/core
	$(BIN)/loclin demo

# Any warning, such as a broken link or a page that the index lacks, fails the build.
docs: .venv/docs
	rm -rf docs/api build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site
	@echo "Open build/site/index.html"

# Redraws the tutorial's pictures by running it.
tutorial-plots: .venv/test
	mkdir -p build
	$(BIN)/pytest tests/test_docs.py -k "runs and tutorial" --basetemp build/tutorial
	cp build/tutorial/*0/*.png docs/images/tutorial/

# Where Python may not write bytecode, each command that a test starts would compile the source again.
# The site is built on the core that the linters leave idle.
test: .venv/test
	$(BIN)/python -m compileall -q src
	$(MAKE) --jobs 2 lint docs
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A quick set, which touches each dependency, on the lowest versions that pyproject.toml allows.
test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest -n $(WORKERS) --dist worksteal $(QUICK_TESTS)

# Every test, on the newest Python that all the dependencies support, with their newest versions.
test-newest:
	$(NEWEST_PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/pip install --quiet "pip>=25.1"
	.venv-newest/bin/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group test
	.venv-newest/bin/pytest -n $(WORKERS) --dist worksteal

benchmark: .venv/benchmark
	$(BIN)/python -m benchmarks.suite $(SETS)

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test: .venv/core
	$(BIN)/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group test --group docs
	touch $@ .venv/docs

.venv/docs .venv/benchmark: .venv/core
	$(BIN)/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group $(@F)
	touch $@

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' $< | sed -E 's/(\[.*\])?>=/==/' > $(@D)/lowest.txt
	$(@D)/bin/pip install --quiet "pip>=25.1"
	$(@D)/bin/pip install --quiet --editable ".[plot,dask,serve,onnx]" --group test \
		--constraint $(@D)/lowest.txt
	touch $@
