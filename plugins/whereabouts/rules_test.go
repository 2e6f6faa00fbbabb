package whereabouts

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	key5      = " kube-system/10.1.0.0-24/5"
	statusKey = "k8s.v1.cni.cncf.io/network-status"
)

var (
	app        = fx.Pod("app", "node-1").Attached("macvlan", "10.1.0.5")
	replicaSet = fx.Workload("ReplicaSet", "other", 1, app)
	other      = fx.Pod("other", "node-2").Attached("macvlan", "10.1.0.5").OwnedBy(replicaSet)
)

func TestSupersededAndUnconfirmed(t *testing.T) {
	twice, moved := leaky.Allocating(6, "app"), app.Attached("macvlan", "10.1.0.6")
	want, doubt := []string{"warning whereabouts.superseded" + key5}, []string{"info whereabouts.unconfirmed" + key5}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"second entry":        {Objects: rt.Objects{twice, reserved, moved}, Want: want, Steps: []string{holdLease, patchPool, unreserve5}},
		"from an old release": {Objects: rt.Objects{twice.With("spec: {allocations: {'5': {ifname: null}}}"), moved}, Want: want, Steps: []string{"hold Lease kube-system/whereabouts", "patch IPPool kube-system/10.1.0.0-24"}},
		"legacy annotation":   {Objects: rt.Objects{twice, fx.Pod("app", "node-1").Annotate("k8s.v1.cni.cncf.io/networks-status", `[{"name":"macvlan","interface":"net1","ips":["10.1.0.6"]}]`)}, Want: want, Steps: []string{"hold Lease kube-system/whereabouts", "patch IPPool kube-system/10.1.0.0-24"}},

		"another interface":  {Objects: rt.Objects{twice.With("spec: {allocations: {'5': {ifname: net2}}}"), moved}, Want: doubt},
		"default network":    {Objects: rt.Objects{twice, app.Annotate(statusKey, `[{"interface":"net1","ips":["10.1.0.6"],"default":true}]`)}, Want: doubt},
		"not Ready":          {Objects: rt.Objects{twice, moved.Readiness("False", 0)}, Want: doubt},
		"sandbox being made": {Objects: rt.Objects{twice, moved.RunningFor(time.Minute)}, Later: rt.Objects{app.RunningFor(0)}},
		"both are shown":     {Objects: rt.Objects{twice, app.Annotate(statusKey, `[{"ips":["10.1.0.5"]},{"ips":["10.1.0.6/24"]}]`)}},
		"no annotation":      {Objects: rt.Objects{twice, fx.Pod("app", "node-1")}},
		"in its status":      {Objects: rt.Objects{leaky, app.Annotate(statusKey, "[]").IP("10.1.0.5")}},
		"dual stack": {
			Objects: rt.Objects{leaky, fx.Pool("fd00::/64").Allocating(5, "app"), app.Annotate(statusKey, `[{"ips":["10.1.0.5","FD00:0::5"]}]`)},
		},
	})
}

func TestHeld(t *testing.T) {
	want := []string{"warning whereabouts.held" + key5}
	stuck := rt.Objects{leaky, reserved, deadNode, app.Deleted(time.Hour)}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"finished":  {Objects: rt.Objects{leaky, app.Finished(time.Hour)}, Want: want, Says: `"held":1`, Blocked: "delete the pod"},
		"dead node": {Objects: stuck, Want: want, Blocked: "--powered-off node-1 --fence"},
		"fenced": {
			Objects: stuck, Attest: rt.Attestations{PoweredOff: []string{"node-1"}, Fence: true}, Want: want,
			Steps: []string{"patch Node node-1", "wait Node node-1", holdLease, patchPool, unreserve5},
		},
		"just finished": {Objects: rt.Objects{leaky, app.Finished(time.Minute)}},
	})
}

