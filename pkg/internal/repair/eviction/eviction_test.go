package eviction

import (
	"fmt"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// What the checks make of a real API server's answers is tested end to end.

func decoded[T any](t *testing.T, object fx.Object) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(fx.JSON(object)), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func podWith(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	return decoded[corev1.Pod](t, fx.PendingPod("web", "").With("spec: {%s}", spec))
}

func TestRoom(t *testing.T) {
	node := decoded[corev1.Node](t, fx.Node("node-1").With("status: {allocatable: {cpu: '4', memory: 4Gi, pods: '2'}}"))
	tenant := demandOf(podWith(t, "containers: [{name: a, resources: {requests: {cpu: '3'}}, ports: [{containerPort: 80, hostPort: 80}]}]"))
	for spec, want := range map[string]bool{
		"containers: [{name: a, resources: {requests: {cpu: '1', memory: 4Gi}}}]":            true,
		"containers: [{name: a, resources: {requests: {cpu: 1001m}}}]":                       false,
		"initContainers: [{name: a, resources: {requests: {cpu: '2'}}}]":                     false,
		"overhead: {cpu: 1m}, containers: [{name: a, resources: {requests: {cpu: '1'}}}]":    false,
		"containers: [{name: a, resources: {requests: {example.test/gpu: '1'}}}]":            false,
		"containers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]":                false,
		"containers: [{name: a, ports: [{containerPort: 80, hostPort: 80, protocol: UDP}]}]": true,
		"nodeSelector: {kubernetes.io/hostname: node-2}":                                     false,
	} {
		if got := (site{node, []demand{tenant}}).fits(demandOf(podWith(t, spec))); got != want {
			t.Errorf("fits is %v for %s", got, spec)
		}
	}
	if (site{node, []demand{{}, {}}}).fits(demand{}) {
		t.Error("a third pod fits where two are allowed")
	}
}

func TestReferencesLeaveOutWhatIsOptional(t *testing.T) {
	pod := podWith(t, `volumes: [{name: a, secret: {secretName: tls}}, {name: b, configMap: {name: extras, optional: true}},
		{name: c, projected: {sources: [{configMap: {name: settings}}]}}, {name: kube-api-access-x, projected: {sources: [{configMap: {name: kube-root-ca.crt}}]}}],
		initContainers: [{name: a, envFrom: [{secretRef: {name: tls}}], env: [{name: A, valueFrom: {secretKeyRef: {name: password, key: a}}}, {name: B, value: b}]}]`)
	if got := fmt.Sprint(referencesOf(&pod.Spec)); got != "[Secret tls ConfigMap settings Secret password]" {
		t.Error(got)
	}
}

func TestWhatASecondPodCannotHaveToo(t *testing.T) {
	const networks = "k8s.v1.cni.cncf.io/networks"
	for annotation, want := range map[[2]string]bool{
		{"cni.projectcalico.org/ipAddrs", `["10.0.0.1"]`}:    true,
		{"ovn.kubernetes.io/ip_address", "10.0.0.1"}:         true,
		{networks, `[{"name": "lan", "ips": ["10.0.0.1"]}]`}: true,
		{networks, `[{"name": "lan", "mac": "c2:b0"}]`}:      true,
		{networks, `[{"name": "lan"}]`}:                      false,
		{"cni.projectcalico.org/ipv4pools", `["default"]`}:   false,
	} {
		pod := decoded[corev1.Pod](t, fx.PendingPod("web", "").Annotate(annotation[0], annotation[1]))
		if got := exclusiveIn(pod); got != "" != want {
			t.Errorf("%s gives %q", annotation, got)
		}
	}
}

func TestAMeasurementIsAsOldAsEitherClockSays(t *testing.T) {
	now := state.At(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	summary := `{"node": {"cpu": {"time": %q}}, "pods": [{"podRef": {"uid": "a"},
		"containers": [{"name": "new", "rootfs": {"time": "1970-01-01T00:00:00Z", "usedBytes": 0}}],
		"volume": [{"name": "tmp", "time": %q, "usedBytes": 4096, "inodesUsed": 1}]}]}`
	for _, ahead := range []time.Duration{0, time.Hour} {
		data, err := measurements.Parse(strings.NewReader(fmt.Sprintf(summary, now.Add(ahead), now.Add(ahead-time.Minute))))
		var byPod map[string]map[string]size
		if err != nil || json.Unmarshal(data, &byPod) != nil {
			t.Fatal(err, string(data))
		}
		if _, measured := byPod["a"]["container/new"]; measured {
			t.Error("a container that has yet to be measured passes for empty")
		}
		if age := now.Sub(byPod["a"]["volume/tmp"].takenAt(now)); age != time.Minute {
			t.Errorf("with a clock that is %s ahead, its age is %s", ahead, age)
		}
	}
}

func TestWhatCountsAsData(t *testing.T) {
	for _, c := range []struct {
		store store
		size  size
		want  bool
	}{
		{store{emptyDir: true}, size{Bytes: 4096, Inodes: 1}, false},
		{store{emptyDir: true}, size{Bytes: 0, Inodes: 2}, true},
		{store{emptyDir: true}, size{Bytes: 1}, true},
		{store{emptyDir: true, injected: true}, size{Bytes: 40 << 10, Inodes: 5}, false},
		{store{emptyDir: true, injected: true}, size{Bytes: 1 << 20, Inodes: 5}, true},
		{store{}, size{Bytes: 28 << 10, Inodes: 10}, false},
		{store{}, size{Bytes: 1 << 20, Inodes: 11}, true},
	} {
		if got := c.store.holdsData(c.size); got != c.want {
			t.Errorf("%+v with %+v holds data: %v", c.store, c.size, got)
		}
	}
}

func TestAPodThatWasReadyOnceIsToldFromOneThatNeverWas(t *testing.T) {
	started := fx.Pod("web", "node-1").With("status: {startTime: %q}", fx.Ago(time.Hour))
	for name, c := range map[string]struct {
		pod  fx.Object
		want bool
	}{
		"it is Pending":            {fx.PendingPod("web", "node-1"), true},
		"unready from the start":   {started.Readiness("False", time.Hour), true},
		"Ready from the start":     {started, false},
		"unready for a short time": {started.Readiness("False", time.Minute), false},
	} {
		if got := wasNeverReady(decoded[corev1.Pod](t, c.pod)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
