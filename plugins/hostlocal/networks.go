package hostlocal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/utils"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cniconf"
)

const (
	defaultDataDir    = "/var/lib/cni/networks"
	flannelSubnetFile = "/run/flannel/subnet.env"
	// antreaDataDir is what Antrea's agent, which runs host-local in its container, mounts at the default folder.
	antreaDataDir = "/var/run/antrea/cni/networks"
)

// directCallers run host-local on the node, and hand it the network's name and their own ipam settings.
// Any other plugin may run it in a container, or with other settings.
var directCallers = []string{"bridge", "calico", "cilium-cni", "flannel", "host-device", "ipvlan", "macvlan", "ptp", "vlan"}

// callsHostLocal knows that flannel calls host-local unless it is told otherwise.
func callsHostLocal(plugin cniconf.Plugin) bool {
	return plugin.IPAM == "host-local" || plugin.Type == "flannel" && plugin.IPAM == ""
}

// callerSettings is what we read of a plugin that calls host-local.
type callerSettings struct {
	IPAM struct {
		rangeSettings
		DataDir string
		Ranges  [][]rangeSettings
	}
	// SubnetFile is flannel's.
	SubnetFile string
}

type rangeSettings struct{ Subnet, RangeStart, RangeEnd, Gateway string }

// bounds is empty unless some range is narrowed.
func (s callerSettings) bounds() []bounds {
	var all []bounds
	narrowed := false
	for _, r := range append(slices.Concat(s.IPAM.Ranges...), s.IPAM.rangeSettings) {
		subnet, err := netip.ParsePrefix(r.Subnet)
		if err != nil {
			continue
		}
		b := bounds{Subnet: subnet.Masked()}
		// What is left out stays invalid, which stands for host-local's default.
		b.Start, _ = netip.ParseAddr(r.RangeStart)
		b.End, _ = netip.ParseAddr(r.RangeEnd)
		b.Gateway, _ = netip.ParseAddr(r.Gateway)
		all, narrowed = append(all, b), narrowed || b != bounds{Subnet: b.Subnet}
	}
	if !narrowed {
		return nil
	}
	return all
}

// findNetworks returns the primary network's store, and those in the default folder and in the folders that the configuration names.
func findNetworks(root fs.FS, config *cniconf.Config, primary cniconf.Primary) ([]*network, error) {
	byDir := map[string]*network{}
	dataDirs := []string{defaultDataDir}
	if i := slices.IndexFunc(primary.Plugins, callsHostLocal); i >= 0 {
		n, err := primaryStore(root, primary, primary.Plugins[i])
		if err != nil {
			return nil, err
		}
		byDir[n.Dir], dataDirs = n, append(dataDirs, path.Dir(n.Dir))
	}
	for _, plugin := range config.AllPlugins() {
		var settings callerSettings
		if callsHostLocal(plugin) && plugin.Decode(&settings) == nil && path.IsAbs(settings.IPAM.DataDir) {
			dataDirs = append(dataDirs, settings.IPAM.DataDir)
		}
	}
	for _, dataDir := range dataDirs {
		folders, _ := fs.ReadDir(root, evidence.InFiles(dataDir))
		for _, folder := range folders {
			if dir := path.Join(dataDir, folder.Name()); byDir[dir] == nil && isFolder(root, dir) {
				byDir[dir] = &network{Name: folder.Name(), Dir: dir}
			}
		}
	}
	networks := []*network{}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		networks = append(networks, byDir[dir])
	}
	return networks, nil
}

// isFolder follows a symlink.
func isFolder(root fs.FS, name string) bool {
	info, err := fs.Stat(root, evidence.InFiles(name))
	return err == nil && info.IsDir()
}

// primaryStore fails unless it is sure of the folder, because a wrong one would make every pod look unrecorded, and be written to.
func primaryStore(root fs.FS, primary cniconf.Primary, caller cniconf.Plugin) (*network, error) {
	var settings callerSettings
	if err := caller.Decode(&settings); err != nil {
		return nil, err
	}
	dataDir := cmp.Or(settings.IPAM.DataDir, defaultDataDir)
	if caller.Type == "antrea" && settings.IPAM.DataDir == "" {
		dataDir = antreaDataDir
	}
	switch {
	case utils.ValidateNetworkName(primary.Name) != nil:
		return nil, errors.New("the active CNI network has no valid name, so no pod can join it")
	case !path.IsAbs(dataDir):
		return nil, errors.New("host-local's dataDir is not an absolute path, so its data directory could not be found")
	case primary.InContainer:
		return nil, errors.New("the Multus daemon has no chrootDir, so host-local keeps its data directory inside the Multus container")
	}
	n := &network{Name: primary.Name, Dir: path.Join(dataDir, primary.Name), Primary: true}
	doubt := primary.Doubt
	if !slices.Contains(directCallers, caller.Type) {
		doubt = "the CNI plugin " + caller.Type + " may run host-local in a container"
	}
	// Only host-local makes the folder, so one that exists settles the doubt. Otherwise it may have been removed, or never been used.
	if doubt != "" && !isFolder(root, n.Dir) {
		return nil, fmt.Errorf("host-local's data directory could not be found: %s does not exist, and %s", n.Dir, doubt)
	}
	n.Subnets, n.PodCIDRs = subnetsOf(root, caller, settings)
	n.Bounds = settings.bounds()
	return n, nil
}

// subnetsOf also reports whether the Node's podCIDRs are among the subnets.
func subnetsOf(root fs.FS, caller cniconf.Plugin, settings callerSettings) (subnets []netip.Prefix, podCIDRs bool) {
	texts := []string{settings.IPAM.Subnet}
	if caller.Type == "flannel" {
		// flannel replaces the ranges with its lease, which need not be the Node's podCIDR.
		texts = append(texts, flannelLease(root, cmp.Or(settings.SubnetFile, flannelSubnetFile))...)
	} else {
		for _, one := range slices.Concat(settings.IPAM.Ranges...) {
			texts = append(texts, one.Subnet)
		}
	}
	// Calico puts the Node's podCIDRs in place of usePodCidr and usePodCidrIPv6.
	podCIDRs = slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(strings.ToLower(text), "usepodcidr") })
	return address.ParsePrefixes(texts), podCIDRs
}

// flannelLease is empty until flannel's daemon has started.
func flannelLease(root fs.FS, file string) []string {
	content, _ := fs.ReadFile(root, evidence.InFiles(file))
	var subnets []string
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, "="); key == "FLANNEL_SUBNET" || key == "FLANNEL_IPV6_SUBNET" {
			subnets = append(subnets, strings.TrimSpace(value))
		}
	}
	return subnets
}
