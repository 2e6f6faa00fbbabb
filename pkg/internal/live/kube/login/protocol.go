package login

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/pkg/apis/clientauthentication/install"
)

// leastLifetime keeps a plugin whose clock is behind ours from being run for every request.
const leastLifetime = time.Second

// scheme has the versions of ExecCredential, in which a plugin is asked and answers.
var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	install.Install(s)
	return s
}()

func protocolVersion(apiVersion string) (schema.GroupVersion, error) {
	for _, version := range scheme.PrioritizedVersionsForGroup(clientauthentication.GroupName) {
		if version.String() == apiVersion {
			return version, nil
		}
	}
	return schema.GroupVersion{}, fmt.Errorf("the credential plugin's apiVersion %q is not supported; set it to %s/v1", apiVersion, clientauthentication.GroupName)
}

// question is the value of KUBERNETES_EXEC_INFO.
func (p plugin) question(interactive bool) ([]byte, error) {
	spec := clientauthentication.ExecCredentialSpec{Interactive: interactive, Cluster: p.cluster}
	return runtime.Encode(serializer.NewCodecFactory(scheme).LegacyCodec(p.version), &clientauthentication.ExecCredential{Spec: spec})
}

// readAnswer never quotes the plugin's output in an error, because that may hold a token.
func (p plugin) readAnswer(output []byte) (*Credential, error) {
	var answer clientauthentication.ExecCredential
	_, kind, err := serializer.NewCodecFactory(scheme).UniversalDecoder(p.version).Decode(output, nil, &answer)
	if err != nil || kind.GroupVersion() != p.version {
		return nil, fmt.Errorf("did not print an ExecCredential of %s", p.version)
	}
	status := answer.Status
	if status == nil || status.Token == "" && status.ClientCertificateData == "" {
		return nil, errors.New("printed neither a token nor a client certificate")
	}
	credential := &Credential{Token: status.Token, Certificate: status.ClientCertificateData, Key: status.ClientKeyData}
	if credential.Certificate != "" || credential.Key != "" {
		if _, err := tls.X509KeyPair([]byte(credential.Certificate), []byte(credential.Key)); err != nil {
			return nil, fmt.Errorf("printed a client certificate that cannot be used: %w", err)
		}
	}
	if expires := status.ExpirationTimestamp; expires != nil {
		credential.expires = time.Now().Add(max(time.Until(expires.Time), leastLifetime))
	}
	return credential, nil
}
