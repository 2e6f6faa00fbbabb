package stuck

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// eventsByReason holds, for each reason that has been asked for, the events by the UID of their object.
var eventsByReason = state.Derive(func(*state.View) map[string]func(*state.View) map[string][]*state.Event {
	return map[string]func(*state.View) map[string][]*state.Event{}
})

// Events returns an object's events of one reason. It costs one request for each reason, however many objects are asked about.
func Events(v *state.View, object *state.Meta, reason string) []*state.Event {
	indexes := eventsByReason(v)
	if indexes[reason] == nil {
		indexes[reason] = state.Derive(func(v *state.View) map[string][]*state.Event {
			byUID := map[string][]*state.Event{}
			events, _ := state.Events.Select(v, state.WithReason(reason))
			for _, event := range events {
				byUID[event.About.UID] = append(byUID[event.About.UID], event)
			}
			return byUID
		})
	}
	return indexes[reason](v)[object.UID.String()]
}

// keptErrors bounds the work for a pod whose error is different each time.
const keptErrors = 8

// errorsOf returns an object's latest events of some reasons, the latest first. Events that differ only in their ids are one error.
func errorsOf(v *state.View, object *state.Meta, reasons ...string) []Error {
	var events []*state.Event
	for _, reason := range reasons {
		events = append(events, Events(v, object, reason)...)
	}
	slices.SortStableFunc(events, func(a, b *state.Event) int { return cmp.Compare(b.Last(), a.Last()) })
	var errors []Error
	var seen []string
	for _, event := range events {
		text := WithoutIDs(event.Message)
		i := slices.Index(seen, text)
		if i < 0 && len(errors) < keptErrors {
			errors, seen = append(errors, errorOf(v, event)), append(seen, text)
			continue
		}
		if i < 0 {
			i = keptErrors - 1
		}
		errors[i].First = min(errors[i].First, event.First())
	}
	return errors
}

// quotes remembers the text of each event without its credentials, because rules run several times.
var quotes = state.Derive(func(*state.View) map[*state.Event]string { return map[*state.Event]string{} })

func errorOf(v *state.View, event *state.Event) Error {
	known := quotes(v)
	if _, ok := known[event]; !ok {
		known[event] = event.Quote()
	}
	return Error{Reason: event.Reason, Text: known[event], First: event.First(), Last: event.Last()}
}

func sortLatestFirst(errors []Error) {
	slices.SortStableFunc(errors, func(a, b Error) int { return cmp.Or(cmp.Compare(b.Last, a.Last), cmp.Compare(a.Reason, b.Reason)) })
}

// addEvents adds detail to a stage that the pod's status has settled.
func (w *Wait) addEvents(v *state.View, reasons ...string) {
	w.Errors = append(w.Errors, errorsOf(v, &w.Pod.Meta, reasons...)...)
}

// lately is twice the longest pause between two events that a kubelet throttles.
const lately = 2 * After

// noCause are the reasons of warnings that explain nothing: they are about the node's settings, or repeat a finding of ours.
var noCause = []string{"MissingClusterDNS", "DNSConfigForming", "CgroupV1", "InvalidDiskCapacity", state.FindingReason}

// Warnings returns an object's recent warnings of any reason, the latest first.
func Warnings(v *state.View, ref state.Ref) []Error {
	events, _ := state.Events.Select(v, state.About(ref.Name))
	var warnings []Error
	for _, event := range events {
		// A kubelet gives the name of its node as the UID.
		isOwn := event.About.UID == ref.UID || state.Nodes.Is(ref) && event.About.Kind == ref.Kind
		mayExplain := event.Type == "Warning" && !slices.Contains(noCause, event.Reason)
		if isOwn && mayExplain && v.Now().Sub(event.Last()) < lately {
			warnings = append(warnings, errorOf(v, event))
		}
	}
	sortLatestFirst(warnings)
	return warnings
}
