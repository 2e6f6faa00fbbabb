package dump

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// merge judges the files together. What is not objects is passed over and
// counted. What may hold objects that we need, and cannot be read, is a gap.
func (l *loader) merge() error {
	for _, f := range l.files {
		if f.typed && f.at.layout != clusterInfo {
			l.collectors[f.at.collector] = true
		}
	}
	// The collectors' own lists go first, because they decide whether their other files count.
	var extras []*loadedFile
	for _, f := range l.files {
		if _, within := l.collectorOf(f); within && !f.inPlace() {
			extras = append(extras, f)
		} else if err := l.take(f); err != nil {
			return err
		}
	}
	for _, f := range extras {
		if err := l.takeExtra(f); err != nil {
			return err
		}
	}
	l.dropDeleted()
	l.files, l.sharer = nil, nil
	slices.SortFunc(l.account.PassedOver, func(a, b api.PassedOver) int { return cmp.Compare(a.File, b.File) })
	return nil
}

// collectorOf returns the innermost collector whose folder holds a file.
func (l *loader) collectorOf(f *loadedFile) (collector, bool) {
	around := slices.DeleteFunc(slices.Collect(maps.Keys(l.collectors)), func(c collector) bool { return !strings.HasPrefix(f.path, c.root) })
	if len(around) == 0 || f.named {
		return collector{}, false
	}
	return slices.MaxFunc(around, func(a, b collector) int { return cmp.Or(cmp.Compare(a.root, b.root), cmp.Compare(a.layout, b.layout)) }), true
}

func (l *loader) recognised(which layout) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(l.collectors)), func(c collector) bool { return c.layout == which })
}

// inPlace reports that the file is what its path says.
func (f *loadedFile) inPlace() bool {
	return f.at.advised || f.collectors[f.at.collector] || f.at.layout == clusterInfo && f.typed
}

func (l *loader) take(f *loadedFile) error {
	for _, r := range f.records {
		l.add(r.kind, r.Object)
	}
	switch {
	case f.err != nil:
		l.unread(f)
	case f.leftEmpty:
		l.passOver(f.name, reasonOf(input.ErrEmpty))
	case !f.used:
		l.passOver(f.name, "it contains no objects")
	default:
		l.vouch(f)
	}
	return l.identify(f)
}

// takeExtra takes a file that lies beside a collector's lists. Those say what the cluster had, and it may be older.
func (l *loader) takeExtra(f *loadedFile) error {
	c, _ := l.collectorOf(f)
	hadRecords := len(f.records) > 0
	f.records = slices.DeleteFunc(f.records, func(r record) bool { return l.extent(r.kind).covers(r.Metadata().Namespace) })
	switch nested := len(f.archive) > len(c.root) && strings.HasPrefix(filepath.ToSlash(f.archive), c.root); {
	case nested:
		l.passOver(f.name, "it is in an extra archive inside the "+string(c.layout))
	case f.err != nil && !hadRecords && (errors.Is(f.err, input.ErrNoKind) || errors.Is(f.err, input.ErrAmongText) || !l.namesNeededKind(f)):
		l.passOver(f.name, reasonOf(f.err))
	case hadRecords && len(f.records) == 0:
		l.passOver(f.name, "the "+string(c.layout)+" already has the complete list of these objects")
	default:
		return l.take(f)
	}
	return nil
}

// vouch notes what a file that was read to its end says about coverage.
func (l *loader) vouch(f *loadedFile) {
	for _, list := range f.lists {
		if kind := l.options.Schema.Kind(list.APIVersion, list.ItemKind); kind != nil {
			l.extent(kind).seen = true
			l.extent(kind).cut = l.extent(kind).cut || list.Paged
		}
	}
	l.takeDefinitions(f)
	if f.hint == nil || len(f.lists) == 0 || f.strays || f.at.single || !f.inPlace() {
		return
	}
	extent := l.extent(f.hint)
	switch {
	case f.at.advised && len(f.records) == 0 && f.lists[0].ItemKind == "":
		extent.doubtful = true
	case f.at.namespace == "":
		extent.seen, extent.whole = true, true
		extent.savedAgain = extent.savedAgain || f.at.advised && !f.paged()
	default:
		extent.seen, extent.namespaces[f.at.namespace] = true, true
	}
}

// paged reports that the file has only a page of some list.
func (f *loadedFile) paged() bool {
	return slices.ContainsFunc(f.lists, func(list input.List) bool { return list.Paged })
}

// unread makes a gap of each kind that a broken file may hold.
func (l *loader) unread(f *loadedFile) {
	kinds := l.mayHold(f)
	if len(kinds) == 0 {
		l.passOver(f.name, reasonOf(f.err))
	}
	for _, kind := range kinds {
		l.extent(kind).flaw = cmp.Or(l.extent(kind).flaw, f.err.Error())
	}
}

func reasonOf(err error) string {
	if placed, ok := errors.AsType[*input.Error](err); ok {
		err = placed.Err
	}
	reason, _, _ := strings.Cut(err.Error(), "; ")
	return reason
}

func headOf(err error) []byte {
	if placed, ok := errors.AsType[*input.Error](err); ok {
		return placed.Head
	}
	return nil
}

// topKind is the kind of a document, or of an item, in YAML or JSON.
var topKind = regexp.MustCompile(`(?m)(?:^\s*(?:- +)?|[{,]\s*)["']?kind["']?\s*:\s*["']?(\w+)`)

// namesNeededKind reports that a broken file starts like objects which rules read.
func (l *loader) namesNeededKind(f *loadedFile) bool {
	m := topKind.FindSubmatch(headOf(f.err))
	return m != nil && slices.ContainsFunc(l.options.Schema.Kinds, func(kind *state.Kind) bool {
		return kind.Name == strings.TrimSuffix(string(m[1]), "List") && !l.extent(kind).whole
	})
}

func (l *loader) mayHold(f *loadedFile) []*state.Kind {
	head := headOf(f.err)
	switch empty := errors.Is(f.err, input.ErrEmpty); {
	case f.inPlace() && (f.hint == nil || empty && f.at.layout == mustGather):
		return nil // An empty list of a must-gather vouches for nothing, which is enough.
	case f.inPlace():
		return []*state.Kind{f.hint}
	case f.broken || empty || f.used || len(head) == 0 || errors.Is(f.err, input.ErrNoKind) || input.ClaimsObjects(head):
		// Whatever it starts with, anything may follow.
		return l.options.Schema.Kinds
	}
	return nil
}

func (l *loader) dropDeleted() {
	deleted := map[string]bool{}
	for _, f := range l.files {
		for _, uid := range f.deleted {
			deleted[uid] = uid != ""
		}
	}
	for _, objects := range l.objects {
		maps.DeleteFunc(objects, func(_ string, object state.Object) bool { return deleted[object.Metadata().UID.String()] })
	}
}
