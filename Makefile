KUBERNETES_VERSION ?= 1.34.3
OLDEST_KUBERNETES := 1.29.4
NEWEST_KUBERNETES := 1.37.3
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kubectl-safety
FUZZTIME ?= 3m
SEED ?= 0
CHURN ?= 45s
SCENARIOS ?= 300
# Most of an end-to-end test is waiting, so more run at once than there are cores.
PARALLEL ?= 6
export CACHE
export CGO_ENABLED ?= 0
# The linter caches findings with their paths, so another checkout's would miss our exclusions.
export GOLANGCI_LINT_CACHE := $(CACHE)/lint$(CURDIR)

# Each of these fetches its tool on first use.
KUBERNETES = $$(.ci/tools kubernetes $(KUBERNETES_VERSION))
LINT = $$(.ci/tools golangci-lint 2.12.2)/golangci-lint
ACTIONLINT = $$(.ci/tools actionlint 1.7.12)/actionlint
RELEASE_TOOLS = $$(.ci/tools goreleaser 2.11.2):$$(.ci/tools syft 1.44.0):$$(.ci/tools crane 0.21.6):$(HELM)
FREEZE = $$(.ci/tools freeze 0.2.2)/freeze
COSIGN = $$(.ci/tools cosign 3.0.4)
KREW = $$(.ci/tools krew 0.4.3)
NEW_ETCD = $$(.ci/tools etcd 3.6.17)/etcd
NEW_KUBERNETES = $$(.ci/tools kubernetes-source $(NEWEST_KUBERNETES))
NEW_CONTAINERD = $$(.ci/tools containerd 2.4.2)
WHEREABOUTS = $$(.ci/tools whereabouts 0.9.2)
HELM = $$(.ci/tools helm 4.2.0)
ISTIO_IPTABLES = $$(.ci/tools istio-iptables 0.0.0-20260827124520-eed52ebb66ad)
NODE_TOOLS = $$(.ci/tools nodes 1.34.0):$$(.ci/tools prometheus debian):$$(.ci/tools csi-attacher 4.12.0):$(ISTIO_IPTABLES)

# The test cache does not know of the programs that these tests run, hence -count.
TEST = KUBEBUILDER_ASSETS=$(KUBERNETES) && export KUBEBUILDER_ASSETS && go test -count 1 -parallel $(PARALLEL) -timeout 40m
CLI := ./cmd/kubectl-safety
E2E := ./pkg/internal/e2e
CONCURRENT := /(cli|scan|watch|live|kube|login|repair|execute|collect|machine)$$
# These have targets of their own.
LONG := ^Test(Nodes|CSI)?Long
WATCH := WatchIsSilent|TestWatchSettles|TestWatchOutlastsAGone

.PHONY: build demo install image tools tools-full lint fuzz bench docs picture record-demo snapshot release
.PHONY: test test-unit test-api test-nodes test-watch test-safety test-long test-deploys test-whereabouts test-oldest test-newest test-newest-nodes test-install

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

# These only fetch, so that targets can then run side by side. A tool that could not be fetched fails the target that needs it.
tools:
	@echo $(KUBERNETES) $(HELM) $(LINT) $(ACTIONLINT) $(NODE_TOOLS)

tools-full:
	@echo $(NEW_KUBERNETES) $(NEW_CONTAINERD) $(WHEREABOUTS) $(KREW) $(RELEASE_TOOLS) $(COSIGN)

test:
	$(MAKE) --jobs 2 --keep-going --output-sync test-unit test-api

# Needs no cluster. The race detector, which needs a C compiler, is for the packages that start goroutines.
test-unit:
	nice go test $(TESTFLAGS) $$(go list ./... | grep -vE '/e2e|$(CONCURRENT)')
	CGO_ENABLED=1 nice go test -race $(TESTFLAGS) $$(go list ./... | grep -E '$(CONCURRENT)')

