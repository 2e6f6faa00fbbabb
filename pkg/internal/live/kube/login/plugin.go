package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// How long a plugin may run.
const (
	// terminalLimit leaves a person time to find a phone, and to type a code.
	terminalLimit = 15 * time.Minute
	// firstLimit allows for a login in a browser, which needs no terminal.
	firstLimit = 5 * time.Minute
	// renewalLimit is short, because a watch sees nothing until a plugin that hangs is run anew.
	renewalLimit = 30 * time.Second
	// promptlessLimit is ample for a plugin that needs nobody's help.
	promptlessLimit = 15 * time.Second
)

// plugin is the program that a kubeconfig names.
type plugin struct {
	clientcmdapi.ExecConfig
	version schema.GroupVersion
	// cluster is nil unless the kubeconfig has provideClusterInfo.
	cluster *clientauthentication.Cluster
	// attended means that the plugin may talk to a person at our terminal.
	attended bool
}

func newPlugin(config *rest.Config) (p plugin, err error) {
	p.ExecConfig = *config.ExecProvider
	p.attended = !p.StdinUnavailable && hasTerminal()
	if p.version, err = protocolVersion(p.APIVersion); err != nil {
		return p, err
	}
	if p.ProvideClusterInfo {
		p.cluster, err = rest.ConfigToExecCluster(config)
	}
	return p, err
}

// WithoutPrompts keeps a config's plugin from waiting for a person, and says why to one that must.
func WithoutPrompts(config *rest.Config, why string) {
	if config.ExecProvider != nil {
		config.ExecProvider = new(*config.ExecProvider)
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, why
	}
}

func (p plugin) limit(renewal bool) time.Duration {
	switch {
	case p.StdinUnavailable:
		return promptlessLimit
	case p.attended:
		return terminalLimit
	case renewal:
		return renewalLimit
	}
	return firstLimit
}

// interactive says whether the plugin gets our stdin.
func (p plugin) interactive() (bool, error) {
	possible := p.attended && term.IsTerminal(int(os.Stdin.Fd()))
	switch {
	case possible || p.InteractiveMode != clientcmdapi.AlwaysExecInteractiveMode:
		return possible && p.InteractiveMode != clientcmdapi.NeverExecInteractiveMode, nil
	case p.StdinUnavailable:
		return false, fmt.Errorf("the credential plugin %s must prompt, but %s; run the command for this context alone", p.Command, p.StdinUnavailableMessage)
	}
	return false, fmt.Errorf("the credential plugin %s must prompt, but standard input is not a terminal; run the command in a terminal", p.Command)
}

func (p plugin) run(ctx context.Context, limit time.Duration) (*Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd, err := p.command(ctx)
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	var said lastWords
	cmd.Stdout = &output
	if p.attended {
		cmd.Stderr = os.Stderr // A plugin may prompt only if this is the terminal itself.
		defer restoreTerminalIfStopped(ctx)()
	} else {
		cmd.Stderr = io.MultiWriter(&said, os.Stderr)
		detach(cmd)
	}
	switch err = cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		var credential *Credential
		if credential, err = p.readAnswer(output.Bytes()); err == nil {
			return credential, nil
		}
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, errors.New(text.OneLine(fmt.Sprintf("credential plugin %s not found; install it, or correct the kubeconfig. %s", p.Command, p.InstallHint)))
	case ctx.Err() != nil:
		err = fmt.Errorf("gave no answer within %s, and may be waiting for a login", limit)
	default:
		err = fmt.Errorf("failed with %w", err)
	}
	return nil, fmt.Errorf("the credential plugin %s %w%s; log in again, then retry", p.Command, err, said.quote())
}

func (p plugin) command(ctx context.Context) (*exec.Cmd, error) {
	interactive, err := p.interactive()
	if err != nil {
		return nil, err
	}
	question, err := p.question(interactive)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Env = os.Environ()
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(question))
	if interactive {
		cmd.Stdin = os.Stdin
	}
	// A child of the plugin, such as a browser, may keep its output open after it has ended.
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// restoreTerminalIfStopped is for a plugin that is killed at a password prompt, which leaves the echo off.
func restoreTerminalIfStopped(ctx context.Context) func() {
	stdin := int(os.Stdin.Fd())
	before, err := term.GetState(stdin)
	return func() {
		if err != nil || ctx.Err() == nil {
			return
		}
		// A background job that sets the terminal is suspended, so it is set only if it has changed.
		if now, err := term.GetState(stdin); err == nil && *now != *before {
			_ = term.Restore(stdin, before)
		}
	}
}

// lastWords keeps the end of a plugin's stderr, where it says what went wrong.
type lastWords struct{ kept []byte }

const (
	keptBytes   = 64 << 10
	quotedRunes = 500
)

func (w *lastWords) Write(data []byte) (int, error) {
	w.kept = append(w.kept, data...)
	w.kept = w.kept[max(0, len(w.kept)-keptBytes):]
	return len(data), nil
}

// quote hides credentials before it shortens, because a credential is known by the name before it.
func (w *lastWords) quote() string {
	words := []rune(text.OneLine(secret.FromProse(string(w.kept))))
	if len(words) == 0 {
		return ""
	}
	if extra := len(words) - quotedRunes; extra > 0 {
		words = append([]rune("..."), words[extra:]...)
	}
	return " (it printed: " + strings.TrimSuffix(string(words), ".") + ")"
}
