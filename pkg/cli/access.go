package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/cert"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
)

const (
	kubeletAccessFlag   = "kubelet-access"
	kubeletCAFlag       = "kubelet-ca"
	kubeletInsecureFlag = "kubelet-insecure-tls"
)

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
	flags.StringVar(&f.caFile, kubeletCAFlag, "", "With direct access: verify kubelets by the CAs in this PEM file, and not by the cluster's")
	flags.BoolVar(&f.insecure, kubeletInsecureFlag, false, "With direct access: send your credentials to kubelets without verifying them")
}

func (f *accessFlags) validate() error {
	switch {
	case f.caFile != "" && f.insecure:
		return errors.New("--kubelet-insecure-tls would ignore --kubelet-ca; drop one of them")
	case live.KubeletAccess(f.way.value) == live.Proxy && (f.caFile != "" || f.insecure):
		return errors.New("--kubelet-ca and --kubelet-insecure-tls are about direct access; drop them, or use --kubelet-access=direct")
	}
	_, err := f.options(false)
	return err
}

// options reads the CAs anew, so that a watch which reconnects has the current ones.
func (f *accessFlags) options(inPod bool) (live.KubeletOptions, error) {
	options := live.KubeletOptions{Access: cmp.Or(live.KubeletAccess(f.way.value), live.Auto), InPod: inPod, Insecure: f.insecure}
	if f.caFile == "" {
		return options, nil
	}
	var err error
	if options.Roots, err = cert.NewPool(f.caFile); err != nil {
		return options, fmt.Errorf("--kubelet-ca: %w; name a PEM file with the certificates of the kubelets' CAs", err)
	}
	return options, nil
}
