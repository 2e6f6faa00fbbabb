package network

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestSandboxErrors(t *testing.T) {
	pod := fx.PendingPod("web", "node-1")
	addressed := fx.Pod("web", "node-1").IP("10.244.1.2")
	failed := func(message string) fx.Object {
		return fx.Event(pod, "FailedCreatePodSandBox", message).Aged(time.Hour)
	}
	unauthorized := failed(`Failed to create pod sandbox: plugin type="calico" failed (add): connection is unauthorized: Unauthorized`)
	cases := map[string]rt.Case{
		"an error that we do not know": {Objects: rt.Objects{pod, unauthorized}, Want: []string{"warning network.sandbox-failing default/web"}, Says: "Unauthorized"},
		"its last sandbox has died":    {Objects: rt.Objects{addressed.WithoutSandbox(time.Hour), unauthorized}, Want: []string{"warning network.sandbox-failing default/web"}},

		"it has only just died":              {Objects: rt.Objects{addressed.WithoutSandbox(time.Minute), unauthorized}},
		"it crashes in a new sandbox":        {Objects: rt.Objects{addressed.CrashLooping(), unauthorized}},
		"the first minutes":                  {Objects: rt.Objects{pod, unauthorized.Aged(time.Minute)}},
		"it has started since":               {Objects: rt.Objects{addressed, unauthorized}},
		"an earlier namesake's":              {Objects: rt.Objects{pod.Reborn("new"), unauthorized}},
		"a pool's first range is on its way": {Objects: rt.Objects{pod.Aged(time.Minute), failed(`unable to allocate from pool "blue" (family ipv4): pool not (yet) available`)}},
		"while the plugin refills":           {Objects: rt.Objects{pod.Aged(time.Minute), failed("add cmd: failed to assign an IP address to container")}},
	}
	for message, advice := range map[string]string{
		"Assigned 0 out of 1 requested IPv4 addresses; No IPs available in pools":                           "IPPool",
		"unable to allocate IP via local cilium agent: all pod CIDR ranges are exhausted":                   "CiliumNode",
		`unable to allocate from pool "blue" (family ipv4): pool not (yet) available`:                       "ciliumpodippools",
		"add cmd: failed to assign an IP address to container":                                              "ENIs",
		"AllocateIPConfig failed: not enough IPs available for 1234, waiting on Azure CNS to allocate more": "NodeNetworkConfig",
		"no IPs available, waiting on Azure CNS to allocate more":                                           "NodeNetworkConfig",
		"Failed to allocate pool: Failed to delegate: Failed to allocate address: No available addresses":   "maxPods",
		"RPC failed; request ip return 500 NoAvailableAddress":                                              "kubectl get subnets",
		"failed to allocate for range 0: no IP addresses available in range set: 10.42.0.1-10.42.0.254":     "Compare the size of the node's range",
	} {
		cases[message] = rt.Case{Objects: rt.Objects{pod, failed(message)}, Want: []string{"warning network.exhausted default/web"}, Says: advice}
	}
	rt.Run(t, Plugin(), cases)
}

// CRI-O names the sandbox, and the pod in it, with underscores.
func TestErrorsOfCRIOFold(t *testing.T) {
	const message = `Failed to create pod sandbox: rpc error: code = Unknown desc = failed to create pod network sandbox k8s_%[2]s_%[1]s_%[3]s_%[4]d(%064[4]d): ` +
		`error adding pod %[1]s_%[2]s to CNI network "acme": %[5]s`
	long := strings.Repeat("the call failed: ", 12) + `K8S_POD_NAME=NAMED: the fabric is asleep`
	for _, cause := range []string{`plugin type="acme" failed (add): the fabric is asleep`, long} {
		var objects rt.Objects
		for attempt, key := range []string{"default/web-1", "default/db", "shop/web-1"} {
			pod := fx.PendingPod(key, "node-1")
			text := fmt.Sprintf(message, pod.Namespace(), pod.Name(), fmt.Sprintf("f96a94e7-cdf9-5276-85cf-9c80a672558%d", attempt), attempt, strings.Replace(cause, "NAMED", pod.Name(), 1))
			objects = append(objects, pod, fx.Event(pod, "FailedCreatePodSandBox", text).Aged(time.Hour))
		}
		findings := rt.Case{Objects: objects}.Plan(t, check.Catalog{Plugin()}).Report.Findings
		if len(findings) != 3 {
			t.Fatalf("%s", fx.JSON(findings))
		}
		for _, f := range findings {
			if f.Fold != findings[0].Fold || !strings.Contains(f.Fold.Summary, "the fabric is asleep") {
				t.Errorf("%s folds as %+v, and %s as %+v", f.Subject, f.Fold, findings[0].Subject, findings[0].Fold)
			}
		}
	}
}

func TestOVNsOtherNetworks(t *testing.T) {
	on := func(name, network string) fx.Object {
		return fx.Pod(name, "node-1").Annotate(ovnNetworksKey, fmt.Sprintf(`{%q: {"ip_addresses": ["192.168.7.9/24"]}}`, network))
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one network":  {Objects: rt.Objects{on("a", "default/red"), on("b", "default/red")}, Want: []string{"critical network.duplicate-ip default/red/192.168.7.9"}},
		"two networks": {Objects: rt.Objects{on("a", "default/red"), on("b", "default/blue")}},
	})
}
