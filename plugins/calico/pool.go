package calico

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

var allocator = &address.Allocator{
	Name: "Calico", KindIn: applies, Pools: func(v *state.View) []*address.Pool { return survey(v).pools },
	Superseded: superseded, Collects: collects, AskingFor: askingFor, Recreate: recreate, WriteBack: writeBack,
	SupplyOf: supplyOf, Supplies: supplies,
	NodeOf: func(a address.Allocation) string { return holderOf(a).node() },
}

// pool is an IPPool with its blocks. It is the address.Entries and the address.Records of its model.
type pool struct {
	*group
	model *address.Pool
	// defined is nil for a block that is in no pool.
	defined *ipPool
	listed  []*block
	byRange map[netip.Prefix]*block
	// slots are the allocations of the listed blocks.
	slots []slot
}

func newPool(g *group, object state.Ref, prefix netip.Prefix, defined *ipPool) *pool {
	p := &pool{group: g, defined: defined, byRange: map[netip.Prefix]*block{}}
	p.model = &address.Pool{
		Object: object, Range: prefix, RangeText: prefix.String(), Networks: []string{""}, Queued: true, OneIPPerKey: true, Entries: p, Records: p,
	}
	// Where nothing more is issued from it, no drain can find it full.
	p.model.PerNode = !p.servesPods()
	return p
}

func (p *pool) servesPods() bool {
	return p.defined != nil && !p.defined.Spec.Disabled && (len(p.defined.Spec.AllowedUses) == 0 || slices.Contains(p.defined.Spec.AllowedUses, "Workload"))
}

// podPools returns the IPPools that have given out blocks for pods.
func podPools(v *state.View) []cni.Pool {
	var found []cni.Pool
	for _, model := range survey(v).pools {
		if p, ok := model.Records.(*pool); ok && p.servesPods() && len(p.listed) > 0 {
			found = append(found, cni.Pool{Object: model.Object, Range: model.Range})
		}
	}
	return found
}

func (p *pool) add(b *block) { p.listed, p.byRange[b.prefix()] = append(p.listed, b), b }

// blockOf returns the listed block of an address, or nil.
func (p *pool) blockOf(ip netip.Addr) *block {
	for hostBits := range maxHostBits + 1 {
		if prefix, err := ip.Prefix(ip.BitLen() - hostBits); err == nil && p.byRange[prefix] != nil {
			return p.byRange[prefix]
		}
	}
	return nil
}

// blockName also names a block that has been claimed since the list.
func (p *pool) blockName(ip netip.Addr) string {
	if b := p.blockOf(ip); b != nil {
		return b.Name
	}
	prefix, _ := ip.Prefix(p.blockLength())
	return strings.NewReplacer(".", "-", ":", "-", "/", "-").Replace(prefix.String())
}

// blockLength is the prefix length of the blocks of an IPPool.
func (p *pool) blockLength() int {
	const defaultHostBits = 6
	return cmp.Or(p.defined.Spec.BlockSize, p.model.Range.Addr().BitLen()-defaultHostBits)
}

func (p *pool) Key(ip netip.Addr) string { return ip.String() }

func (p *pool) Holder(v *state.View, ip netip.Addr) (string, state.Presence) {
	current, presence := p.blocks.Get(v, "", p.blockName(ip))
	if presence != state.Present {
		return "", presence
	}
	if !current.prefix().Contains(ip) {
		return "", state.Unknown
	}
	if holder, taken := current.holderAt(current.ordinalOf(ip)); taken && !holder.cooling() {
		return holder.podKey(), state.Present
	}
	return "", state.Absent
}

// Origin goes by the annotation in which Calico's plugin notes what it has set up.
func (p *pool) Origin(v *state.View, use address.Use) address.Origin {
	if use.Pod.Annotations.Has(noIPAMKey) || use.Primary() && hostLocalNodes(v)[use.Pod.Spec.NodeName] {
		return address.Elsewhere
	}
	for text := range strings.SplitSeq(use.Pod.Annotations.Get(addressesKey), ",") {
		if ip, _ := address.Parse(text); ip == use.IP {
			return address.Issued
		}
	}
	return address.Possible
}

