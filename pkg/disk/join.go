package disk

import (
	"maps"
	"slices"
)

// namesakes holds, by alias, one source for each set of qualifiers that the alias comes with.
type namesakes map[string][]*Source

// joinNamesakes gives the sources of one disk the same root.
func joinNamesakes(sources []*Source) lookup[aliased] {
	byAlias := make(namesakes, len(sources))
	for _, source := range sources {
		byAlias.joinEqual(source)
	}
	byAlias.joinVague()
	all := make([]aliased, 0, len(byAlias))
	for alias, known := range byAlias {
		for _, source := range known {
			all = append(all, aliased{alias, source})
		}
	}
	return newLookup(all, func(entry aliased) string { return entry.alias })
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
func (byAlias namesakes) joinEqual(source *Source) {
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
		known := byAlias[alias]
		if i := slices.IndexFunc(known, func(other *Source) bool { return other.identity.Qualifiers.Equal(source.identity.Qualifiers) }); i >= 0 {
			source.join(known[i])
		} else {
			byAlias[alias] = append(known, source)
		}
	}
}

// joinVague joins a source that lacks some qualifiers, such as its zone, to the one disk that it can mean.
func (byAlias namesakes) joinVague() {
	for _, sources := range byAlias {
		fits := map[*Source][]*Source{}
		for i, source := range sources {
			for _, other := range sources[i+1:] {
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
