package hostlocal

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cniconf"
)

// network is one folder of host-local's store.
type network struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Primary means that the CNI configuration in effect gives pods their addresses from it.
	Primary bool `json:"primary,omitempty"`
	// Subnets is empty where the configuration leaves them to the Node's podCIDRs.
	Subnets []netip.Prefix `json:"subnets,omitempty"`
	// PodCIDRs means that the Node's podCIDRs count besides Subnets.
	PodCIDRs bool `json:"podCIDRs,omitempty"`
	// Bounds narrow some of the subnets.
	Bounds  []bounds `json:"bounds,omitempty"`
	Entries []entry  `json:"entries"`
}

// entry is the file of one address.
type entry struct {
	IP netip.Addr `json:"ip"`
	// Sandbox is empty for an empty file, which no DEL matches.
	Sandbox   string `json:"sandbox,omitempty"`
	Interface string `json:"interface,omitempty"`
	// Foreign means that the file holds something other than a sandbox id, which is not kept.
	Foreign  bool       `json:"foreign,omitempty"`
	Modified state.Time `json:"modified"`
	Version  string     `json:"version"`
	// OnInterface means that some network namespace of the node has the address.
	OnInterface bool `json:"onInterface,omitempty"`
}

var store = evidence.Define("host-local", func(ctx context.Context, host evidence.Host) ([]*network, error) {
	networks, err := networksOn(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, n := range networks {
		if err := n.read(host.Files()); err != nil {
			return nil, err
		}
	}
	inUse, err := host.Addresses()
	for _, n := range networks {
		for i := range n.Entries {
			n.Entries[i].OnInterface = slices.Contains(inUse, n.Entries[i].IP)
		}
	}
	return networks, err
})

func networksOn(ctx context.Context, host evidence.Host) ([]*network, error) {
	config, err := cniconf.Read(ctx, host)
	if err != nil {
		return nil, err
	}
	primary, err := config.Primary()
	if err != nil {
		return nil, err
	}
	if len(primary.Plugins) == 0 && hasPodIPs(ctx, host) {
		return nil, errors.New("the node has no CNI configuration now, so it is not known where the IPs of its pods are recorded")
	}
	return findNetworks(host.Files(), config, primary)
}

func hasPodIPs(ctx context.Context, host evidence.Host) bool {
	sandboxes, _ := host.Sandboxes(ctx) // A failure is reported for the sandboxes' own part.
	return slices.ContainsFunc(sandboxes, func(sandbox evidence.Sandbox) bool { return len(sandbox.IPs) > 0 })
}

// record is a file as host-local writes it for a CRI runtime. Old releases wrote no interface.
var record = regexp.MustCompile(`^([0-9a-f]{64})?(?:\r?\n([\w.@-]{1,15}))?$`)

func (n *network) read(root fs.FS) error {
	n.Entries = []entry{}
	files, err := fs.ReadDir(root, evidence.InFiles(n.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		ip, notAddress := netip.ParseAddr(file.Name())
		if notAddress != nil || !file.Type().IsRegular() || ip.String() != file.Name() {
			continue
		}
		// The time is read last, so that a file which is rewritten in between looks new.
		content, readErr := fs.ReadFile(root, evidence.InFiles(n.file(ip)))
		info, statErr := fs.Stat(root, evidence.InFiles(n.file(ip)))
		if err := errors.Join(readErr, statErr); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		e := entry{IP: ip, Foreign: true, Modified: state.At(info.ModTime()), Version: evidence.FileVersion(content, info.ModTime())}
		if m := record.FindStringSubmatch(strings.TrimSpace(string(content))); m != nil {
			e.Sandbox, e.Interface, e.Foreign = m[1], m[2], false
		}
		n.Entries = append(n.Entries, e)
	}
	return err
}

func (n *network) file(ip netip.Addr) string { return path.Join(n.Dir, ip.String()) }

// entry returns nil if the address is free.
func (n *network) entry(ip netip.Addr) *entry {
	if i := slices.IndexFunc(n.Entries, func(e entry) bool { return e.IP == ip }); i >= 0 {
		return &n.Entries[i]
	}
	return nil
}
