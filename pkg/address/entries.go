package address

import "net/netip"

// Entries is the list of what a pool has given out. EntryList is the easy way to have one.
// A plugin with an entry for every pod reads them from its records instead, so that they are in memory only once.
type Entries interface {
	Len() int
	// HolderAt is asked of every entry by every rule, so it should not allocate.
	// The pod is empty if the holder is no pod, or cannot be determined.
	HolderAt(index int) (ip netip.Addr, namespace, pod string)
	// KeyAt is what the record files the entry under.
	KeyAt(index int) string
	// SandboxAt tells one incarnation's entry from the next. It is empty if the record does not have it.
	SandboxAt(index int) string
}

// Entry is one address of an EntryList. Entries explains the fields.
type Entry struct {
	IP             netip.Addr
	Namespace, Pod string
	Key, Sandbox   string
}

// EntryList is Entries in a slice.
type EntryList []Entry

// Len counts the entries.
func (l EntryList) Len() int { return len(l) }

// HolderAt returns an entry's IP and pod.
func (l EntryList) HolderAt(index int) (ip netip.Addr, namespace, pod string) {
	return l[index].IP, l[index].Namespace, l[index].Pod
}

// KeyAt returns an entry's key.
func (l EntryList) KeyAt(index int) string { return l[index].Key }

// SandboxAt returns an entry's sandbox.
func (l EntryList) SandboxAt(index int) string { return l[index].Sandbox }
