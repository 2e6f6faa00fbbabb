package watch

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// coverage tells the user when something can no longer be checked, and when it can again.
type coverage struct {
	log  func(string)
	lost map[string]bool
	// notices are those of the latest report, and uninspected its silent nodes.
	notices, uninspected []string
}

// shownReasons keeps a hundred silent kubelets from filling the log.
const shownReasons = 5

func gapsIn(r *api.Report) []string {
	var gaps []string
	for _, rule := range r.Coverage {
		gaps = append(gaps, rule.Gaps...)
	}
	slices.Sort(gaps)
	return slices.Compact(gaps)
}

// blind reports that nothing at all could be read, as without any role.
func blind(r *api.Report) bool { return !r.Complete && len(r.Examined) == 0 }

// announce says what is watched.
func (c *coverage) announce(r *api.Report) {
	c.log(fmt.Sprintf("watching %s: %s on %s", r.Cluster.Context, text.Count(r.Examined["pods"], "pod"), text.Count(r.Examined["nodes"], "node")))
}

// notice tells what is newly left unchecked, as when a role is taken away.
func (c *coverage) notice(r *api.Report) {
	for _, notice := range r.Notices {
		if !slices.Contains(c.notices, notice) {
			c.log("notice: " + notice)
		}
	}
	c.notices, c.uninspected = r.Notices, r.Uninspected
}

// lose tells the reasons that are new.
func (c *coverage) lose(reasons []string) {
	if c.lost == nil {
		c.lost = map[string]bool{}
	}
	var fresh []string
	for _, reason := range reasons {
		if !c.lost[reason] {
			c.lost[reason], fresh = true, append(fresh, reason)
		}
	}
	for i, reason := range fresh {
		if i == shownReasons {
			c.log(fmt.Sprintf("lost coverage: and %d more; a scan with -o wide lists them", len(fresh)-i))
			break
		}
		c.log("lost coverage: " + reason)
	}
}

// remember takes a reason that has been told already, so that its end is told too. It may be empty.
func (c *coverage) remember(reason string) {
	if reason != "" {
		c.lost[reason] = true
	}
}

// update takes all the reasons that hold now, and reports whether the last has just ended.
func (c *coverage) update(reasons []string) (restored bool) {
	restored = len(c.lost) > 0 && len(reasons) == 0
	switch {
	case restored && len(c.uninspected) > 0:
		c.log("coverage is restored, except for the pods on " + text.Some(c.uninspected, shownReasons) + ", where the kubelet does not answer")
	case restored:
		c.log("coverage is restored")
	}
	c.lose(reasons)
	clear(c.lost)
	for _, reason := range reasons {
		c.lost[reason] = true
	}
	return restored
}
