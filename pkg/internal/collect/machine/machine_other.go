//go:build !linux

package machine

import (
	"context"
	"errors"
	"runtime"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var errNotLinux = errors.New("--local reads the Linux node that it runs on, and this is " + runtime.GOOS + "; run it on the node, or use `kubectl safety collect NODE`")

// Usable says why this machine cannot be read, or returns nil.
func Usable() error { return errNotLinux }

// Enter needs Linux.
func Enter(string) error { return errNotLinux }

// Collect needs Linux.
func Collect(context.Context, Options, *state.Schema, []*check.Rule) (*evidence.Document, error) {
	return nil, errNotLinux
}
