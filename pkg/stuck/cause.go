package stuck

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Cause is one known reason for a wait.
//
// Says and Fix may name what the wait is about: {pod}, {namespace}, {node}, {pvc}, {pv}, {attachment}, {driver}, {container},
// {image}, {daemon}, {daemonNamespace} and {daemonSet}; a named group of Text; and whatever Check has Set.
type Cause struct {
	// ID is "system.name". It is the `cause` in a finding's details, and never changes.
	ID     string
	Stages []Stage
	// Text is a regular expression for upstream's words. It is matched against "Reason: message", and its dots match
	// line ends. A cause without one is tried on every wait, so its Check must rule it out.
	Text string
	// Driver, if set, is a regular expression for the CSI drivers that the cause is about. A volume whose driver is not known passes.
	Driver string
	// Vague marks a text that many problems share, such as a timeout. Any other cause of the wait comes first.
	Vague bool
	// Certain means that the text is proof enough. Check, if there is one, overrules that.
	Certain bool
	// OnlyCounted marks what lies with the pod itself: a mistake in its manifest or program, or slow work that it has asked for.
	// `scan` only counts such pods, and `inspect` explains them.
	OnlyCounted bool

	// Says ends the sentence "The pod cannot start, because ...". It has no full stop. Pods for which it comes out alike fold into one row.
	Says string
	// Check, if set, compares the cause with the cluster. A read that fails is no gap, and the cause then stays Likely.
	Check func(*Case) Proof
	// Fix must be safe to follow even if the cause is wrong.
	Fix []Step
}

// Step is one piece of advice: whole sentences, and the command that they lead to, if any.
type Step struct {
	Say string
	// Run is split at spaces before its names are filled in. It is left out if one of them is not known.
	// A kubectl command gets the flags that point it at the cluster.
	Run string
}

// Proof is how well the cluster confirms a cause.
type Proof int

// Likely is the zero value, so that forgetting to check proves nothing.
const (
	Likely Proof = iota
	Proved
	RuledOut
)

// Case is a wait that a cause may explain.
type Case struct {
	*state.View
	*Wait
	// Error is the one that the cause's text has matched.
	Error Error

	values   map[string]string
	evidence []string
	// isNameless makes sentences say "the node" and "the PVC", for a row that stands for many.
	isNameless bool
}

// Value returns a named group of the cause's text, or what has been Set.
func (c *Case) Value(name string) string { return c.values[name] }

// Set gives Says and Fix a value, or replaces one.
func (c *Case) Set(name, value string) { c.values[name] = value }

// Note adds a sentence to the finding's evidence.
func (c *Case) Note(format string, args ...any) {
	c.evidence = append(c.evidence, fmt.Sprintf(format, args...))
}

// HasError reports that a regular expression matches some error of the wait.
func (c *Case) HasError(pattern string) bool {
	return slices.ContainsFunc(c.Errors, func(e Error) bool { return compiled(pattern).MatchString(e.String()) })
}

// Daemon returns the pod that does the work of the wait's stage, or nil.
func (c *Case) Daemon() *state.Pod { return DaemonOf(c.View, c.Wait) }

// Causes holds the plugins' causes. Of two that fit equally well, the earlier wins.
var Causes = state.NewSlot[Cause]()

// Daemons holds the functions that find the pod which serves a wait, such as the CSI or CNI plugin on its node. Each may return nil.
var Daemons = state.NewSlot[func(*state.View, *Wait) *state.Pod]()

// DaemonOf asks the plugins for the pod that serves a wait. It may return nil.
func DaemonOf(v *state.View, w *Wait) *state.Pod {
	for _, find := range Daemons.All(v) {
		if pod := find(v, w); pod != nil && pod != w.Pod {
			return pod
		}
	}
	return nil
}

// patterns are compiled when first needed, because most runs meet no stuck pod.
var patterns sync.Map

func compiled(pattern string) *regexp.Regexp {
	known, ok := patterns.Load(pattern)
	if !ok {
		known, _ = patterns.LoadOrStore(pattern, regexp.MustCompile("(?s)"+pattern))
	}
	expression, _ := known.(*regexp.Regexp)
	return expression
}
