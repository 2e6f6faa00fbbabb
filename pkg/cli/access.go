package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
)

const kubeletAccessFlag = "kubelet-access"

var kubeletAccesses = []string{string(live.Auto), string(live.Proxy), string(live.Direct)}

// accessFlags say how kubelets are reached.
type accessFlags struct {
	way      choice
	caFile   string
	insecure bool
}

func (f *accessFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.way.register(cmd, flags, kubeletAccessFlag, "Ask kubelets through the API server, or at their own IPs", kubeletAccesses...)
	flags.StringVar(&f.caFile, "kubelet-ca", "", "Also trust the CAs in this PEM file when kubelets are asked directly")
	flags.BoolVar(&f.insecure, "kubelet-insecure-tls", false, "Send your credentials to kubelets whose certificates are not verified")
}
