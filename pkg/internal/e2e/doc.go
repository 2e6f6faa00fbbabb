// Package e2e tests the built binary against real control planes and kubelets.
package e2e
