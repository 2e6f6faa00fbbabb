package hostlocal

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cniconf"
)

// files maps paths to contents. A relative path is in /etc/cni/net.d, and "-> TARGET" is a symlink.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// shape is a node, and what its evidence must say.
type shape struct {
	setup evidence.CNISetup
	files files
	// chain is the file in effect with its types, and store the primary store with its subnets. After "gap: " comes a part of the failure.
	chain, store string
}

func (s shape) collect(t *testing.T) (chain, primary string) {
	root := fstest.MapFS{}
	for name, content := range s.files {
		if !path.IsAbs(name) {
			name = "/etc/cni/net.d/" + name
		}
		file := &fstest.MapFile{Data: []byte(content)}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			file = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
		root[evidence.InFiles(name)] = file
	}
	var document evidence.Document
	catalog := check.Catalog{Plugin(), {Name: "mesh", Provides: []state.Provision{cni.NodeEvidence}}}
	evidence.Collect(t.Context(), fileHost{files: root, setup: s.setup}, catalog.Schema(), nil, &document)
	if strings.Contains(fx.JSON(document), "hunter2") {
		t.Errorf("the evidence holds a setting: %s", fx.JSON(document))
	}

	var inEffect cniconf.Chain
	chain = "gap: " + document.Failures[cniconf.InEffect.Name]
	if json.Unmarshal(document.Parts[cniconf.InEffect.Name], &inEffect) == nil {
		chain = fmt.Sprint(path.Base(inEffect.File), " ", inEffect.Types)
	}
	var networks []network
	if json.Unmarshal(document.Parts[store.Name], &networks) != nil {
		return chain, "gap: " + document.Failures[store.Name]
	}
	for _, n := range networks {
		if n.Primary {
			primary += fmt.Sprint(strings.TrimPrefix(n.Dir, defaultDataDir+"/"), " ", n.Subnets, map[bool]string{true: " podCIDRs"}[n.PodCIDRs])
		}
	}
	return chain, primary
}

func checkShapes(t *testing.T, shapes map[string]shape) {
	matches := func(got, want string) bool {
		reason, isGap := strings.CutPrefix(want, "gap: ")
		return got == want || isGap && strings.HasPrefix(got, "gap: ") && strings.Contains(got, reason)
	}
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			if chain, primary := s.collect(t); !matches(chain, s.chain) || !matches(primary, s.store) {
				t.Errorf("got %q and %q, want %q and %q", chain, primary, s.chain, s.store)
			}
		})
	}
}

const (
	bridge  = `{"type": "bridge", "token": "hunter2", "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}`
	flannel = `{"name": "cbr0", "cniVersion": "1.0.0", "plugins": [
		{"type": "flannel", "delegate": {"hairpinMode": true, "isDefaultGateway": true}}, {"type": "portmap", "capabilities": {"portMappings": true}}]}`
	lease = "FLANNEL_NETWORK=10.42.0.0/16\nFLANNEL_SUBNET=10.42.0.1/24\nFLANNEL_MTU=1450\nFLANNEL_IPMASQ=true\n"
)

func list(name string, plugins ...string) string {
	return fmt.Sprintf(`{"cniVersion": "1.0.0", "name": %q, "plugins": [%s]}`, name, strings.Join(plugins, ","))
}

