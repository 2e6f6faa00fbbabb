package whereabouts

import (
	"net/netip"
	"strings"
)

// entry is one allocation, understood. It is made from the pool's record whenever it is needed.
type entry struct {
	allocation
	pool    *pool
	key     string
	ip      netip.Addr
	pod     podName
	problem error
}

// entry is for an allocation that need not be in the pool.
func (p *pool) entry(key string, a allocation) entry {
	e := entry{allocation: a, pool: p, key: key}
	e.ip, e.pod, e.problem = p.understand(key, a.PodRef)
	return e
}

// understand returns the IP also if only the podref is malformed.
func (p *pool) understand(key, podRef string) (netip.Addr, podName, error) {
	if p.problem != nil {
		return netip.Addr{}, podName{}, p.problem
	}
	ip, err := addressAt(p.prefix, key)
	if err != nil {
		return netip.Addr{}, podName{}, err
	}
	pod, err := parsePodRef(podRef)
	return ip, pod, err
}

// findUnreadable validates each entry once, because that is too slow for every rule to do.
func (p *pool) findUnreadable() {
	p.unreadable = map[int]error{}
	for index, packed := range p.Spec.Allocations {
		if _, _, err := p.understand(packed.Key, packed.PodRef); err != nil {
			p.unreadable[index] = err
		}
	}
}

func (p *pool) entryAt(index int) entry {
	packed := &p.Spec.Allocations[index]
	ip, namespace, name := p.HolderAt(index)
	return entry{allocation: packed.unpack(), pool: p, key: packed.Key, ip: ip, pod: podName{namespace, name}, problem: p.unreadable[index]}
}

// The methods below make a pool the address.Entries of its model.

func (p *pool) Len() int { return len(p.Spec.Allocations) }

func (p *pool) HolderAt(index int) (ip netip.Addr, namespace, pod string) {
	packed := &p.Spec.Allocations[index]
	if p.problem == nil {
		ip, _ = addressAt(p.prefix, packed.Key) // The error is in p.unreadable.
	}
	if p.unreadable[index] == nil {
		namespace, pod, _ = strings.Cut(packed.PodRef, "/")
	}
	return ip, namespace, pod
}

func (p *pool) KeyAt(index int) string { return p.Spec.Allocations[index].Key }

func (p *pool) SandboxAt(index int) string { return p.Spec.Allocations[index].unpack().ID }
