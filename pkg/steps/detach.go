package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// HashLabel is the label by which a Deployment's ReplicaSet selects its pods.
	HashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	// DetachedLabel takes its place while a pod is being replaced. Its value is the hash and the time,
	// so that any later run can put the pod back, with or without the journal.
	DetachedLabel = "kubectl-safety.github.io/detached"
)

// Detachment is what DetachedLabel records.
type Detachment struct {
	Hash  string
	Since state.Time
}

// DetachmentOf reports a pod that a repair has taken out of its ReplicaSet, and not put back.
func DetachmentOf(pod *state.Pod) (Detachment, bool) {
	hash, seconds, found := strings.Cut(pod.Labels().Get(DetachedLabel), ".")
	if !found {
		return Detachment{}, false
	}
	unix, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil {
		return Detachment{}, false
	}
	return Detachment{Hash: hash, Since: state.At(time.Unix(unix, 0))}, true
}

// Detach takes a pod out of its ReplicaSet, which then starts another while this one goes on serving.
// The Deployment becomes an owner, so that the pod does not outlive it.
func Detach(pod *state.Pod, deployment state.Ref) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Pods.Ref(pod), Item: "label " + HashLabel,
		Why:  "The ReplicaSet releases the pod and starts a replacement, while the pod keeps serving.",
		Risk: "The Deployment has one extra pod for a while. If the replacement fails, the label is restored.",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, err := stillThere(v, pod)
			if err != nil {
				return nil, err
			}
			if current == nil {
				return nil, fmt.Errorf("pod %s has been deleted, or is being deleted", pod.Key())
			}
			if _, detached := DetachmentOf(current); detached {
				return nil, nil
			}
			hash := current.Labels().Get(HashLabel)
			if hash == "" || current.Controller() == nil || current.Controller().UID != pod.Controller().UID {
				return nil, fmt.Errorf("pod %s no longer belongs to its ReplicaSet", pod.Key())
			}
			owner := state.OwnerRef{APIVersion: deployment.APIVersion, Kind: deployment.Kind, Name: deployment.Name, UID: state.UIDOf(deployment.UID)}
			record := fmt.Sprintf("%s.%d", hash, v.Now().Std().Unix())
			return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(hash), Patch: []check.PatchOp{
				{Op: "remove", Path: labelPath(HashLabel)},
				{Op: "add", Path: labelPath(DetachedLabel), Value: check.JSON(record)},
				{Op: "add", Path: "/metadata/ownerReferences/-", Value: check.JSON(owner)},
			}}, nil
		},
	}
}

func labelPath(key string) string { return check.Pointer("metadata", "labels", key) }

// stillThere reads a pod afresh. It returns nil if this incarnation is gone, or on its way out.
func stillThere(v *state.View, pod *state.Pod) (*state.Pod, error) {
	current, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
	switch {
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case presence == state.Absent, current.UID != pod.UID, current.Terminating():
		return nil, nil
	}
	return current, nil
}

// StillDetached reads a pod afresh, and returns it if it is out of its ReplicaSet. Otherwise it returns nil.
func StillDetached(v *state.View, pod *state.Pod) (*state.Pod, error) {
	current, err := stillThere(v, pod)
	if current == nil {
		return nil, err
	}
	if _, detached := DetachmentOf(current); !detached {
		return nil, nil
	}
	return current, nil
}

// FormerReplicaSet returns the ReplicaSet that would adopt a detached pod again, or nil if that is gone.
func FormerReplicaSet(v *state.View, pod *state.Pod) *state.Workload {
	detachment, _ := DetachmentOf(pod)
	sets, _ := state.ReplicaSets.Select(v, state.Scope{Namespace: pod.Namespace})
	for _, set := range sets {
		if set.Labels().Get(HashLabel) == detachment.Hash && !set.Terminating() && namedAfter(pod, set) {
			return set
		}
	}
	return nil
}

// namedAfter goes by the five random letters that end a generated name. What comes before may be cut short.
func namedAfter(pod *state.Pod, set *state.Workload) bool {
	const random = 5
	return strings.HasPrefix(set.Name+"-", pod.Name[:max(len(pod.Name)-random, 0)])
}

// ActivePods reads afresh the pods that a controller counts as its replicas.
func ActivePods(v *state.View, controller *state.Workload) []*state.Pod {
	pods, _ := state.Pods.Select(v, state.Scope{Namespace: controller.Namespace})
	return slices.DeleteFunc(pods, func(pod *state.Pod) bool {
		owner := pod.Controller()
		return owner == nil || owner.UID != controller.UID || pod.Terminating() || pod.Finished()
	})
}

func isPassiveDeployment(owner state.OwnerRef) bool {
	return owner.Kind == state.Deployments.Name && !owner.Controller
}

// DeploymentOfDetached returns the owner that Detach gave a pod. It is false if that has been removed.
func DeploymentOfDetached(pod *state.Pod) (state.Ref, bool) {
	i := slices.IndexFunc(pod.Owners(), isPassiveDeployment)
	if i < 0 {
		return state.Ref{}, false
	}
	return pod.Owners()[i].In(pod.Namespace), true
}
