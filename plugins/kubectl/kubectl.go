// Package kubectl tells the gate what kubectl deletes.
package kubectl

import "github.com/kubectl-safety/kubectl-safety/pkg/check"

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{Name: "kubectl", Title: "What kubectl deletes"}
}
