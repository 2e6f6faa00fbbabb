package volume

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// folder is what a container finds at a path. The zero value is anything but a PVC.
type folder struct {
	claim   state.Ref
	subPath string
}

func (f folder) String() string {
	switch {
	case f.claim.Name == "":
		return "no PVC"
	case f.subPath == "/":
		return "PVC " + f.claim.Key()
	}
	return "directory " + f.subPath + " of PVC " + f.claim.Key()
}

// dataMount is a path at which a container writes to a PVC, and what its successor finds there.
type dataMount struct {
	container, path string
	was, finds      folder
}

// dataMounts compares two versions of a workload. Of a StatefulSet it takes the first member.
func dataMounts(old, next *state.Workload) []dataMount {
	if old.Template() == nil {
		return nil
	}
	oldMember, nextMember := old.Spec.Ordinals.First(), next.Spec.Ordinals.First()
	// Members that stay keep their PVCs, whichever is the first.
	if max(oldMember, nextMember) < min(endOfMembers(old), endOfMembers(next)) || next.Spec.Ordinals.Start == nil {
		nextMember = oldMember
	}
	var mounts []dataMount
	for _, container := range old.Template().Spec.Containers {
		successor := successorOf(&container, old, next)
		if successor == nil {
			continue
		}
		compareAt := func(at string) dataMount {
			at = path.Join("/", at)
			return dataMount{container: container.Name, path: at, was: folderAt(old, &container, oldMember, at), finds: folderAt(next, successor, nextMember, at)}
		}
		for _, mount := range container.Mounts {
			compared := compareAt(mount.Path)
			if mount.Path == "" || compared.was.claim.Name == "" || isReadOnly(old, mount) {
				continue
			}
			below := slices.DeleteFunc(slices.Clone(successor.Mounts), func(added state.Mount) bool {
				return !isWithin(path.Join("/", added.Path), compared.path) || mountsAt(&container, added.Path)
			})
			// It may mount only the folders that it needs, in place of the whole.
			isNarrowed := !mountsAt(successor, mount.Path) && slices.ContainsFunc(below, func(part state.Mount) bool {
				return compareAt(part.Path).finds == compareAt(part.Path).was
			})
			if isNarrowed {
				compared.finds = compared.was
			}
			mounts = append(mounts, compared)
			for _, added := range below {
				if isEmptyDir(next, added) && !scratchFolder.MatchString(added.Name+" "+strings.TrimPrefix(added.Path, compared.path)) && compareAt(added.Path).was.claim == compared.was.claim {
					mounts = append(mounts, compareAt(added.Path))
				}
			}
		}
	}
	return mounts
}

// scratchFolder matches the names of the volumes and folders that people cover with an emptyDir on purpose.
var scratchFolder = regexp.MustCompile(`(?i)cache|te?mp|logs?\b|/run\b|shm|scratch|transcode|sock|sessions?\b|thumb`)

func endOfMembers(workload *state.Workload) int {
	return workload.Spec.Ordinals.First() + max(1, int(ptr.Deref(workload.Spec.Replicas, 1)))
}

func mountsAt(container *state.Container, at string) bool {
	return slices.ContainsFunc(container.Mounts, func(mount state.Mount) bool { return path.Join("/", mount.Path) == path.Join("/", at) })
}

func isEmptyDir(workload *state.Workload, mount state.Mount) bool {
	return slices.ContainsFunc(workload.Template().Spec.Volumes, func(volume state.PodVolume) bool { return volume.Name == mount.Name && volume.EmptyDir != nil })
}

// successorOf returns the container of the same name, or else a new one, at best with the same image. It is nil if the container is removed.
func successorOf(container *state.Container, old, next *state.Workload) *state.Container {
	spec := &next.Template().Spec
	if namesake := spec.Container(container.Name); namesake != nil {
		return namesake
	}
	for i, candidate := range spec.Containers {
		isOnlyOne := len(spec.Containers) == 1 && len(old.Template().Spec.Containers) == 1
		if old.Template().Spec.Container(candidate.Name) == nil && (isOnlyOne || repository(candidate.Image) == repository(container.Image)) {
			return &spec.Containers[i]
		}
	}
	return nil
}

// repository is an image's last name, which outlasts a new tag or registry.
func repository(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// isSameApplication reports two workloads that run one image with a volume at one path.
func isSameApplication(old, next *state.Workload) bool {
	if old.Template() == nil {
		return false
	}
	for _, a := range old.Template().Spec.Containers {
		for _, b := range next.Template().Spec.Containers {
			sharesAPath := slices.ContainsFunc(a.Mounts, func(mount state.Mount) bool {
				return slices.ContainsFunc(b.Mounts, func(other state.Mount) bool { return mount.Path == other.Path })
			})
			// Another publisher's image has a like name, as postgresql for postgres.
			first, second := repository(a.Image), repository(b.Image)
			if sharesAPath && (first == second || min(first, second) != "" && strings.HasPrefix(max(first, second), min(first, second))) {
				return true
			}
		}
	}
	return false
}

// folderAt goes by the innermost mount that holds a path.
func folderAt(workload *state.Workload, container *state.Container, member int, at string) folder {
	var found folder
	innermost := ""
	for _, mount := range container.Mounts {
		root := path.Join("/", mount.Path)
		if !isWithin(at, root) || len(root) <= len(innermost) {
			continue
		}
		innermost, found = root, folder{}
		if name := claimBehind(workload, mount.Name, member); name != "" {
			subPath := path.Join("/", cmp.Or(mount.SubPath, mount.SubPathExpr), strings.TrimPrefix(at, root))
			found = folder{claim: state.Claims.Named(workload.Namespace, name), subPath: subPath}
		}
	}
	return found
}

func isWithin(inner, outer string) bool {
	return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}

// claimBehind returns the PVC of a pod's volume, or "". A claim template wins over a volume of its name.
func claimBehind(workload *state.Workload, volume string, member int) string {
	if slices.ContainsFunc(workload.Spec.ClaimTemplates, func(template state.ClaimTemplate) bool { return template.Meta.Name == volume }) {
		return workload.ClaimOf(volume, member)
	}
	if source := claimSource(&workload.Template().Spec, volume); source != nil {
		return source.Name
	}
	return ""
}

func claimSource(spec *state.PodSpec, volume string) *state.ClaimSource {
	for _, candidate := range spec.Volumes {
		if candidate.Name == volume {
			return candidate.Claim
		}
	}
	return nil
}

func isReadOnly(workload *state.Workload, mount state.Mount) bool {
	source := claimSource(&workload.Template().Spec, mount.Name)
	return mount.ReadOnly || source != nil && source.ReadOnly
}
