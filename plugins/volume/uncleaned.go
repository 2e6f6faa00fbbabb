package volume

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const uncleanedGauge = "kubelet_orphan_pod_cleaned_volumes_errors"

// uncleanedPods is how many deleted pods a kubelet's last sweep could not clean up, those with a mount included.
var uncleanedPods = check.DefineReading(check.Reading{
	Verb: "kubelet-orphans", What: "kubelet metrics", Accept: "text/plain", File: "kubelet/*.metrics.txt",
	Path:   func(node string) string { return "/api/v1/nodes/" + node + "/proxy/metrics" },
	Rights: []check.Right{{Kind: state.Nodes.Kind, Subresource: "proxy", Verbs: []string{"get"}}},
}, func(page io.Reader) (float64, error) {
	// A saved page may have been cut down with grep, which a full parser refuses.
	lines := bufio.NewScanner(page)
	for lines.Scan() {
		if value, ok := strings.CutPrefix(lines.Text(), uncleanedGauge+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, lines.Err()
})

// maxMetricPages bounds what a scan costs the kubelets.
const maxMetricPages = 50

// reportUncleanedPods asks only nodes under suspicion, because a harmless leftover file counts in the gauge too.
func reportUncleanedPods(p *check.Pass) {
	suspects := leftByUnattachedDisks(p.Quietly())
	nodes := slices.Sorted(maps.Keys(suspects))
	for _, name := range nodes[:min(len(nodes), maxMetricPages)] {
		count, _ := uncleanedPods.Get(p.Quietly(), name)
		if count == 0 {
			continue
		}
		use := suspects[name]
		p.Report(check.Finding{
			Subject: name, Confidence: check.Suspected, Nodes: []string{name},
			Objects: []state.Ref{state.Nodes.Ref(state.Nodes.Find(p.View, "", name)), state.Pods.Ref(use.Pod)},
			Summary: fmt.Sprintf("The node may still have disk %s mounted, which pod %s now uses on %s.", use.Source.Name, use.Pod.Key(), use.Pod.Spec.NodeName),
			Evidence: []string{
				fmt.Sprintf("The node's kubelet could not clean up the volumes of %s (%s).", text.Count(int(count), "deleted pod"), uncleanedGauge),
				fmt.Sprintf("The kubelet stopped a pod in namespace %s before the current pod started, and no VolumeAttachment restricts the disk to one node.", use.Pod.Namespace),
			},
			Advice: evidence.CollectAdvice(p.Settings, name),
		})
	}
}

// leftByUnattachedDisks returns the nodes that may have had a disk which is now written elsewhere, with that use.
func leftByUnattachedDisks(v *state.View) map[string]disk.Use {
	newcomers := map[string]disk.Use{}
	for _, d := range disk.All(v).Disks {
		for _, use := range d.Uses() {
			if pod := use.Pod; pod.Running() && v.Now().Sub(pod.Created) < time.Hour && use.Writes() && use.Source.Restraint(v) == disk.AttachSkipped && d.Class(v) == disk.Block {
				newcomers[pod.Namespace] = use
			}
		}
	}
	if len(newcomers) == 0 {
		return nil
	}
	suspects := map[string]disk.Use{}
	for name, events := range stoppedPods(v) {
		_, answered := node.Kubelets(v).Running[name]
		if proof := evidence.Of(v, name); !answered || proof != nil && !proof.Old {
			continue
		}
		for _, event := range events {
			if use, ok := newcomers[event.About.Namespace]; ok && use.Pod.Spec.NodeName != name && event.Last() <= use.Pod.Started() {
				suspects[name] = use
			}
		}
	}
	return suspects
}
