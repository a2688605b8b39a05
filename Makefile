PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test lint bench bench-preflight bench-scale bench-clients pin demo agents

run: .venv/.installed
	$(BIN)/agentbill-server serve $(ARGS)

# Three pytest processes side by side: one for each database, and one for the browser, on SQLite.
test: .venv/.dev .venv-sdk/.installed
	$(MAKE) --no-print-directory -j3 -k test-sqlite test-postgresql test-browser

MARKS := not browser
test-browser: MARKS := browser
test-%:
	@log=$$(mktemp); TEST_DATABASE=$* $(BIN)/pytest -q -p no:cacheprovider -m "$(MARKS)" $(ARGS) >$$log 2>&1; status=$$?; \
	$(if $(ARGS),[ $$status != 5 ] || status=0;) \
	echo "Tests on $*:"; cat $$log; rm $$log; exit $$status

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	home=$$(mktemp -d); trap 'rm -r $$home' EXIT; export AGENTBILL_HOME=$$home; \
	$(BIN)/mypy && $(BIN)/agentbill-server makemigrations --check --dry-run

bench: .venv/.dev
	$(BIN)/python -m bench.gateways $(ARGS)

bench-preflight bench-scale bench-clients: bench-%: .venv/.dev
	$(BIN)/python -m bench.$* $(ARGS)

bench-clients: .venv-sdk/.installed

demo: .venv/.installed
	$(BIN)/agentbill-server demo $(ARGS)

# The real coding agents, with no network but loopback. It needs Linux, npm and Chromium, and is not part of CI.
agents: .venv/.dev .agents/.installed
	unshare --map-root-user --net env -i PATH="$$PATH" CI=true $(BIN)/python -m tests.agents $(ARGS)

.agents/.installed: tests/agents/package.json
	mkdir -p .agents
	cp $< .agents/
	npm install --prefix .agents --no-audit --no-fund
	touch $@

pin: .venv/.dev
	$(INSTALL) --upgrade --upgrade-strategy eager -e '.[dev]'
	head -n 1 constraints.txt > constraints.new
	$(BIN)/pip freeze --exclude-editable >> constraints.new
	mv constraints.new constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.installed clients/python/pyproject.toml
	$(INSTALL) -c constraints.txt -e '.[dev]' -e clients/python
	touch $@

# The published SDK has an environment of its own, so that it tests us as an outside program would.
.venv-sdk/.installed: constraints.txt
	$(PYTHON) -m venv .venv-sdk
	.venv-sdk/bin/pip install --quiet --disable-pip-version-check -c constraints.txt agentbill-sdk==0.8.0 openai
	touch $@
