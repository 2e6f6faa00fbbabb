package guard

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// cluster is a dump in which some reads fail, and kubelets answer as they are told.
type cluster struct {
	objects  []fx.Object
	kubelets map[string]state.Outcome
	// causes say why kubelets failed.
	causes map[string]state.Cause
	pulses map[string]state.Pulse
	// starting are the pods that kubelets want, and do not list as running.
	starting  []*state.Pod
	forbidden *state.Kind
	vetoes    []check.Veto
	attest    Attestations

	source.Source
}

func (c *cluster) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	answers, err := c.Source.Fetch(ctx, needs)
	for i := range answers {
		switch answer := &answers[i]; {
		case answer.Kind != nil && answer.Kind == c.forbidden:
			answer.Read, answer.Objects = state.Read{Outcome: state.Forbidden, Reason: "forbidden"}, nil
		case answer.Verb == state.DesiredPods:
			answer.Read = state.Read{Outcome: cmp.Or(c.kubelets[answer.Name], state.Complete), Pods: c.starting}
		case answer.Verb == state.RunningPods, answer.Verb == state.KubeletPort:
			answer.Read = state.Read{Outcome: cmp.Or(c.kubelets[answer.Name], state.Complete), Cause: c.causes[answer.Name]}
		case answer.Verb == state.WatchLeases:
			answer.Read = state.Read{Outcome: state.Complete, Pulses: c.pulses}
		}
	}
	return answers, err
}

// judge returns "allowed", "undecided", or the reason and the flags of a refusal.
func (c cluster) judge(t *testing.T, steps ...check.Step) string {
	t.Helper()
	schema := state.NewSchema()
	check.Vetoes.Provide(c.vetoes...)(schema)
	Reads().AddTo(schema)
	objects := append([]fx.Object{fx.Node("node-1"), fx.Pod("bystander", "node-1")}, c.objects...)
	var err error
	if c.Source, err = dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(fx.JSON(objects)), Schema: schema, AssumeComplete: true}); err != nil {
		t.Fatal(err)
	}
	var verdict check.Verdict
	g := New(c.attest)
	look := (&scan.Runner{Source: &c, Schema: schema}).NewState()
	if _, err := source.Resolve(t.Context(), &c, look, func(v *state.View) { verdict = g.Judge(v, steps, nil).Verdict }); err != nil {
		t.Fatal(err)
	}
	switch {
	case verdict.Allowed():
		return "allowed"
	case verdict.Block() == nil:
		return "undecided"
	}
	return fmt.Sprint(verdict.Block().Reason, verdict.Block().Flags)
}

func refOf(object fx.Object) state.Ref {
	return state.Ref{APIVersion: object.Text("apiVersion"), Kind: object.Text("kind"), Namespace: object.Namespace(), Name: object.Name(), UID: object.UID()}
}

