VENV ?= .venv
BIN := $(VENV)/bin
PYTHON_VERSION := $(shell cat .python-version)
VENV_VERSION := $(shell $(BIN)/python -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)

# uv finds the right Python, or downloads it. Where uv is not installed, any Python 3 installs it into .uv.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := $(UV) pip install --python $(BIN)/python --constraints constraints.txt --build-constraints constraints.txt

.PHONY: serve test lint lock

serve: $(VENV)/installed
	$(BIN)/skipcast serve $(ARGS)

test: $(VENV)/installed-dev
	tests/install-tools.sh $(VENV)
	PATH="$(abspath $(VENV))/tools/bin:$$PATH" $(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: | $(UV)
	$(UV) pip compile pyproject.toml --extra dev --extra cuda --group bootstrap --universal --upgrade \
		--python-version $(PYTHON_VERSION) --no-annotate --custom-compile-command 'make lock' \
		--quiet --output-file constraints.txt

# Outside the checkout, where pyenv does not demand the version in .python-version.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet --constraint constraints.txt uv

ifneq ($(VENV_VERSION),$(PYTHON_VERSION))
.PHONY: $(VENV)/pyvenv.cfg
endif
$(VENV)/pyvenv.cfg: | $(UV)
	$(UV) venv --clear --seed --python $(PYTHON_VERSION) $(VENV)

$(VENV)/installed: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed | $(UV)
	$(INSTALL) --editable '.[dev]'
	touch $@
