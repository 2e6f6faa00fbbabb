// Package disk knows which volumes are one disk, who uses it and from where, and
// what keeps it to one node. Rules, guards, `inspect` and the forecast all ask here.
package disk

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Driver is what a plugin knows of some CSI drivers. Every entry that matches a
// driver's name applies; for one field, the first that sets it counts.
type Driver struct {
	Name *regexp.Regexp

	// Class is certain, so it outranks a volume's fsType: provisioners stamp a
	// default one even on file shares. Likely rests on a word in the name, and yields to that evidence.
	Class, Likely Class
	// SharesManyNodeVolumes is for a driver that serves its many-node volumes through a file server.
	SharesManyNodeVolumes bool
	// SharedIf are the volumeAttributes that are "true" on a volume which is served through a file server, whatever its access modes.
	SharedIf []string
	// Fences means that a detach cuts the node off from the disk, whatever still runs there.
	Fences bool

	// Attributes are the volumeAttributes that name a disk. Two volumes with one
	// handle are different disks if they disagree on one. An attribute that no
	// matching entry names is dropped on arrival, because it may be a credential.
	Attributes []string
	// Identify is for a disk that has other names than its handle. It may decline.
	Identify func(handle string, attributes state.Tags) (Identity, bool)
}

// Identity says which volumes are one disk.
type Identity struct {
	// Aliases name the disk. Two volumes that share one are the same disk,
	Aliases []string
	// unless both have a qualifier, such as a zone, and disagree on it.
	Qualifiers state.Tags
}

var drivers = state.NewSlot[Driver]()

// Provide adds what a plugin knows of drivers.
func Provide(known ...Driver) state.Provision {
	return func(schema *state.Schema) {
		drivers.Provide(known...)(schema)
		for _, driver := range known {
			if keys := slices.Concat(driver.Attributes, driver.SharedIf); len(keys) > 0 {
				schema.DriverAttributes = append(schema.DriverAttributes, state.DriverAttributes{Drivers: driver.Name, Keys: keys})
			}
		}
	}
}

// traitsByDriver spares matching every entry against every volume.
var traitsByDriver = state.Derive(func(*state.View) map[string]*traits { return map[string]*traits{} })

// traits joins the entries that match one driver.
type traits struct {
	Driver
	identifiers []func(string, state.Tags) (Identity, bool)
}

func traitsOf(v *state.View, name string) *traits {
	known := traitsByDriver(v)
	if known[name] != nil {
		return known[name]
	}
	t := &traits{}
	for _, entry := range drivers.All(v) {
		if !entry.Name.MatchString(name) {
			continue
		}
		t.Class, t.Likely = cmp.Or(t.Class, entry.Class), cmp.Or(t.Likely, entry.Likely)
		t.SharesManyNodeVolumes = t.SharesManyNodeVolumes || entry.SharesManyNodeVolumes
		t.SharedIf = append(t.SharedIf, entry.SharedIf...)
		t.Fences = t.Fences || entry.Fences
		t.Attributes = append(t.Attributes, entry.Attributes...)
		if entry.Identify != nil {
			t.identifiers = append(t.identifiers, entry.Identify)
		}
	}
	known[name] = t
	return t
}

// shares reports a volume that the driver serves through a file server.
func (t *traits) shares(s *Source, attributes state.Tags) bool {
	isMarked := slices.ContainsFunc(t.SharedIf, func(key string) bool { return attributes.Get(key) == "true" })
	return isMarked || t.SharesManyNodeVolumes && s.ManyWriters()
}

func (t *traits) identify(handle string, attributes state.Tags) (Identity, bool) {
	for _, identify := range t.identifiers {
		if identity, ok := identify(handle, attributes); ok {
			return identity, true
		}
	}
	return Identity{}, false
}

// contradicts reports a qualifier on which two identities disagree.
func (id Identity) contradicts(other Identity) bool {
	return slices.ContainsFunc(id.Qualifiers.All(), func(mine state.Tag) bool {
		theirs, set := other.Qualifiers.Lookup(mine.Key)
		return set && theirs != mine.Value
	})
}
