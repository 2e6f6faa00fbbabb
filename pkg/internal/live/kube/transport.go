package kube

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
)

// connections are those of one client, and the credentials that it shows on them.
type connections struct {
	// config has no credential plugin, because login runs that. login is nil if there is none.
	config *rest.Config
	login  *login.Login
	dialer *connrotation.Dialer
	// transportFor makes a transport that dials with dialer.
	transportFor func(*rest.Config) (http.RoundTripper, error)
	// toKubelet means that the peer is not the API server, and may not speak for it.
	toKubelet bool

	mutex sync.Mutex
	http  *http.Client
	// certificate is the plugin's, which http shows.
	certificate string
}

func newConnections(config *rest.Config) (*connections, error) {
	// With a dialer of its own, a client shares no connection with another, and so may close them all.
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext)
	c := &connections{config: rest.CopyConfig(config), dialer: dialer, transportFor: rest.TransportFor}
	c.config.ExecProvider, c.config.Dial = nil, dialer.DialContext
	given, err := c.config.TransportConfig()
	if err != nil {
		return nil, err
	}
	// As in kubectl, credentials such as --token take the plugin's place.
	if config.ExecProvider != nil && !given.HasTokenAuth() && !given.HasBasicAuth() && !given.HasCertAuth() {
		if c.login, err = login.For(config); err != nil {
			return nil, err
		}
	}
	c.http, err = c.newHTTPClient(c.config)
	return c, err
}

func (c *connections) newHTTPClient(config *rest.Config) (*http.Client, error) {
	sender, err := c.transportFor(config)
	if err != nil {
		return nil, err
	}
	if config.AuthProvider != nil {
		sender = login.Interruptible(sender, config.Host)
	}
	return &http.Client{
		Transport: sender,
		// A pod or a kubelet behind the proxy must not steer our credentials.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Close closes the client's connections, also those that are in use.
func (c *connections) Close() { c.dialer.CloseAll() }

// LogIn waits for the credential plugin, if it has to run. Call it before a
// request's time limit starts, so that a person's time does not count as the server's.
func (c *connections) LogIn(ctx context.Context) error {
	_, err := c.credential(ctx)
	return err
}

// credential returns nil without a credential plugin.
func (c *connections) credential(ctx context.Context) (*login.Credential, error) {
	if c.login == nil {
		return nil, nil
	}
	return c.login.Credential(ctx)
}

// send takes the plugin's credential, which may be nil.
func (c *connections) send(request *http.Request, credential *login.Credential) (*http.Response, error) {
	if credential == nil {
		return c.http.Do(request)
	}
	client, err := c.showing(credential)
	if err != nil {
		return nil, err
	}
	// As in kubectl, a password in the server's URL takes the token's place.
	if credential.Token != "" && request.URL.User == nil {
		request.Header.Set("Authorization", "Bearer "+credential.Token)
	}
	response, err := client.Do(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && !c.toKubelet {
		c.login.Reject(credential)
	}
	return response, err
}

// showing returns a client with the credential's certificate. A new certificate needs new
// connections. The old ones finish their requests, and close when they have been idle for 90 s.
func (c *connections) showing(credential *login.Credential) (*http.Client, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if credential.Certificate == c.certificate {
		return c.http, nil
	}
	config := rest.CopyConfig(c.config)
	config.CertData, config.KeyData = []byte(credential.Certificate), []byte(credential.Key)
	client, err := c.newHTTPClient(config)
	if err == nil {
		c.http, c.certificate = client, credential.Certificate
	}
	return client, err
}
