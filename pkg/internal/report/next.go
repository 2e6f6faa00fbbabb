package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nextStep is a command that a report suggests.
type nextStep struct {
	command check.CommandLine
	// purpose is the sentence that leads to the command. It stands alone if there is no command.
	purpose string
}

// rerun suggests this run again with more flags. A pipe cannot be named again, so then it only says what to add.
func (o Options) rerun(goal string, more ...string) nextStep {
	if slices.ContainsFunc(o.Flags, pipeFlag.MatchString) {
		return nextStep{purpose: goal + ", run the same command again with " + strings.Join(more, " ") + "."}
	}
	return nextStep{o.again(o.Command, more...), goal + ", run:"}
}

// pipeFlag matches a flag whose value is stdin, or a shell's <(...).
var pipeFlag = regexp.MustCompile(`^--[a-z-]+=(-|/dev/stdin|/(dev|proc/self)/fd/\d+)$`)

// offerWide says what a table has left out of its rows.
func (o Options) offerWide(rows, advised []row) []nextStep {
	if len(rows) == 0 {
		return nil
	}
	goal := "To see the evidence and the advice"
	if len(advised) == len(rows) {
		goal = "To see the evidence"
	}
	return []nextStep{o.rerun(goal, "-o", "wide")}
}

// next writes the given steps, and those that the report calls for.
func (t terminal) next(r *api.Report, steps ...nextStep) {
	if t.Command == "" {
		return
	}
	if t.Command == "scan" && slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return f.Repairable }) {
		steps = append(steps, nextStep{t.repairCommand(), "To see a repair plan, which changes nothing until you confirm, run:"})
	}
	if len(r.Stuck) > 0 {
		pod := r.Stuck[0]
		steps = append(steps, nextStep{t.Settings.Safety("inspect", "pod/"+pod.Name, "--namespace", pod.Namespace).Command, "To find out why the pod is stuck, run:"})
	}
	t.nextSteps(append(steps, t.waysOn(r)...))
}

func (t terminal) nextSteps(steps []nextStep) {
	if len(steps) > 0 {
		t.heading("Next steps")
	}
	for _, step := range steps {
		t.prose("  ", step.purpose)
		if step.command != "" {
			t.command("      ", step.command)
		}
	}
}

// again is a command with the flags of this run, and more.
func (o Options) again(command string, more ...string) check.CommandLine {
	return o.Settings.Safety(slices.Concat([]string{command}, o.Flags, more)...).Command
}

// repairCommand leaves out --powered-off. What was enough to close a report must be confirmed again for a write.
func (o Options) repairCommand() check.CommandLine {
	o.Flags = slices.DeleteFunc(slices.Clone(o.Flags), func(flag string) bool { return strings.HasPrefix(flag, "--powered-off=") })
	return o.again("repair")
}

// withSavedFiles is this run again, with every file that a gap's command has saved in the current directory.
func (o Options) withSavedFiles() check.CommandLine {
	o.Flags = slices.DeleteFunc(slices.Clone(o.Flags), func(flag string) bool { return strings.HasPrefix(flag, "--from=safety-all-") })
	o.Settings.Dump = nil // Flags has the files that stay.
	return o.again(o.Command) + ` $(printf ' --from=%s' safety-all-*)`
}

// waysOn returns the command that completes an incomplete run, if there is one, and the command that accepts it.
func (o Options) waysOn(r *api.Report) []nextStep {
	open := openGaps(r, o.Excused)
	var steps []nextStep
	for _, role := range []role{scanRole, proxyRole, directRole, podProxyRole} {
		if open.roles[role] {
			steps = append(steps, nextStep{o.Settings.Safety(strings.Fields(role.command)...).Command, "To print the ClusterRole that " + role.purpose + ", run:"})
		}
	}
	if open.commands {
		steps = append(steps, nextStep{o.withSavedFiles(), "After you have run the commands above, run:"})
	}
	flags := open.acceptingFlags()
	if len(flags) == 0 {
		return steps
	}
	goal := "To accept what was not checked"
	if len(open.nodes) > 0 {
		goal = "Only after you have verified that the machines are powered off"
	}
	return append(steps, o.rerun(goal, flags...))
}

// howToAccept is for the outputs that have no next steps. It leaves out the gaps that name their own flag.
func howToAccept(r *api.Report) []string {
	flags := gapSummary{rules: openGaps(r, nil).rules}.acceptingFlags()
	if len(flags) == 0 {
		return nil
	}
	return []string{"To accept the rules that could not be checked, add " + flags[0] + "."}
}

func (t terminal) howToAccept(r *api.Report) {
	for _, line := range howToAccept(r) {
		t.prose("  - ", line)
	}
}

func (open gapSummary) acceptingFlags() []string {
	var flags []string
	if open.kubelets {
		flags = append(flags, "--kubelets=off")
	}
	if len(open.nodes) > 0 {
		flags = append(flags, "--powered-off="+strings.Join(open.nodes, ","))
	}
	if len(open.rules) > shownRules {
		flags = append(flags, "--allow-incomplete")
	} else if len(open.rules) > 0 {
		flags = append(flags, "--allow-incomplete="+strings.Join(open.rules, ","))
	}
	return flags
}

// role is one that a command of ours prints.
type role struct{ command, purpose string }

var (
	scanRole     = role{"rbac", "may read the objects that a scan needs"}
	proxyRole    = role{"rbac --kubelets", "may query kubelets, which is equivalent to root on every node"}
	directRole   = role{"rbac --kubelet-access=direct", "may query kubelets directly"}
	podProxyRole = role{"rbac --pod-proxy", "may read the metrics of mesh proxies"}
)

// roleFor returns the narrowest role that lifts a gap, if one does.
func roleFor(gap state.Gap) (role, bool) {
	switch {
	case gap.Cause == state.CauseKubeletForbids:
		return directRole, true
	case gap.Cause != state.CauseForbidden:
		return role{}, false
	case gap.OfKubelets():
		return proxyRole, true
	case gap.Resource == state.PodProxyResource:
		return podProxyRole, true
	}
	return scanRole, true
}

// shownRules is how many rules a suggested flag names.
const shownRules = 12

// gapSummary sorts the gaps of a report by the flag that accepts them.
type gapSummary struct {
	// roles would each lift a gap.
	roles map[role]bool
	// commands means that some gap has a command which saves what a dump lacks.
	commands bool
	// kubelets is for --kubelets=off, nodes for --powered-off, and rules for --allow-incomplete.
	kubelets     bool
	nodes, rules []string
}

func openGaps(r *api.Report, excused []*check.Rule) gapSummary {
	open := gapSummary{roles: map[role]bool{}}
	for _, coverage := range r.Coverage {
		if slices.ContainsFunc(excused, func(rule *check.Rule) bool { return rule.ID == coverage.Rule }) {
			continue
		}
		for _, gap := range coverage.Causes {
			open.commands = open.commands || gap.Command != ""
			if role, lifts := roleFor(gap); lifts {
				open.roles[role] = true
			}
			switch {
			case gap.OfKubelets():
				open.kubelets = true
			case gap.Cause == state.CauseNodeUnseen:
				open.nodes = append(open.nodes, gap.Node)
			default:
				open.rules = append(open.rules, coverage.Rule)
			}
		}
	}
	slices.Sort(open.nodes)
	open.nodes, open.rules = slices.Compact(open.nodes), slices.Compact(open.rules)
	return open
}
