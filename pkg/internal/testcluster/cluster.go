// Package testcluster starts real control planes, and real or simulated nodes, for tests and benchmarks.
package testcluster

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The users that the API server knows. Only Admin has rights to begin with.
const (
	Admin = "admin"
	Guest = "guest"
)

// ServiceAddress is that of the kubernetes Service. Nothing routes it.
const ServiceAddress = "10.96.0.1"

// Options says what to start besides etcd and an API server.
type Options struct {
	// Controllers adds the controller manager and the scheduler. Without them
	// objects stay exactly as they are written.
	Controllers bool
	// CustomKinds adds the namespaced custom kinds that the plugins read.
	CustomKinds bool
	// ServiceAccounts gives pods their tokens. It needs Controllers.
	ServiceAccounts bool
	// FullSpeed is for benchmarks. Without it, each program is set up to cost little CPU rather than to answer fast.
	FullSpeed bool
	// Etcd replaces the etcd program.
	Etcd string
	// Fill writes to the store before the API server starts.
	Fill func(*Store)

	// address is where the API server listens; loopback if empty.
	address string
}

// Cluster is a running control plane.
type Cluster struct {
	Dir string
	// Config reaches the API server directly, as Admin.
	Config  *rest.Config
	Dynamic dynamic.Interface
	// Front is the proxy through which Kubeconfig's users reach the API server.
	Front *Front
	Store *Store
	// CA signs the API server's certificate.
	CA *CA

	t       testing.TB
	options Options
	tokens  map[string]string
	// direct is the kubeconfig of Config.
	direct string
	// servers are the API servers' processes, by name.
	servers map[string]*exec.Cmd

	mutex    sync.Mutex
	kubelets map[string]*Kubelet
}

// startups keeps parallel tests from starving each other's API servers as they boot.
var startups = make(chan struct{}, 2)

// Start runs a cluster of the test's own, which it may restart or reconfigure. Other tests use Borrow.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := boot(t, options)
	c.open()
	return c
}

// boot starts etcd and an API server.
func boot(t testing.TB, options Options) *Cluster {
	t.Helper()
	startups <- struct{}{}
	defer func() { <-startups }()
	// Unix sockets need a shorter path than t.TempDir gives.
	dir, err := os.MkdirTemp("", "safety-")
	options.address = cmp.Or(options.address, "127.0.0.1")
	c := &Cluster{
		Dir: dir, t: t, options: options, servers: map[string]*exec.Cmd{},
		tokens: map[string]string{Admin: rand.Text(), Guest: rand.Text()},
	}
	c.must(err)
	if options.address != Gateway { // WithNodes removes the folder, once it has read which containers ran.
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
	}

	c.writeCredentials()
	c.startEtcd()
	if options.Fill != nil {
		options.Fill(c.Store)
		c.Store.Flush()
	}
	c.direct, c.Config = c.startAPIServer("apiserver", c.Store.address)
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	for _, namespace := range []string{"default", "kube-node-lease", "kube-system"} {
		c.Await("namespace "+namespace, func() bool { return c.Find("v1", "Namespace", namespace) != nil })
	}
	if options.CustomKinds {
		c.InstallCRDs()
	}
	return c
}

// open starts what belongs to one test: the controllers, and the proxy.
func (c *Cluster) open() {
	c.kubelets = map[string]*Kubelet{}
	if c.options.Controllers {
		common := []string{"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200"}
		c.StartController(program(c.t, "kube-scheduler"), common...)
		c.StartController(program(c.t, "kube-controller-manager"), append(common, "--root-ca-file="+c.path("tls.crt"), "--enable-hostpath-provisioner")...)
	}
	c.Front = c.startFront()
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) startEtcd() {
	c.Store = &Store{cluster: c, address: "127.0.0.1:" + freePort()}
	client, peer := "http://"+c.Store.address, "http://127.0.0.1:"+freePort()
	c.spawn("etcd", cmp.Or(c.options.Etcd, program(c.t, "etcd")), "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.Await("etcd", func() bool {
		connection, err := net.Dial("tcp", c.Store.address)
		return err == nil && connection.Close() == nil
	})
}

func (c *Cluster) startAPIServer(name, etcd string) (kubeconfig string, config *rest.Config) {
	port := freePort()
	var disabled []string
	if !c.options.ServiceAccounts {
		disabled = append(disabled, "ServiceAccount")
	}
	if !c.options.Controllers {
		disabled = append(disabled, "TaintNodesByCondition") // Nothing would lift its taint.
	}
	c.servers[name] = c.spawn(name, program(c.t, "kube-apiserver"), "--etcd-servers=http://"+etcd,
		"--bind-address="+c.options.address, "--advertise-address="+c.options.address, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+c.path("tls.crt"), "--tls-private-key-file="+c.path("tls.key"), "--token-auth-file="+c.path("tokens.csv"),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged", "--disable-admission-plugins="+strings.Join(disabled, ","),
		"--service-account-issuer=test", "--service-account-key-file="+c.path("signing.key"), "--service-account-signing-key-file="+c.path("signing.key"),
		"--kubelet-client-certificate="+c.path("client.crt"), "--kubelet-client-key="+c.path("client.key"),
		"--kubelet-preferred-address-types=InternalIP")
	kubeconfig = c.kubeconfig(name, "https://"+net.JoinHostPort(c.options.address, port), c.tokens[Admin])
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	c.must(err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c.awaitServer(name, config)
	return kubeconfig, config
}

func (c *Cluster) awaitServer(name string, config *rest.Config) {
	client, err := rest.HTTPClientFor(config)
	c.must(err)
	c.Await(name, func() bool {
		response, err := client.Get(config.Host + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// RestartAPIServer kills the API server, runs a function, and starts the server again.
func (c *Cluster) RestartAPIServer(meanwhile func()) {
	const name = "apiserver"
	if c.servers[name] == nil {
		c.t.Fatal("a borrowed API server cannot be restarted; use Start")
	}
	c.must(c.servers[name].Process.Kill())
	meanwhile()
	c.servers[name] = c.spawn(name, c.servers[name].Args...)
	c.awaitServer(name, c.Config)
}

func (c *Cluster) kubeconfig(name, server, token string) string {
	return c.write(name+".kubeconfig", `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, server, c.path("tls.crt"), token)
}

// Kubeconfig returns a file that reaches the cluster through Front. An unknown
// user gets a token that the server rejects.
func (c *Cluster) Kubeconfig(user string) string {
	return c.kubeconfig(user, c.Front.URL, cmp.Or(c.tokens[user], "expired"))
}