func TestTheShapesOfVendors(t *testing.T) {
	const k3sDir = "/var/lib/rancher/k3s/agent/etc/cni/net.d"
	antrea := files{"10-antrea.conflist": list("antrea", `{"type": "antrea", "ipam": {"type": "host-local"}}`)}
	canal := func(ipam string) files {
		return files{"10-canal.conflist": list("k8s-pod-network", `{"type": "calico", "policy": {"k8s_auth_token": "hunter2"}, "ipam": {"type": "host-local", `+ipam+`}}`)}
	}
	checkShapes(t, map[string]shape{
		"kube-router": {
			files: files{"10-kuberouter.conflist": list("mynet", `{"name": "kubernetes", "type": "bridge", "bridge": "kube-bridge", "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}`)},
			chain: "10-kuberouter.conflist [bridge]", store: "mynet [10.42.0.0/24]",
		},
		"k0s, dual-stack": {
			files: files{"10-kuberouter.conflist": list("mynet",
				`{"name": "kubernetes", "type": "bridge", "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.42.0.0/24"}], [{"subnet": "fd00::/64"}]]}}`, `{"type": "portmap"}`)},
			chain: "10-kuberouter.conflist [bridge portmap]", store: "mynet [10.42.0.0/24 fd00::/64]",
		},
		"k3s": {
			setup: evidence.CNISetup{Dir: k3sDir},
			files: files{k3sDir + "/10-flannel.conflist": flannel, flannelSubnetFile: lease, "87-podman.conflist": list("podman", bridge)},
			chain: "10-flannel.conflist [flannel portmap]", store: "cbr0 [10.42.0.0/24]",
		},
		"flannel before its daemon": {files: files{"10.conflist": flannel}, chain: "10.conflist [flannel portmap]", store: "cbr0 []"},
		"flannel in MicroK8s, whose dataDir is not host-local's": {
			files: files{"flannel.conflist": list("microk8s", `{"type": "flannel", "name": "flannel-plugin", "subnetFile": "/snap/subnet.env", "dataDir": "/snap/flannel"}`), "/snap/subnet.env": lease},
			chain: "flannel.conflist [flannel]", store: "microk8s [10.42.0.0/24]",
		},
		"flannel with its own ipam settings": {
			files: files{"10.conflist": list("cbr0", `{"type": "flannel", "ipam": {"dataDir": "/run/ipam"}}`)}, chain: "10.conflist [flannel]", store: "/run/ipam/cbr0 []",
		},
		"flannel with another IPAM": {files: files{"10.conflist": list("cbr0", `{"type": "flannel", "ipam": {"type": "acme", "ranges": 7}}`)}, chain: "10.conflist [flannel]"},
		"Canal":                     {files: canal(`"subnet": "usePodCidr"`), chain: "10-canal.conflist [calico]", store: "k8s-pod-network [] podCIDRs"},
		"Canal with a second range": {
			files: canal(`"ranges": [[{"subnet": "usePodCIDR"}], [{"subnet": "fd00::/64"}]]`), chain: "10-canal.conflist [calico]", store: "k8s-pod-network [fd00::/64] podCIDRs",
		},
		"Antrea": {
			files: antrea.with(files{antreaDataDir + "/antrea/lock": ""}), chain: "10-antrea.conflist [antrea]", store: antreaDataDir + "/antrea []",
		},
		"Antrea with other mounts": {files: antrea, chain: "10-antrea.conflist [antrea]", store: "gap: may run host-local in a container"},
		"OpenShift": {
			setup: evidence.CNISetup{Dir: "/etc/kubernetes/cni/net.d", SkipsInvalid: true, PluginDirs: []string{"/var/lib/cni/bin"}},
			files: files{
				"/etc/kubernetes/cni/net.d/00-multus.conf":     `{"name": "multus-cni-network", "type": "multus-shim", "clusterNetwork": "/host/run/multus/cni/net.d/10-ovn-kubernetes.conf"}`,
				"/run/multus/cni/net.d/10-ovn-kubernetes.conf": `{"name": "ovn-kubernetes", "type": "ovn-k8s-cni-overlay", "ipam": {}, "dns": {}}`,
				"/var/lib/cni/bin/multus-shim":                 "",
				"100-crio-bridge.conflist":                     list("crio", bridge),
			},
			chain: "00-multus.conf [multus-shim ovn-k8s-cni-overlay]",
		},
	})
}

