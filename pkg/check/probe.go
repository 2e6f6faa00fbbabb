package check

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// Answer is what an active test of a pod's redirect says.
type Answer string

// The answers.
const (
	Redirected Answer = "redirected"
	Missing    Answer = "missing"
	Untold     Answer = "unknown"
)

// Probe is a plugin's active test of one pod. It is only data: it is run as a
// guarded, confirmed write like any other.
type Probe struct {
	// Rule is the one whose finding a missing redirect is.
	Rule *Rule
	// Obstacle, if set, says why the test could not tell, so that it is not run.
	Obstacle string
	// Command runs in an ephemeral container.
	Command []string
	// Judge reads that container's exit code, and says why.
	Judge func(p *Pass, exitCode int32) (Answer, string)
	// Finding is the pod's finding, with its repair, if the answer is Missing.
	Finding func(*Pass) Finding
}

// ProbeResult is what `probe` prints. Its JSON is a public contract.
type ProbeResult struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Pod        state.Ref `json:"pod"`
	Rule       string    `json:"rule"`
	Result     Answer    `json:"result"`
	Reason     string    `json:"reason"`
	// Repaired means that the pod has been replaced by one that has its redirect.
	Repaired bool `json:"repaired"`
}
