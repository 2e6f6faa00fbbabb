package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	loginCommandName = "__login"
	// loginLimit is ample for a credential plugin that needs nobody's help.
	loginLimit = 15 * time.Second
)

// withoutPrompts keeps a credential plugin from waiting for a person. client-go
// cannot stop a plugin, so this program runs it, as the hidden command below.
func withoutPrompts(config *rest.Config) {
	self, err := os.Executable()
	if config.ExecProvider == nil || err != nil {
		return
	}
	plugin := *config.ExecProvider
	plugin.Command, plugin.Args = self, slices.Concat([]string{loginCommandName, plugin.Command}, plugin.Args)
	plugin.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	if config.ExecProvider.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		plugin.InteractiveMode = clientcmdapi.AlwaysExecInteractiveMode
		plugin.StdinUnavailable, plugin.StdinUnavailableMessage = true, "several clusters are being scanned"
	}
	config.ExecProvider = &plugin
}

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use: loginCommandName, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), loginLimit)
			defer cancel()
			plugin := exec.CommandContext(ctx, args[0], args[1:]...)
			// The plugin gets pipes, so that a child which outlives it holds none of our streams open.
			plugin.Stdout, plugin.Stderr, plugin.WaitDelay = io.MultiWriter(a.Out), io.MultiWriter(a.ErrOut), time.Second
			switch err := plugin.Run(); {
			case err == nil, errors.Is(err, exec.ErrWaitDelay):
				return nil
			case ctx.Err() != nil:
				return fmt.Errorf("the credential plugin %s gave no answer within %s, and may be waiting for a login", args[0], loginLimit)
			default:
				return fmt.Errorf("the credential plugin %s failed: %w", args[0], err)
			}
		},
	}
}