// Free starts with the queues of the pod's own node. Then come blocks yet to be claimed, and what it could borrow.
func (p *pool) Free(_ *state.View, pod *state.Pod) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		queues := func(own bool) bool {
			for _, b := range p.listed {
				for _, ordinal := range b.Spec.Unallocated {
					if (b.node() == pod.Spec.NodeName) == own && !yield(b.addressAt(ordinal)) {
						return false
					}
				}
			}
			return true
		}
		if !p.servesPods() || !queues(true) {
			return
		}
		for ip := p.model.Range.Addr(); p.model.Range.Contains(ip); ip = ip.Next() {
			if p.blockOf(ip) == nil && !yield(ip) {
				return
			}
		}
		queues(false)
	}
}

func (p *pool) Waiting(v *state.View) []*state.Pod {
	var waiting []*state.Pod
	for _, failure := range sandbox.Failures(v) {
		if sandbox.CalicoFull.MatchString(failure.Event.Message) && p.servesPods() && p.meantBy(failure.Event.Message) {
			waiting = append(waiting, failure.Pod)
		}
	}
	return waiting
}

var fullPools = regexp.MustCompile(`available in pools: \[([^\]]+)\]`)

// meantBy goes by the pools that a sandbox error names. Some wordings have only the address family.
func (p *pool) meantBy(message string) bool {
	if named := fullPools.FindStringSubmatch(message); named != nil {
		return slices.ContainsFunc(strings.Fields(named[1]), func(cidr string) bool {
			prefix, err := netip.ParsePrefix(cidr)
			return err == nil && prefix.Overlaps(p.model.Range)
		})
	}
	return strings.Contains(message, "IPv6") == p.model.Range.Addr().Is6()
}

// Describe adds all that `undo` needs to put an entry back.
func (p *pool) Describe(v *state.View, a address.Allocation, f *check.Finding) {
	e := entryOf(a)
	f.Objects = append(f.Objects, e.block)
	f.Fingerprint += fmt.Sprint("\x00", e.block.UID, "\x00", e.sequence)
	node := e.holder.node()
	f.Evidence = []string{fmt.Sprintf("Block %s has allocated %s to pod %s on node %s, with handle %s.", e.block.Name, a.IP, a.PodKey(), node, e.holder.handleID())}
	f.Details["block"], f.Details["handle"], f.Details["node"] = e.block.Name, e.holder.handle(), node
	f.Details["podref"], f.Details["timestamp"], f.Details["sequence"] = a.PodKey(), e.holder.timestamp(), strconv.FormatUint(e.sequence, 10)
	var blocks []string
	for _, held := range addressesOf(v, e.holder.handleID()) {
		blocks = append(blocks, held.cidr)
	}
	f.Details["handleBlocks"] = strings.Join(blocks, " ")
}

func (p *pool) Release(v *state.View, a address.Allocation) []check.Step {
	return entryOf(a).release(v)
}

// entry is one allocation, as its block had it.
type entry struct {
	*group
	block  state.Ref
	cidr   string
	ip     netip.Addr
	holder attribute
	// sequence tells this allocation from a later one of the same address. It is 0 before Calico 3.22.
	sequence uint64
}

func entryOf(a address.Allocation) entry {
	p, _ := a.Pool.Records.(*pool)
	return entryIn(p.group, p.blockOf(a.IP), a.IP)
}

// holderOf is the part of entryOf that is quick enough to ask of every allocation.
func holderOf(a address.Allocation) attribute {
	p, _ := a.Pool.Records.(*pool)
	b := p.blockOf(a.IP)
	holder, _ := b.holderAt(b.ordinalOf(a.IP))
	return holder
}

func entryIn(g *group, b *block, ip netip.Addr) entry {
	ordinal := b.ordinalOf(ip)
	holder, _ := b.holderAt(ordinal)
	sequence, _ := b.Spec.Sequences.at(ordinal)
	return entry{group: g, block: g.blocks.Ref(b), cidr: b.Spec.CIDR, ip: ip, holder: holder, sequence: sequence}
}

// collects reports a leak that kube-controllers frees after its grace period. It frees those of a deleted Node at once, so there it has failed.
func collects(v *state.View, a address.Allocation) bool {
	return collectorWorks(v) && state.Nodes.Find(v, "", holderOf(a).node()) != nil
}

var collectorWorks = state.Derive(func(v *state.View) bool {
	config, _ := survey(v).group.controllers.Get(v, "", theOnlyOne)
	if config != nil && !config.collectsLeaks() {
		return false
	}
	return state.Pods.Any(v, func(pod *state.Pod) bool {
		return pod.Labels().Get("k8s-app") == "calico-kube-controllers" && pod.Ready()
	})
})