func TestWhichFileTheRuntimeTakes(t *testing.T) {
	const store = "b [10.42.0.0/24]"
	sound := files{"20-b.conflist": list("b", bridge), "/opt/cni/bin/bridge": ""}
	crio := evidence.CNISetup{SkipsInvalid: true, PluginDirs: []string{"/opt/cni/bin"}}
	named := func(name string) evidence.CNISetup {
		setup := crio
		setup.DefaultNetwork = name
		return setup
	}
	loaded := func(name string, plugins ...string) evidence.CNISetup {
		return evidence.CNISetup{Loaded: &evidence.LoadedNetwork{Name: name, Plugins: plugins}}
	}
	shapes := map[string]shape{
		"by name, of three extensions": {
			files: sound.with(files{"00.conflist.bak": "x", "01.conf/x": "", "100-a.json": `{"name": "a", "type": "ptp"}`}), chain: "100-a.json [ptp]",
		},
		"a symlink":           {files: files{"20-b.conflist": "-> ../real", "/etc/cni/real": list("b", bridge)}, chain: "20-b.conflist [bridge]", store: store},
		"a symlinked folder":  {files: files{"/etc/cni/net.d": "-> real", "/etc/cni/real/20-b.conflist": list("b", bridge)}, chain: "20-b.conflist [bridge]", store: store},
		"no folder":           {files: files{}, chain: "gap: --cni-conf-dir", store: "gap: --cni-conf-dir"},
		"no file, and a pod":  {files: files{"README": ""}, chain: ". []", store: "gap: no CNI configuration"},
		"a name with a slash": {files: files{"a.conflist": list("../x", bridge)}, chain: "a.conflist [bridge]", store: "gap: no valid name"},
		"a relative dataDir": {
			files: files{"a.conflist": list("a", `{"type": "bridge", "ipam": {"type": "host-local", "dataDir": "hunter2"}}`)}, chain: "a.conflist [bridge]", store: "gap: not an absolute path",
		},

		"plugins in a subfolder": {
			files: files{"a.conflist": `{"name": "b"}`, "b/1.conf": bridge, "b/2.conf": `{"type": "istio-cni"}`, "b/3.json": `{"type": "unread"}`},
			chain: "a.conflist [bridge istio-cni]", store: store,
		},
		"only inlined plugins": {
			files: files{"a.conflist": `{"name": "b", "loadOnlyInlinedPlugins": true, "plugins": [` + bridge + `]}`, "b/2.conf": `{"type": "istio-cni"}`},
			chain: "a.conflist [bridge]", store: store,
		},

		"containerd has not loaded a change": {setup: loaded("old", bridge), files: sound, chain: "20-b.conflist [bridge]", store: "old [10.42.0.0/24]"},
		"containerd has missed a new file":   {setup: loaded("b", bridge), files: sound.with(files{"10-a.conflist": list("a", bridge)}), chain: "20-b.conflist [bridge]", store: store},
		"containerd has loaded nothing":      {setup: loaded(""), files: sound, chain: "gap: crictl info", store: "gap: crictl info"},

		"CRI-O's default network":      {setup: named("b"), files: sound.with(files{"10-a.conflist": list("a", bridge)}), chain: "20-b.conflist [bridge]", store: store},
		"that network is missing":      {setup: named("c"), files: sound, chain: "gap: default network", store: "gap: default network"},
		"CRI-O lacks a file's program": {setup: crio, files: sound.with(files{"10-a.conflist": list("a", bridge, `{"type": "gone"}`)}), chain: "20-b.conflist [bridge]", store: store},
		"CRI-O lacks every program":    {setup: crio, files: files{"20-b.conflist": list("b", bridge)}, chain: "20-b.conflist [bridge]", store: "gap: plugin directories"},
	}
	for why, first := range map[string]files{
		"cut short":         {"10.conflist": `{"name": "hunter2", "plugins": [`},
		"empty":             {"10.conf": ""},
		"a byte order mark": {"10.conflist": "\uFEFF" + list("a", bridge)},
		"a list in .conf":   {"10.conf": list("a", bridge)},
		"no list":           {"10.conflist": `{"name": "a", "type": "bridge"}`},
		"no name":           {"10.conflist": `{"plugins": [` + bridge + `]}`},
		"a wrong value":     {"10.conflist": `{"name": "a", "disableCheck": "hunter2", "plugins": [` + bridge + `]}`},
		"a dangling link":   {"10.conflist": "-> gone"},
	} {
		shapes["containerd stops at "+why] = shape{files: sound.with(first), chain: "gap: it is the first file", store: "gap: it is the first file"}
		shapes["CRI-O skips "+why] = shape{setup: crio, files: sound.with(first), chain: "20-b.conflist [bridge]", store: store}
	}
	checkShapes(t, shapes)
}

