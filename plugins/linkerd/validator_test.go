package linkerd

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	daemonSet = fx.Workload("DaemonSet", "kube-system/linkerd-cni", 0, fx.Installer("linkerd-cni", ""))
	installer = fx.Installer("linkerd-cni", "node-1").OwnedBy(daemonSet)
	owner     = fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	guarded   = fx.PendingPod("web", "node-1").Meshed(proxy, validator).OwnedBy(owner)
	failing   = guarded.FailingInit(validator, 95)
	claim     = fx.Claim("data", "pv-1")
	disk      = fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim)
	recreated = []string{"wait Node node-1", "evict Pod default/web"}
)

// with adds to a node whose daemon has run for an hour.
func with(objects ...fx.Object) rt.Objects {
	return slices.Concat(rt.Objects{daemonSet, installer, owner}, objects)
}

func cniConfig(linkerd string) fx.Object {
	return fx.New("v1", "ConfigMap", "kube-system/linkerd-cni-config").With("data: {cni_network_config: %q}", `{"linkerd":`+linkerd+`}`)
}

func validatorStatus(status string) fx.Object {
	return guarded.With("status: {initContainerStatuses: [{name: %s, %s}]}", validator, status)
}

func TestValidatorFailed(t *testing.T) {
	want := []string{"warning linkerd.validator-failed default/web"}
	dialling := func(target string) fx.Object {
		return failing.With("spec: {initContainers: [{name: %s, args: [--connect-addr, %q, --listen-addr, '0.0.0.0:4140']}]}", validator, target)
	}
	selfRepairing := installer.With("spec: {containers: [{name: install-cni}, {name: repair-controller}]}")
	labelled := failing.Label("linkerd.io/control-plane-ns", "linkerd")
	mounting := failing.With("spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"crash loop":              {Objects: with(failing), Want: want, Steps: recreated},
		"just exited":             {Objects: with(validatorStatus("state: {terminated: {exitCode: 95}}")), Want: want, Steps: recreated},
		"trying again":            {Objects: with(validatorStatus("state: {running: {}}, lastState: {terminated: {exitCode: 95}}")), Want: want, Steps: recreated},
		"Running after a reboot":  {Objects: with(failing.With("status: {phase: Running}")), Want: want, Steps: recreated},
		"native sidecar":          {Objects: with(failing.With("spec: {containers: [{name: app}], initContainers: [{name: %s}, {name: %s}]}", validator, proxy)), Want: want, Steps: recreated},
		"failed for good":         {Objects: with(failing.With("status: {phase: Failed}")), Want: want, Blocked: "has failed and will not restart"},
		"bare pod":                {Objects: with(failing.With("metadata: {ownerReferences: null}")), Want: want, Blocked: "no controller would re-create"},
		"owner is gone":           {Objects: with(failing, owner.Reborn("other")), Want: want, Blocked: "nothing would re-create"},
		"ephemeral volume":        {Objects: with(failing.With("spec: {volumes: [{name: tmp, ephemeral: {}}]}"), fx.Claim("web-tmp", "pv")), Want: want, Blocked: "would be deleted with the pod"},
		"claim is gone":           {Objects: with(mounting), Want: want, Blocked: "the PVC has been deleted"},
		"claim is Lost":           {Objects: with(mounting, claim.With("status: {phase: Lost}"), disk), Want: want, Blocked: "the PVC is Lost"},
		"volume is deleted":       {Objects: with(mounting, claim, disk.Deleted(0)), Want: want, Blocked: "PV has been deleted"},
		"sound volume":            {Objects: with(mounting, claim, disk), Want: want, Steps: recreated},
		"daemon is rolling out":   {Objects: with(failing, daemonSet.With("status: {desiredNumberScheduled: 2, updatedNumberScheduled: 1}")), Want: want, Blocked: "rolled out"},
		"repair controller is on": {Objects: with(labelled, selfRepairing.RunningFor(2*time.Minute)), Want: want, Blocked: "repair controller"},
		"and has had its time":    {Objects: with(labelled, selfRepairing.RunningFor(time.Hour)), Want: want, Steps: recreated},

		"target port is skipped": {Objects: with(dialling("192.0.2.2:20001").Annotate(skipOutboundKey, "443,20000-20100")), Want: want, Blocked: "Correct the configuration"},
		"by its namespace":       {Objects: with(dialling("192.0.2.2:20001"), fx.New("v1", "Namespace", "default").Annotate(skipOutboundKey, "20001")), Want: want, Says: "skipped"},
		"proxy's uid":            {Objects: with(failing.Annotate(proxyUIDKey, "65534")), Want: want, Says: "proxy's UID"},
		"other listener":         {Objects: with(dialling("192.0.2.2:1"), cniConfig(`{"outgoing-proxy-port":4141}`)), Want: want, Says: "redirects to 4141"},
		"no IPv6 rules":          {Objects: with(dialling("[fd00::1]:1"), cniConfig(`{"outgoing-proxy-port":4140}`)), Want: want, Says: "no IPv6 rules"},

		"has since passed": {Objects: with(validatorStatus("state: {terminated: {exitCode: 0}}, lastState: {terminated: {exitCode: 95}}"))},
		"first run":        {Objects: with(validatorStatus("state: {running: {}}"))},
		"killed":           {Objects: with(guarded.FailingInit(validator, 137))},
		"signalled":        {Objects: with(failing), Pages: map[string]string{"web": "ERROR Killed by SIGTERM"}},
		"being deleted":    {Objects: with(failing.Deleted(0))},
		"node is down":     {Objects: with(failing, fx.Node("node-1").Readiness("Unknown", time.Hour))},
	})
}

func TestAReplacementMustNotBecomeASecondWriter(t *testing.T) {
	plain := fx.Pod("web", "node-1").OwnedBy(owner).Annotate(injectKey, "enabled").Using("data")
	noAttach := fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}")
	want := []string{"warning linkerd.not-injected default/web"}
	// A cordon makes the replacement move, and then only what keeps the disk to one node counts.
	moving := func(objects ...fx.Object) []fx.Object {
		return with(append(objects, fx.Node("node-1").With("spec: {unschedulable: true}"), fx.Node("node-2"))...)
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"on its own node":   {Objects: with(plain, claim, disk), Want: want, Blocked: "on node node-1"},
		"ReadWriteOncePod":  {Objects: with(plain, claim.With("spec: {accessModes: [ReadWriteOncePod]}"), disk), Want: want, Steps: recreated},
		"attached disk":     {Objects: moving(plain, claim, disk), Want: want, Steps: recreated},
		"no attacher":       {Objects: moving(plain, claim, disk, noAttach), Want: want, Blocked: "scale the pod's workload to 0"},
		"also ReadOnlyMany": {Objects: moving(plain, claim, disk.With("spec: {accessModes: [ReadWriteOnce, ReadOnlyMany]}")), Want: want, Blocked: "nothing restricts the volume to one"},
		"inline iSCSI":      {Objects: moving(plain.Mounting("iscsi: {targetPortal: 192.0.2.1, iqn: iqn.a, lun: 1}")), Want: want, Blocked: "nothing restricts the volume to one"},
	})
}
