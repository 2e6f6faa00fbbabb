package identity

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleAPIServer = &check.Rule{
	ID: "identity.stale-apiserver", Severity: check.Critical, Title: "An API server whose pod cache is stale",
	Explanation: "A kubelet that starts takes its first list of pods from one API server's cache, however old that is. " +
		"It then runs pods that are long gone, and kills newer ones. Only `--probe-apiserver` runs this rule.",
	Silent: "A cache whose revision trails only because no pod has changed. A server that cannot be reached makes the scan incomplete.",
	Advice: "Take the server out of the load balancer and restart it. Restart no kubelet until then.",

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
				p.Gap("API server %s was not measured: %s", cache.Server, cache.Error)
			} else if cache.Behind != "" || len(cache.Dead) > 0 {
				p.Report(staleCache(cache))
			}
		}
	},
}

func staleCache(cache state.Cache) check.Finding {
	f := check.Finding{
		Subject: cache.Server, Fingerprint: cache.Server, Details: map[string]string{"server": cache.Server, "revision": cache.Revision},
		Summary: "The API server's cache still has deleted pods. A kubelet that starts against it runs them again.",
		Objects: []state.Ref{{APIVersion: "v1", Kind: "Service", Namespace: "default", Name: "kubernetes"}},
	}
	if cache.Behind != "" {
		f.Summary = "The API server's cache has stopped following etcd. A kubelet that starts against it runs old pods and kills new ones."
		f.Evidence = append(f.Evidence, fmt.Sprintf("Its pod cache is at revision %s, seconds after etcd had a pod at %s.", cache.Revision, cache.Behind))
	}
	for _, pod := range cache.Dead {
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(pod)), append(f.Nodes, pod.Spec.NodeName)
		f.Evidence = append(f.Evidence, fmt.Sprintf("It lists pod %s (uid %s) on %s, which etcd does not have.", pod.Key(), pod.UID, pod.Spec.NodeName))
	}
	return f
}
