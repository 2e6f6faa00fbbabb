KUBERNETES_VERSION ?= 1.34.3
OLDEST_KUBERNETES := 1.29.4
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kubectl-safety
FUZZTIME ?= 3m
SEED ?= 0
CHURN ?= 45s
SCENARIOS ?= 200
export CACHE
export CGO_ENABLED ?= 0
# The linter caches findings with their paths, so another checkout's would miss our exclusions.
export GOLANGCI_LINT_CACHE := $(CACHE)/lint$(CURDIR)

# Each of these fetches its tool on first use.
LINT = $$(.ci/tools golangci-lint 2.12.2)/golangci-lint
ACTIONLINT = $$(.ci/tools actionlint 1.7.12)/actionlint
GORELEASER = $$(.ci/tools goreleaser 2.11.2)/goreleaser
KREW = $$(.ci/tools krew 0.4.3)
NEW_ETCD = $$(.ci/tools etcd 3.6.17)/etcd
WHEREABOUTS = $$(.ci/tools whereabouts 0.9.2)
HELM = $$(.ci/tools helm 4.2.0)
ATTACHER = $$(.ci/tools csi-attacher 4.12.0)
NODE_TOOLS = $$(.ci/tools nodes 1.34.0):$$(.ci/tools prometheus debian)

# Most of an end-to-end test is waiting, so more run at once than there are cores.
TEST = KUBEBUILDER_ASSETS=$$(.ci/tools kubernetes $(KUBERNETES_VERSION)) && export KUBEBUILDER_ASSETS && go test -parallel 8 -timeout 25m
CLI := ./cmd/kubectl-safety
E2E := ./pkg/internal/e2e

.PHONY: build demo install image test test-unit test-nodes test-watch test-safety test-csi test-whereabouts test-oldest test-install lint fuzz bench docs record-demo snapshot release

build:
	go build -o bin/kubectl-safety $(CLI)

demo: build
	@bin/kubectl-safety demo

install:
	go install $(CLI)
	cd "$(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)" && ./kubectl-safety completion kubectl >kubectl_complete-safety && chmod +x kubectl_complete-safety

image:
	GOOS=linux go build -ldflags='-s -w' -o bin/image/kubectl-safety $(CLI)
	cp LICENSE bin/image/
	$(or $(DOCKER),docker) build -f Dockerfile -t $(or $(IMAGE),kubectl-safety:dev) bin/image

test:
	PATH=$(HELM):$$PATH && $(TEST) $(TESTFLAGS) ./...

# Needs no cluster. The race detector needs a C compiler.
test-unit:
	CGO_ENABLED=1 go test -race $(TESTFLAGS) $$(go list ./... | grep -v /e2e)

# Real kubelets in network namespaces. Needs root on Linux.
test-nodes:
	PATH=$(NODE_TOOLS):$(ATTACHER):$$PATH && $(TEST) -tags nodes -run '^TestNodes' $(TESTFLAGS) $(E2E)

# `watch` through harmless churn and through outages, built with the race detector. CHURN=30m is the long run.
test-watch:
	PATH=$(NODE_TOOLS):$$PATH && $(TEST) -tags nodes -timeout 0 -run 'WatchIsSilent|TestWatchSettles|TestWatchOutlastsAGone' $(TESTFLAGS) $(E2E) -race-binary -churn $(CHURN)

# Seeded random repairs on those kubelets, judged by what they did. SCENARIOS=1 replays one SEED.
test-safety:
	PATH=$(NODE_TOOLS):$$PATH && $(TEST) -tags nodes -count 1 -timeout 0 -v $(TESTFLAGS) $(E2E)/safety -seed $(SEED) -scenarios $(SCENARIOS)

# A CSI driver on loop devices, with the real attacher. Kubernetes takes six minutes to detach by force.
test-csi:
	PATH=$(NODE_TOOLS):$(ATTACHER):$$PATH && $(TEST) -tags nodes -run '^TestCSI' $(TESTFLAGS) $(E2E)

# The real Whereabouts plugin on those kubelets. Building it takes minutes, so it has a target of its own.
test-whereabouts:
	PATH=$(NODE_TOOLS):$(WHEREABOUTS):$$PATH && $(TEST) -tags nodes -run '^TestWhereabouts' $(TESTFLAGS) $(E2E)

test-oldest:
	KUBEBUILDER_ASSETS= $(MAKE) test KUBERNETES_VERSION=$(OLDEST_KUBERNETES)

# Installs a snapshot release with krew, and a clone of HEAD with `go install`.
test-install: snapshot
	PATH=$(KREW):$$PATH && $(TEST) -count 1 -tags install -run '^TestInstall' $(TESTFLAGS) $(E2E)

lint:
	go build ./...
	go vet -tags nodes,bench,install ./...
	$(LINT) run
	$(ACTIONLINT) .github/workflows/*.yaml docs/examples/github.yaml

fuzz:
	for package in $$(go list ./pkg/...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s $$package || exit; \
		done; \
	done

# Linux only. The largest cluster needs 16 GB of memory; BENCHFLAGS='-pods 15000' leaves it out.
bench:
	$(TEST) $(E2E) -tags bench -timeout 2h -run '^$$' -bench . -benchtime 1x -etcd $(NEW_ETCD) $(BENCHFLAGS)

docs:
	go test $(E2E) -run 'TestReference|TestTheReadme' -update

record-demo:
	$(TEST) $(E2E) -run TestDemoIncident -update

snapshot:
	$(GORELEASER) release --snapshot --clean

release:
	$(GORELEASER) release --clean
