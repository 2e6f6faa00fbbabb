// Package flux tells the gate what Flux deletes.
package flux

import "github.com/kubectl-safety/kubectl-safety/pkg/check"

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{Name: "flux", Title: "What Flux deletes"}
}