func TestOrphanReservation(t *testing.T) {
	want := []string{"warning whereabouts.orphan-reservation kube-system/10.1.0.5"}
	wideUser := fx.Pod("user", "node-1").Attached("v6", "fd00::5")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"alone":           {Objects: rt.Objects{empty, reserved}, Want: want, Steps: []string{holdLease, unreserve5}},
		"without a pool":  {Objects: rt.Objects{fx.Pool("10.9.0.0/24"), reserved}, Want: want, Steps: []string{holdLease, unreserve5}},
		"KubeVirt":        {Objects: rt.Objects{empty, fx.Reservation("10.1.0.5", "virt-launcher-vm-x")}, Want: want, Blocked: "virtualmachineinstances"},
		"its pod exists":  {Objects: rt.Objects{empty, reserved, fx.PendingPod("app", "node-1")}},
		"a pod shows it":  {Objects: rt.Objects{empty, reserved, fx.Pod("user", "node-1").IP("10.1.0.5")}},
		"ambiguous name":  {Objects: rt.Objects{empty, fx.Reservation("a-b-fd00--5", "app"), fx.Pod("user", "node-1").IP("a:b:fd00::5")}},
		"its key in use":  {Objects: rt.Objects{fx.Pool("fd00::/48").Allocating(5, "user"), fx.Reservation("fd00-0-0-7--5", "app"), wideUser}},
		"made again":      {Objects: rt.Objects{empty, reserved}, Later: rt.Objects{reserved.Reborn("new")}},
		"prefixed, alive": {Objects: rt.Objects{leaky.Prefixed("blue"), reserved.Prefixed("blue"), app}},
	})
}

func TestConflicts(t *testing.T) {
	base := rt.Objects{macvlan, replicaSet}
	with := func(objects ...fx.Object) rt.Objects { return slices.Concat(base, objects) }
	doubled, mismatched := []string{"critical whereabouts.duplicate" + key5}, []string{"warning whereabouts.mismatch" + key5}
	evicted, recorded := []string{"evict Pod default/other"}, []string{holdLease, patchPool}
	primary := func(pod fx.Object) fx.Object { return pod.With("metadata: {annotations: null}").IP("10.1.0.5") }
	serving, neighbour := empty.Allocating(6, "neighbour"), fx.Pod("neighbour", "node-2").IP("10.1.0.6")
	inferred := []string{"critical? whereabouts.unrecorded" + key5}
	byDefault := func(pod fx.Object, network, ip string) fx.Object {
		return pod.Annotate(statusKey, `[{"name":"`+network+`","default":true,"ips":["`+ip+`"]}]`)
	}
	launcher := func(pod fx.Object) fx.Object {
		return pod.With("metadata: {ownerReferences: null}").Label("kubevirt.io", "virt-launcher").Annotate("kubevirt.io/domain", "vm")
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a third pod joins":      {Objects: with(leaky, app, other), Later: rt.Objects{fx.Pod("another", "node-2").Attached("macvlan", "10.1.0.5")}, Want: doubled},
		"issued again meanwhile": {Objects: with(empty, other), Later: rt.Objects{leaky, app}, Want: doubled, Steps: evicted},
		"an instance manager is never evicted": {
			Objects: with(leaky, app, other.Label("longhorn.io/component", "instance-manager")), Want: doubled, Blocked: "every engine and replica",
		},
		"a VM is never evicted": {
			Objects: with(leaky, app, other.Label("kubevirt.io", "virt-launcher")), Want: doubled, Blocked: "virtual machine",
		},
		"duplicate":              {Objects: with(leaky, app, other), Want: doubled, Steps: evicted},
		"as primary IPAM":        {Objects: with(leaky, primary(app), primary(other)), Want: doubled, Steps: evicted},
		"bare intruder":          {Objects: with(leaky, app, other.With("metadata: {ownerReferences: null}")), Want: doubled, Blocked: "no controller would re-create"},
		"overlapping pools":      {Objects: with(leaky, fx.Pool("10.1.0.0/25").Allocating(5, "other"), app, other), Want: doubled, Blocked: "enable_overlapping_ranges"},
		"unrecorded":             {Objects: with(empty, other), Want: []string{"critical whereabouts.unrecorded" + key5}, Steps: []string{holdLease, reserve5, patchPool}},
		"only reserved":          {Objects: with(empty, primary(other), fx.Reservation("10.1.0.5", "other")), Want: []string{"critical whereabouts.unrecorded" + key5}, Steps: recorded},
		"its node uses the pool": {Objects: with(serving, neighbour, primary(other)), Want: inferred, Says: "default/neighbour on the same node", Steps: recorded},
		"the same, under --yes":  {Objects: with(serving, neighbour, primary(other)), Unattended: true, Want: inferred, Steps: recorded},
		"the same, with Multus":  {Objects: with(serving, byDefault(neighbour, "pods", "10.1.0.6"), byDefault(primary(other), "pods", "10.1.0.5")), Want: inferred, Steps: recorded},
		"shielding entry":        {Objects: with(leaky, other), Want: mismatched, Steps: recorded},
		"its pod has another IP": {Objects: with(leaky, fx.Pod("app", "node-1"), other), Want: mismatched, Blocked: "Do not free"},
		"doubtful claim":         {Objects: with(leaky, primary(other)), Want: []string{"warning? whereabouts.mismatch" + key5}, Blocked: "Do not free"},
		"reserved for another": {
			Objects: with(leaky, app, fx.Reservation("10.1.0.5", "other")), Want: mismatched,
		},

		"the overlap check is off": {
			Objects: with(leaky, fx.Pool("10.1.0.0/25").Allocating(5, "other"), app, other.Attached("vlan", "10.1.0.5"),
				fx.Definition("vlan", `{"type":"whereabouts","range":"10.1.0.0/25","enable_overlapping_ranges":false}`)),
		},
		"a migrating VM":                 {Objects: with(leaky, launcher(app), launcher(other))},
		"two network names":              {Objects: with(leaky, app, empty.Prefixed("blue").Allocating(5, "other"), other.Attached("blue", "10.1.0.5"))},
		"another IPAM":                   {Objects: with(leaky, app, fx.Definition("local", `{"type":"host-local"}`), other.Attached("local", "10.1.0.5"))},
		"terminating":                    {Objects: with(leaky, app, other.Deleted(0))},
		"hostNetwork":                    {Objects: with(leaky, primary(app), primary(other).With("spec: {hostNetwork: true}"))},
		"static address":                 {Objects: with(empty, other, fx.Definition("macvlan", `{"type":"whereabouts","range":"10.1.0.0/24","addresses":[{"address":"10.1.0.5/24"}]}`))},
		"in a sibling pool":              {Objects: with(empty, fx.Pool("10.1.0.0/25").Allocating(5, "other"), other)},
		"an earlier installation's pool": {Objects: with(empty.With("metadata: {namespace: old}"), empty.Allocating(5, "other"), other)},
		"recorded meanwhile":             {Objects: with(empty, other), Later: rt.Objects{empty.Allocating(5, "other")}},
		"another node uses the pool":     {Objects: with(serving, neighbour.With("spec: {nodeName: node-1}"), primary(other))},
		"only as a second network":       {Objects: with(serving, fx.Pod("neighbour", "node-2").Attached("macvlan", "10.1.0.6"), primary(other))},
		"a default network of its own":   {Objects: with(serving, byDefault(neighbour, "pods", "10.1.0.6"), byDefault(primary(other), "static", "10.1.0.5"))},
		"same range, not ours":           {Objects: with(empty, primary(other))},
	})
}

