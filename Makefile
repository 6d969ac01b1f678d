# Needs Rust 1.95 or later and a C compiler. Each target does the rest of its own set-up.

BINARY := $(or $(CARGO_TARGET_DIR),target)/release/expweaver
TOOLS ?= .tools
PEER_PYTHON ?= $(TOOLS)/peer/bin/python
PEER_PACKAGES := trl==1.20.0 transformers==5.27.1 peft==0.22.0
CUDA_PACKAGE := dist/expweaver-cuda.xz

.PHONY: build quickstart test test-real-data chaos check-k8s lint bench bench-scale cuda gpu-check

build:
	cargo build --release --locked

quickstart: build
	"$(BINARY)" train quickstart --out runs/quickstart

test:
	cargo test --release --locked --workspace

# REAL_DATA_DIR holds gsm8k/ and arc/ in their publishers' formats.
test-real-data:
	cargo test --release --locked --workspace -- --ignored real_data_

chaos:
	cargo test --release --locked --workspace --test integration -- --ignored chaos_

# Validates the manifests on a real API server, trains with them, and lints the protocol.
check-k8s: build $(TOOLS)/cluster/bin/buf
	python3 k8s/check/main.py --binary "$(BINARY)" --tools $(TOOLS)/cluster
	cd proto && "$(abspath $(TOOLS))/cluster/bin/buf" lint

$(TOOLS)/cluster/bin/buf:
	micromamba create -y -q -p "$(abspath $(TOOLS)/cluster)" -c conda-forge kubernetes-server=1.34.3 \
		kubernetes-client=1.34.3 etcd=3.4.16 kustomize=5.8.1 buf=1.66.0 grpcurl=1.9.3

# Clippy runs with the `cuda` feature, which also shows that the CUDA build compiles.
lint: $(TOOLS)/lint/ready
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features cuda -- -D warnings
	$(TOOLS)/lint/bin/ruff check
	$(TOOLS)/lint/bin/ruff format --check
	$(TOOLS)/lint/bin/mypy

$(TOOLS)/lint/ready:
	python3 -m venv $(TOOLS)/lint
	$(TOOLS)/lint/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0
	touch $@

bench: build $(PEER_PYTHON)
	python3 bench/run.py --binary "$(BINARY)" --peer-python "$(PEER_PYTHON)" $(BENCH_FLAGS)

bench-scale: build
	python3 bench/scale.py --binary "$(BINARY)"

# conda-forge's PyTorch is built with MKL and without CUDA: the peer at its best on a CPU.
$(TOOLS)/peer/bin/python:
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p "$(abspath $(TOOLS)/peer)" -c conda-forge python=3.12 pytorch-cpu pip; \
	else \
		python3 -m venv $(TOOLS)/peer; \
	fi
	$@ -m pip install --quiet $(PEER_PACKAGES) || { rm -rf $(TOOLS)/peer; exit 1; }

cuda:
	cargo build --release --locked --features cuda
	mkdir -p dist
	strip -o dist/expweaver-cuda "$(BINARY)"
	xz --force --keep -T0 dist/expweaver-cuda

# With the package from `make cuda` in place, this needs no cargo and no network.
gpu-check:
	if command -v cargo >/dev/null || [ ! -f $(CUDA_PACKAGE) ]; then $(MAKE) cuda; fi
	xz --decompress --force --keep $(CUDA_PACKAGE)
	chmod +x dist/expweaver-cuda
	dist/expweaver-cuda gpu-check $(GPU_CHECK_FLAGS)
