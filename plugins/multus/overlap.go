package multus

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

var rangeOverlap = &check.Rule{
	ID: "multus.range-overlap", Severity: check.Critical, Title: "Two networks that allocate the same IPs on one link",
	Explanation: "Two NetworkAttachmentDefinitions attach pods to the same interface or bridge and the same VLAN. Their ranges overlap, and neither network knows which IPs the other has allocated. " +
		"Two pods can then get the same IP. The rule checks the ranges of the IPAM plugins Whereabouts, host-local and static. " +
		"The finding is only a suspected warning if the two manifests come from different directories, which may be for different clusters.",
	Silent: "The rule does not report networks on different interfaces, bridges or VLANs, or ranges that bounds or exclusions keep apart. It skips networks that share one Whereabouts pool, or one network_name with overlap checks turned on. " +
		"It also skips host-local networks of the same name, the manifests of different environments, and two NetworkAttachmentDefinitions that both exist only in the cluster.",
	Advice: "Give each network its own range. For Whereabouts, you can instead give both networks the same network_name and leave enable_overlapping_ranges on.",

	Origins: []check.Origin{check.FromManifest}, Inputs: check.Inputs{OnDemand: []*state.Kind{attach.Definitions.Kind}},
	Check: func(p *check.Pass) {
		proposed := proposedNetworks(p)
		if len(proposed) == 0 {
			return
		}
		live := liveNetworks(p)
		places := newEnvironments(p.Change.Proposed)
		for i, n := range proposed {
			// One finding for each definition is enough to fail the gate, and keeps many equal ones from making a finding for each pair.
			for _, other := range slices.Concat(live, proposed[:i]) {
				if c, found := clashOf(n, other); found && !places.differ(n.manifest, other.manifest) {
					p.Report(c.finding())
					break
				}
			}
		}
	},
}

// network is a definition that shows both its link and its IPs.
type network struct {
	*attach.Definition
	link     string
	supplies []attach.Supply
	// manifest is nil for one in the cluster.
	manifest *check.Manifest
}

func networkOf(d *attach.Definition, manifest *check.Manifest) (*network, bool) {
	n := &network{Definition: d, link: d.LinkName(), supplies: d.Supplies(), manifest: manifest}
	return n, n.link != "" && len(n.supplies) > 0
}

func proposedNetworks(p *check.Pass) []*network {
	var networks []*network
	for _, manifest := range p.Change.Proposed.All {
		if d, isDefinition := manifest.Record.(*attach.Definition); isDefinition {
			if n, ok := networkOf(d, manifest); ok {
				networks = append(networks, n)
			}
		}
	}
	return networks
}

// liveNetworks leaves out those that the manifests replace. One that they remove stays, because its pods keep their IPs.
func liveNetworks(p *check.Pass) []*network {
	if p.Offline() {
		return nil
	}
	var networks []*network
	for _, d := range attach.Definitions.All(p.View) {
		replaced := p.Change.Proposed.Find(attach.Definitions.Kind, d.Namespace, d.Name) != nil
		if n, ok := networkOf(d, nil); ok && !replaced {
			networks = append(networks, n)
		}
	}
	return networks
}

// clash is the lowest IP that two networks both hand out, with the range of each.
type clash struct {
	proposed, other *network
	ours, theirs    attach.Supply
	ip              netip.Addr
}

func clashOf(proposed, other *network) (clash, bool) {
	if proposed.link != other.link || proposed.Key() == other.Key() {
		return clash{}, false
	}
	for _, ours := range proposed.supplies {
		for _, theirs := range other.supplies {
			if ours.SharesRecords(theirs) {
				continue
			}
			for ip := range ours.Intersect(theirs.Span).All {
				return clash{proposed, other, ours, theirs, ip}, true
			}
		}
	}
	return clash{}, false
}

func (c clash) finding() check.Finding {
	names := []string{c.proposed.Key(), c.other.Key()}
	slices.Sort(names)
	f := check.Finding{
		Subject: strings.Join(names, ","), Origin: check.FromManifest, Location: c.proposed.Source(),
		Objects:  []state.Ref{attach.Definitions.Ref(c.proposed.Definition), attach.Definitions.Ref(c.other.Definition)},
		Summary:  fmt.Sprintf("Networks %s and %s both allocate %s on %s, so two pods can get the same IP.", names[0], names[1], c.ip, c.proposed.link),
		Evidence: []string{c.proposed.describe(c.ours), c.other.describe(c.theirs)},
		Details:  map[string]string{"ip": c.ip.String()},
	}
	if c.other.manifest != nil && folderOf(c.proposed.manifest) != folderOf(c.other.manifest) {
		f.Severity, f.Confidence = check.Warning, check.Suspected
		f.Evidence = append(f.Evidence, "The two manifests come from different directories. If the directories are for different clusters, check each directory separately.")
	}
	return f
}

func (n *network) describe(supply attach.Supply) string {
	where := "the cluster"
	if n.manifest != nil && n.Source() != nil {
		where = n.Source().String()
	}
	ipam := n.Spec.Config.IPAM
	from := ipam.Type
	if ipam.Network != "" {
		from += " with network_name " + ipam.Network
	}
	if ipam.CheckOverlap != nil && !*ipam.CheckOverlap {
		from += ", and does not check for overlaps"
	}
	return fmt.Sprintf("NetworkAttachmentDefinition %s, in %s, gets %s from %s.", n.Key(), where, supply.Text, from)
}
