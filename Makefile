PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test test-browser test-system lint docs bench

serve: .venv/installed
	$(BIN)/keensight serve

test: .venv/installed-test
	$(BIN)/pytest -q

# Needs Chromium on the PATH.
test-browser: .venv/installed-dev
	$(BIN)/pytest -q tests/browser

# Needs Postgres (initdb, pg_ctl), SeaweedFS (weed) and curl on the PATH.
test-system: .venv/installed-dev
	$(BIN)/pytest -q tests/system

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

docs: .venv/installed-dev
	$(BIN)/python -m docs.samples
	$(BIN)/python -m docs.reference
	$(BIN)/python -m docs.pictures

# make bench ARGS="templates --data FOLDER"
bench: .venv/installed .venv/peers/installed
	.venv/peers/bin/python -m benchmarks.run $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	$(BIN)/python -m compileall -q app
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[$*]"
	touch $@

.venv/peers/installed: benchmarks/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers/bin/python --requirements $<
	touch $@
