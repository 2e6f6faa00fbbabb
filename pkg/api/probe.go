package api

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ProbeResult is what `probe` prints.
type ProbeResult struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Pod        state.Ref    `json:"pod"`
	Rule       string       `json:"rule"`
	Result     check.Answer `json:"result"`
	Reason     string       `json:"reason"`
	// Repaired means that the pod has been replaced by one that has its redirect.
	Repaired bool `json:"repaired"`
}
