package storage

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The checks and the advice that the causes of several systems share.

// nothingElseSaid is for a timeout. It yields to any real error, which must be quoted even if no cause knows it.
func nothingElseSaid(c *stuck.Case) stuck.Proof {
	if slices.ContainsFunc(c.Errors, func(e stuck.Error) bool { return e != c.Error && e.TellsSomething() }) {
		return stuck.RuledOut
	}
	return stuck.Likely
}

// overtaken reports a later error, which shows that the volume has got past this one.
func overtaken(c *stuck.Case) bool {
	return slices.ContainsFunc(c.Errors, func(e stuck.Error) bool {
		return e.Last > c.Error.Last && c.Error.Last != 0 && e.TellsSomething()
	})
}

// onlyFor rules out the volumes of other systems. Unlike a cause's Driver, it does not let an unknown driver pass, unless the error has the word.
func onlyFor(word string) func(*stuck.Case) stuck.Proof {
	return func(c *stuck.Case) stuck.Proof {
		return likelyIf(strings.Contains(c.Driver(), word) || strings.Contains(c.Error.Text, word))
	}
}

// timeoutOf is onlyFor and nothingElseSaid. The kubelet's own timeout does not count, because it does not show that the driver was called.
func timeoutOf(word string) func(*stuck.Case) stuck.Proof {
	return func(c *stuck.Case) stuck.Proof {
		if onlyGaveUp.MatchString(c.Error.Text) {
			return stuck.RuledOut
		}
		return likelyIf(onlyFor(word)(c) != stuck.RuledOut && nothingElseSaid(c) != stuck.RuledOut)
	}
}

func likelyIf(possible bool) stuck.Proof {
	if possible {
		return stuck.Likely
	}
	return stuck.RuledOut
}

// setDefault words a value that only some versions of a text have.
func setDefault(c *stuck.Case, name, value string) {
	if c.Value(name) == "" {
		c.Set(name, value)
	}
}

var (
	readPluginLog = stuck.Step{Say: "Read the log of the driver:", Run: "kubectl logs {daemon} --namespace {daemonNamespace} --all-containers --tail 100"}
	readKernelLog = stuck.Step{Say: "On {node}, look for the reason in the kernel log:", Run: "journalctl --dmesg --since -30min"}
	inspectPlugin = stuck.Step{Say: "Find out why the driver's pod is not running:", Run: "kubectl safety inspect pod/{daemon} --namespace {daemonNamespace}"}
	showVolume    = stuck.Step{Say: "Check the PV's manifest:", Run: "kubectl get pv {pv} --output yaml"}
	snapshotFirst = stuck.Step{Say: "Snapshot the disk first. Do not format it, and do not delete PVC {pvc}."}

	restartNodePlugin = stuck.Step{
		Say: "If the error persists, restart the driver's node plugin on {node}. Kernel mounts survive the restart, but pods that use FUSE mounts of this driver must be restarted too:",
		Run: "kubectl delete pod {daemon} --namespace {daemonNamespace}",
	}
	replaceClaim = stuck.Step{Say: "Most fields of a PVC and of a StorageClass cannot be edited. Create a corrected PVC or StorageClass, and point the workload at the new PVC."}
	replacePV    = stuck.Step{Say: "The source of a PV cannot be edited. To correct the source, create a new PV with reclaim policy Retain and a new PVC, and point the workload at that PVC."}
)
