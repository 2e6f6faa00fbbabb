package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/cert"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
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
	// roots are those of caFile.
	roots *x509.CertPool
}

func (f *accessFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.way.register(cmd, flags, kubeletAccessFlag, "Whether to query kubelets through the API server (proxy) or at their own IPs (direct)", kubeletAccesses...)
	flags.StringVar(&f.caFile, kubeletCAFlag, "", "For direct access, verify kubelets with the CAs in this PEM file instead of the cluster's CA")
	flags.BoolVar(&f.insecure, kubeletInsecureFlag, false, "For direct access, send your credentials to kubelets without verifying their certificates")
}

// load checks the flags, and reads the file that they name.
func (f *accessFlags) load() (err error) {
	switch {
	case f.caFile != "" && f.insecure:
		return errors.New("--kubelet-insecure-tls would ignore --kubelet-ca; remove one of them")
	case live.KubeletAccess(f.way.value) == live.Proxy && (f.caFile != "" || f.insecure):
		return errors.New("--kubelet-ca and --kubelet-insecure-tls apply only to direct access; remove them, or use --kubelet-access=direct")
	case f.caFile == "":
		return nil
	}
	if f.roots, err = readCAs(f.caFile); err != nil {
		return fmt.Errorf("--kubelet-ca %s: %w; name a PEM file with the certificates of the kubelets' CAs", f.caFile, err)
	}
	return nil
}

func readCAs(path string) (*x509.CertPool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const mostBytes = 32 << 20 // A CA for each of 5,000 nodes fits.
	pem, err := io.ReadAll(io.LimitReader(input.Text(file), mostBytes))
	if err != nil {
		return nil, err
	}
	return cert.NewPoolFromBytes(pem)
}

func (f *accessFlags) options(inPod bool) live.KubeletOptions {
	access := cmp.Or(live.KubeletAccess(f.way.value), live.Auto)
	return live.KubeletOptions{Access: access, InPod: inPod, Roots: f.roots, Insecure: f.insecure}
}
