package forecast

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var preflights = byKey[Outcome]()

// OfPreflight forecasts the manifests that preflight judges, or its drain. A drain follows the manifests:
// its State has both, and the rest of its outcome has only what follows from the drained pods.
// Where there is no such change or no cluster, the outcome is empty.
func OfPreflight(p *check.Pass, origin check.Origin) Outcome {
	if p.Change == nil || p.Offline() || origin == check.FromDrain && len(p.Draining()) == 0 {
		return Outcome{}
	}
	asked := p.Change
	return preflights(p.View, fmt.Sprintf("%p %s", asked, origin), func(v *state.View) Outcome {
		manifests := asApplied(on(p, v))
		if origin == check.FromManifest {
			return Of(v, Change{Apply: manifests})
		}
		return Of(v, Change{Apply: manifests, Drain: asked.Drain}).from(drained(v, asked.Drain))
	})
}

// on returns a pass with the same settings and another view, for what is derived once for all rules.
func on(p *check.Pass, v *state.View) *check.Pass { return &check.Pass{View: v, Settings: p.Settings} }

var withResets = byKey[*state.State]()

// asApplied returns the manifests with the defaults of the omitted fields that the deploy resets.
func asApplied(p *check.Pass) *state.State {
	return withResets(p.View, fmt.Sprintf("%p", p.Change), func(v *state.View) *state.State { return deploy.Of(on(p, v)).Applied() })
}

// from returns what follows from some of the removed pods.
func (o Outcome) from(pods []*state.Pod) Outcome {
	among := map[state.UID]bool{}
	for _, pod := range pods {
		among[pod.UID] = true
	}
	o.Removed = pods
	o.Deleted = keep(o.Deleted, func(d Deletion) bool { return among[d.With.UID] && d.Manifest == nil })
	o.Endangered = keep(o.Endangered, func(d Danger) bool { return among[d.With.UID] })
	o.Replacements = keep(o.Replacements, func(r Replacement) bool { return among[r.Of.UID] })
	o.Consequences = keep(o.Consequences, func(c api.Consequence) bool { return among[state.UIDOf(c.Objects[0].UID)] })
	return o
}

var appliedManifests = byKey[*state.Overlay]()

// Applied returns an object as preflight's manifests leave it, before any controller has acted, or nil.
// Offline, only the manifests' own objects exist.
func Applied[T state.Object](p *check.Pass, kind state.Of[T], namespace, name string) T {
	var live state.Object
	if !p.Offline() {
		if record, presence := kind.Get(p.View, namespace, name); presence == state.Present {
			live = record
		}
	}
	manifests := p.Change.Proposed.State
	overlay := appliedManifests(p.View, fmt.Sprintf("%p", manifests), func(v *state.View) *state.Overlay {
		overlay := v.NewOverlay()
		apply(overlay, manifests)
		return overlay
	})
	record, _ := overlay.Edited(kind.Kind, namespace, name, live).(T)
	return record
}
