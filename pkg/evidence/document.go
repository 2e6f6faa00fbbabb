// Package evidence holds what only a node can show: its mounts, its runtime's
// sandboxes and its files. Plugins declare the parts that are collected, and
// rules read them from a state like any other answer.
package evidence

import (
	"strconv"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The kind and format of a Document.
const (
	Kind   = "NodeEvidence"
	Format = 1
)

// Document is what `collect` prints for one node. Its JSON is a public contract.
type Document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Format     int    `json:"format"`
	Node       string `json:"node"`
	BootID     string `json:"bootID"`
	// Parts holds each part that could be read, and Failures why another could not.
	Parts    map[string]json.RawMessage `json:"parts"`
	Failures map[string]string          `json:"failures,omitempty"`
	// Time is when collection began, by the node's clock. It comes last, so that a copy which is cut short lacks it.
	Time state.Time `json:"time"`
}

// Given is the Data of the answer to a state.NodeEvidence need.
type Given struct {
	Documents []*Document `json:"documents"`
	// Local means that this process runs on the node, and has just read it.
	Local bool `json:"local,omitempty"`
}

// File is the target of a step that changes a file of the node that we run on.
func File(path string) state.Ref {
	return state.Ref{APIVersion: api.Version, Kind: "File", Name: path}
}

// IsFile reports a target that File made.
func IsFile(target state.Ref) bool { return target == File(target.Name) }

// FileVersion is to a file what a resourceVersion is to an object.
func FileVersion(content []byte, modified time.Time) string {
	return check.FindingID(string(content), strconv.FormatInt(modified.UnixNano(), 10))
}
