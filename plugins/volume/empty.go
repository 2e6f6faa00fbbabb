package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var startsEmpty = &check.Rule{
	ID: "volume.starts-empty", Severity: check.Warning, Title: "A pod that would start without its data",
	Explanation: "After the change, a container would find a different PVC, a different subPath or no PVC at the path where its data is today. " +
		"For example, a renamed StatefulSet gets new, empty PVCs. No data is deleted, but the application starts empty, and may overwrite its backups.",
	Silent: "The rule does not report a volume that is only renamed within the pod, a read-only mount, an emptyDir over a cache or log directory, or a container " +
		"that is removed. It also skips a new PVC that has a data source or names the old PV, and an old PVC with the annotation " + state.AllowErase + "=true.",
	Advice: "Mount the same PVC at that path as before, with the same subPath if it had one, or move the data first.",

	Origins: []check.Origin{check.FromManifest}, Compares: true, Inputs: forecast.Inputs().With(deploy.Inputs()),
	Check: func(p *check.Pass) {
		plan := deploy.Of(p)
		hasClaims := map[string]bool{}
		if !p.Offline() {
			for _, claim := range plan.Claims() {
				hasClaims[claim.Namespace] = true
			}
		}
		for _, manifest := range p.Change.Proposed.All {
			next, _ := manifest.Record.(*state.Workload)
			kind, runsOn := longRunningKind(manifest.Ref())
			if !runsOn || next.Template() == nil {
				continue
			}
			if mayHaveHadData := p.Offline() || hasClaims[manifest.Namespace] || next.KeepsData(); !mayHaveHadData {
				continue
			}
			switch before, presence := plan.Before(manifest); presence {
			case state.Present:
				compareMounts(p, plan, before, manifest)
			case state.Absent:
				for _, predecessor := range predecessorsOf(p, plan, manifest) {
					compareMounts(p, plan, predecessor, manifest)
				}
			case state.Unknown:
				kind.Within(p.View, manifest.Namespace, manifest.Name) // This time the failure is a gap.
			}
		}
	},
}

var longRunningKinds = []state.Of[*state.Workload]{state.StatefulSets, state.Deployments, state.DaemonSets}

func longRunningKind(ref state.Ref) (state.Of[*state.Workload], bool) {
	for _, kind := range longRunningKinds {
		if kind.Is(ref) {
			return kind, true
		}
	}
	return state.Of[*state.Workload]{}, false
}

// predecessorsOf returns the workloads that go, and that a new one takes the place of: it runs the same image with a volume at the same path.
func predecessorsOf(p *check.Pass, plan *deploy.Plan, manifest *check.Manifest) []deploy.Object {
	next, _ := manifest.Record.(*state.Workload)
	var candidates []deploy.Object
	switch {
	case !next.KeepsData():
	case !p.Offline():
		for _, kind := range longRunningKinds {
			workloads, _ := kind.Select(p.View, state.Scope{Namespace: manifest.Namespace})
			// It may also have moved from another namespace.
			workloads = append(workloads, kind.Where(p.Quietly(), func(workload *state.Workload) bool { return workload.Name == manifest.Name })...)
			for _, workload := range workloads {
				candidates = append(candidates, deploy.Live(kind.Kind, workload))
			}
		}
	case p.Change.Base != nil:
		for _, old := range p.Change.Base.All {
			if _, runsOn := longRunningKind(old.Ref()); runsOn && (old.Namespace == manifest.Namespace || old.Name == manifest.Name) {
				candidates = append(candidates, deploy.InFile(old))
			}
		}
	}
	return slices.DeleteFunc(candidates, func(candidate deploy.Object) bool {
		old, _ := candidate.Record.(*state.Workload)
		if !isSameApplication(old, next) {
			return true
		}
		fate := plan.Fate(candidate)
		return plan.Departed(candidate) == nil && (fate == nil || fate.Recreated)
	})
}

