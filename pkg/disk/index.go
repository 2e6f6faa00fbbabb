package disk

import (
	"iter"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Index is every disk of a cluster, and the ways to find one.
type Index struct {
	Disks []*Disk

	byVolume lookup[*Source]
	// byAlias holds one source for each set of qualifiers that an alias comes with.
	byAlias lookup[aliased]
}

type aliased struct {
	alias  string
	source *Source
}

var listed = state.Derive(func(v *state.View) *Index { return Build(v, state.Volumes.All(v), state.Pods.Each(v)) })

// All returns the index of the listed volumes and pods.
func All(v *state.View) *Index { return listed(v) }

// Build joins volumes, and the inline volumes of pods, into disks.
func Build(v *state.View, volumes []*state.Volume, pods iter.Seq[*state.Pod]) *Index {
	var sources []*Source
	for _, pv := range volumes {
		sources = append(sources, Describe(v, pv))
	}
	x := &Index{byVolume: newLookup(slices.Clone(sources), func(source *Source) string { return source.Volume.Name })}
	for pod := range pods {
		for _, use := range x.UsesOf(v, pod) {
			if use.Source.Volume == nil {
				sources = append(sources, use.Source)
			}
			use.Source.Uses = append(use.Source.Uses, use)
		}
	}
	x.byAlias = joinNamesakes(sources)
	for _, source := range sources {
		root := source.root()
		if root.disk == nil {
			root.disk = &Disk{index: x}
			x.Disks = append(x.Disks, root.disk)
		}
		source.disk = root.disk
		source.disk.Sources = append(source.disk.Sources, source)
	}
	return x
}

// Volume returns the source of a PV, or nil. Of several manifests with one name, the last counts.
func (x *Index) Volume(name string) *Source {
	if sources := x.byVolume.all(name); len(sources) > 0 {
		return sources[len(sources)-1]
	}
	return nil
}

// UsesOf returns the uses of a pod, which need not be listed. Each inline volume is a new source.
func (x *Index) UsesOf(v *state.View, pod *state.Pod) []Use {
	var uses []Use
	for i := range pod.Spec.Volumes {
		use := Use{Pod: pod, Volume: &pod.Spec.Volumes[i]}
		if name := pod.ClaimName(use.Volume); name == "" {
			use.Source = DescribeInline(v, use.Volume)
		} else if use.Claim = state.Claims.Find(v, pod.Namespace, name); use.Claim != nil {
			// A namesake of an ephemeral volume's claim is not the pod's to use.
			owner := use.Claim.Controller()
			if use.Volume.Ephemeral == nil || owner != nil && owner.UID == pod.UID {
				use.Source = x.Volume(use.Claim.Spec.VolumeName)
			}
		}
		if use.Source != nil {
			uses = append(uses, use)
		}
	}
	return uses
}

// DiskOf returns the disk of a source, which need not be in the index. It is nil if nothing there names the same disk.
func (x *Index) DiskOf(source *Source) *Disk {
	if d := source.disk; d != nil && d.index == x {
		return d
	}
	for _, alias := range source.identity.Aliases {
		for _, known := range x.byAlias.all(alias) {
			if !known.source.identity.contradicts(source.identity) {
				return known.source.disk
			}
		}
	}
	return nil
}
