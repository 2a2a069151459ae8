# Everything but the race detector builds without cgo, so one set of compiled packages serves all of it.
export CGO_ENABLED := 0

CONTROLLER_GEN := go tool -modfile=hack/tools/go.mod controller-gen
GOLANGCI_LINT ?= golangci-lint

# The race detector needs a C compiler. Without one, unit tests still run.
RACE ?= $(if $(shell command -v $$(go env CC)),-race)
# Each end-to-end test has a control plane of its own, and mostly waits.
PARALLEL ?= 8

IMAGE ?= spillway
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64
DIST ?= dist/$(VERSION)

.PHONY: build bench demo simulate test test-unit test-e2e test-node lint generate release
.NOTPARALLEL:

build:
	go build -o bin/spillway ./cmd/spillway

# `make demo ARGS=--stay` leaves the cluster up for your own kubectl.
demo:
	@echo "Building the demo. The first time, this takes a few minutes."
	@go build -o bin/demo ./e2e/demo
	@exec bin/demo $(ARGS)

# `make bench ARGS=--help` lists the benchmarks. CA=path adds a Cluster Autoscaler binary to compare with.
bench:
	go build -o bin/bench ./e2e/bench
	exec bin/bench $(if $(CA),--ca=$(abspath $(CA))) $(ARGS)

# `make simulate ARGS=--help` lists the workloads and the flags. Only the results go to standard output.
# A run's heap is tiny and its plans are all garbage, so the default GOGC would collect all the time.
simulate:
	@go build -o bin/simulate ./scaler/simulate
	@GOGC=1000 exec bin/simulate $(ARGS)

test: test-unit test-e2e

# The simulator and the planner share nothing between goroutines, and the race detector would make them take minutes.
test-unit:
	@echo "Unit tests: about 5 minutes on two cores. The first time, downloading and compiling adds about 10."
	CGO_ENABLED=$(if $(RACE),1,0) go test $(RACE) -timeout=40m $$(go list ./... | grep -v -e /e2e -e '/sim$$' -e '/plan$$')
	go test -timeout=40m ./scaler/internal/sim ./scaler/internal/plan

# Go's test cache cannot see the binary and the manifests that these tests use.
# Go shows a package's output only if it fails, so the lab's own notes on its set-up would not be seen.
test-e2e:
	@echo "Tests on a real control plane: about 15 minutes on two cores, with a line as each package ends."
	@echo "The first time, they set up etcd, Kubernetes, Helm, moto and Prometheus in ~/.cache/spillway."
	@echo "That adds about 10 minutes with micromamba. Without it Kubernetes is compiled, which adds 30 more."
	go test -count=1 -p=1 -parallel=$(PARALLEL) -timeout=40m ./e2e/... $(ARGS)

.PHONY: soak fuzz

# `make soak ARGS=-seed=2` plays other faults. The journal and the daemons' logs stay in bin/_artifacts.
FAULTS ?= 500
soak:
	mkdir -p bin
	go test -count=1 -timeout=0 -v -artifacts -outputdir=$(abspath bin) ./e2e/soak -faults=$(FAULTS) $(ARGS)

# Go fuzzes one target at a time. Their seeds run with the unit tests.
FUZZTIME ?= 20s
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		echo "== $$target"; \
		go test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x "$$(dirname "$$file")" || exit; \
	done

# The tag keeps these tests, which need root, out of every other target. Only conda-forge's Kubernetes has a kubelet.
test-node:
	go mod download
	SPILLWAY_LAB_KUBERNETES=conda go test -count=1 -tags=node -timeout=30m ./e2e/node $(ARGS)

# The linter caches findings with their paths, so a cache that clones share reports on files of a clone that may be gone.
lint:
	go vet -tags=node ./...
	GOLANGCI_LINT_CACHE=$(abspath bin/lint-cache) $(GOLANGCI_LINT) run ./...

generate:
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=manifests/crds
	$(MAKE) --no-print-directory build
	go run ./hack/reference
	go run ./hack/chart

# `make release VERSION=v1.2.3 IMAGE=registry.example.com/spillway`. It does not build or push the image.
release:
	go run ./hack/release -version='$(VERSION)' -image='$(IMAGE)' -platforms='$(PLATFORMS)' -dir='$(DIST)' $(ARGS)
