package platform

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// linuxPrograms are those that advice runs on the node itself. Any other, such as kubectl or a storage system's client, runs elsewhere.
var linuxPrograms = []string{
	"cat", "crictl", "df", "e2fsck", "file", "findmnt", "fuser", "grep", "ip", "iptables", "iscsiadm", "journalctl", "kubectl-safety", "ls", "lsblk", "lspci",
	"modprobe", "mount", "multipath", "multipathd", "pgrep", "ps", "sysctl", "systemctl", "umount",
}

func runsOnTheNode(advice check.Advice) bool {
	program, _, _ := strings.Cut(string(advice.Command), " ")
	return slices.Contains(linuxPrograms, program)
}

// Fit rewrites advice for one node, and ends it with how to work there. The name may be empty.
func Fit(v *state.View, node string, advice []check.Advice) []check.Advice {
	if node == "" || !slices.ContainsFunc(advice, runsOnTheNode) {
		return advice
	}
	on := Of(v, node)
	return append(on.Rewrite(advice), on.Introduction()...)
}

// Introduction is the Note, if there is one.
func (p Platform) Introduction() []check.Advice {
	if p.Note == "" {
		return nil
	}
	return []check.Advice{check.Say(p.Note)}
}

// Rewrite replaces the commands that differ here, and leaves out those that the node lacks.
func (p Platform) Rewrite(advice []check.Advice) []check.Advice {
	var fitted []check.Advice
	for _, entry := range advice {
		if runsOnTheNode(entry) {
			entry.Command = p.equivalent(entry.Command)
		}
		if entry != (check.Advice{}) {
			fitted = append(fitted, entry)
		} else if last := len(fitted) - 1; last >= 0 {
			fitted[last].Text = closed(fitted[last].Text)
		}
	}
	return fitted
}

// closed ends a sentence that led to a command which is left out.
func closed(sentence string) string {
	if lead, leadsOn := strings.CutSuffix(sentence, ":"); leadsOn {
		return lead + "."
	}
	return sentence
}

// equivalent returns what does the work of a usual command here, or "".
func (p Platform) equivalent(usual check.CommandLine) check.CommandLine {
	for task, command := range p.Commands {
		if strings.HasPrefix(string(usual)+" ", string(task)+" ") {
			return command
		}
	}
	if p.NoLinuxShell {
		return ""
	}
	return usual
}

// Do is the command for a task that takes no arguments.
func (p Platform) Do(task Task) check.Advice {
	return check.Advice{Command: p.equivalent(check.CommandLine(task))}
}

// WithoutLogin is the platform of a machine to which nobody can log in. The advice to replace it says how.
func WithoutLogin(node, service string, replace func(check.Settings) []check.Advice) *Platform {
	return &Platform{
		NoLinuxShell: true,
		NoLogin:      true,
		Note:         "You cannot log in to node " + node + ", which " + service + " manages. If the problem is with the node itself, replace the node's machine.",
		EndMachine:   replace,
	}
}
