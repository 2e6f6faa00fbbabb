package sanitize

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// claimIndex finds the claims of the input by namespace/name.
type claimIndex map[string]object

func indexClaims(claims []object) claimIndex {
	index := claimIndex{}
	for _, claim := range claims {
		index[state.Key(claim.namespace(), claim.name())] = claim
	}
	return index
}

// of returns the claim whose name a volume is reserved for.
func (index claimIndex) of(pv object) (object, bool) {
	claim, given := index[reservedFor(pv)]
	if !given {
		claim, given = index[textAt(pv.Node, "spec", "claimRef", "name")] // It takes its namespace from the apply.
	}
	return claim, given
}

func reservedFor(pv object) string {
	return state.Key(textAt(pv.Node, "spec", "claimRef", "namespace"), textAt(pv.Node, "spec", "claimRef", "name"))
}

// setAside keeps a volume from a later claim that merely has its claim's name.
// Only UIDs and the status tell the two apart, so it runs before they are removed.
func (r *Result) setAside(pv object, claims claimIndex) {
	ref := find(pv.Node, "spec", "claimRef")
	key, earlier := reservedFor(pv), textAt(ref, "uid")
	phase := corev1.PersistentVolumePhase(textAt(pv.Node, "status", "phase"))
	released := phase == corev1.VolumeReleased || phase == corev1.VolumeFailed
	claim, given := claims.of(pv)
	if !given {
		if released && key != "" {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s was Released: the next PVC named %s gets the data of the PVC that was deleted", pv, key))
		}
		return
	}
	later := textAt(claim.Node, "metadata", "uid")
	sameClaim := earlier == later && later != "" || !released && (earlier == "" || later == "")
	if sameClaim || textAt(claim.Node, "spec", "volumeName") == pv.name() {
		return
	}
	aside := asideName(pv)
	set(ref, "name", aside)
	r.note(pv, "reserved the PV for a PVC named %s, because its data belongs to an earlier PVC %s", aside, key)
	r.Warnings = append(r.Warnings, fmt.Sprintf("%s will not be bound to PV %s, which belonged to an earlier PVC of the same name. If that data is meant for this PVC, set its spec.volumeName and sanitise the original again",
		claim, pv.name()))
}

func asideName(pv object) string { return "released-" + pv.name() }

// pair ties each claim to its volume, and warns where only one of the two is given.
func (r *Result) pair(volumes, claims []object) {
	byName, index := map[string]bool{}, indexClaims(claims)
	warn := func(o object, format string, args ...any) {
		r.Warnings = append(r.Warnings, o.String()+" "+fmt.Sprintf(format, args...))
	}
	for _, pv := range volumes {
		byName[pv.name()] = true
		name := textAt(pv.Node, "spec", "claimRef", "name")
		key := reservedFor(pv)
		claim, given := index.of(pv)
		switch spec := find(claim.Node, "spec"); {
		case name == "":
			warn(pv, "is not reserved for a PVC, so any PVC may bind to it and get its data; add spec.claimRef with a namespace and a name")
		case name == asideName(pv):
		case !given:
			warn(pv, "is bound to PVC %s, which is not in the input. Sanitise that PVC too, or it will be Lost", key)
		case textAt(spec, "volumeName") == "" && spec != nil && spec.Kind == yaml.MappingNode:
			set(spec, "volumeName", pv.name())
			r.note(claim, "set volumeName to %s, so that the PVC does not get a new, empty PV", pv.name())
		}
	}
	for _, claim := range claims {
		if name := textAt(claim.Node, "spec", "volumeName"); name != "" && !byName[name] {
			warn(claim, "is bound to PV %s, which is not in the input. Sanitise that PV too: if you apply it as exported, its data is lost", name)
		}
	}
}
