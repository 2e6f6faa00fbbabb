package dump

import (
	"bytes"
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These decide whether the cluster of a dump has a custom kind at all.

const (
	definitions    = "customresourcedefinitions"
	definitionKind = "CustomResourceDefinition"
)

// notInstalled reports proof that the cluster has no objects of a custom kind.
func (s *objects) notInstalled(kind *state.Kind) bool {
	if s.definitions != nil {
		return !s.definitions[kind.String()]
	}
	// kubectl prints an empty list only for a kind that the cluster has.
	return kind.Signs != nil && !s.extent(kind).doubtful && s.showsNo(kind.Signs)
}

// showsNo reports that the dump has every Node and pod that would show a system, and that nothing in it does.
func (s *objects) showsNo(signs *state.Signs) bool {
	mentioned := slices.ContainsFunc(signs.Words, func(word string) bool { return !s.unseenWords[word] })
	if mentioned || !s.coverage(state.Nodes.Kind).Covers("") || !s.coverage(state.Pods.Kind).Covers(signs.Namespace) {
		return false
	}
	return signs.MayBeHidden == nil || !signs.MayBeHidden(s.lists.View())
}

// unseenWords are the words of the kinds' signs that no object has had so far.
type unseenWords map[string]bool

func wordsOf(schema *state.Schema) unseenWords {
	words := unseenWords{}
	for _, kind := range schema.Kinds {
		if kind.Signs == nil {
			continue
		}
		for _, word := range kind.Signs.Words {
			words[word] = true
		}
	}
	return words
}

// strike takes an object's whole text, because a record drops most of the fields in which a system shows.
func (words unseenWords) strike(text []byte) {
	maps.DeleteFunc(words, func(word string, _ bool) bool { return bytes.Contains(text, []byte(word)) })
}

// takeDefinitions notes a file that lists all of the cluster's kinds: its CRDs, or the API server's discovery.
func (l *loader) takeDefinitions(f *loadedFile) {
	listsAllKinds := f.at.resource == definitions && f.inPlace() || slices.Contains(f.defined, "deployments.apps")
	if !listsAllKinds || len(f.lists) == 0 || f.paged() {
		return
	}
	provenEmpty := f.at.advised && f.lists[0].ItemKind == definitionKind
	if len(f.defined) == 0 && !provenEmpty {
		l.definitionsDoubtful = l.definitionsDoubtful || f.at.advised
		return
	}
	if l.definitions == nil {
		l.definitions = map[string]bool{}
	}
	for _, name := range f.defined {
		l.definitions[name] = true
	}
}

// askForDefinitions is the same for every kind, so that a report gives its command once.
func (l *loader) askForDefinitions() state.Read {
	const intoFile = " > safety-all-" + definitions + ".json"
	if l.definitionsDoubtful {
		return lacking(state.NotAsked, "kubectl get --raw /apis/apiextensions.k8s.io/v1/"+definitions+intoFile, emptyOrRefused, "CRDs")
	}
	return lacking(state.NotAsked, "kubectl get "+definitions+" -o json"+intoFile, "the dump does not show which CRDs the cluster has")
}
