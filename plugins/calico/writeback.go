package calico

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// defaultNetwork is the name of the CNI network in all of Calico's manifests.
const defaultNetwork = "k8s-pod-network"

// lostEntry is the entry that a live pod should have.
type lostEntry struct {
	entry
	loss address.Loss
	// stale is the entry that it replaces, or nil.
	stale *entry
}

// writeBack raises the handle first, as Calico's ADD does. The finding lasts until the block is written, so the next run finishes one that was killed.
func writeBack(v *state.View, loss address.Loss) *check.Repair {
	p, _ := loss.Pool.Records.(*pool)
	b, pod := p.blockOf(loss.IP), loss.Pod
	// Only Calico can claim a block for a node, and a VM's entry has a form of its own.
	if b == nil || holder.Of(v, pod) != state.Pods.Ref(pod) {
		return nil
	}
	wanted := newAttribute(handleFor(v, p, loss), map[string]string{
		"namespace": pod.Namespace, "node": pod.Spec.NodeName, "pod": pod.Name, "timestamp": v.Now().Std().UTC().String(),
	})
	lost := lostEntry{loss: loss, entry: entry{group: p.group, block: p.blocks.Ref(b), cidr: b.Spec.CIDR, ip: loss.IP, holder: wanted}}
	if loss.Stale != nil {
		lost.stale = new(entryOf(*loss.Stale))
	}
	if _, err := p.writable(v, lost.block); err != nil && !errors.Is(err, check.ErrUnknown) {
		return nil
	}
	if now, _ := b.holderAt(b.ordinalOf(loss.IP)); now.cooling() || len(now.unknownToAPod()) > 0 {
		return nil
	}

	steps := lost.raiseHandle(v, blocksOf(v, pod))
	for i := range steps {
		steps[i].Prepare = lost.whileLost(steps[i].Prepare)
	}
	steps = append(steps, check.Step{
		Action: check.Patch, Target: lost.block, Item: loss.IP.String(), Why: "The IPs must be recorded for the pods that have them. The pods keep running.",
		Prepare: lost.writeEntry, Done: lost.entryWritten,
	})
	if lost.stale != nil {
		steps = append(steps, lost.stale.forgetHandle(v)...)
	}
	name := loss.Pool.Object.Key()
	return &check.Repair{Title: "Restore the lost allocations of pool " + name, Group: "lost/" + name, Steps: steps}
}

// handleFor returns a handle that the pod's DEL releases. That tries NETWORK.SANDBOX, and then NAMESPACE.POD, which needs no sandbox id.
func handleFor(v *state.View, p *pool, loss address.Loss) string {
	sandbox := loss.Sandbox(v)
	if sandbox == "" {
		return loss.Pod.Namespace + "." + loss.Pod.Name
	}
	return networkOn(p, loss.Pod.Spec.NodeName) + "." + sandbox
}

// networkOn returns the CNI network's name, which is in a file on the node, from the handles of other pods.
func networkOn(p *pool, node string) string {
	var elsewhere string
	for _, b := range p.listed {
		for _, other := range b.holders {
			network, named := other.network()
			if !named {
				continue
			}
			if other.node() == node {
				return network
			}
			elsewhere = network
		}
	}
	return cmp.Or(elsewhere, defaultNetwork)
}

// blocksOf returns the CIDRs of the blocks that a pod's IPs are in.
func blocksOf(v *state.View, pod *state.Pod) []string {
	var cidrs []string
	for _, b := range survey(v).blocks {
		if slices.ContainsFunc(address.Of(pod), func(use address.Use) bool { return use.Primary() && b.prefix().Contains(use.IP) }) {
			cidrs = append(cidrs, b.Spec.CIDR)
		}
	}
	return cidrs
}

// stillLost says, from fresh reads, why the IP may no longer be recorded for the pod. Else it returns the block.
func (l lostEntry) stillLost(v *state.View) (*block, error) {
	b, err := l.writable(v, l.block)
	if err := cmp.Or(l.loss.StillInUse(v), err); err != nil {
		return nil, err
	}
	now, taken := b.holderAt(b.ordinalOf(l.ip))
	switch {
	case !taken, now.podKey() == l.holder.podKey():
		return b, nil
	case l.stale == nil, !l.stale.isIn(b):
		return nil, givenAway(l.ip, now)
	}
	if _, presence := state.Pods.Get(v, now.Namespace, now.Pod); presence != state.Absent {
		return nil, fmt.Errorf("pod %s may be using %s", now.podKey(), l.ip)
	}
	return b, nil
}

// whileLost keeps a handle from being raised for an entry that will be refused.
func (l lostEntry) whileLost(prepare func(*state.View) (*check.Write, error)) func(*state.View) (*check.Write, error) {
	return func(v *state.View) (*check.Write, error) {
		write, err := prepare(v)
		if _, refusal := l.stillLost(v); refusal != nil {
			return nil, refusal
		}
		return write, err
	}
}

func (l lostEntry) writeEntry(v *state.View) (*check.Write, error) {
	b, err := l.stillLost(v)
	if err != nil {
		return nil, err
	}
	if now, _ := b.holderAt(b.ordinalOf(l.ip)); now.podKey() == l.holder.podKey() {
		return nil, nil
	}
	// A new number makes Calico refuse a release that was decided on before this write.
	if b.Spec.Sequence != nil {
		l.sequence = *b.Spec.Sequence
	}
	return l.writeTo(b), nil
}

func (l lostEntry) entryWritten(v *state.View) error {
	if pod, _ := l.loss.Pool.Records.Holder(v, l.ip); pod != l.holder.podKey() {
		return fmt.Errorf("block %s has not allocated %s to pod %s", l.block.Name, l.ip, l.holder.podKey())
	}
	return nil
}
