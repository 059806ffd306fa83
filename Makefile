# Needs only Python 3.11+, make and git. Everything else is installed under this folder.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PROTOS ?= $(wildcard protos/coview/*/*.proto)
PROTO_OUT ?= protos
# Generated code refuses a grpcio or protobuf older than its compiler, so this sets their lower bounds.
PROTOC := $(BIN)/uv tool run --quiet --python $(BIN)/python --from grpcio-tools==1.76.0 python-grpc-tools-protoc

# Tests start hundreds of processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE
# Many tests wait for a server, so it takes three workers to keep two cores busy.
WORKERS ?= 3
SIDE_BY_SIDE = --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

# The tests that `make check` runs. The others train models or start many processes.
QUICK := tests/core tests/runtime tests/storage tests/reporting tests/test_names.py \
	tests/indexer/inputs tests/server/replica/test_calendar.py tests/server/api/test_http.py \
	tests/cli --ignore tests/cli/test_demo.py

.PHONY: demo demo-cluster check test suite test-bounds test-oldest test-install lint protos protos-current lock benchmarks-env

demo: .venv/product
	$(BIN)/coview demo

demo-cluster: .venv/product
	$(INSTALL) --constraint requirements.lock --editable ".[cluster]"
	$(BIN)/coview demo --cluster

check: WORKERS = 2
check: lint
	$(BIN)/pytest $(SIDE_BY_SIDE) --no-downloads $(QUICK)

test: lint protos-current suite

suite: .venv/test
	$(BIN)/pytest $(SIDE_BY_SIDE) -rfEs --no-fold-skipped

# The kernels' tests, with every index checked. The kernels are compiled afresh for it.
test-bounds: .venv/test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/core tests/test_oracle.py tests/test_oracle_events.py

# The same tests, with each dependency at its lower bound.
test-oldest: .venv/oldest
	.venv/oldest/bin/python -m pytest $(SIDE_BY_SIDE)

# Installs from a wheel and from git, outside the checkout. Choose the version with PYTHON=python3.14.
test-install: | $(BIN)/uv
	set -e; uv=$(CURDIR)/$(BIN)/uv; cd $$(mktemp -d); trap "rm -rf $$PWD" EXIT; \
	$$uv build --quiet $(CURDIR) --out-dir .; \
	for source in ./*.whl git+file://$(CURDIR); do \
		$$uv venv --quiet --clear --python $(PYTHON) env; \
		$$uv pip install --quiet --python env $$source; \
		env/bin/coview demo --json; \
	done

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: .venv/test
	$(PROTOC) -Iprotos $(PROTOS) \
		--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
		--python_out=$(PROTO_OUT) --grpc_python_out=$(PROTO_OUT) \
		--mypy_out=quiet:$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT)

protos-current: .venv/test
	rm -rf .venv/generated && mkdir .venv/generated
	$(MAKE) --no-print-directory protos PROTO_OUT=.venv/generated
	diff -r -x '*.proto' -x '__*' -x py.typed protos .venv/generated

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --all-extras --group test --group benchmarks -o requirements.lock

benchmarks-env: .venv/test
	$(INSTALL) --constraint requirements.lock --group benchmarks

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/product: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --constraint requirements.lock --editable .
	touch $@

.venv/test: .venv/product
	$(INSTALL) --constraint requirements.lock --editable . --all-extras -r pyproject.toml --group test
	touch $@

.venv/oldest: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --all-extras pyproject.toml -o $@/bounds.txt
	$(BIN)/uv pip install --quiet --python $@ -r $@/bounds.txt --editable . --group test
