package volume

import (
	"cmp"
	"path"
	"slices"
	"strings"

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
	return "folder " + f.subPath + " of PVC " + f.claim.Key()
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
	member := old.Spec.Ordinals.First()
	var mounts []dataMount
	for _, container := range old.Template().Spec.Containers {
		successor := successorOf(&container, old, next)
		for _, mount := range container.Mounts {
			at := path.Join("/", mount.Path)
			was := folderAt(old, &container, member, at)
			if successor == nil || mount.Path == "" || was.claim.Name == "" || isReadOnly(old, mount) {
				continue
			}
			finds := folderAt(next, successor, member, at)
			// It may mount only the folders below that it needs.
			keepsAPart := slices.ContainsFunc(successor.Mounts, func(narrower state.Mount) bool {
				below := path.Join("/", narrower.Path)
				return isWithin(below, at) && folderAt(next, successor, member, below) == folderAt(old, &container, member, below) &&
					folderAt(old, &container, member, below).claim == was.claim
			})
			if keepsAPart {
				finds = was
			}
			mounts = append(mounts, dataMount{container: container.Name, path: at, was: was, finds: finds})
		}
	}
	// A helper may give up a mount that the application keeps.
	return slices.DeleteFunc(slices.Clone(mounts), func(mount dataMount) bool {
		return mount.finds == folder{} && slices.ContainsFunc(mounts, func(other dataMount) bool {
			return other.was == mount.was && other.finds == other.was && other.container == old.Template().Spec.Containers[0].Name
		})
	})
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
			if sharesAPath && repository(a.Image) == repository(b.Image) {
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
