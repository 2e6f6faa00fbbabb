package volume

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var workloadInputs = forecast.WorkloadInputs().With(check.Inputs{OnDemand: []*state.Kind{state.Volumes.Kind, state.Claims.Kind}})

func workloadFinding(w forecast.Workload, subject string) check.Finding {
	return check.Finding{Subject: subject, Origin: check.FromManifest, Objects: []state.Ref{w.Ref}, Location: w.Pod.Source()}
}

// exclusive is storage that only one node, or only one pod, may have.
type exclusive struct {
	// name is the claim's, or that of an inline disk.
	name string
	// claim is nil for an inline disk.
	claim *state.Claim
	// onePod is ReadWriteOncePod.
	onePod bool
	// oneNode means that the PV draws all pods to one node.
	oneNode bool
}

func (e exclusive) String() string {
	switch {
	case e.claim == nil:
		return "inline disk " + e.name
	case e.onePod:
		return readWriteOncePod + " PVC " + e.name
	}
	return readWriteOnce + " PVC " + e.name
}

func (e exclusive) subject() string {
	if e.claim != nil {
		return e.claim.Key()
	}
	return e.name
}

func (e exclusive) objects() []state.Ref {
	if e.claim == nil {
		return nil
	}
	return []state.Ref{state.Claims.Ref(e.claim)}
}

// exclusiveOf returns a workload's volume if only one node, or one pod, may have it.
func exclusiveOf(p *check.Pass, w forecast.Workload, volume *state.PodVolume) (exclusive, bool) {
	if volume.Claim == nil {
		source := disk.DescribeInline(p.View, volume)
		if source == nil || !source.Exclusive() {
			return exclusive{}, false
		}
		return exclusive{name: source.Name}, true
	}
	for _, claim := range proposedOrLive(p, w, state.Claims, w.Ref.Namespace, volume.Claim.Name) {
		onePod := slices.Contains(claim.Spec.AccessModes, readWriteOncePod)
		if onePod || state.Exclusive(claim.Spec.AccessModes) {
			return exclusive{name: claim.Name, claim: claim, onePod: onePod, oneNode: !onePod && tiedToOneNode(p, w, claim)}, true
		}
	}
	return exclusive{}, false
}

// proposedOrLive returns the objects of a name that a workload would meet.
func proposedOrLive[T state.Object](p *check.Pass, w forecast.Workload, kind state.Of[T], namespace, name string) []T {
	var namesakes []T
	for _, manifest := range p.Change.Proposed.Named(kind.Named(namespace, name)) {
		if record, isOfTheKind := manifest.Record.(T); isOfTheKind {
			namesakes = append(namesakes, record)
		}
	}
	if len(namesakes) > 0 {
		return forecast.Nearest(w, namesakes)
	}
	if live, presence := liveObject(p, kind, namespace, name); presence == state.Present {
		return []T{live}
	}
	return nil
}

// tiedToOneNode reports a claim whose volume draws all pods to one node.
// A PV that also lists ReadWriteMany is no excuse: it only lets both pods write.
func tiedToOneNode(p *check.Pass, w forecast.Workload, claim *state.Claim) bool {
	// The volume only excuses, so one that may not be read is no gap.
	quiet := *p
	quiet.View = p.Quietly()
	name := claim.Spec.VolumeName
	if live, _ := liveObject(&quiet, state.Claims, claim.Namespace, claim.Name); name == "" && live != nil {
		name = live.Spec.VolumeName
	}
	return name != "" && slices.ContainsFunc(proposedOrLive(&quiet, w, state.Volumes, "", name), func(pv *state.Volume) bool {
		return pv.Spec.Node() != ""
	})
}
