PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test accept gpu lint wheel

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	sh scripts/install_spacy_model.sh $(BIN)/python
	touch $@

demo: install
	$(BIN)/vidcap-demo

# These two check the CPU's results, and a pretended GPU. `make gpu` checks a real one.
test accept: export CUDA_VISIBLE_DEVICES :=

# One thread a process: the tests run side by side, and start workers of their own.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

accept: install
	$(BIN)/pytest -m accept --durations 10

# The first line fails, with the cause, where no GPU can be used.
gpu: install
	$(BIN)/python -c 'from vidcap.extractors.devices import worker_devices; worker_devices("cuda", 1)'
	HF_HUB_OFFLINE=1 $(BIN)/pytest -m gpu
	HF_HUB_OFFLINE=1 $(BIN)/python benchmarks/gpu.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

wheel: install
	sh scripts/check_wheel.sh $(BIN)/python
