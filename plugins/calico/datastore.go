package calico

import (
	"errors"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Calico's migration to its v3 CRDs locks both API groups, copies the records, and unlocks only the new group.
// The old one stays, locked and frozen, until the DatastoreMigration is deleted.
// The source is kube-controllers/pkg/controllers/migration in projectcalico/calico.

// datastore says where Calico keeps its records now.
type datastore struct {
	// group is nil while a read is pending, and where there is doubt.
	group *group
	// doubt says why it is not known which group is in use.
	doubt string
	// unread is the kind that would have settled the doubt, or nil.
	unread *state.Kind
	// migrating means that a migration has locked the datastore or is about to, and that Calico has not moved yet.
	migrating bool
}

// copyOfRecords is what one API group shows.
type copyOfRecords struct {
	blocks    state.Read
	hasBlocks bool
	lock      lockState
}

type lockState int

const (
	lockUnknown lockState = iota
	// lockMissing is a group without a ClusterInformation.
	lockMissing
	lockClosed
	lockOpen
)

func readCopy(v *state.View, g *group) copyOfRecords {
	found := copyOfRecords{hasBlocks: hasBlocks(v, g)}
	found.blocks, _ = v.Ask(state.Need{Verb: state.List, Kind: g.blocks.Kind})
	switch cluster, presence := g.cluster.Get(v, "", theOnlyOne); {
	case presence == state.Absent:
		found.lock = lockMissing
	case cluster.locked():
		found.lock = lockClosed
	case presence == state.Present:
		found.lock = lockOpen
	}
	return found
}

func hasBlocks(v *state.View, g *group) bool {
	return g.blocks.Any(v.Quietly(), func(*block) bool { return true })
}

// isStored tells CRDs from Calico's aggregated API server, which mirrors the old group's lock and serves no blocks.
func (c copyOfRecords) isStored() bool { return c.hasBlocks || c.blocks.Outcome == state.Complete }

// locate leaves no gaps, because most of its reads matter only in a migration. Its callers report the doubt.
var locate = state.Derive(func(v *state.View) datastore {
	quiet := v.Quietly()
	read, ok := quiet.Ask(state.Need{Verb: state.List, Kind: oldGroup.blocks.Kind})
	if !ok {
		return datastore{}
	}
	if read.Outcome == state.NotServed && !oldGroup.cluster.Served(quiet) {
		return datastore{group: newGroup}
	}
	old, current := readCopy(quiet, oldGroup), readCopy(quiet, newGroup)
	found := choose(old, current, migrations.Find(quiet, "", migrationName), migrations.Whole(quiet))
	switch {
	case quiet.Waiting():
		return datastore{}
	case found.group == newGroup && old.hasBlocks && current.blocks.Outcome == state.NotServed:
		return datastore{doubt: "Calico has moved to the API group projectcalico.org, but only the outdated IPAMBlocks of crd.projectcalico.org were found"}
	}
	return found
})

// choose goes by the migration, which may be nil, and without it by what its steps leave in the two groups.
func choose(old, current copyOfRecords, m *migration, migrationsKnown bool) datastore {
	switch {
	case m.hasSwitched(), old.lock == lockClosed && current.lock == lockOpen:
		return datastore{group: newGroup}
	case m != nil:
		return datastore{group: oldGroup, migrating: old.lock != lockOpen || m.Status.Phase == phaseMigrating}
	case old.lock == lockClosed && current.lock == lockClosed && current.isStored():
		return datastore{migrating: true, doubt: "both of Calico's API groups are locked, and no DatastoreMigration shows which one is in use"}
	case current.hasBlocks:
		return chooseAmongBlocks(old, current)
	case old.blocks.Outcome == state.NotServed && old.lock == lockUnknown:
		return datastore{group: newGroup}
	case old.lock == lockClosed && !current.blocks.Covers("") && !migrationsKnown:
		return datastore{unread: newGroup.blocks.Kind, doubt: "Calico's API group crd.projectcalico.org is locked, as it is after a migration to projectcalico.org"}
	}
	return datastore{group: oldGroup}
}

// chooseAmongBlocks is for a cluster whose new group has blocks.
func chooseAmongBlocks(old, current copyOfRecords) datastore {
	undecided := datastore{doubt: "both of Calico's API groups have IPAMBlocks, and nothing shows which one is in use"}
	switch {
	case !old.hasBlocks:
		return datastore{group: newGroup}
	case old.lock == lockUnknown:
		undecided.unread = oldGroup.cluster.Kind
	case current.lock == lockUnknown:
		undecided.unread = newGroup.cluster.Kind
	case old.lock == lockOpen && current.lock != lockOpen:
		return datastore{group: oldGroup} // A migration was aborted, and has left some of its copies.
	case old.lock == lockClosed, old.lock == lockMissing && current.lock != lockMissing:
		return datastore{group: newGroup} // The old CRDs are deleted one by one.
	}
	return undecided
}

// reportDoubt makes the rule incomplete.
func (d datastore) reportDoubt(v *state.View) {
	v.Gap("%s", d.doubt)
	if d.unread != nil {
		state.Of[state.Object]{Kind: d.unread}.Whole(v)
	}
}

var (
	errLocked    = errors.New("the Calico datastore is locked")
	errMigrating = errors.New("the Calico datastore is being migrated")
)

// inService says, from fresh reads, why Calico would neither see a write to this group nor give a new pod an IP from it.
func (g *group) inService(v *state.View) error {
	live := locate(v)
	if live.group != g && live.group != nil {
		return fmt.Errorf("the Calico datastore has moved to the API group %s", live.group.blocks.Group)
	}
	switch cluster, presence := g.cluster.Get(v, "", theOnlyOne); {
	case live.migrating:
		return errMigrating
	case live.doubt != "":
		return errors.New(live.doubt)
	case live.group == nil, presence == state.Unknown:
		return fmt.Errorf("the Calico settings %w", check.ErrUnknown)
	case cluster.locked():
		return errLocked
	}
	return nil
}
