package guard

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The flags with which the user confirms what the plugin cannot check.
const (
	FlagPoweredOff  = "--powered-off"
	FlagFence       = "--fence"
	FlagRebooted    = "--rebooted"
	FlagUninspected = "--accept-uninspected"
	FlagAccept      = "--accept"
)

// AllNodes is the value of --accept-uninspected that means every node.
const AllNodes = "all"

// Attestations are what the user has confirmed. They never come from a file, and --yes implies none.
type Attestations struct {
	PoweredOff, Rebooted, Uninspected []string
	Fence                             bool
	// Accepted are the kinds of consequence that --accept names.
	Accepted []api.ConsequenceKind
}

// Accepts reports that the user has named a kind of consequence in --accept.
func (a Attestations) Accepts(kind api.ConsequenceKind) bool {
	return slices.Contains(a.Accepted, kind)
}

func (a Attestations) poweredOff(node string) bool { return slices.Contains(a.PoweredOff, node) }

// acceptsByName reports that the user has named this very node in --accept-uninspected.
func (a Attestations) acceptsByName(node string) bool { return slices.Contains(a.Uninspected, node) }

func (a Attestations) accepts(node string) bool {
	return a.acceptsByName(node) || a.acceptsByName(AllNodes)
}

func poweredOffFlag(v *state.View, name string) check.RequiredFlag {
	return check.RequiredFlag{Flag: FlagPoweredOff, Value: name, Question: powerOffQuestion(name), Known: node.Known(v, name)}
}

func powerOffQuestion(name string) string {
	return fmt.Sprintf("Have you seen, in your cloud or hardware console, that %s is powered off and will stay off? "+
		"If so, the plan may fence the node (add the out-of-service taint), which deletes its pods. You confirm that plan next.", name)
}

func noSandboxFlag(node string) check.RequiredFlag {
	return check.RequiredFlag{
		Flag: FlagUninspected, Value: node,
		Question: fmt.Sprintf("Have you checked on node %s itself that no sandbox of these pods is left?", node),
	}
}
