package eviction

import (
	"io"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The records of a scan keep little of each object, so that 150,000 pods fit in memory.
// These checks are about a few pods, and read what more they need of just those.

// Reads is what this package may read, besides what the forecast does.
func Reads() check.Inputs {
	return check.Inputs{
		OnDemand: []*state.Kind{state.Namespaces.Kind},
		Readings: []*check.Reading{
			podDetails.Reading, controllerDetails.Reading, newPod.Reading, newObject.Reading, quotasIn.Reading,
			nodeDetails.Reading, podsOnNode.Reading, waitingPods.Reading,
			servicesIn.Reading, webhooksOf.Reading, apiServices.Reading, measurements.Reading,
		},
	}
}

// Rights is what those readings need that no rule does. The kubelet's measurements need nodes/proxy besides.
func Rights() []check.Right {
	list := func(group, resource string) check.Right {
		return check.Right{Kind: &state.Kind{Group: group, Resource: resource}, Verbs: []string{"list"}}
	}
	return []check.Right{
		{Kind: state.Pods.Kind, Verbs: []string{"create"}},
		{Kind: state.ConfigMaps.Kind, Verbs: []string{"create"}},
		list("", "services"),
		list("", "resourcequotas"),
		list("admissionregistration.k8s.io", validatingWebhooks),
		list("admissionregistration.k8s.io", mutatingWebhooks),
		list("apiregistration.k8s.io", "apiservices"),
	}
}

// defineReading reads one JSON document, and keeps what summarise makes of it.
func defineReading[Document, Summary any](verb state.Verb, what string, path func(string) string, summarise func(*Document) Summary) check.ReadingOf[Summary] {
	return check.DefineReading(check.Reading{Verb: verb, What: what, Path: path}, func(reply io.Reader) (Summary, error) {
		var document Document
		err := json.NewDecoder(reply).Decode(&document)
		return summarise(&document), err
	})
}

// inCoreNamespace is the path of a name such as "shop/pods/web".
func inCoreNamespace(name string) string { return "/api/v1/namespaces/" + name }

func nameOf(parts ...string) string { return strings.Join(parts, "/") }

// read is false while the answer is pending, and if there is none. A failure is a gap, which blocks the eviction.
func read[T any](c *checker, reading check.ReadingOf[T], name string) (T, bool) {
	if c.notInFiles(state.Need{Verb: reading.Verb, Name: name}) {
		var none T
		return none, false
	}
	result, presence := reading.Get(c.v, name)
	return result, presence == state.Present
}

// notInFiles lets a plan be shown from a dump. Such a plan is never applied.
func (c *checker) notInFiles(need state.Need) bool {
	answer, _ := c.v.Ask(need)
	if answer.Cause != state.CauseNotInFiles && answer.Cause != state.CauseOlderSnapshot {
		return false
	}
	c.warn("the files do not show whether a replacement pod, if there is one, would be admitted and scheduled, or what data the pod has written to its node")
	return true
}
