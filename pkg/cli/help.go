package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// explainedGlobals are the global flags that help explains. It only names the rest, which are kubectl's.
var explainedGlobals = []string{"namespace", "context", "kubeconfig", "timeout", "color"}

// writeUsage lays help out as kubectl does, with each flag's text below it, which fits 80 columns.
func writeUsage(cmd *cobra.Command) error {
	out := cmd.OutOrStderr()
	line := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		line = cmd.CommandPath() + " COMMAND [flags]"
	}
	fmt.Fprintf(out, "Usage:\n  %s\n", line)
	if cmd.HasExample() {
		fmt.Fprintf(out, "\nExamples:\n%s\n", cmd.Example)
	}
	title := ""
	for _, sub := range cmd.Commands() {
		if !sub.IsAvailableCommand() {
			continue
		}
		if sub.GroupID != title {
			title = sub.GroupID
			fmt.Fprintf(out, "\n%s\n", title)
		}
		fmt.Fprintf(out, "  %-11s %s\n", sub.Name(), sub.Short)
	}
	writeOwnFlags(out, cmd)
	writeGlobalFlags(out, cmd)
	return nil
}

func writeOwnFlags(out io.Writer, cmd *cobra.Command) {
	listed := []string{"help"}
	for _, group := range groupsOf(cmd) {
		writeFlagGroup(out, group.title, cmd.LocalNonPersistentFlags(), filter.Keep(group.names, except(listed...)))
		listed = append(listed, group.names...)
	}
}

func writeGlobalFlags(out io.Writer, cmd *cobra.Command) {
	global, isUsed := cmd.Root().PersistentFlags(), except(annotated(cmd, unusedGlobalAnnotation)...)
	writeFlagGroup(out, "Global flags:", global, filter.Keep(explainedGlobals, isUsed))
	if isUsed("kubeconfig") {
		others := filter.Keep(flagNames(global), except(explainedGlobals...))
		fmt.Fprintf(out, "\n%s\n", text.Paragraph("  ", "These flags work as in kubectl: --"+strings.Join(others, " --")))
	}
}

// writeFlagGroup skips the flags that are missing or hidden, and writes nothing if that leaves none.
func writeFlagGroup(out io.Writer, title string, flags *pflag.FlagSet, names []string) {
	shown := filter.Keep(names, only(flagNames(flags)...))
	if len(shown) > 0 {
		fmt.Fprintf(out, "\n%s\n", title)
	}
	for _, name := range shown {
		flag := flags.Lookup(name)
		fmt.Fprintf(out, "  %s\n%s\n", spell(flag), text.Paragraph("      ", text.Sentence(flag.Usage)))
	}
}

// flagNames leaves out hidden flags.
func flagNames(flags *pflag.FlagSet) []string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return names
}

func spell(flag *pflag.Flag) string {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	switch {
	case flag.Value.Type() == "bool":
		return name
	case flag.NoOptDefVal != "":
		return name + "[=" + flag.NoOptDefVal + "]"
	case flag.DefValue == "" || flag.DefValue == "[]":
		return name + "=..."
	}
	return name + "=" + flag.DefValue
}
