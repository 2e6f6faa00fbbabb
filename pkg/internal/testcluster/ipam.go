package testcluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// IPAM stands in for Whereabouts behind Multus on real machines, with a range for each namespace.
// Like Whereabouts it issues the lowest address that is neither in the pool nor reserved for
// another pod. It takes no Lease, so it is no test of the races between allocators and a release.
type IPAM struct {
	cluster  *Cluster
	mutex    sync.Mutex
	networks map[string]*Network
}

// Network is a /24 that an IPAM serves.
type Network struct {
	Pool fixture.Object

	cluster            *Cluster
	prefix, definition string
	mutex              sync.Mutex
}

// pluginScript passes a call on to the test's process, in the least HTTP that will do.
const pluginScript = `#!/bin/bash
exec 3<>/dev/tcp/%s/%d || exit
printf 'POST /%%s/%%s HTTP/1.0\r\nContent-Length: %%d\r\n\r\n%%s' "$CNI_COMMAND" "$CNI_CONTAINERID" ${#CNI_ARGS} "$CNI_ARGS" >&3
read -r _ status _ <&3
while read -r header <&3 && [ ${#header} -gt 1 ]; do :; done
cat <&3
[ "$status" = 200 ]
`

// StartIPAM gives the pods of these machines their addresses from then on. It installs the custom kinds.
func (c *Cluster) StartIPAM(machines ...*Machine) *IPAM {
	c.t.Helper()
	c.InstallCRDs()
	ipam := &IPAM{cluster: c, networks: map[string]*Network{}}
	listener, err := net.Listen("tcp", Gateway+":0")
	c.must(err)
	server := &http.Server{Handler: http.HandlerFunc(ipam.serve)}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	for _, m := range machines {
		c.must(os.Chmod(c.write(m.Name+"/bin/lowest-free", pluginScript, Gateway, listener.Addr().(*net.TCPAddr).Port), 0o700))
		c.write(m.Name+"/cni/10-test.conflist", `{"cniVersion": "1.0.0", "name": "test", "plugins": [{"type": "bridge", "bridge": "cni0", "ipam": {"type": "lowest-free"}}]}`)
	}
	for _, m := range machines {
		c.Await(m.Name+" to load its CNI configuration", func() bool { return strings.Contains(m.Shell("crictl info"), "lowest-free") })
	}
	return ipam
}

// AddNetwork serves PREFIX.0/24 to the pods of some namespaces. The first must exist, and gets the definition.
func (i *IPAM) AddNetwork(prefix string, namespaces ...string) *Network {
	c, cidr := i.cluster, prefix+".0/24"
	c.t.Helper()
	network := &Network{Pool: c.Create(fixture.Pool(cidr)), cluster: c, prefix: prefix + ".", definition: namespaces[0] + "/net"}
	c.Create(fixture.Definition(network.definition, fmt.Sprintf(`{"type":"whereabouts","range":%q}`, cidr)))
	i.mutex.Lock()
	defer i.mutex.Unlock()
	for _, namespace := range namespaces {
		i.networks[namespace] = network
	}
	return network
}

