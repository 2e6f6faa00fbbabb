package identity

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleAPIServer = &check.Rule{
	ID: "identity.stale-apiserver", Severity: check.Critical, Title: "An API server whose pod cache is stale",
	Explanation: "When a kubelet starts, it gets its first list of pods from the cache of one API server, however old that cache is. " +
		"With a stale cache, the kubelet runs pods that were deleted long ago, and kills newer pods. This rule runs only with `--probe-apiserver`.",
	Silent: "The rule does not report a cache whose revision is behind only because no pod has changed. If an API server cannot be reached, the scan is incomplete.",
	Advice: "Take the API server out of the load balancer and restart it. Do not restart any kubelet until then.",

	TwoLooks: true, Inputs: check.Inputs{Verbs: []state.Verb{state.ProbeCaches}},
	Check: func(p *check.Pass) {
		read, ok := p.Ask(state.Need{Verb: state.ProbeCaches})
		switch {
		case read.Outcome == state.NotAsked:
			p.Skip(read.Reason)
		case ok && read.Outcome != state.Complete:
			p.Gap("%s", read.Reason)
		}
		for _, cache := range read.Caches {
			if cache.Error != "" {
				p.Gap("API server %s could not be checked: %s", cache.Server, cache.Error)
			} else if cache.Behind != "" || len(cache.Dead) > 0 {
				p.Report(staleCache(cache))
			}
		}
	},
}

func staleCache(cache state.Cache) check.Finding {
	f := check.Finding{
		Subject: cache.Server, Fingerprint: cache.Server, Details: map[string]string{"server": cache.Server, "revision": cache.Revision},
		Summary: "The API server's cache still has deleted pods. A kubelet that starts and connects to this server runs those pods again.",
		Objects: []state.Ref{{APIVersion: "v1", Kind: "Service", Namespace: "default", Name: "kubernetes"}},
	}
	if cache.Behind != "" {
		f.Summary = "The API server's cache no longer receives updates from etcd. A kubelet that starts and connects to this server runs old pods and kills new ones."
		f.Evidence = append(f.Evidence, fmt.Sprintf("The server's pod cache is at revision %s, "+
			"although etcd had a pod at revision %s some seconds earlier.", cache.Revision, cache.Behind))
	}
	for _, pod := range cache.Dead {
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(pod)), append(f.Nodes, pod.Spec.NodeName)
		f.Evidence = append(f.Evidence, fmt.Sprintf("The server lists pod %s (UID %s) on %s, but etcd does not have that pod.", pod.Key(), pod.UID, pod.Spec.NodeName))
	}
	return f
}
