package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// flagGroup is a heading of the help, and the flags under it.
type flagGroup struct {
	title string
	names []string
}

// flagGroups sort the flags that are not among a command's everyday ones by what the user wants to do.
var flagGroups = []flagGroup{
	{"Choose what to repair:", []string{"only", "keep", "max-repairs", "save", "plan"}},
	{"Confirm what cannot be checked:", []string{"accept", "powered-off", "fence", "rebooted", "accept-uninspected"}},
	{"Control how changes are made:", []string{"yes", "dry-run", "journal", "verify-timeout", "image", "target"}},
	{"Describe the change:", []string{"delete", "uninstall", "partial", "base", "prune", "force", "source-context"}},
	{"Render manifests:", []string{"enable-helm", "release-name", "enable-remote-bases", "load-restrictor"}},
	{"Choose what to check:", []string{"rules", "skip", "all-namespaces", "include-existing", "settle", "probe-apiserver"}},
	{"Read from files:", []string{"from", "assume-complete", "evidence"}},
	{"Scan several clusters:", []string{"contexts", "all-contexts", "concurrency"}},
	{"Decide the exit code, and ignore findings:", []string{"fail-on", "allow-incomplete", "wait", "baseline", "ignore-file"}},
	{"Write reports:", []string{"output", "report", clusterLabelFlag, "record-limit"}},
	{"Query kubelets and the API server:", []string{
		"kubelets", "kubelet-interval", kubeletAccessFlag, kubeletCAFlag, kubeletInsecureFlag, "chunk-size",
	}},
	{"Run on a node:", append([]string{"local", "node-name"}, pathFlags...)},
}

// These annotations of a command each hold the names of some flags.
const (
	everydayAnnotation     = "everyday-flags"
	unusedGlobalAnnotation = "unused-global-flags"
)

// showFirst names the flags that a command's help starts with. The help of a command without them is one list.
func showFirst(cmd *cobra.Command, names ...string) { annotate(cmd, everydayAnnotation, names) }

// hide leaves flags that do nothing in this command out of its help. They are still accepted, because scripts pass them.
func hide(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		if own := cmd.Flags().Lookup(name); own != nil {
			own.Hidden = true
		} else {
			annotate(cmd, unusedGlobalAnnotation, []string{name})
		}
	}
}

// hideClusterFlags is for a command that never connects to a cluster.
func hideClusterFlags(cmd *cobra.Command) { hide(cmd, "kubeconfig", "context", "namespace") }

func annotate(cmd *cobra.Command, key string, names []string) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[key] = strings.Join(append(annotated(cmd, key), names...), " ")
}

func annotated(cmd *cobra.Command, key string) []string { return strings.Fields(cmd.Annotations[key]) }

// groupsOf returns the headings of a command's own flags. A flag stands under the first that names it.
func groupsOf(cmd *cobra.Command) []flagGroup {
	own := flagNames(cmd.LocalNonPersistentFlags())
	everyday := annotated(cmd, everydayAnnotation)
	if len(everyday) == 0 {
		return []flagGroup{{"Flags:", own}}
	}
	return slices.Concat([]flagGroup{{"Everyday flags:", everyday}}, flagGroups, []flagGroup{{"Other flags:", own}})
}