func TestMalformedInputIsReportedAndNeverRepaired(t *testing.T) {
	const never = "no API call can safely fix"
	entry := func(key, value string) rt.Case {
		return rt.Case{
			Objects: rt.Objects{empty.With("spec: {allocations: {%q: %s}}", key, value)},
			Want:    []string{"info whereabouts.unreadable kube-system/10.1.0.0-24/" + key}, Blocked: never,
		}
	}
	whole := func(cidr string) rt.Case {
		return rt.Case{Objects: rt.Objects{leaky.With("spec: {range: %q}", cidr)}, Want: []string{"info whereabouts.unreadable kube-system/10.1.0.0-24"}, Blocked: never}
	}
	const gone = "{id: a, podref: default/gone}"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"no podref": entry("5", "{id: a}"), "bad podref": entry("5", "{id: a, podref: '../../x'}"), "no object": entry("5", "7"),
		"negative": entry("-1", gone), "padded": entry("05", gone), "outside": entry("256", gone), "huge": entry("9223372036854775808", gone), "text": entry("a/b", gone),
		"bad range": whole("10.1.0.0"), "host bits": whole("10.1.0.77/24"),
		"annotation": {Objects: rt.Objects{leaky, app.Annotate(statusKey, "{")}, Want: []string{"info whereabouts.unreadable default/app"}, Blocked: never},
		"a broken annotation still shields": {
			Objects: rt.Objects{leaky, other.Annotate(statusKey, `[{"ips":["10.1.0.5"`)}, Want: []string{"warning? whereabouts.mismatch" + key5}, Blocked: never,
		},
		"reservation": {Objects: rt.Objects{empty, reserved.With("spec: {podref: ''}")}, Want: []string{"info whereabouts.unreadable kube-system/10.1.0.5"}, Blocked: never},
	})
}
