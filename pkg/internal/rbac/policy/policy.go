// Package policy holds the admission policies that stop what no scan can catch in time.
package policy

import (
	_ "embed"
	"strings"
)

//go:embed policies.yaml
var policies string

// Manifests returns the policies with their bindings. Unless they deny, they only warn and audit.
func Manifests(deny bool) string {
	if deny {
		return strings.ReplaceAll(policies, "validationActions: [Warn, Audit]", "validationActions: [Deny, Audit]")
	}
	return policies
}
