package disk

import (
	"iter"
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Index is every disk of a cluster, and the ways to find one.
type Index struct {
	Disks []*Disk

	byVolume map[string]*Source
	// byAlias holds one source for each set of qualifiers that an alias comes with.
	byAlias map[string][]*Source
	ofRoot  map[*Source]*Disk
}

var listed = state.Derive(func(v *state.View) *Index { return Build(v, state.Volumes.All(v), state.Pods.Each(v)) })

// All returns the index of the listed volumes and pods.
func All(v *state.View) *Index { return listed(v) }

// Build joins volumes, and the inline volumes of pods, into disks.
func Build(v *state.View, volumes []*state.Volume, pods iter.Seq[*state.Pod]) *Index {
	x := &Index{byVolume: make(map[string]*Source, len(volumes)), byAlias: make(map[string][]*Source, len(volumes)), ofRoot: map[*Source]*Disk{}}
	var sources []*Source
	for _, pv := range volumes {
		x.byVolume[pv.Name] = Describe(v, pv)
		sources = append(sources, x.byVolume[pv.Name])
	}
	for pod := range pods {
		for _, use := range x.UsesOf(v, pod) {
			if use.Source.Volume == nil {
				sources = append(sources, use.Source)
			}
			use.Source.Uses = append(use.Source.Uses, use)
		}
	}
	for _, source := range sources {
		x.joinEqual(source)
	}
	x.joinVague()
	for _, source := range sources {
		root := source.root()
		if x.ofRoot[root] == nil {
			x.ofRoot[root] = &Disk{}
			x.Disks = append(x.Disks, x.ofRoot[root])
		}
		x.ofRoot[root].Sources = append(x.ofRoot[root].Sources, source)
	}
	return x
}

// Volume returns the source of a PV, or nil.
func (x *Index) Volume(name string) *Source { return x.byVolume[name] }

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
				use.Source = x.byVolume[use.Claim.Spec.VolumeName]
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
	if d := x.ofRoot[source.root()]; d != nil {
		return d
	}
	for _, alias := range source.identity.Aliases {
		for _, known := range x.byAlias[alias] {
			if !known.identity.contradicts(source.identity) {
				return x.ofRoot[known.root()]
			}
		}
	}
	return nil
}

func (s *Source) root() *Source {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

func (s *Source) join(other *Source) {
	if mine, theirs := s.root(), other.root(); mine != theirs {
		mine.parent = theirs
	}
}

// joinEqual joins a source to those with one of its aliases and the same qualifiers.
func (x *Index) joinEqual(source *Source) {
	aliases := source.identity.Aliases
	if source.Roams() {
		// The same path on two nodes is different storage, so its pods say where it is.
		for _, use := range source.Uses {
			if node := use.Pod.Spec.NodeName; node != "" && !use.Pod.Finished() {
				aliases = append(aliases, source.Name+"@"+node)
			}
		}
	}
	for _, alias := range aliases {
		known := x.byAlias[alias]
		if i := slices.IndexFunc(known, func(other *Source) bool { return other.identity.Qualifiers.Equal(source.identity.Qualifiers) }); i >= 0 {
			source.join(known[i])
		} else {
			x.byAlias[alias] = append(known, source)
		}
	}
}

// joinVague joins a source that lacks some qualifiers, such as its zone, to the one disk that it can mean.
func (x *Index) joinVague() {
	for _, namesakes := range x.byAlias {
		fits := map[*Source][]*Source{}
		for i, source := range namesakes {
			for _, other := range namesakes[i+1:] {
				if !source.identity.contradicts(other.identity) {
					fits[source], fits[other] = append(fits[source], other), append(fits[other], source)
				}
			}
		}
		maps.DeleteFunc(fits, func(_ *Source, others []*Source) bool { return !mayBeOne(others) })
		for source, others := range fits {
			for _, other := range others {
				if fits[other] != nil {
					source.join(other)
				}
			}
		}
	}
}

// mayBeOne reports that no two of some sources contradict each other.
func mayBeOne(sources []*Source) bool {
	for i, source := range sources {
		if slices.ContainsFunc(sources[:i], func(other *Source) bool { return source.identity.contradicts(other.identity) }) {
			return false
		}
	}
	return true
}
