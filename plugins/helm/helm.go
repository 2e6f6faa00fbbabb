// Package helm tells the gate what Helm deletes.
package helm

import "github.com/kubectl-safety/kubectl-safety/pkg/check"

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{Name: "helm", Title: "What Helm deletes"}
}
