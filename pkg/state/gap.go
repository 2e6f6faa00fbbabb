package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Cause says, for programs, why something could not be read or told.
type Cause string

// The causes. The zero value is any other.
const (
	// CauseForbidden is the API server's own refusal, which a role would lift.
	CauseForbidden Cause = "forbidden"
	// CauseNotInFiles is what a dump or a snapshot does not hold.
	CauseNotInFiles Cause = "not-in-files"
	// CauseOlderSnapshot is what the release that wrote a snapshot did not read yet. A rule that needs it is skipped.
	CauseOlderSnapshot Cause = "older-snapshot"
	// CauseUnknownVersion is a kind that is served only at a version that we do not know.
	CauseUnknownVersion Cause = "unknown-version"
	// CauseConnectionRefused is a port, behind the API server's proxy, on which nothing listens.
	CauseConnectionRefused Cause = "connection-refused"
	// CauseRejected is a refusal that no role lifts, such as that of the pod or kubelet itself.
	CauseRejected Cause = "rejected"
	// CauseTunnel is a failure that may be the kubelet's, or that of a tunnel on the way to it.
	CauseTunnel Cause = "tunnel"
	// CauseUnclear is a kubelet's silence that does not show whether its machine accepts connections, such as a timeout of ours.
	CauseUnclear Cause = "unclear"
	// CauseKubeletForbids is the refusal of a kubelet that was asked directly, which a role would lift.
	CauseKubeletForbids Cause = "kubelet-forbids"
	// CauseOldKubelet is such a refusal by a kubelet that knows no narrower permission than nodes/proxy.
	CauseOldKubelet Cause = "old-kubelet"
	// CauseUntrustedKubelet is a kubelet that was not asked directly, because its certificate does not verify.
	CauseUntrustedKubelet Cause = "untrusted-kubelet"
	// CauseOtherCluster is a kubelet that runs the pods of another cluster, as behind a virtual one.
	CauseOtherCluster Cause = "other-cluster"
	// CauseUnusedEvidence is node evidence that was given, and is too old to prove anything.
	CauseUnusedEvidence Cause = "old-evidence"
	// CauseNodeUnseen is a node that is not Ready or was deleted, cannot be asked, and may still run pods.
	CauseNodeUnseen Cause = "node-unseen"
	// CauseNodeAlive is such a node whose machine is known to be up.
	CauseNodeAlive Cause = "node-alive"
)

// AtTheNode reports a kubelet that was dialed directly, and that refused us or could not be trusted.
func (c Cause) AtTheNode() bool {
	return c == CauseKubeletForbids || c == CauseOldKubelet || c == CauseUntrustedKubelet
}

// Gap is something that could not be checked. Its JSON is a public contract; Text is prose.
type Gap struct {
	Text  string `json:"text"`
	Cause Cause  `json:"cause,omitempty"`
	// Resource is the kind that could not be read, as kubectl names it.
	Resource string `json:"resource,omitempty"`
	// Node is set if only that node could not be seen.
	Node string `json:"node,omitempty"`
	// Command saves what a dump lacks.
	Command string `json:"command,omitempty"`
	// Remedy says in words how to close the gap, where Text does not.
	Remedy string `json:"remedy,omitempty"`
}

// BehindAProxy reports a gap in what kubelets or pods answer, which takes more than the permission to read objects.
func (g Gap) BehindAProxy() bool {
	return g.OfKubelets() || g.Resource == PodProxyResource
}

// OfKubelets reports that kubelets may not be asked what they run.
func (g Gap) OfKubelets() bool {
	return g.Resource == KubeletResource || g.Resource == DirectKubeletResource
}

// HidesANode reports a gap that is about a node which is not Ready or was deleted.
func (g Gap) HidesANode() bool { return g.Cause == CauseNodeUnseen || g.Cause == CauseNodeAlive }

func (g Gap) String() string {
	sentence := g.Text
	if g.Remedy != "" {
		sentence += "; " + g.Remedy
	}
	if g.Command != "" {
		sentence += "; add: " + g.Command
	}
	return sentence
}

// Unread records that a read did not tell all that was needed. The kind may be nil.
func (v *View) Unread(kind *Kind, read Read) {
	gap := Gap{Text: read.Reason, Cause: read.Cause, Command: read.Command}
	if kind != nil {
		gap.Resource = kind.String()
	}
	v.gaps[gap] = true
}

// Gap records something that could not be checked, for another reason than a failed read.
func (v *View) Gap(format string, args ...any) { v.AddGap(Gap{Text: fmt.Sprintf(format, args...)}) }

// AddGap records a gap of another view.
func (v *View) AddGap(gap Gap) { v.gaps[gap] = true }

// Gaps returns the reads that failed, and what else could not be checked, sorted. Each blocks a write that rests on this view.
func (v *View) Gaps() []Gap { return sortedGaps(v.gaps) }

// Unchecked records a part of the cluster that a rule could not check. It makes the report incomplete.
// Unlike a gap, it casts no doubt on what was found, and so blocks no repair.
func (v *View) Unchecked(format string, args ...any) {
	v.AddUnchecked(Gap{Text: fmt.Sprintf(format, args...)})
}

// AddUnchecked is Unchecked with a cause.
func (v *View) AddUnchecked(gap Gap) {
	if v.unchecked == nil {
		v.unchecked = map[Gap]bool{}
	}
	v.unchecked[gap] = true
}

// Incomplete returns all that keeps a report from being complete, sorted: the gaps, and what is unchecked.
func (v *View) Incomplete() []Gap {
	all := maps.Clone(v.gaps)
	maps.Copy(all, v.unchecked)
	return sortedGaps(all)
}

func sortedGaps(gaps map[Gap]bool) []Gap {
	return slices.SortedFunc(maps.Keys(gaps), func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Node, b.Node))
	})
}