func compareMounts(p *check.Pass, plan *deploy.Plan, before deploy.Object, manifest *check.Manifest) {
	old, _ := before.Record.(*state.Workload)
	next, _ := manifest.Record.(*state.Workload)
	for _, mount := range dataMounts(old, next) {
		claim, fate, hasData := dataIn(p, plan, mount.was.claim)
		if !hasData {
			continue
		}
		finds := mount.finds.String()
		switch {
		case mount.finds == mount.was && fate != nil && fate.Recreated:
			finds = "a new PVC of the same name"
		case mount.finds == mount.was, mount.finds.subPath == mount.was.subPath && isFilledFrom(p, next, mount.finds.claim, claim):
			continue
		}
		ref := state.Claims.Ref(claim)
		// The change may only mend the name of a PVC that was there all along.
		isUndefined := p.Offline() && claim.Source() == nil
		findsAnOldClaim := mount.finds.claim != mount.was.claim && len(p.Change.Base.Named(mount.finds.claim)) > 0
		if isUndefined && findsAnOldClaim {
			p.Gap("%s no longer uses PVC %s, which no manifest defines, and its data cannot be checked without the cluster", manifest.Ref(), claim.Key())
			continue
		}
		f := check.Finding{
			Subject: claim.Key(), Origin: check.FromManifest, Objects: []state.Ref{manifest.Ref(), ref}, Location: manifest.Source(),
			Summary: fmt.Sprintf("%s would start without its data: at %s it would find %s instead of %s.", manifest.Ref(), mount.path, finds, mount.was),
			Evidence: []string{
				fmt.Sprintf("Container %s of %s has %s at %s.", mount.container, before.Ref(), mount.was, mount.path),
				fmt.Sprintf("%s: The manifest of %s has %s there.", manifest.Source(), manifest.Ref(), finds),
			},
			Advice: append([]check.Advice{
				check.Say("Mount the same PVC at that path as before, with the same subPath if it had one. If you have moved the data, add this finding to the file that you pass to --ignore-file."),
			}, meanIt(p, ref)...),
		}
		p.Report(f)
	}
}

// dataIn returns a PVC that holds data which is still wanted, and its fate. One that is erased has a finding of its own.
func dataIn(p *check.Pass, plan *deploy.Plan, ref state.Ref) (claim *state.Claim, fate *deploy.Removal, hasData bool) {
	var erased check.Finding
	var isRemoved bool
	if !p.Offline() {
		if claim, _ = state.Claims.Within(p.View, ref.Namespace, ref.Name); claim == nil || claim.Spec.VolumeName == "" {
			return nil, nil, false
		}
		erased, isRemoved = removalOf(p, plan, claim)
		fate = plan.FateOfClaim(claim)
	} else if manifests := p.Change.Base.Named(ref); len(manifests) > 0 {
		claim, _ = manifests[0].Record.(*state.Claim)
		erased, isRemoved = removalInFiles(p, plan, manifests[0])
		fate = plan.Fate(deploy.InFile(manifests[0]))
	} else {
		claim = &state.Claim{Meta: state.Meta{Namespace: ref.Namespace, Name: ref.Name}}
	}
	isMeant := claim.AllowsErase() || manifestAllowsErase(p, ref) || allowedBy(p, fate) != ""
	return claim, fate, !isMeant && (!isRemoved || erased.Severity == check.Info)
}

// isFilledFrom reports a new PVC that is a clone or a restore, or that takes over the old one's PV.
func isFilledFrom(p *check.Pass, workload *state.Workload, successor state.Ref, old *state.Claim) bool {
	var specs []state.ClaimSpec
	for _, template := range workload.Spec.ClaimTemplates {
		if strings.HasPrefix(successor.Name, template.Meta.Name+"-"+workload.Name+"-") {
			specs = append(specs, template.Spec)
		}
	}
	for _, manifest := range p.Change.Proposed.Named(successor) {
		claim, _ := manifest.Record.(*state.Claim)
		specs = append(specs, claim.Spec)
	}
	if successor.Name != "" && !p.Offline() {
		if live, _ := state.Claims.Within(p.View, successor.Namespace, successor.Name); live != nil {
			specs = append(specs, live.Spec)
		}
	}
	return slices.ContainsFunc(specs, func(spec state.ClaimSpec) bool {
		return spec.DataSource != nil || spec.DataSourceRef != nil || spec.VolumeName != "" && spec.VolumeName == old.Spec.VolumeName
	})
}
