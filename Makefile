export CGO_ENABLED := 0

CONTROLLER_GEN := go tool -modfile=hack/tools/go.mod controller-gen

.PHONY: build generate

build:
	go build -o bin/spillway ./cmd/spillway

generate:
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=manifests/crds
