package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// loadedFile is what one file holds.
type loadedFile struct {
	*loader
	name, path, archive string
	named, broken       bool
	at                  place
	// hint is the kind that its place names, or nil.
	hint *state.Kind

	records []record
	lists   []input.List
	// deleted holds the UIDs of a watch's DELETED events.
	deleted []string
	// defined are the custom kinds that it lists; identified, the UIDs of objects that tell clusters apart.
	defined    []string
	identified map[string]string
	// used means that it holds objects of any kind, or a reply of a kubelet.
	used bool
	// strays means that it is not the one list that its place promises.
	strays bool
	// typed means that it is the typed list that its place promises.
	typed bool
	// leftEmpty means that the command which was to fill it failed.
	leftEmpty bool
	// err is why it could not be read to its end.
	err error
}

type record struct {
	kind *state.Kind
	state.Object
}

// errOnlyALog ends the reading of a log early.
var errOnlyALog = errors.New("it is a log")

func (f *loadedFile) read(file input.File) error {
	if m := kubeletFile.FindStringSubmatch(f.path); m != nil {
		return f.kubeletReply(file, m[1], strings.EqualFold(m[2], "pods"))
	}
	if m := advisedKubeletFile.FindStringSubmatch(f.path); m != nil {
		return f.kubeletReply(file, m[1], false)
	}
	for _, reading := range check.Readings.In(f.options.Schema) {
		if name, ok := nameIn(f.path, reading.File); ok {
			return f.reply(file, reading, name)
		}
	}
	switch {
	case f.at.failed:
		return f.collectorErrors(file)
	case !f.named && containerLog.MatchString(f.path):
		return nil
	}
	err := file.Read(input.Visitor{Object: f.object, List: f.list, KnowsKind: f.hint != nil})
	switch {
	case errors.Is(err, errOnlyALog):
		return nil
	case errors.Is(err, input.ErrEmpty) && f.at.advised:
		f.failedCommand()
		return nil
	case errors.Is(err, input.ErrOpenLog) && len(f.lists) > 0 && f.hint == nil:
		// `cluster-info dump` was stopped. Its lists so far are whole, and any other may be missing.
		f.interrupted(f.options.Schema.Kinds, f.name+" ends in the middle of a log, so it has only a part of the cluster")
		return nil
	}
	return err
}

// containerLog is where collectors put what containers print. That may look like objects, and is not the cluster's word.
var containerLog = regexp.MustCompile(`/[^/]+/[^/]+/logs\.txt$|/logs/(.+/)?[^/]+\.log$`)

func (f *loadedFile) count() {
	f.used = true
	f.documents++
}

func (f *loadedFile) object(object input.Object) error {
	if snapshot.IsLine(object) || f.snapshot.Expects(object) {
		f.used = true
		return f.snapshotObject(object)
	}
	if object.Kind == "" || object.Kind == "WatchEvent" {
		return f.untyped(object)
	}
	f.unseenWords.strike(object.JSON)
	if err := f.keepHeader(object); err != nil {
		return err
	}
	kind := f.options.Schema.Kind(object.APIVersion, object.Kind)
	if kind == nil {
		return f.foreign(object)
	}
	f.count()
	decoded := kind.New()
	if err := f.decode(object, decoded); err != nil {
		return err
	}
	meta := decoded.Metadata()
	switch {
	case meta.Name == "":
		return fmt.Errorf("this %s has no name, so the file may be truncated; copy or save it again", kind.Name)
	case !kind.Namespaced:
		meta.Namespace = ""
	case meta.Namespace == "":
		meta.Namespace = "default"
	}
	f.strays = f.strays || kind != f.hint || f.at.namespace != "" && meta.Namespace != f.at.namespace
	f.note(kind.Name+" "+meta.Key(), meta.UID.String())
	if bytes.Contains(object.JSON, []byte(hiddenValue)) && lacksIdentity(decoded) {
		f.extent(kind).flaw = fmt.Sprintf("some %s have %s in place of values that the rules compare", kind, hiddenValue)
		return nil
	}
	f.records = append(f.records, record{kind, decoded})
	f.repliesIn(record{kind, decoded}, object.JSON)
	return nil
}

// foreign takes what little we need from kinds that no rule reads.
func (f *loadedFile) foreign(object input.Object) error {
	if !f.used && !f.named && strings.HasSuffix(f.path, ".log") && strings.HasPrefix(object.APIVersion, "audit.k8s.io/") {
		return errOnlyALog
	}
	if err := cmp.Or(mistyped(object, f.options.Schema), failedRequest(object)); err != nil {
		return err
	}
	f.count()
	f.strays = true
	if object.Kind != "Service" && object.Kind != "APIGroupDiscovery" && f.at.resource != definitions {
		return nil
	}
	var named struct {
		Metadata struct{ Name, Namespace, UID string }
		Versions []struct{ Resources []struct{ Resource string } }
	}
	if err := object.Decode(&named); err != nil {
		return err
	}
	if f.at.resource == definitions && (object.Kind == "" || object.Kind == definitionKind) {
		f.defined = append(f.defined, named.Metadata.Name)
	}
	for _, version := range named.Versions {
		for _, resource := range version.Resources {
			f.defined = append(f.defined, resource.Resource+"."+named.Metadata.Name)
		}
	}
	f.note(object.Kind+" "+state.Key(named.Metadata.Namespace, named.Metadata.Name), named.Metadata.UID)
	return nil
}

func (f *loadedFile) note(object, uid string) {
	if (object == kubeSystem || object == apiService) && uid != "" {
		if f.identified == nil {
			f.identified = map[string]string{}
		}
		f.identified[uid] = object
	}
}

func (f *loadedFile) list(list input.List) {
	// A bare array without objects may be anything.
	if list.APIVersion != "" || f.used || f.hint != nil || f.named {
		f.count()
		f.lists = append(f.lists, list)
	}
	if list.Paged {
		for _, r := range f.records {
			f.extent(r.kind).cut = true
		}
	}
	// kubectl get writes a plain List, so only a collector writes a typed one in its place.
	if f.hint != nil && list.ItemKind == f.hint.Name && !f.strays && !f.at.advised {
		f.typed = true
	}
}
