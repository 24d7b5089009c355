PYTHON ?= python3
BIN := .venv/bin
# Each worker runs a control plane of its own, in about 1 GiB. Tests often wait for a timeout or
# a quiet period, so it takes two workers to keep one core busy.
WORKERS ?= 4
PYTEST = $(BIN)/pytest --numprocesses=$(WORKERS)
INSTALLED := .venv/.installed
# Many container images set this. Every process that a test starts would then compile the sources.
unexport PYTHONDONTWRITEBYTECODE

FRAMEWORKS := .venv/.frameworks
CLIENTS := .venv/clients/.installed
SGLANG := .venv/sglang/.installed

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
# docker, podman or buildah
BUILDER ?= docker
REGISTRY ?=
IMAGES := operator storage sklearn xgboost pytorch tensorflow
image = $(if $(REGISTRY),$(REGISTRY)/)tidegate$(if $(filter operator,$1),,-$1):$(VERSION)

.PHONY: install clients sglang demo test test-all test-long test-node bench lint crds dashboards lock images push-images version

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements/dev.txt
	@echo "Installing into .venv. The first time takes a minute or two."
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@

$(FRAMEWORKS): $(INSTALLED) requirements/frameworks.txt requirements/install_pytorch.py
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements/frameworks.txt
	$(BIN)/python requirements/install_pytorch.py
	touch $@

clients: $(CLIENTS)

sglang: $(SGLANG)

# Apart from the rest. The clients need an older protobuf and pandas than the model servers have,
# and sglang-router is only a benchmark's baseline.
$(CLIENTS) $(SGLANG): .venv/%/.installed: requirements/%.txt | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python -r $<
	touch $@

demo: $(INSTALLED)
	$(BIN)/tidegate demo

test: $(INSTALLED)
	$(PYTEST) --dist=worksteal -m "not heavy and not long"

# Files stay whole here, as the heavy tests of a file share fixtures that take minutes to build.
test-all: $(FRAMEWORKS) $(CLIENTS)
	$(PYTEST) --dist=loadfile --no-loadscope-reorder --durations=20 -m "not long"

# The images need root, buildah and debootstrap.
test-long: $(INSTALLED)
	$(PYTEST) --dist=loadfile -m long

# A real kubelet in a virtual machine. It needs root on Debian 12, and installs QEMU and buildah.
test-node: $(INSTALLED)
	$(BIN)/pytest tests/node --timeout=3600 -v

bench: $(INSTALLED) $(SGLANG)
	$(BIN)/python -m benchmarks

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

crds: $(INSTALLED)
	$(BIN)/python -m controller.cli.write_crds manifests

dashboards: $(INSTALLED)
	$(BIN)/python -m dashboards

images: $(IMAGES:%=image-%)
image-%:
	$(BUILDER) build $(BUILD_FLAGS) --target $* --tag $(call image,$*) .

push-images: $(IMAGES:%=push-%)
push-%:
	$(BUILDER) push $(call image,$*)

version:
	@echo $(VERSION)

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra sklearn --extra xgboost --extra storage --group dev pyproject.toml -o requirements/dev.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group clients -o requirements/clients.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group sglang -o requirements/sglang.txt
	$(BIN)/python requirements/lock_images.py