func TestMultusIsFollowedToItsClusterNetwork(t *testing.T) {
	const store = "b [10.42.0.0/24]"
	const thin, thick = "00-multus.conf [multus bridge]", "00-multus.conf [multus-shim bridge]"
	const thinAlone, thickAlone = "00-multus.conf [multus]", "00-multus.conf [multus-shim]"
	multus := func(kind, settings string) files {
		return files{"00-multus.conf": fmt.Sprintf(`{"name": "multus-cni-network", "type": %q, %s}`, kind, settings), "20-b.conflist": list("b", bridge)}
	}
	used := files{defaultDataDir + "/b/lock": ""}
	shim := multus("multus-shim", `"clusterNetwork": "/host/etc/cni/net.d/20-b.conflist"`)
	daemon := func(config string) files {
		return shim.with(files{
			"/proc/7/cmdline":                               "/usr/src/multus-cni/bin/multus-daemon\x00--config\x00/daemon.json\x00",
			"/proc/7/root/daemon.json":                      config,
			"/proc/7/root/host/etc/cni/net.d/20-b.conflist": list("b", bridge),
			"/proc/7/root/other/c.conflist":                 list("c", bridge),
		})
	}
	byName := multus("multus", `"clusterNetwork": "b", "confDir": "/etc/cni/net.d"`)
	checkShapes(t, map[string]shape{
		"the first delegate": {files: multus("multus", `"delegates": [`+list("b", bridge)+`, `+list("c", bridge)+`]`), chain: thin, store: store},
		"a single plugin":    {files: multus("multus", `"delegates": [{"name": "cbr0", "type": "flannel"}]`), chain: "00-multus.conf [multus flannel]", store: "cbr0 []"},
		"host-local only for a second interface": {
			files: multus("multus", `"delegates": [{"name": "a", "type": "cilium-cni"}, `+list("b", bridge)+`]`), chain: "00-multus.conf [multus cilium-cni]",
		},
		"a file outranks delegates": {
			files: multus("multus", `"clusterNetwork": "/etc/cni/net.d/20-b.conflist", "delegates": [`+list("c", bridge)+`]`), chain: thin, store: store,
		},
		"a folder": {
			files: multus("multus", `"clusterNetwork": "/etc/cni/net.d/more/"`).with(files{"more/1.conflist": list("b", bridge), "more/2.conflist": list("c", bridge)}),
			chain: thin, store: store,
		},
		"its own folder":                {files: multus("multus", `"clusterNetwork": "/etc/cni/net.d"`), chain: thinAlone, store: "gap: Multus itself"},
		"a missing file":                {files: multus("multus", `"clusterNetwork": "/gone.conf"`), chain: thinAlone, store: "gap: /gone.conf cannot be read"},
		"a name":                        {files: byName.with(used), chain: thin, store: store},
		"a name whose store is missing": {files: byName, chain: thin, store: "gap: prefers a NetworkAttachmentDefinition"},
		"only a definition's name":      {files: multus("multus", `"clusterNetwork": "b"`), chain: thinAlone, store: "gap: cannot be read on the node"},

		"the daemon's mounts":          {files: daemon(`{"chrootDir": "/hostroot"}`), chain: thick, store: store},
		"the daemon's own network":     {files: daemon(`{"chrootDir": "/hostroot", "clusterNetwork": "/other/c.conflist"}`), chain: thick, store: "c [10.42.0.0/24]"},
		"the daemon has no chrootDir":  {files: daemon(`{}`), chain: thick, store: "gap: inside the Multus container"},
		"the daemon's file is damaged": {files: daemon(`{"hunter2`), chain: thickAlone, store: "gap: /daemon.json"},
		"no daemon":                    {files: shim.with(used), chain: thick, store: store},
		"no daemon, and no store":      {files: shim, chain: thick, store: "gap: not running"},
		"no daemon, on k3s": {
			setup: evidence.CNISetup{Dir: "/k3s"},
			files: used.with(files{"/k3s/00-multus.conf": shim["00-multus.conf"], "/k3s/20-b.conflist": list("b", bridge), "20-b.conflist": list("stale", bridge)}),
			chain: thick, store: store,
		},
		"no cluster network": {files: multus("multus-shim", `"logLevel": "verbose"`), chain: thickAlone, store: "gap: neither clusterNetwork nor delegates"},
	})
}
