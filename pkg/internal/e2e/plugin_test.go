package e2e

import (
	"bytes"
	"io"
	"iter"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// This file is a plugin from outside the project: an allocator, a driver's traits, a veto and a kind of read.

type lot struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Range netip.Prefix `json:"range"`
		// Pods holds namespace/name by address.
		Pods map[string]string `json:"pods"`
	} `json:"spec"`
}

var lots = state.Define[lot](state.Kind{Group: "example.test", Version: "v1", Name: "Lot", Resource: "lots", Namespaced: true, Claim: true})

func (l *lot) Key(ip netip.Addr) string                       { return ip.String() }
func (l *lot) Origin(*state.View, address.Use) address.Origin { return address.Issued }
func (l *lot) Free(*state.View, *state.Pod) iter.Seq[netip.Addr] {
	return slices.Values([]netip.Addr{})
}
func (l *lot) Waiting(*state.View) []*state.Pod                         { return nil }
func (l *lot) Describe(*state.View, address.Allocation, *check.Finding) {}

func (l *lot) Holder(v *state.View, ip netip.Addr) (string, state.Presence) {
	current, presence := lots.Get(v, l.Namespace, l.Name)
	if presence != state.Present {
		return "", presence
	}
	if pod, ok := current.Spec.Pods[ip.String()]; ok {
		return pod, state.Present
	}
	return "", state.Absent
}

func (l *lot) Release(_ *state.View, a address.Allocation) []check.Step {
	path := check.Pointer("spec", "pods", a.Key())
	return []check.Step{{
		Action: check.Patch, Target: a.Pool.Object, Item: a.Key(), Why: "its pod is gone",
		Prepare: func(*state.View) (*check.Write, error) {
			return &check.Write{Patch: []check.PatchOp{{Op: "test", Path: path, Value: check.JSON(a.PodKey())}, {Op: "remove", Path: path}}}, nil
		},
	}}
}

var lotAllocator = &address.Allocator{Name: "Lots", Kind: lots.Kind, Pools: func(v *state.View) []*address.Pool {
	var pools []*address.Pool
	for _, l := range lots.All(v) {
		var entries address.EntryList
		for ip, pod := range l.Spec.Pods {
			namespace, name, _ := strings.Cut(pod, "/")
			entries = append(entries, address.Entry{Key: ip, IP: netip.MustParseAddr(ip), Namespace: namespace, Pod: name})
		}
		pools = append(pools, &address.Pool{
			Object: lots.Ref(l), Range: l.Spec.Range, RangeText: l.Spec.Range.String(), Networks: []string{""}, Entries: entries, Records: l,
		})
	}
	return pools
}}

// readiness is the API server's answer for one of its own checks.
var readiness = check.DefineReading(check.Reading{
	Verb: "readiness", What: "readiness checks", File: "readyz/*.txt",
	Path:   func(name string) string { return "/readyz/" + name },
	Rights: []check.Right{{Kind: &state.Kind{Group: "example.test", Resource: "checks"}, Verbs: []string{"get"}}},
}, func(reply io.Reader) (string, error) {
	answer, err := io.ReadAll(reply)
	return strings.TrimSpace(string(answer)), err
})

func examplePlugin() check.Plugin {
	answers := &check.Rule{ID: "example.answers", Severity: check.Info, Inputs: check.Inputs{Readings: []*check.Reading{readiness.Reading}}, Check: func(p *check.Pass) {
		if answer, presence := readiness.Get(p.View, "etcd"); presence == state.Present {
			p.Report(check.Finding{Subject: answer})
		}
	}}
	spareWeb := func(_ *state.View, step *check.Step) check.Verdict {
		if step.RemovesPod() && step.Target.Name == "web-0" {
			return check.Refuse("the example plugin forbids it", "ask its owner")
		}
		return check.Allow()
	}
	return check.Plugin{
		Name: "example",
		Rules: []*check.Rule{
			lotAllocator.Orphan(check.Rule{ID: "example.orphan", Severity: check.Warning}),
			lotAllocator.Unrecorded(check.Rule{ID: "example.unrecorded", Severity: check.Critical}), answers,
		},
		Provides: []state.Provision{
			lotAllocator.Provide(), check.Vetoes.Provide(spareWeb),
			disk.Provide(disk.Driver{Name: regexp.MustCompile(`^disk\.csi\.test$`), Class: disk.SharedFilesystem}),
		},
	}
}

