package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"
	"testing"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// CA signs certificates for servers and clients.
type CA struct {
	PEM []byte

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA returns one that nobody trusts yet.
func NewCA(t testing.TB) *CA {
	ca := &CA{t: t}
	ca.key = ca.newKey()
	var err error
	ca.certificate, err = cert.NewSelfSignedCACert(cert.Config{CommonName: "test-" + rand.Text()}, ca.key)
	ca.must(err)
	ca.PEM, err = cert.EncodeCertificates(ca.certificate)
	ca.must(err)
	return ca
}

// Issue returns a certificate for some names and IPs, and its key, both as PEM.
func (ca *CA) Issue(subject pkix.Name, hosts ...string) (certificate, key []byte) {
	template := &x509.Certificate{
		Subject: subject, NotBefore: ca.certificate.NotBefore, NotAfter: ca.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	private := ca.newKey()
	signed, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, private.Public(), ca.key)
	ca.must(err)
	certificate, err = cert.EncodeCertificates(&x509.Certificate{Raw: signed})
	ca.must(err)
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	ca.must(err)
	return certificate, key
}

func (ca *CA) newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca.must(err)
	return key
}

func (ca *CA) must(err error) {
	if err != nil {
		ca.t.Fatal(err)
	}
}

func (c *Cluster) writeCredentials() {
	c.CA = NewCA(c.t)
	certificate, key := c.CA.Issue(pkix.Name{CommonName: "kube-apiserver"}, "kubernetes.default.svc", c.options.address, "127.0.0.1", ServiceAddress)
	// With the CA in it, the file also serves those who verify the API server.
	c.write("tls.crt", "%s", slices.Concat(certificate, c.CA.PEM))
	c.write("tls.key", "%s", key)

	// The API server shows this one to kubelets.
	certificate, key = c.CA.Issue(pkix.Name{CommonName: "kube-apiserver", Organization: []string{"system:masters"}})
	c.write("client.crt", "%s", certificate)
	c.write("client.key", "%s", key)

	signing, err := keyutil.MakeEllipticPrivateKeyPEM()
	c.must(err)
	c.write("signing.key", "%s", signing)
	c.write("tokens.csv", "%s,%s,1,system:masters\n%s,%s,2\n", c.tokens[Admin], Admin, c.tokens[Guest], Guest)
}
