package node

import (
	"bufio"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// SandboxInputs is what SandboxID reads, besides a kubelet's running pods.
func SandboxInputs() check.Inputs {
	return evidence.Inputs().With(check.Inputs{Readings: []*check.Reading{measuredSandboxes.Reading}})
}

// SandboxID returns the id of a pod's running sandbox, which no Pod shows, or "" if its node does not either.
func SandboxID(v *state.View, pod *state.Pod) string {
	quiet, name := v.Quietly(), pod.Spec.NodeName
	if proof := evidence.Of(quiet, name); proof != nil && !proof.Old {
		if sandbox, ok := proof.Sandbox(quiet, pod.RuntimeUID().String()); ok {
			return sandbox.ID
		}
	}
	if read, _ := quiet.Runtime(name); !answered(read) {
		return ""
	}
	var ids []string
	measured, _ := measuredSandboxes.Get(quiet, name)
	for _, sandbox := range measured {
		// The series has no UID, so one that is older than the pod is an earlier namesake's.
		if sandbox.Key() == pod.Key() && pod.Created.Sub(sandbox.Created) < evidence.ClockSlack {
			ids = append(ids, sandbox.ID)
		}
	}
	if len(ids) != 1 {
		return ""
	}
	return ids[0]
}

// measuredSandboxes are those whose pause containers a kubelet's cAdvisor measures.
var measuredSandboxes = check.DefineReading(check.Reading{
	Verb: "kubelet-sandboxes", What: "cAdvisor metrics", Accept: "text/plain",
	Path:   func(node string) string { return "/api/v1/nodes/" + node + "/proxy/metrics/cadvisor" },
	Rights: []check.Right{{Kind: state.Nodes.Kind, Subresource: "proxy", Verbs: []string{"get"}}},
}, parseSandboxes)

var (
	seriesLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)
	// containerCgroup ends in a container's id, under either cgroup driver.
	containerCgroup = regexp.MustCompile(`(?:/|cri-containerd[-:]|crio-|docker-)([0-9a-f]{64})(?:\.scope)?$`)
)

func parseSandboxes(page io.Reader) ([]evidence.Sandbox, error) {
	var sandboxes []evidence.Sandbox
	lines := bufio.NewScanner(page)
	for lines.Scan() {
		series, found := strings.CutPrefix(lines.Text(), "container_start_time_seconds{")
		if !found {
			continue
		}
		series, sample, _ := strings.Cut(series, "} ")
		labels := map[string]string{}
		for _, label := range seriesLabel.FindAllStringSubmatch(series, -1) {
			labels[label[1]] = label[2]
		}
		value, _, _ := strings.Cut(sample, " ")
		started, err := strconv.ParseFloat(value, 64)
		id := containerCgroup.FindStringSubmatch(labels["id"])
		isPause := labels["pod"] != "" && (labels["container"] == "" || labels["container"] == "POD")
		if err == nil && id != nil && isPause {
			sandboxes = append(sandboxes, evidence.Sandbox{
				ID: id[1], Namespace: labels["namespace"], Name: labels["pod"], Created: state.At(time.Unix(int64(started), 0)),
			})
		}
	}
	return sandboxes, lines.Err()
}
