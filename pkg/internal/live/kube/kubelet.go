package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Kubelet is where one node's kubelet listens, and what its certificate has to show.
type Kubelet struct {
	Node    string
	Address netip.AddrPort
	// Roots must sign its certificate, unless Insecure is set. Nil would stand for the public CAs.
	Roots    *x509.CertPool
	Insecure bool
}

// These are the API server's own waits for a kubelet.
const (
	dialTimeout      = 30 * time.Second
	handshakeTimeout = 10 * time.Second
)

// ErrOtherNode means that the Node's IP now belongs to another node.
var ErrOtherNode = errors.New("the kubelet of another node answers at this node's IP")

// Kubelet returns a read-only client that shows c's credentials to one kubelet. It uses no HTTP proxy.
// It keeps no connection, because thousands of idle ones would cost more memory than the scan.
func (c *Client) Kubelet(k Kubelet) (*Client, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout}).DialContext)
	direct := &connections{config: rest.CopyConfig(c.config), login: c.login, dialer: dialer, toKubelet: true}
	direct.config.WrapTransport = nil // What listens to the API server's replies, as for its clock, must not hear a kubelet's.
	direct.transportFor = func(config *rest.Config) (http.RoundTripper, error) {
		ofAPIServer, err := rest.TLSConfigFor(config)
		if err != nil {
			return nil, err
		}
		// The library's own check knows one name, and verify accepts two. It runs before any credential is sent.
		secure := &tls.Config{InsecureSkipVerify: true, VerifyConnection: k.verify}
		if ofAPIServer != nil {
			secure.GetClientCertificate = ofAPIServer.GetClientCertificate
		}
		return rest.HTTPWrappersForConfig(config, &http.Transport{
			DialContext: dialer.DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: handshakeTimeout, DisableKeepAlives: true,
		})
	}
	var err error
	direct.http, err = direct.newHTTPClient(direct.config)
	return &Client{connections: direct, base: "https://" + k.Address.String(), timeout: c.timeout, mayWrite: writesNothing}, err
}

// verify accepts a certificate for the Node's IP or for its name. A kubelet that signs its own puts only the name in.
func (k Kubelet) verify(connection tls.ConnectionState) error {
	leaf := connection.PeerCertificates[0]
	if owner, named := strings.CutPrefix(leaf.Subject.CommonName, "system:node:"); named && owner != k.Node {
		return ErrOtherNode
	}
	if k.Insecure {
		return nil
	}
	options := x509.VerifyOptions{Roots: k.Roots, Intermediates: x509.NewCertPool(), DNSName: k.Address.Addr().String()}
	if leaf.VerifyHostname(k.Node) == nil {
		options.DNSName = k.Node
	}
	for _, intermediate := range connection.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: connection.PeerCertificates, Err: err}
	}
	return nil
}

// ClusterCA returns the CAs by which a kubeconfig verifies the API server. The pool is empty if it names none.
func ClusterCA(config *rest.Config) (*x509.CertPool, error) {
	config = rest.AnonymousClientConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("the cluster's CA cannot be read: %w", err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(config.CAData)
	return pool, nil
}
