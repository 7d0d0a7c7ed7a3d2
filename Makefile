PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# The constraints pin the versions that CI tests; `make test PINS=` takes the newest.
PINS ?= -c constraints.txt
# The extra for NVIDIA's GPUs; `make gpu CUDA=cuda12` suits a driver before 580.
CUDA ?= cuda
NEWEST ?= 3.15

.PHONY: demo test examples lessons lint installs newest mutation benchmark launches gpu

demo: $(VENV)/.base
	$(BIN)/wearcast demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not examples"

examples: $(VENV)/.dev
	$(BIN)/pytest -m examples

# Draws the lessons' pictures for the docs, and writes their notebooks.
lessons: $(VENV)/.dev
	cd docs/lessons && for lesson in ../../lessons/[0-9]_*.py; do $(BIN)/python $$lesson || exit; done
	$(BIN)/python lessons/notebooks.py

# mypy needs the package's name on the way to its files.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	root=$$(mktemp -d) && trap 'rm -r "$$root"' EXIT && ln -s "$(CURDIR)" "$$root/wearcast" && cd "$$root" && \
	$(BIN)/mypy --config-file wearcast/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" --explicit-package-bases \
	    wearcast/*.py $(addprefix wearcast/,$(dir $(wildcard */__init__.py)))

# A wheel and an install from git must each run the demo away from the checkout.
installs:
	root=$$(mktemp -d) && trap 'rm -rf "$$root"' EXIT && cd "$$root" && $(PYTHON) -m venv env && \
	git clone -q "$(CURDIR)" source && env/bin/pip wheel -q --no-deps -w dist ./source && \
	env/bin/pip install -q dist/*.whl && env/bin/wearcast demo --out from-wheel --epochs 3 && \
	env/bin/pip uninstall -qy wearcast && env/bin/pip install -q "git+file://$(CURDIR)" && \
	env/bin/wearcast demo --out from-git --epochs 3

benchmark: $(VENV)/.dev
	$(BIN)/pip install -q $(PINS) -e ".[peers]"
	$(BIN)/python benchmarks/speed.py

# The core on the newest Python and libraries. uv fetches that Python if the machine lacks it.
# The notebook for hosted devices installs the same, and runs `verify` and `bench` there.
newest: $(VENV)/.dev
	$(BIN)/uv venv -q --clear --python $(NEWEST) .venv-newest
	$(BIN)/uv pip install -q --python ./.venv-newest -e . pytest pytest-xdist hypothesis playwright
	.venv-newest/bin/pytest -n 2 tests/test_rnn.py tests/test_pca.py tests/test_training.py
	root=$$(mktemp -d) && trap 'rm -rf "$$root"' EXIT && cd "$$root" && git clone -q "$(CURDIR)" source && \
	$(BIN)/jupytext -q --to py --output hosted.py source/benchmarks/hosted.ipynb && \
	WEARCAST_SOURCE=source $(BIN)/python hosted.py && test -s sweep.png

mutation: $(VENV)/.dev
	$(BIN)/python benchmarks/mutation.py

# This and `gpu` install some 5 GB, so they have an environment of their own.
# It runs once with the pinned JAX, and again if there is a newer one.
launches:
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install -q $(PINS) -e ".[$(CUDA)]"
	.venv-cuda/bin/python benchmarks/launches.py
	.venv-cuda/bin/pip install -q --upgrade flax jaxlib "jax[$(if $(filter cuda,$(CUDA)),cuda13,$(CUDA))]"
	grep -qx "$$(.venv-cuda/bin/pip freeze | grep ^jax==)" constraints.txt || .venv-cuda/bin/python benchmarks/launches.py

gpu:
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install -q $(PINS) -e ".[$(CUDA),dev]"
	@test $(CUDA) = cuda || test -n "$(TORCH)" || \
	    { echo "PyTorch's usual build needs driver 580. Give TORCH='torch --index-url ...' for a CUDA 12 one."; exit 2; }
	.venv-cuda/bin/pip install -q $(or $(TORCH),$(PINS) torch)
	PATH="$(CURDIR)/.venv-cuda/bin:$$PATH" benchmarks/gpu.sh

$(VENV)/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q $(PINS) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install -q $(PINS) -e ".[dev]"
	touch $@
