package ruletest

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Objects is what a cluster or a manifest holds.
type Objects = []fixture.Object

// Case is a cluster, and everything that the plugin should say about it.
type Case struct {
	// Objects gets the Ready nodes node-1 and node-2, unless it has namesakes. Of
	// two namesakes the later counts. A Ready node has a fresh Lease and a kubelet
	// that runs its pods; any other has neither.
	Objects Objects
	// Later changes Objects for the second look.
	Later Objects
	// Ghosts are run by their node's kubelet; Lost are not.
	Ghosts, Lost Objects
	// Forced makes it a run of `watch`, which saw these pods deleted by force.
	Forced Objects
	// DeletedNodes are Nodes that `watch` saw deleted, as they were last.
	DeletedNodes Objects
	// WithoutLease is a node whose kubelet stopped before it made one.
	WithoutLease string
	// Kubelets overrides how a node's kubelet answers.
	Kubelets map[string]state.Outcome
	// Pages holds the log or metrics of pods, by "name" or "name:port". A leading "!" makes it an error, with the rest as its state.Cause.
	Pages  map[string]string
	Caches []state.Cache
	// Evidence is what was collected on nodes; see NodeEvidence. Local runs as `repair --local` does.
	Evidence Objects
	Local    bool
	// Forbidden is a kind that cannot be read.
	Forbidden *state.Kind

	// Manifests and Drain make it a preflight; Source is the old cluster.
	Manifests, Source Objects
	// Base, Deleted and Uninstalled are the files of --base, --delete and --uninstall. Flags holds "partial", "prune" and "force".
	Base, Deleted, Uninstalled Objects
	Flags                      []string
	Drain                      []string
	Offline                    bool

	// Inspect makes it a run of `inspect` on this object.
	Inspect state.Ref
	// Probe makes it a run of `probe` instead of a scan.
	Probe *Probe

	Rules  []string
	Keep   []string
	Attest Attestations
	// Unattended plans as --yes does.
	Unattended bool

	// Want lists every finding, as "severity rule subject"; a "?" after the severity means suspected.
	Want []string
	// Harms lists every finding that has a harm, as "harm rule". It is checked unless it is nil.
	Harms []string
	// Stuck lists the pods that the report only counts.
	Stuck []string
	// Says must appear in the prose of a finding.
	Says string
	// Steps lists every planned step, as "action Kind key". A case without it must get no repair.
	Steps []string
	// Blocked must appear in the reason or commands of a blocked finding.
	Blocked string
	// Writes must appear in the JSON of a write that a step prepares.
	Writes string
	// Refused must appear in why a step refuses to prepare its write.
	Refused string
	// Notice must appear in a notice of the report.
	Notice string
	// Gap must appear in why a rule is incomplete.
	Gap        string
	Incomplete bool
}

// Attestations are the flags of `repair` by which the user confirms what we cannot see.
type Attestations struct {
	PoweredOff, Rebooted, Uninspected []string
	Fence                             bool
	// Accepted are the kinds of consequence that --accept names.
	Accepted []api.ConsequenceKind
}