// withExample runs a program that has the example plugin besides ours.
func (w *world) withExample(code int, args ...string) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	program := cli.Program{Catalog: append(all.Plugins(), examplePlugin())}
	if args[0] != "rbac" {
		args = append(args, "--settle=300ms", "--kubeconfig", w.admin.kubeconfig)
	}
	got := program.Run(w.t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(""), Out: &stdout, ErrOut: &stderr})
	return result{w.t, strings.Join(args, " "), got, stdout.String(), stderr.String()}.exits(code)
}

// define adds a schemaless custom kind, and creates its first object.
func (w *world) define(object fx.Object) fx.Object {
	group, version, _ := strings.Cut(object.Text("apiVersion"), "/")
	plural := strings.ToLower(object.Text("kind")) + "s"
	w.Create(fx.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group).With(`spec: {group: %q, scope: Namespaced, names: {kind: %s, plural: %s},
		versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`,
		group, object.Text("kind"), plural, version))
	w.Await(plural, func() bool {
		_, err := w.TryCreate(object)
		return err == nil
	})
	return w.Get(object)
}

func TestAPluginFromOutsideNeedsNoEditOfOurs(t *testing.T) {
	w := simulated(t)
	parking := w.define(fx.New("example.test/v1", "Lot", "default/lot").With("spec: {range: 10.7.0.0/24, pods: {10.7.0.1: default/live, 10.7.0.2: default/gone}}"))
	w.Create(fx.Pod("live", "node-1").IP("10.7.0.1"))
	w.Create(fx.Pod("stowaway", "node-1").IP("10.7.0.3"))
	w.plantDoubleMount()
	w.plantFailedValidator()

	want := []string{"example.orphan default/lot/10.7.0.2", "example.unrecorded default/lot/10.7.0.3", "example.answers ok", mountFinding, validatorFinding}
	for _, f := range w.withExample(1, "scan", "-o", "json").says(`"name": "Lots"`).finds(want...).Findings {
		if f.Rule == "volume.double-mount" && f.Severity != check.Warning {
			t.Errorf("the driver's class was not used: %+v", f)
		}
	}

	w.withExample(0, "snapshot", w.path("snapshot.json.gz"))
	w.withExample(1, "scan", "-o", "json", "--from", w.path("snapshot.json.gz")).finds(want...)
	w.write("dump/readyz/etcd.txt", "saved\n")
	w.withExample(0, "scan", "-o", "json", "--rules", "example.answers", "--from", w.path("dump")).finds("example.answers saved")
	w.withExample(0, "rbac", "--kubelets").says("checks")

	// The veto holds though none of the plugin's rules runs.
	journal := "--journal=" + w.path("journal.jsonl")
	w.withExample(1, "repair", "--yes", journal, "--rules", "linkerd").says("the example plugin forbids it")
	w.wroteNothing()

	// The release has our guard, which the plugin did not ask for.
	w.kubelets[1].Become(testcluster.Stopped)
	w.withExample(1, "repair", "--yes", journal, "--rules", "example.orphan").says("could not be inspected")
	w.kubelets[1].Become(testcluster.Healthy)
	w.withExample(0, "repair", "--yes", journal, "--rules", "example.orphan")
	if left := fx.JSON(w.Get(parking).Field("spec", "pods")); left != `{"10.7.0.1":"default/live"}` {
		t.Errorf("the lot has %s", left)
	}
}
