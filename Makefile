PYTHON ?= python3
BIN := .venv/bin
FOLDERS := dashboards ingest solve sql warehouse
# Two workers, whose thread pools must not fight. By file, so that fixtures are built once.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: install demo check test lint docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/runnable

# The demo needs none of the test tools or extras.
.venv/runnable: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

demo: .venv/runnable
	$(BIN)/topicscope demo

docs: install
	$(BIN)/python -m docs.generate

check: lint
	$(PYTEST) -m "not slow"

test: lint
	$(PYTEST)

# mypy cannot follow the folder mapping in pyproject.toml, so it reads a tree of links instead.
lint: install
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	rm -rf .venv/linked && mkdir -p .venv/linked/topicscope
	ln -s "$(CURDIR)"/app/* $(FOLDERS:%="$(CURDIR)"/%) .venv/linked/topicscope/
	MYPYPATH=.venv/linked $(BIN)/python -m mypy -p topicscope
