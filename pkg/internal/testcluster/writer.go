package testcluster

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Writer describes a pod that can be watched from outside Kubernetes: see Containers.
// If it has a volume, it appends its UID to /data/log twice a second.
type Writer struct {
	// Volume is a volume source in YAML, or empty.
	Volume string
	// MountPath is /data if empty. Anywhere else, the pod does not write to its volume.
	MountPath string
	// Version tells the revisions of a template apart. It is "1" if empty.
	Version string
	// Linger is how long it goes on writing after SIGTERM, as a database that flushes does.
	Linger time.Duration
	// Gated makes it Ready only by the word of ReportHealth.
	Gated bool
}

const writerScript = `trap stop=1 TERM
pause=86400; [ -d /data ] && pause=0.5
write() { [ -d /data ] && echo $POD_UID >>/data/log; sleep $1 & wait $!; }
while [ -z "$stop" ]; do write $pause; done
while [ $LINGER -gt 0 ]; do write 0.5; let LINGER-=1; done
exit 143`

// Pod is the writer as a pod, named "name" or "namespace/name". It stays on a silent node until it is removed.
func (w Writer) Pod(key, node string) fixture.Object {
	container := fixture.Object{}.With(`name: app, image: %q, command: [sh, -c, %q], env: [{name: VERSION, value: %q}, {name: LINGER, value: '%d'},
		{name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}, {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
		{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: POD_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]`,
		fixture.Image, writerScript, cmp.Or(w.Version, "1"), w.Linger/(500*time.Millisecond))
	pod := fixture.PendingPod(key, node).With(`status: null, spec: {dnsPolicy: Default, terminationGracePeriodSeconds: %d, tolerations: [
		{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}, {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}]}`,
		w.Linger/time.Second+2)
	if w.Volume != "" {
		pod = pod.With("spec: {volumes: [{name: data, %s}]}", w.Volume)
		container = container.With("volumeMounts: [{name: data, mountPath: %q}]", cmp.Or(w.MountPath, "/data"))
	}
	if w.Gated {
		pod = pod.With("spec: {readinessGates: [{conditionType: %s}]}", healthGate)
	}
	return pod.With("spec: {containers: [%s]}", fixture.JSON(container))
}

// Container is a Writer that runs, as the kernel shows it.
type Container struct {
	Namespace, Name, UID, Node, Version string
	// IP is the address that its sandbox has.
	IP string
	// Root is its file system, for as long as it runs.
	Root string
}

var (
	firstInItsNamespace = regexp.MustCompile(`(?m)^NSpid:.*\t1$`)
	localAddress        = regexp.MustCompile(`(10\.[\d.]+)\s+/32 host LOCAL`)
)

// Containers finds the Writers that run on the cluster's machines. It asks neither
// the API nor a kubelet, so it also sees those on a node that is cut off or deleted.
func (c *Cluster) Containers() []Container {
	if c.options.address != Gateway {
		c.t.Fatal("containers run only in a cluster from WithNodes")
	}
	var found []Container
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		environment, _ := os.ReadFile(process + "/environ") // It may have ended meanwhile.
		if !bytes.Contains(environment, []byte("POD_UID=")) {
			continue
		}
		status, _ := os.ReadFile(process + "/status")
		if !firstInItsNamespace.Match(status) {
			continue
		}
		env := map[string]string{}
		for entry := range strings.SplitSeq(string(environment), "\x00") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		routes, _ := os.ReadFile(process + "/net/fib_trie")
		if address := localAddress.FindSubmatch(routes); address != nil {
			found = append(found, Container{
				Namespace: env["POD_NAMESPACE"], Name: env["POD_NAME"], UID: env["POD_UID"], Node: env["POD_NODE"], Version: env["VERSION"],
				IP: string(address[1]), Root: process + "/root",
			})
		}
	}
	return found
}

func (c Container) String() string { return fmt.Sprintf("%s/%s on %s", c.Namespace, c.Name, c.Node) }

// Read returns one of the container's files, or "".
func (c Container) Read(path string) string {
	content, _ := os.ReadFile(filepath.Join(c.Root, path))
	return string(content)
}

// Write gives the container a file.
func (c Container) Write(path, content string) error {
	return os.WriteFile(filepath.Join(c.Root, path), []byte(content), 0o600)
}

// Interleaved returns the pairs of writers in a log of which the first wrote again after the second had begun.
func Interleaved(log string) [][2]string {
	var writers []string
	last := map[string]int{}
	first := map[string]int{}
	for line, writer := range strings.Fields(log) {
		if _, known := first[writer]; !known {
			first[writer], writers = line, append(writers, writer)
		}
		last[writer] = line
	}
	var pairs [][2]string
	for i, earlier := range writers {
		for _, later := range writers[i+1:] {
			if last[earlier] > first[later] {
				pairs = append(pairs, [2]string{earlier, later})
			}
		}
	}
	return pairs
}
