package ruletest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// world is a source that adds kubelets, pages and a second look to a file source.
type world struct {
	source.Source
	Case
	t       *testing.T
	schema  *state.Schema
	objects map[string]fixture.Object
	served  servedRecords
}

func (c Case) world(t *testing.T, schema *state.Schema) *world {
	w := &world{Case: c, t: t, schema: schema, objects: map[string]fixture.Object{}, served: servedRecords{}}
	t.Cleanup(func() {
		if err := w.served.checkUnchanged(); err != nil {
			t.Error(err)
		}
	})
	w.add(slices.Concat(Objects{fixture.Node("node-1"), fixture.Node("node-2"), fixture.Pod("kube-system/bystander", "node-2")}, c.Objects))
	return w
}

func (w *world) add(objects Objects) {
	for _, object := range objects {
		if object.Text("kind") == "Node" && object.Name() != w.WithoutLease {
			silence := time.Hour
			if strings.Contains(fixture.JSON(object.Field("status", "conditions")), `"True"`) {
				silence = 0
			}
			lease := fixture.Lease(object.Name(), silence)
			w.objects[nameOf(lease)] = lease
		}
		w.objects[nameOf(object)] = object
	}
	w.Source = load(w.t, w.schema, slices.Collect(maps.Values(w.objects)))
}

func (w *world) Now() state.Time { return state.At(time.Now()) }

func (w *world) Settle(context.Context, time.Duration) (bool, error) {
	w.add(w.Later)
	return true, nil
}

func (w *world) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	answers, err := w.Source.Fetch(ctx, needs)
	w.served.note(answers)
	for i := range answers {
		switch answer := &answers[i]; {
		case answer.Kind != nil && answer.Kind == w.Forbidden:
			answer.Read, answer.Objects = state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "forbidden"}, nil
		case answer.Outcome == state.Partial:
			answer.Read = state.Read{Outcome: state.Complete} // A case is a whole cluster, also where a dump would look cut short.
		case answer.Verb == state.RunningPods, answer.Verb == state.DesiredPods:
			answer.Read = w.kubelet(answer.Name, answer.Verb == state.RunningPods)
		case answer.Verb == state.PodLog, answer.Verb == state.PodProxy:
			answer.Read = w.page(answer.Need)
		case answer.Verb == state.NodeEvidence:
			answer.Read = state.Read{Outcome: state.Complete, Data: fmt.Appendf(nil, `{"documents": %s, "local": %t}`, fixture.JSON(w.Evidence), w.Local)}
		case answer.Verb == state.WatchLeases:
			answer.Read = state.Read{Outcome: state.Complete, Pulses: map[string]state.Pulse{}}
			for _, object := range w.objects {
				if object.Text("kind") == "Lease" && w.beating(object.Name()) {
					answer.Pulses[object.Name()] = state.Beating
				}
			}
		case answer.Verb == state.ForceDeletes && w.Forced != nil:
			answer.Read = state.Read{Outcome: state.Complete}
			err = errors.Join(err, json.Unmarshal([]byte(fixture.JSON(w.Forced)), &answer.Pods))
		case answer.Verb == state.DeletedNodes && w.DeletedNodes != nil:
			answer.Read = state.Read{Outcome: state.Complete}
			err = errors.Join(err, json.Unmarshal([]byte(fixture.JSON(w.DeletedNodes)), &answer.Nodes))
		case answer.Verb == state.ProbeCaches && w.Caches != nil:
			answer.Read = state.Read{Outcome: state.Complete, Caches: w.Caches}
		}
	}
	return answers, err
}

func (w *world) beating(node string) bool {
	return w.objects[nameOf(fixture.Lease(node, 0))].Text("spec", "renewTime") > fixture.Ago(time.Minute)
}

func (w *world) kubelet(node string, running bool) state.Read {
	if outcome, ok := w.Kubelets[node]; ok && (running || outcome != state.Unsupported) {
		read := state.Read{Outcome: outcome, Reason: string(outcome)}
		if outcome == state.Forbidden {
			read.Cause = state.CauseForbidden
		}
		return read
	}
	if !w.beating(node) {
		return state.Read{Outcome: state.Failed, Reason: "no route to host"}
	}
	read := state.Read{Outcome: state.Complete}
	for _, pod := range slices.Concat(slices.Collect(maps.Values(w.objects)), w.Ghosts) {
		if pod.Text("kind") != "Pod" || pod.Text("spec", "nodeName") != node || running && pod.Text("status", "phase") == "Succeeded" ||
			slices.ContainsFunc(w.Lost, func(lost fixture.Object) bool { return lost.UID() == pod.UID() }) {
			continue
		}
		if running {
			pod = fixture.RuntimeView(pod)
		}
		record := &state.Pod{}
		if err := json.Unmarshal([]byte(fixture.JSON(pod)), record); err != nil {
			w.t.Fatal(err)
		}
		w.schema.Prune(record)
		read.Pods = append(read.Pods, record)
	}
	return read
}

func (w *world) page(need state.Need) state.Read {
	text := cmp.Or(w.Pages[fmt.Sprint(need.Name, ":", need.Port)], w.Pages[need.Name], "!no answer")
	if reason, failed := strings.CutPrefix(text, "!"); failed {
		return state.Read{Outcome: state.Failed, Cause: state.Cause(reason), Reason: reason}
	}
	match := regexp.MustCompile(need.Match)
	return state.Read{Outcome: state.Complete, Lines: slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !match.MatchString(line) })}
}

// NodeEvidence is evidence of a minute ago, with its parts in YAML.
func NodeEvidence(node, parts string, args ...any) fixture.Object {
	return fixture.Object{}.With("node: %q, bootID: boot-1, time: %q, parts: {sandboxes: []}", node, fixture.Ago(time.Minute)).With("parts: {"+parts+"}", args...)
}

// SandboxID is that of a pod's sandbox in node evidence.
func SandboxID(pod fixture.Object) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(pod.UID()))) }

// Sandbox is a pod's running sandbox, as YAML.
func Sandbox(pod fixture.Object) string {
	ips := ""
	if ip := pod.Text("status", "podIP"); ip != "" {
		ips = strconv.Quote(ip)
	}
	return fmt.Sprintf("{id: %q, namespace: %q, name: %q, uid: %q, created: %q, ready: true, ips: [%s], containers: [app]}",
		SandboxID(pod), pod.Namespace(), pod.Name(), pod.UID(), fixture.Ago(time.Hour), ips)
}