func TestGuards(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	db, dead := fx.Pod("db-0", "node-1").OwnedBy(set), fx.Node("node-2").Readiness("Unknown", time.Hour)
	objects := func(more ...fx.Object) []fx.Object { return append([]fx.Object{set}, more...) }

	evict := check.Step{Action: check.Evict, Target: refOf(db)}
	release := check.Step{Action: check.Patch, Effect: check.Releases(check.Release{Address: true, Holder: "default/gone"})}
	fence := check.Step{Action: check.Patch, Target: refOf(dead), Effect: check.Fences()}
	static := &state.Pod{Meta: state.Meta{
		Namespace: "default", Name: "etcd-node-1", UID: state.UIDOf(strings.Repeat("a", 32)), Annotations: state.TagsOf(state.Tag{Key: "kubernetes.io/config.source", Value: "file"}),
	}}
	releaseStatic := check.Step{Action: check.Patch, Effect: check.Releases(check.Release{Address: true, Holder: "default/etcd-node-1"})}
	removal := fx.Event(db, "RemovingNode", "").With("involvedObject: {kind: Node, name: node-9, namespace: null}")
	evictAndRelease := evict
	evictAndRelease.Effect = release.Effect

	off, down := Attestations{PoweredOff: []string{"node-2"}, Fence: true}, map[string]state.Outcome{"node-2": state.Failed}
	unasked := func(pulse state.Pulse, age, readyFor time.Duration) cluster {
		node := fx.Node("node-2").Readiness("True", readyFor).With("metadata: {creationTimestamp: %q}", fx.Ago(age))
		return cluster{
			objects: objects(node, fx.Lease("node-2", 0)), kubelets: map[string]state.Outcome{"node-2": state.Forbidden}, pulses: map[string]state.Pulse{"node-2": pulse},
		}
	}
	notReady := unasked(state.Beating, time.Hour, 0)
	notReady.objects = objects(fx.Node("node-2").Readiness("False", time.Hour), fx.Lease("node-2", 0))
	withObjects := func(c cluster, more ...fx.Object) cluster {
		c.objects = append(more, c.objects...)
		return c
	}
	unclear := func(cause state.Cause, accepted ...string) cluster {
		attest := off
		attest.Uninspected = accepted
		return cluster{objects: objects(dead), kubelets: down, causes: map[string]state.Cause{"node-2": cause}, attest: attest}
	}
	unstopped := func(accepted ...string) cluster {
		failure := fx.Event(fx.Pod("gone", "node-1"), "FailedKillPod", "timed out").With("source: {host: node-1}")
		return cluster{objects: objects(failure), attest: Attestations{Uninspected: accepted}}
	}
	releaseOf := func(released check.Release) check.Step {
		return check.Step{Action: check.Patch, Effect: check.Releases(released)}
	}
	recordedOnGone := releaseOf(check.Release{Address: true, Holder: "default/gone", RecordedOn: "node-9"})
	veto := func(verdict check.Verdict) []check.Veto {
		return []check.Veto{func(*state.View, *check.Step) check.Verdict { return verdict }}
	}
	for name, c := range map[string]struct {
		cluster cluster
		step    check.Step
		want    string
	}{
		"an eviction":              {cluster{objects: objects(db)}, evict, "allowed"},
		"of a bare pod":            {cluster{objects: objects(db.With("metadata: {ownerReferences: null}"))}, evict, "nothing would re-create"},
		"of a static pod":          {cluster{objects: objects(db.Annotate("kubernetes.io/config.mirror", "x"))}, evict, "static pod"},
		"from a dead node":         {cluster{objects: objects(dead, db.With("spec: {nodeName: node-2}"))}, evict, "would not stop the pod"},
		"from a stopped kubelet":   {cluster{objects: objects(db), kubelets: map[string]state.Outcome{"node-1": state.Refused}}, evict, "does not answer"},
		"of an unreadable pod":     {cluster{objects: objects(db), forbidden: state.Pods.Kind}, evict, "undecided"},
		"with an unreadable owner": {cluster{objects: objects(db), forbidden: state.StatefulSets.Kind}, evict, "undecided"},

		"a release":                  {cluster{}, release, "allowed"},
		"beside a dead node":         {cluster{objects: objects(dead), kubelets: down}, release, "--powered-off"},
		"which is attested off":      {cluster{objects: objects(dead), kubelets: down, attest: off}, release, "allowed"},
		"which answers all the same": {cluster{objects: objects(dead), kubelets: map[string]state.Outcome{"node-2": state.Refused}, attest: off}, release, "is refused"},
		"without the events":         {cluster{forbidden: state.Events.Kind}, release, "undecided"},
		"without the nodes":          {cluster{forbidden: state.Nodes.Kind}, release, "undecided"},

		"by a Lease that moves": {unasked(state.Beating, time.Hour, 5*time.Minute), release, "allowed"},
		"and has lapsed":        {unasked(state.Faltering, time.Hour, 5*time.Minute), release, "not being renewed"},
		"of a node just back":   {unasked(state.Beating, time.Hour, time.Minute), release, "just come back"},
		"of a node just joined": {unasked(state.Beating, 70*time.Second, time.Minute), release, "allowed"},

		"of a node that is not Ready": {notReady, release, "it is not Ready"},

		"an eviction from it": {withObjects(notReady, db.With("spec: {nodeName: node-2}")), evict, "its runtime could not be checked"},

		"of a pod that failed to stop": {unstopped(), release, "--accept-uninspected node-1"},
		"whatever all accepts":         {unstopped(AllNodes), release, "failed to stop"},
		"on a node that was checked":   {unstopped("node-1"), release, "allowed"},
		"of a pod that stopped":        {unstopped(), releaseStatic, "allowed"},

		"of a record that names a gone Node": {cluster{}, recordedOnGone, "--powered-off node-9"},
		"whose machine is off":               {cluster{attest: Attestations{PoweredOff: []string{"node-9"}}}, recordedOnGone, "allowed"},
		"of a disk on a gone Node":           {cluster{}, releaseOf(check.Release{Node: "node-9"}), "--powered-off node-9"},

		"a fence after a timeout":   {unclear(state.CauseUnclear), fence, "--accept-uninspected node-2"},
		"a fence behind a tunnel":   {unclear(state.CauseTunnel), fence, "--accept-uninspected node-2"},
		"which is accepted":         {unclear(state.CauseTunnel, "node-2"), fence, "allowed"},
		"a release after a timeout": {unclear(state.CauseUnclear), release, "--accept-uninspected node-2"},

		"after a Node's deletion": {cluster{objects: objects(removal)}, release, "--powered-off node-9"},
		"which is off":            {cluster{objects: objects(removal), attest: Attestations{PoweredOff: []string{"node-9"}}}, release, "allowed"},
		"though its Lease stirs": {cluster{
			objects: objects(removal, fx.Lease("node-9", 0)), pulses: map[string]state.Pulse{"node-9": state.Faltering}, attest: Attestations{PoweredOff: []string{"node-9"}},
		}, release, "is refused"},
		"by its cloud":           {cluster{objects: objects(removal, removal.With("metadata: {name: b}, reason: DeletingNode"))}, release, "its Node was deleted"},
		"long ago":               {cluster{objects: objects(removal.With("lastTimestamp: %q", fx.Ago(2*time.Hour)))}, release, "allowed"},
		"of a static pod's name": {cluster{kubelets: map[string]state.Outcome{"node-1": state.Forbidden}, attest: Attestations{Uninspected: []string{"all"}}}, releaseStatic, "may be a static pod"},
		"that is just starting":  {cluster{starting: []*state.Pod{static}}, releaseStatic, "is starting"},
		"whose kubelet answers":  {cluster{}, releaseStatic, "allowed"},

		"a fence without kubelets": {cluster{objects: objects(dead), kubelets: map[string]state.Outcome{"node-2": state.Forbidden}, attest: off}, fence, "--accept-uninspected node-2"},
		"a fence":                  {cluster{objects: objects(dead), kubelets: down, attest: off}, fence, "allowed"},
		"without an attestation":   {cluster{objects: objects(dead), kubelets: down}, fence, "--powered-off"},
		"of a node that answers":   {cluster{objects: objects(dead), attest: off}, fence, "its kubelet answers"},

		"every guard that applies runs": {cluster{objects: objects(db, dead), kubelets: down}, evictAndRelease, "could not be inspected"},
		"a veto":                        {cluster{objects: objects(db), vetoes: veto(check.Refuse("not today", ""))}, evict, "not today"},
		"a veto that forgets to answer": {cluster{objects: objects(db), vetoes: veto(check.Verdict{})}, evict, "undecided"},
		"a plugin lifts no refusal":     {cluster{objects: objects(dead), kubelets: down, vetoes: veto(check.Allow())}, fence, "--powered-off"},
	} {
		if got := c.cluster.judge(t, c.step); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
