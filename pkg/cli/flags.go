package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// choice is a flag with a fixed set of values, of which the first is the default.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) register(cmd *cobra.Command, flags *pflag.FlagSet, name, usage string, allowed ...string) {
	c.registerShort(cmd, flags, name, "", usage, allowed...)
}

func (c *choice) registerShort(cmd *cobra.Command, flags *pflag.FlagSet, name, short, usage string, allowed ...string) {
	c.value, c.allowed = allowed[0], allowed
	flags.VarP(c, name, short, usage+". One of: "+strings.Join(allowed, ", "))
	complete(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func complete(cmd *cobra.Command, flag string, completion cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completion); err != nil {
		panic(err) // The flag is missing or registered twice, which any run of any command shows.
	}
}

// arguments demands positional arguments, by the names that the usage line gives them.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing; see `%s --help`", names[len(args)], cmd.CommandPath())
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q; see `%s --help`", args[len(names)], cmd.CommandPath())
		}
		return nil
	}
}

// connectionFlags point a suggested kubectl command at the same cluster. Credentials are never repeated.
var connectionFlags = []string{"kubeconfig", "context", "cluster", "user", "server", "as", "as-group", "as-uid", "certificate-authority", "tls-server-name"}

// settingsOf holds the flags that suggested commands repeat.
func settingsOf(cmd *cobra.Command) check.Settings {
	settings := check.Settings{Connection: givenFlags(cmd, only(connectionFlags...)), Evidence: givenFlags(cmd, only("evidence"))}
	// What a watch prints is read on other machines, which reach kubelets in their own way.
	if cmd.Name() != "watch" {
		settings.Kubelets = givenFlags(cmd, only(kubeletAccessFlag, kubeletCAFlag, kubeletInsecureFlag))
	}
	if cmd.Flags().Changed("from") {
		settings.Dump = givenFlags(cmd, only("from", "assume-complete"))
	}
	return settings
}

// addressFlags may hold a password.
var addressFlags = []string{"server", "proxy-url"}

// withoutCredentials takes an error's text, which may repeat an address however malformed that is.
func withoutCredentials(cmd *cobra.Command, message string) string {
	for _, name := range addressFlags {
		if address, _ := cmd.Flags().GetString(name); address != "" {
			message = strings.ReplaceAll(message, address, secret.FromAddress(address))
		}
	}
	return secret.FromURLs(message)
}

// givenFlags spells out the flags that the user set, and that keep accepts.
func givenFlags(cmd *cobra.Command, keep func(name string) bool) []string {
	var words []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !keep(flag.Name) || slices.Contains([]string{"token", "password", "username"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if slices.Contains(addressFlags, flag.Name) {
				value = secret.FromAddress(value)
			}
			if value == flag.NoOptDefVal && value != "" {
				words = append(words, "--"+flag.Name)
			} else {
				words = append(words, "--"+flag.Name+"="+value)
			}
		}
	})
	return words
}

func only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

func except(names ...string) func(string) bool {
	return func(name string) bool { return !slices.Contains(names, name) }
}

// oneStdin refuses two readers of stdin, of which the second would find it empty.
func oneStdin(cmd *cobra.Command) error {
	readers := slices.DeleteFunc(givenFlags(cmd, except()), func(word string) bool { return !strings.HasSuffix(word, "="+input.Stdin) })
	if len(readers) > 1 {
		return fmt.Errorf("%s all read stdin, which only one flag can do; use files for the others", strings.Join(readers, " and "))
	}
	return nil
}
