package azure

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/network"
)

// The logs in testdata, and the replies below, were written by the reconciler and address table of
// Azure CNS v1.6.48, run with fake host clients. Each CNS started with an earlier node's config and
// then got its own. The logs keep, unedited, the lines about that config's arrival and one request.
func TestCapturedCNS(t *testing.T) {
	restarted := []string{"evict Pod kube-system/azure-cns-node-1", "wait Node node-1"}
	const (
		// The new config has the old one's prefix, and every request fails.
		corruptLog = "cns-v1.6.48-corrupt.log"
		oldNC      = "3f6c1a52-8d0e-4b7a-9c41-5e2d7a90b101"
		newNC      = "b82e94d7-16f3-4c58-a0d9-7c3b5e41f201"
		// The new config has another prefix. CNS drops the old network container too, but works.
		workingLog = "cns-v1.6.48-new-prefix.log"
		workingNC  = "b82e94d7-16f3-4c58-a0d9-7c3b5e41f203"

		corruptReply = "AllocateIPConfig failed: not enough IPs available, waiting on Azure CNS to allocate more, IP config request is {[] bccb9931-eth0 bccb9931c0d8b6af69e746797a14258f3dc80d288bcf153914c37c1b5914610a [123 34 80 111 100 78 97 109 101 34 58 34 97 112 112 45 49 34 44 34 80 111 100 78 97 109 101 115 112 97 99 101 34 58 34 100 101 102 97 117 108 116 34 125] eth0 false false []}"
		// Until the host has programmed the new network container.
		earlyReply = "AllocateIPConfig failed: not enough IPs available for b82e94d7-16f3-4c58-a0d9-7c3b5e41f201, waiting on Azure CNS to allocate more with NC Status: , IP config request is {[] d34f46cb-eth0 d34f46cb94fd62b1e2485307ecab023ca5671bde50f5276c084c3ba9f42c9cc1 [123 34 80 111 100 78 97 109 101 34 58 34 97 112 112 45 49 34 44 34 80 111 100 78 97 109 101 115 112 97 99 101 34 58 34 100 101 102 97 117 108 116 34 125] eth0 false false []}"
	)
	waiting := fx.PendingPod("app-1", "node-1")
	cluster := func(nc, reply string) rt.Objects {
		config := current.Aged(30*time.Minute).With("status: {networkContainers: [{id: %s, assignmentMode: static, type: overlay, primaryIP: 10.244.1.0/24}]}", nc)
		return rt.Objects{config, daemonSet, cns, waiting, fx.Event(waiting, "FailedCreatePodSandBox", reply)}
	}
	log := func(name string) map[string]string {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		return map[string]string{cns.Name(): string(text)}
	}
	confirmed, suspected := []string{"critical azure.cns-corrupt node-1"}, []string{"critical? azure.cns-corrupt node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"same prefix": {
			Objects: cluster(newNC, corruptReply), Pages: log(corruptLog),
			Want: confirmed, Says: "network container " + oldNC + ", which", Steps: []string{evictCNS, "wait Node node-1"},
		},
		"the config has that container":   {Objects: cluster(oldNC, corruptReply), Pages: log(corruptLog), Want: suspected, Steps: restarted},
		"a dropped container is no proof": {Objects: cluster(workingNC, corruptReply), Pages: log(workingLog), Want: suspected, Steps: restarted},
		"not programmed yet":              {Objects: cluster(newNC, earlyReply)},
	})

	// The general rule would advise a cordon for the pods that the restart mends.
	both := Plugin()
	both.Rules = append(both.Rules, network.Plugin().Rules...)
	other := fx.PendingPod("other", "node-1")
	rt.Run(t, both, map[string]rt.Case{
		"reported once": {Objects: cluster(newNC, corruptReply), Pages: log(corruptLog), Want: confirmed, Says: "the kubelet reported for pod default/app-1", Steps: restarted},
		"another error on the node": {
			Objects: append(cluster(newNC, corruptReply), other, fx.Event(other, "FailedCreatePodSandBox", "no such runtime handler").Aged(time.Hour)), Pages: log(corruptLog),
			Want: append([]string{"warning network.sandbox-failing default/other"}, confirmed...), Steps: restarted,
		},
	})
}
