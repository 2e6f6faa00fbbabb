package testcluster

import (
	"crypto/x509/pkix"
	_ "embed" // for the node's scripts
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	//go:embed machine.sh
	machineScript string
	//go:embed systemctl.sh
	systemctlScript string
)

// Machine is a real kubelet on containerd, in namespaces of its own. All
// machines see the host's files, so a hostPath under Cluster.Dir is a shared disk.
type Machine struct {
	Name string
	// Dir holds its static pods in manifests/, its CNI configuration in cni/ and its plugins in bin/.
	Dir string

	cluster *Cluster
	number  int
	boots   int
	process *exec.Cmd
}

// ChecksCallers is the settings of a kubelet that checks tokens and permissions. Its certificate is self-signed, as under kubeadm.
func (c *Cluster) ChecksCallers() string {
	return fmt.Sprintf(`authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: %q}},
		authorization: {mode: Webhook, webhook: {cacheUnauthorizedTTL: 1s}}`, c.write("ca.crt", "%s", c.CA.PEM))
}

// SignedFor is the settings of node-N's kubelet with a certificate from the cluster's CA, as serverTLSBootstrap gives it.
func (c *Cluster) SignedFor(n int) string {
	name := fmt.Sprintf("node-%d", n)
	certificate, key := c.CA.Issue(pkix.Name{CommonName: "system:node:" + name}, name, addressOf(n))
	return fmt.Sprintf("tlsCertFile: %q, tlsPrivateKeyFile: %q", c.write(name+".crt", "%s", certificate), c.write(name+".key", "%s", key))
}

func addressOf(n int) string { return fmt.Sprintf("10.99.0.%d", 10+n) }

// AddMachine boots node-N. Settings are more fields of its KubeletConfiguration, in YAML.
func (c *Cluster) AddMachine(n int, settings string) *Machine {
	c.t.Helper()
	if c.options.address != Gateway {
		c.t.Fatal("a real node belongs only in a cluster from WithNodes")
	}
	name := fmt.Sprintf("node-%d", n)
	m := &Machine{Name: name, Dir: c.path(name), cluster: c, number: n}
	c.must(os.MkdirAll(filepath.Join(m.Dir, "manifests"), 0o700))
	c.must(os.Chmod(c.write(name+"/bin/systemctl", "%s", systemctlScript), 0o700))
	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		c.must(os.Symlink("/usr/lib/cni/"+plugin, filepath.Join(m.Dir, "bin", plugin)))
	}
	c.write(name+"/machine.sh", "%s", machineScript)
	// As with kube-router, the plugin has a name of its own, which the runtime replaces with the list's.
	c.write(name+"/cni/10-test.conflist", `{"cniVersion": "1.0.0", "name": "test", "plugins": [{"name": "kubernetes", "type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
		"ipam": {"type": "host-local", "subnet": "10.244.%d.0/24", "dataDir": "/run/ipam"}}]}`, n)
	c.write(name+"/containerd.toml", `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {bin_dir = "%[2]s/bin", conf_dir = "%[2]s/cni"}
`, fixture.Image, m.Dir)
	// Without ChecksCallers anyone may call these kubelets, which is safe only because nothing can reach them.
	// From 1.35 a kubelet starts with a streamed list, which a stale cache does not answer. Without that, tests can still cause a stale read.
	c.write(name+"/kubelet.json", "%s", fixture.JSON(fixture.Object{}.With(`apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration,
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow},
		containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock', staticPodPath: '%[1]s/manifests', podLogsDir: '%[1]s/logs',
		cgroupsPerQOS: false, enforceNodeAllocatable: [], failSwapOn: false, failCgroupV1: false, protectKernelDefaults: true, oomScoreAdj: 0, resolvConf: '',
		featureGates: {WatchListClient: false}, makeIPTablesUtilChains: false, imageGCHighThresholdPercent: 100, evictionHard: {memory.available: 1Mi}`, m.Dir).With("%s", settings)))
	m.Use(nil)
	m.PowerOn()
	c.Await(name+" to take pods", func() bool {
		node := c.Find("v1", "Node", name)
		return Ready(node) && node.Field("spec", "taints") == nil
	})
	return m
}

// Ready reports the Ready condition of a node or pod, which may be nil.
func Ready(object fixture.Object) bool {
	conditions, _ := object.Field("status", "conditions").([]any)
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == "Ready" {
			return condition["status"] == "True"
		}
	}
	return false
}

// Use sets the API server that the kubelet talks to from its next start; nil is the first.
func (m *Machine) Use(server *Server) {
	source := m.cluster.direct
	if server != nil {
		source = server.kubeconfig
	}
	kubeconfig, err := os.ReadFile(source)
	m.cluster.must(err)
	m.cluster.write(m.Name+"/kubelet.kubeconfig", "%s", kubeconfig)
}

func (m *Machine) link() string { return fmt.Sprintf("v%d-%d", m.number, m.boots) }

func (m *Machine) searchPath() string {
	return "PATH=" + strings.Join([]string{filepath.Join(m.Dir, "bin"), filepath.Dir(program(m.cluster.t, "kubelet")), os.Getenv("PATH")}, ":")
}

// PowerOn boots the machine, with a new boot id and no containers.
func (m *Machine) PowerOn() {
	c, address := m.cluster, addressOf(m.number)
	m.boots++
	m.process = c.spawn(m.Name, "env", m.searchPath(), "unshare", "--net", "--mount", "--uts", "--cgroup", "--pid", "--fork", "--kill-child", "--mount-proc",
		"bash", filepath.Join(m.Dir, "machine.sh"), m.Dir, m.Name, address, Gateway, c.image())
	c.Await("the namespaces of "+m.Name, func() bool { return m.initProcess() != "" })
	run(c.t, "ip", "link", "add", m.link(), "type", "veth", "peer", "name", "eth0", "address", fmt.Sprintf("02:00:00:00:00:%02x", m.number), "netns", m.initProcess())
	run(c.t, "ip", "link", "set", m.link(), "master", "br0", "up")
	run(c.t, "ip", "route", "replace", fmt.Sprintf("10.244.%d.0/24", m.number), "via", address)
}

func (m *Machine) initProcess() string {
	pid := strconv.Itoa(m.process.Process.Pid)
	children, _ := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children"))
	return strings.TrimSpace(string(children))
}

// PowerOff ends everything on the machine at once.
func (m *Machine) PowerOff() {
	m.Partition()
	m.cluster.must(m.process.Process.Kill())
}

// Partition cuts the machine off. Everything on it goes on running.
func (m *Machine) Partition() { run(m.cluster.t, "ip", "link", "set", m.link(), "down") }

// Reconnect ends Partition.
func (m *Machine) Reconnect() { run(m.cluster.t, "ip", "link", "set", m.link(), "up") }

// Shell runs a command line on the machine, and returns its output.
func (m *Machine) Shell(line string) string {
	m.cluster.t.Helper()
	return run(m.cluster.t, m.Command(line).Args...)
}

// Command is Shell for those who handle its failure themselves.
func (m *Machine) Command(line string) *exec.Cmd {
	return exec.Command("nsenter", "--target", m.initProcess(), "--net", "--mount", "--uts", "--pid",
		"env", m.searchPath(), "CONTAINER_RUNTIME_ENDPOINT=unix:///run/containerd/containerd.sock", "sh", "-ec", line)
}

// Root is the machine's own view of the file system, until it is powered off.
func (m *Machine) Root() string { return filepath.Join("/proc", m.initProcess(), "root") }
