PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: agents bench demo demo-cluster docs stress test test-agents test-browser test-cluster test-tools toolchains lint pins

demo: .venv/.test
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/.test
	$(BIN)/pytest -q -n auto --dist worksteal -m "not agents and not browser and not cluster and not tools and not stress"

agents: $(addprefix tests/agents/,node_modules/.installed .venv/.installed aider/.venv/.installed)

test-agents: .venv/.test agents
	$(BIN)/pytest -q -n auto --dist worksteal -m agents

test-browser: .venv/.test .venv/.browser
	$(BIN)/pytest -q -m browser

toolchains: tests/toolchains/node_modules/.installed tests/toolchains/.venv/.installed

test-tools: .venv/.test toolchains
	$(BIN)/pytest -q -n auto --dist worksteal -m tools

SERVERS := .venv/servers
test-cluster: .venv/.test $(SERVERS)/bin/temporal
	$(BIN)/pytest -q -n auto --dist worksteal -m cluster

demo-cluster: .venv/.test $(SERVERS)/bin/temporal
	@PATH="$(CURDIR)/$(BIN):$$PATH:$(CURDIR)/$(SERVERS)/bin" sh examples/demo-cluster.sh

$(SERVERS)/bin/temporal: | $(BIN)/pip
	micromamba create --quiet --yes --prefix $(CURDIR)/$(SERVERS) --channel conda-forge \
		temporalio-cli postgresql

# In a mount namespace of its own, where a test can mount a small disk and fill it.
KILLS ?= 200
stress: .venv/.test
	KILLS=$(KILLS) unshare --map-root-user --mount $(BIN)/pytest -q -n auto --dist worksteal -m stress

# With loopback for its whole network, so what a part needs of a registry is fetched first.
PARTS ?= side_by_side store scale workers copies context
NEEDS_side_by_side := .venv/peer/bin/ouroboros
NEEDS_workers := $(SERVERS)/bin/temporal
NEEDS_copies := .venv/real-packages.pickle
NEEDS_context := .venv/real-changes.pickle
bench: .venv/.test $(foreach part,$(PARTS),$(NEEDS_$(part)))
	PYTHONPATH=tests unshare --map-root-user --net sh -c \
		'ip link set lo up && $(BIN)/python -m benchmarks .venv/peer/bin/ouroboros $(PARTS)'

$(NEEDS_copies): benchmarks/real_packages.py tests/support/real_projects.py | .venv/.test toolchains
	PYTHONPATH=tests $(BIN)/python -m benchmarks.real_packages

$(NEEDS_context): benchmarks/real_changes.py benchmarks/real_changes.txt | .venv/.test
	$(BIN)/python -m benchmarks.real_changes

PEER_PYTHON ?= 3.12
.venv/peer/bin/ouroboros: | .venv/.test
	$(BIN)/uv venv --quiet --clear --python $(PEER_PYTHON) .venv/peer
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/peer "ouroboros-ai[mcp]==0.59.9"

docs: .venv/.test
	$(BIN)/python docs/generate.py

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports
	$(BIN)/python docs/generate.py --check

pins: | $(BIN)/pip
	$(BIN)/pip install --quiet --upgrade --upgrade-strategy eager --editable ".[test,lint,browser,temporal,postgres]"
	{ head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable --all --exclude pip; } > .venv/pins
	mv .venv/pins constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.test .venv/.lint .venv/.browser: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*,temporal,postgres]"
	@touch $@

tests/agents/node_modules/.installed: tests/agents/package.json
	npm install --prefix tests/agents --no-package-lock --no-audit --no-fund
	@touch $@

# Hermes pins libraries that we use too, at other versions.
tests/agents/.venv/.installed: tests/agents/hermes.txt
	$(PYTHON) -m venv tests/agents/.venv
	tests/agents/.venv/bin/pip install --quiet --requirement $<
	@touch $@

tests/agents/aider/.venv/.installed: tests/agents/aider/requirements.txt | .venv/.test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --requirement $<
	@touch $@

tests/toolchains/node_modules/.installed: tests/toolchains/package.json
	npm install --prefix tests/toolchains --no-package-lock --no-audit --no-fund
	@touch $@

tests/toolchains/.venv/.installed: tests/toolchains/requirements.txt
	$(PYTHON) -m venv tests/toolchains/.venv
	tests/toolchains/.venv/bin/pip install --quiet --requirement $<
	@touch $@
