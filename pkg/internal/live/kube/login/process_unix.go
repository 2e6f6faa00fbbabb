//go:build unix

package login

import (
	"os"
	"os/exec"
	"syscall"
)

// hasTerminal is true even if all our streams are redirected, because a plugin can still prompt there.
func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	terminal.Close()
	return true
}

// detach gives a plugin a session of its own. It then has no terminal to prompt on, and is stopped with all its children.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
