package disk

import (
	"iter"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// User has a disk mounted now.
type User struct {
	// Use has only its Source where nothing but the node's volumesInUse or its mounts show the user.
	Use
	Node string
	// Ghost is a user that the API has no pod for.
	Ghost bool
	// LastKnown means that its node cannot say whether it still runs.
	LastKnown bool
	// Mounting is set where node evidence shows a mount without a pod.
	Mounting *Mounting
}

// Writes takes a mount of which nothing more is known for a writer's.
func (u User) Writes() bool {
	if u.Mounting != nil {
		return slices.ContainsFunc(u.Mounting.Mounts, func(mount Mount) bool { return !mount.ReadOnly })
	}
	if u.Pod == nil {
		return !u.Source.ReadOnly
	}
	return u.Use.Writes()
}

// UserInputs is what Shared and Users may read.
func UserInputs() check.Inputs {
	return Inputs().With(Mounts.Inputs()).With(node.Inputs())
}

// Shared yields what two or more holders are using. Many PVs may name one export
// or path, and each makes its own promise, so those are yielded source by source.
func Shared(v *state.View) iter.Seq2[*Disk, []User] {
	return func(yield func(*Disk, []User) bool) {
		for _, d := range slices.Concat(All(v).Disks, behindClaims(v)) {
			if len(d.Uses())+len(unlistedUsers(v)[d]) < 2 {
				continue
			}
			for part, users := range d.parts(v, Users(v, d)) {
				if Holders(v, users) > 1 && !yield(part, users) {
					return
				}
			}
		}
	}
}

func (d *Disk) parts(v *state.View, users []User) iter.Seq2[*Disk, []User] {
	return func(yield func(*Disk, []User) bool) {
		if len(users) < 2 {
			return
		}
		if class := d.Class(v); class == Block || class == Unknown {
			yield(d, users)
			return
		}
		bySource := map[*Source][]User{}
		for _, user := range users {
			bySource[user.Source] = append(bySource[user.Source], user)
		}
		for _, source := range d.Sources {
			if !yield(&Disk{Sources: []*Source{source}}, bySource[source]) {
				return
			}
		}
	}
}

// Holders counts the users that are not one and the same, as the pods of a migrating VM are.
func Holders(v *state.View, users []User) int {
	holders := map[state.Ref]bool{}
	for _, user := range users {
		if user.Pod == nil {
			holders[state.Nodes.Named("", user.Node)] = true
		} else {
			holders[holder.Of(v, user.Pod)] = true
		}
	}
	return len(holders)
}

// Users returns one user for each pod. A kubelet's word outranks the API's.
func Users(v *state.View, d *Disk) []User {
	users := slices.Clone(unlistedUsers(v)[d])
	position := map[*state.Pod]int{}
	for _, use := range d.Uses() {
		mounts, lastKnown := node.HoldsResources(v, use.Pod)
		user := User{Use: use, Node: use.Pod.Spec.NodeName, LastKnown: lastKnown}
		switch i, repeated := position[use.Pod]; {
		case !mounts || !use.Mounted():
		case !repeated:
			position[use.Pod] = len(users)
			users = append(users, user)
		case use.Writes():
			users[i] = user
		}
	}
	return users
}

// unlistedUsers are those for which the API has no pod.
var unlistedUsers = state.Derive(func(v *state.View) map[*Disk][]User {
	found := map[*Disk][]User{}
	if len(All(v).Disks) > 0 {
		addGhosts(v, found)
		addOrphanedMounts(v, found)
		addSilentNodes(v, found)
	}
	return found
})

func addGhosts(v *state.View, found map[*Disk][]User) {
	index := All(v)
	for _, ghost := range node.Ghosts(v) {
		restarts := ghost.Wanted && ghost.Restarting() && !ghost.Terminating()
		if len(ghost.Containers) == 0 && !ghost.Blind && !restarts {
			continue
		}
		pod := *ghost.Pod
		if !ghost.Wanted && ghost.Successor != nil {
			pod.Spec = ghost.Successor.Spec // Its kubelet has forgotten its own.
		}
		for _, use := range index.UsesOf(v, &pod) {
			if d := index.DiskOf(use.Source); d != nil && use.Mounted() {
				lastKnown := ghost.Blind || ghost.Evidence != nil && ghost.Evidence.Old
				found[d] = append(found[d], User{Use: use, Node: ghost.Node, Ghost: true, LastKnown: lastKnown})
			}
		}
	}
}

// addSilentNodes finds the mounts that outlive a force delete. Six minutes after
// that, Kubernetes detaches the disk by force, which stops no writer unless the driver fences.
func addSilentNodes(v *state.View, found map[*Disk][]User) {
	for _, record := range state.Nodes.All(v) {
		if node.Reports(record) || !node.Abandoned(record) {
			continue
		}
		for _, name := range record.Status.VolumesInUse {
			d := Named(v, name)
			if d == nil || slices.ContainsFunc(found[d], func(ghost User) bool { return ghost.Node == record.Name }) {
				continue
			}
			source := d.Sources[0]
			if !d.ExplainedOn(v, record) && !source.Fences && (d.Exclusive() || d.Class(v) == Block) {
				found[d] = append(found[d], User{Use: Use{Source: source}, Node: record.Name, Ghost: true, LastKnown: true})
			}
		}
	}
}

// Nodes returns where users are, sorted.
func Nodes(users []User) []string {
	var nodes []string
	for _, user := range users {
		nodes = append(nodes, user.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Writing returns the users that can write.
func Writing(users []User) []User {
	return slices.DeleteFunc(slices.Clone(users), func(user User) bool { return !user.Writes() })
}

// Certain returns the users whose node has said that they run.
func Certain(users []User) []User {
	return slices.DeleteFunc(slices.Clone(users), func(user User) bool { return user.LastKnown })
}
