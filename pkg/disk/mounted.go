package disk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Mounting is all the mounts of one disk on one node.
type Mounting struct {
	Node   *evidence.Node
	Mounts []Mount
}

// Paths returns the mount points, those of pods first, which is the order to unmount them in.
func (m *Mounting) Paths() []string {
	var ofPods, ofNode []string
	for _, mount := range m.Mounts {
		if mount.PodUID != "" {
			ofPods = append(ofPods, mount.Path)
		} else {
			ofNode = append(ofNode, mount.Path)
		}
	}
	return append(ofPods, ofNode...)
}

// Sentence is the mounting as evidence.
func (m *Mounting) Sentence() string {
	return fmt.Sprintf("At %s, node %s had the disk mounted at %s.", m.Node.Time, m.Node.Name, strings.Join(m.Paths(), " and "))
}

// Mountings returns where node evidence shows each disk mounted. The map is shared.
func Mountings(v *state.View) map[*Disk][]*Mounting { return mountings(v) }

var mountings = state.Derive(func(v *state.View) map[*Disk][]*Mounting {
	if len(evidence.All(v)) == 0 {
		return nil
	}
	found, find := map[*Disk][]*Mounting{}, diskFinder(All(v))
	for _, node := range evidence.All(v) {
		mounts, _ := Mounts.Of(v, node)
		onNode := map[*Disk]*Mounting{}
		for _, mount := range mounts {
			d := find(mount, node.Name)
			if d == nil {
				continue
			}
			if onNode[d] == nil {
				onNode[d] = &Mounting{Node: node}
				found[d] = append(found[d], onNode[d])
			}
			onNode[d].Mounts = append(onNode[d].Mounts, mount)
		}
	}
	return found
})

// diskFinder returns the function that finds the disk of a mount on a node, or nil if it could be none or several.
func diskFinder(index *Index) func(Mount, string) *Disk {
	byHash := map[string][]*Source{}
	for _, d := range index.Disks {
		for _, source := range d.Sources {
			if _, handle, ok := strings.Cut(source.AttachName, "^"); ok {
				key := source.Driver + "/" + hashOf(handle)
				byHash[key] = append(byHash[key], source)
			}
		}
	}
	return func(mount Mount, node string) *Disk {
		candidates := byHash[mount.Driver+"/"+mount.HandleHash]
		if named := index.Volume(mount.Volume); named != nil && (mount.HandleHash == "" || slices.Contains(candidates, named)) {
			return index.DiskOf(named)
		}
		var found *Disk
		for _, source := range candidates {
			switch d := index.DiskOf(source); {
			case source.Node != "" && source.Node != node:
			case found != nil && found != d:
				return nil
			default:
				found = d
			}
		}
		return found
	}
}

// Orphaned returns a disk's mountings that have outlived their pods.
func Orphaned(v *state.View, d *Disk) []*Mounting {
	return slices.DeleteFunc(slices.Clone(Mountings(v)[d]), func(m *Mounting) bool { return m.explained(v, d) || !state.Pods.Whole(v) })
}

func (m *Mounting) explained(v *state.View, d *Disk) bool {
	for _, use := range d.Uses() {
		pod := use.Pod
		ownMount := slices.ContainsFunc(m.Mounts, func(mount Mount) bool { return mount.PodUID == pod.RuntimeUID().String() })
		if pod.Spec.NodeName == m.Node.Name && (ownMount || !pod.Finished() || pod.Terminating()) {
			return true
		}
	}
	if _, known := evidence.Sandboxes.Of(v, m.Node); !known {
		return true
	}
	// A pod that still ran has been stopped in the ordinary way since, unless it is a ghost.
	return slices.ContainsFunc(m.Mounts, func(mount Mount) bool {
		_, ran := m.Node.Sandbox(v, mount.PodUID)
		isItsGhost := func(ghost node.Ghost) bool {
			return ghost.UID.String() == mount.PodUID && (ghost.Wanted || len(ghost.Containers) > 0)
		}
		return (ran || mount.Managed) && !slices.ContainsFunc(node.Ghosts(v), isItsGhost)
	})
}

// addOrphanedMounts counts a mount as a user only if a pod elsewhere had the disk at the same moment.
func addOrphanedMounts(v *state.View, found map[*Disk][]User) {
	for d := range Mountings(v) {
		for _, m := range Orphaned(v, d) {
			overlaps := slices.ContainsFunc(d.Uses(), func(use Use) bool {
				return use.Pod.Spec.NodeName != m.Node.Name && ranBefore(use.Pod, m.Node.Time)
			})
			if overlaps && !slices.ContainsFunc(found[d], func(ghost User) bool { return ghost.Node == m.Node.Name }) {
				found[d] = append(found[d], User{Use: Use{Source: d.Sources[0]}, Node: m.Node.Name, Ghost: true, LastKnown: m.Node.Old, Mounting: m})
			}
		}
	}
}

// ranBefore reports a live pod that had started by some time.
func ranBefore(pod *state.Pod, moment state.Time) bool {
	if !pod.Restarting() {
		return pod.Running() && pod.Started() < moment
	}
	for status := range pod.Statuses() {
		if last := status.Last.Terminated; last != nil && last.StartedAt < moment {
			return true
		}
	}
	return false
}
