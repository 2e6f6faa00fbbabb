// Package argocd tells the gate what Argo CD deletes.
package argocd

import "github.com/kubectl-safety/kubectl-safety/pkg/check"

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{Name: "argocd", Title: "What Argo CD deletes"}
}