# The built program on real API servers.
test-api:
	PATH=$(HELM):$$(.ci/tools prometheus debian):$$PATH && $(TEST) -skip '$(LONG)|$(WATCH)' $(E2E) $(TESTFLAGS)

# Real kubelets in network namespaces, and a CSI driver on loop devices. Needs root on Linux.
test-nodes:
	PATH=$(NODE_TOOLS):$(HELM):$$PATH && $(TEST) -tags nodes -run '^Test(Nodes|CSI)' -skip '$(LONG)|$(WATCH)' $(E2E) $(TESTFLAGS)

# `watch` through harmless churn and through outages, built with the race detector. CHURN=30m is the long run.
test-watch:
	PATH=$(NODE_TOOLS):$$PATH && unset SAFETY_BINARY && $(TEST) -tags nodes -timeout 0 -run '$(WATCH)' $(E2E) -race-binary -churn $(CHURN) $(TESTFLAGS)

# Seeded random repairs on those kubelets, judged by what they did. SCENARIOS=1 replays one SEED.
test-safety:
	PATH=$(NODE_TOOLS):$$PATH && $(TEST) -tags nodes -timeout 0 -v $(E2E)/safety -seed $(SEED) -scenarios $(SCENARIOS) $(TESTFLAGS)

# The tests that wait or work for minutes, such as for a forced detach; and the seeded faults and races at their full size.
test-long:
	PATH=$(NODE_TOOLS):$(HELM):$$PATH && $(TEST) -tags nodes -run '$(LONG)|UnderFaults|RaceWith|HostLocalRace' $(E2E) -fault-runs 500 -allocations 350 $(TESTFLAGS)

# The gate against real deploys of randomly edited charts.
test-deploys:
	PATH=$(HELM):$$PATH && $(TEST) -v -run RealDeploys $(E2E) -edits 200 $(TESTFLAGS)

# The real Whereabouts plugin on those kubelets.
test-whereabouts:
	PATH=$(NODE_TOOLS):$(WHEREABOUTS):$$PATH && $(TEST) -tags nodes -run '^TestWhereabouts' $(E2E) $(TESTFLAGS)

test-oldest:
	KUBEBUILDER_ASSETS= $(MAKE) test-api KUBERNETES_VERSION=$(OLDEST_KUBERNETES)

# This run also redacts a snapshot of every state that a test expects.
test-newest:
	KUBEBUILDER_ASSETS=$(NEW_KUBERNETES) SAFETY_REDACT_ALL=true $(MAKE) test-api

test-newest-nodes:
	KUBEBUILDER_ASSETS=$(NEW_KUBERNETES) PATH=$(NEW_CONTAINERD):$$PATH SAFETY_REDACT_ALL=true $(MAKE) test-nodes

# Installs a snapshot release with krew, and a clone of HEAD with `go install`. Publishes it to a registry on loopback.
test-install: snapshot
	PATH=$(KREW):$(RELEASE_TOOLS):$(COSIGN):$$PATH && $(TEST) -tags install -run '^TestInstall' $(E2E) $(TESTFLAGS)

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

# The generated pages, the output that the manual shows, and the picture.
docs: picture
	$(TEST) $(E2E) -run 'TestReference|TestTheManual' -update

# Draws the demo's first command, which ends where the title of the second begins.
picture: build
	bin/kubectl-safety demo --color=always | sed -e 1d -e '/^# 2\./,$$d' | \
		$(FREEZE) --language ansi --window --font.family monospace --padding 20,30,10,20 --border.radius 8 --output docs/demo.svg

record-demo:
	$(TEST) $(E2E) -run TestDemoIncident -update

# Builds a release into dist/, and neither signs nor publishes it.
snapshot:
	PATH=$(RELEASE_TOOLS):$$PATH && goreleaser release --snapshot --clean && .ci/image

release:
	PATH=$(RELEASE_TOOLS):$(COSIGN):$$PATH && goreleaser release --clean $(RELEASEFLAGS) && .ci/image && .ci/publish
