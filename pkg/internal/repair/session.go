package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The flags by which a user vouches for what we cannot see.
const (
	flagPoweredOff  = "--powered-off"
	flagFence       = "--fence"
	flagRebooted    = "--rebooted"
	flagUninspected = "--accept-uninspected"
)

// Attestations are the user's word. They never come from a file, and --yes implies none.
type Attestations struct {
	PoweredOff, Rebooted, Uninspected []string
	Fence                             bool
}

// Session plans and applies repairs on one cluster.
type Session struct {
	Runner  *check.Runner
	Catalog check.Catalog
	// Config is nil when the source is files.
	Config *rest.Config
	Attest Attestations

	// Namespace is an explicit -n, which confines every write.
	Namespace  string
	Only       []string
	MaxRepairs int
	// Local means that we run on a node, and may change its files.
	Local bool
	// Unattended is --yes.
	Unattended bool
	// Saved, if set, bounds the plan.
	Saved *Plan
	// VerifyTimeout is how long each step may take to show its outcome.
	VerifyTimeout time.Duration
	// JournalPath replaces the default file in the user's state directory.
	JournalPath string
	// Args are the user's flags, without attestations, for the commands that lift blocks.
	Args []string

	// Progress is told what is being waited for; Log, what has happened.
	Progress, Log func(string)

	// scanned is when the findings were first seen, at the latest.
	scanned time.Time
	// firstLook is the cluster as the plan saw it.
	firstLook *state.State
	// planned is firstLook before any follow-up.
	planned *state.State
}

// StartLeaseWatch takes a first sample of the node Leases, so that a scan's time counts towards the watch that a plan may need.
func (s *Session) StartLeaseWatch(ctx context.Context) error {
	_, err := s.Runner.Source.Fetch(ctx, []state.Need{{Verb: state.List, Kind: state.NodeLeases.Kind}})
	return err
}

// attested records an answer given at the terminal.
func (s *Session) attested(flag, value string) {
	switch flag {
	case flagPoweredOff:
		s.Attest.PoweredOff = append(s.Attest.PoweredOff, value)
	case flagRebooted:
		s.Attest.Rebooted = append(s.Attest.Rebooted, value)
	case flagUninspected:
		s.Attest.Uninspected = append(s.Attest.Uninspected, value)
	case flagFence:
		s.Attest.Fence = true
	case check.FlagKeep:
		s.Runner.Settings.Keep = append(s.Runner.Settings.Keep, value)
	}
}

// attestedFlags spells out what the user has vouched for.
func (s *Session) attestedFlags() []string {
	var words []string
	for _, given := range []struct {
		flag   string
		values []string
	}{
		{flagPoweredOff, s.Attest.PoweredOff}, {flagRebooted, s.Attest.Rebooted},
		{flagUninspected, s.Attest.Uninspected}, {check.FlagKeep, s.Runner.Settings.Keep},
	} {
		for _, value := range given.values {
			words = append(words, given.flag, value)
		}
	}
	if s.Attest.Fence {
		words = append(words, flagFence)
	}
	return words
}

// commands returns the full command lines that answer asks: one, or one per choice.
func (s *Session) commands(asks []check.Ask) []string {
	if len(asks) == 0 {
		return nil
	}
	words := slices.Concat([]string{"kubectl", "safety"}, s.Args, s.attestedFlags())
	var choice check.Ask
	for _, ask := range asks {
		switch {
		case len(ask.Choices) > 0:
			choice = ask
		case ask.Value == "":
			words = append(words, ask.Flag)
		default:
			words = append(words, ask.Flag, ask.Value)
		}
	}
	commands := []string{check.Command(words...)[2:]}
	if len(choice.Choices) > 0 {
		commands = nil
		for _, value := range choice.Choices {
			commands = append(commands, check.Command(slices.Concat(words, []string{choice.Flag, value})...)[2:])
		}
	}
	return commands
}

// dropUnknownKeeps catches a mistyped --keep, which would otherwise be repeated in the commands that we suggest.
func (s *Session) dropUnknownKeeps(look *state.State) {
	read, _ := look.Read(state.Need{Verb: state.List, Kind: state.Pods.Kind})
	s.Runner.Settings.Keep = slices.DeleteFunc(slices.Clone(s.Runner.Settings.Keep), func(key string) bool {
		namespace, name, _ := strings.Cut(key, "/")
		unknown := read.Covers(namespace) && look.Find(state.Pods.Kind, namespace, name) == nil &&
			!slices.ContainsFunc(look.View().Ghosts(), func(ghost state.Ghost) bool { return ghost.Key() == key })
		if unknown {
			s.Log(fmt.Sprintf("warning: %s %s: there is no such pod", check.FlagKeep, key))
		}
		return unknown
	})
}

// warnOfReadyNodes explains a --powered-off that nothing in the plan will use.
func (s *Session) warnOfReadyNodes(look *state.State) {
	for _, name := range s.Attest.PoweredOff {
		if node, ok := look.Find(state.Nodes.Kind, "", name).(*state.Node); ok && node.Ready() {
			s.Log(fmt.Sprintf("warning: %s %s: the node is Ready, so it is not fenced. If it has just been powered off, run this again in a minute", flagPoweredOff, name))
		}
	}
}

// checkNodeNames catches a mistyped attestation, which would otherwise just not apply.
func (s *Session) checkNodeNames(ctx context.Context, look *state.State) error {
	if read, _ := look.Read(state.Need{Verb: state.List, Kind: state.Nodes.Kind}); read.Outcome != state.Complete {
		return nil
	}
	for flag, nodes := range map[string][]string{
		flagPoweredOff: s.Attest.PoweredOff, flagRebooted: s.Attest.Rebooted, flagUninspected: s.Attest.Uninspected,
	} {
		for _, node := range nodes {
			known := flag == flagUninspected && node == allNodes || look.Find(state.Nodes.Kind, "", node) != nil
			if known {
				continue
			}
			_, err := check.Resolve(ctx, s.Runner.Source, look, func(v *state.View) { known = slices.Contains(v.Departed(), node) })
			if err != nil {
				return err
			}
			if !known {
				return fmt.Errorf("%s %s: there is no such node; see `kubectl get nodes`", flag, node)
			}
		}
	}
	return nil
}