func (i *IPAM) serve(w http.ResponseWriter, r *http.Request) {
	command, sandbox, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	body, _ := io.ReadAll(r.Body)
	args := map[string]string{}
	for arg := range strings.SplitSeq(string(body), ";") {
		name, value, _ := strings.Cut(arg, "=")
		args[name] = value
	}
	i.mutex.Lock()
	network := i.networks[args["K8S_POD_NAMESPACE"]]
	i.mutex.Unlock()
	if network == nil {
		http.Error(w, "no network serves this namespace", http.StatusNotFound)
		return
	}
	var err error
	switch command {
	case "ADD":
		var ip string
		if ip, err = network.add(args["K8S_POD_NAMESPACE"]+"/"+args["K8S_POD_NAME"], sandbox); err == nil {
			fmt.Fprintf(w, `{"cniVersion": "1.0.0", "ips": [{"address": "%s/24"}]}`, ip)
		}
	case "DEL":
		err = network.del(sandbox)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (n *Network) add(pod, sandbox string) (string, error) {
	ip, err := n.Allocate(pod, sandbox)
	if err != nil {
		return "", err
	}
	status := fmt.Sprintf(`[{"name":%q,"interface":"eth0","default":true,"ips":[%q]}]`, n.definition, ip)
	err = n.cluster.TryPatch(fixture.New("v1", "Pod", pod), fixture.JSON(fixture.Object{}.Annotate("k8s.v1.cni.cncf.io/network-status", status)))
	return ip, unlessMissing(err) // A static pod may have no mirror.
}

// Allocate records an address for a sandbox of "namespace/name". A pod that comes back gets its old entry.
func (n *Network) Allocate(pod, sandbox string) (string, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	holders := n.Holders()
	ip := ""
	for address, holder := range holders {
		if holder == pod {
			ip = address
		}
	}
	for key := 2; ip == "" && key < 255; key++ {
		candidate := n.prefix + strconv.Itoa(key)
		if holders[candidate] != "" {
			continue
		}
		if reserved := n.ReservedFor(candidate); reserved == "" || reserved == pod {
			ip = candidate
		}
	}
	if ip == "" {
		return "", fmt.Errorf("pool %s is full", n.Pool.Name())
	}
	if err := n.setEntry(ip, fmt.Sprintf(`{"id": %q, "podref": %q, "ifname": "eth0"}`, sandbox, pod)); err != nil {
		return "", err
	}
	if _, err := n.cluster.TryCreate(fixture.Reservation(ip, pod).With("spec: {ifname: eth0}")); err != nil && !errors.IsAlreadyExists(err) {
		return "", err
	}
	return ip, nil
}

// del leaves the reservation of a sandbox whose entry is lost, as Whereabouts does.
func (n *Network) del(sandbox string) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for ip, entry := range n.entries() {
		if entry.Text("id") == sandbox {
			if err := n.setEntry(ip, "null"); err != nil {
				return err
			}
			return n.unreserve(ip)
		}
	}
	return nil
}

func (n *Network) entries() map[string]fixture.Object {
	entries := map[string]fixture.Object{}
	allocations, _ := n.cluster.Get(n.Pool).Field("spec", "allocations").(map[string]any)
	for key, entry := range allocations {
		entries[n.prefix+key], _ = entry.(map[string]any)
	}
	return entries
}

func (n *Network) setEntry(ip, entry string) error {
	return n.cluster.TryPatch(n.Pool, fmt.Sprintf(`{"spec": {"allocations": {%q: %s}}}`, strings.TrimPrefix(ip, n.prefix), entry))
}

func (n *Network) unreserve(ip string) error {
	return unlessMissing(n.cluster.Resource(fixture.Reservation(ip, "")).Delete(context.Background(), ip, metav1.DeleteOptions{}))
}

func unlessMissing(err error) error {
	if errors.IsNotFound(err) {
		return nil
	}
	return err
}

// Holders maps each address in the pool to its "namespace/name".
func (n *Network) Holders() map[string]string {
	holders := map[string]string{}
	for ip, entry := range n.entries() {
		holders[ip] = entry.Text("podref")
	}
	return holders
}

// ReservedFor returns the pod that an address is reserved for, or "".
func (n *Network) ReservedFor(ip string) string {
	return n.cluster.Get(fixture.Reservation(ip, "")).Text("spec", "podref")
}

// LoseEntry takes an address out of the pool, and leaves its reservation.
func (n *Network) LoseEntry(ip string) {
	n.cluster.t.Helper()
	n.cluster.must(n.setEntry(ip, "null"))
}

// Forget removes both records of an address, as Whereabouts' reconciler has done to live pods.
func (n *Network) Forget(ip string) {
	n.cluster.t.Helper()
	n.LoseEntry(ip)
	n.cluster.must(n.unreserve(ip))
}
