package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const completionTimeout = 3 * time.Second

// completionCommand replaces cobra's own, whose scripts would complete a command named kubectl.
func completionCommand() *cobra.Command {
	program := &cobra.Command{Use: kube.Name}
	scripts := map[string]func(io.Writer) error{
		"kubectl": func(w io.Writer) error {
			_, err := io.WriteString(w, "#!/bin/sh\nexec kubectl safety __complete \"$@\"\n")
			return err
		},
		"bash":       func(w io.Writer) error { return program.GenBashCompletionV2(w, true) },
		"fish":       func(w io.Writer) error { return program.GenFishCompletion(w, true) },
		"powershell": program.GenPowerShellCompletionWithDesc,
		"zsh":        program.GenZshCompletion,
	}
	targets := slices.Sorted(maps.Keys(scripts))
	cmd := &cobra.Command{
		Use:   "completion " + strings.Join(targets, "|"),
		Short: "Print a script for tab completion",
		Long: `With "kubectl", it prints the script that adds this plugin to kubectl's own tab
completion. Save it on your PATH as the executable kubectl_complete-safety.
With the name of a shell, it prints completion for the kubectl-safety program.`,
		Example: `  kubectl safety completion kubectl > ~/bin/kubectl_complete-safety
  chmod +x ~/bin/kubectl_complete-safety
  source <(kubectl-safety completion bash)`,
		Args:      arguments("the shell"),
		ValidArgs: targets,
		RunE: func(cmd *cobra.Command, args []string) error {
			if write, ok := scripts[args[0]]; ok {
				return write(cmd.OutOrStdout())
			}
			return fmt.Errorf("there is no completion for %q; use one of %s", args[0], strings.Join(targets, ", "))
		},
	}
	hide(cmd, explainedGlobals...)
	return cmd
}

// completeRules completes the last name of a comma-separated list.
func (a *app) completeRules(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	before := typed[:strings.LastIndex(typed, ",")+1]
	var names []cobra.Completion
	for _, plugin := range a.Catalog {
		names = append(names, cobra.CompletionWithDesc(before+plugin.Name, plugin.Title))
		for _, rule := range plugin.Rules {
			names = append(names, cobra.CompletionWithDesc(before+rule.ID, rule.Title))
		}
	}
	return starting(names, typed)
}

func (a *app) completeNodes(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return starting(a.names(cmd.Context(), state.Nodes.Kind, ""), typed)
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return starting(a.names(cmd.Context(), state.Namespaces.Kind, ""), typed)
}

func (a *app) completeContexts(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	raw, _ := a.kube.ToRawKubeConfigLoader().RawConfig()
	return starting(slices.Sorted(maps.Keys(raw.Contexts)), typed)
}

// names lists a kind for completion, where a failure just offers nothing.
func (a *app) names(ctx context.Context, kind *state.Kind, prefix string) []cobra.Completion {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	c, err := a.connection()
	if err != nil {
		return nil
	}
	source, err := live.Connect(ctx, live.Options{Config: c.config, Schema: state.NewSchema(), ChunkSize: defaultChunkSize})
	if err != nil {
		return nil
	}
	need := state.Need{Verb: state.List, Kind: kind}
	if kind.Namespaced {
		need.Namespace = c.namespace
	}
	answers, _ := source.Fetch(ctx, []state.Need{need})
	var names []cobra.Completion
	for _, answer := range answers {
		for _, object := range answer.Objects {
			names = append(names, prefix+object.Metadata().Name)
		}
	}
	return names
}

func starting(names []cobra.Completion, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var matches []cobra.Completion
	for _, name := range names {
		if strings.HasPrefix(name, typed) {
			matches = append(matches, name)
		}
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}
