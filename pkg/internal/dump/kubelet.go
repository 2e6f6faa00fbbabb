package dump

import (
	"errors"
	"regexp"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var (
	kubeletFile = regexp.MustCompile(`(?i)(?:^|/)kubelet/([^/]+)\.(runningpods|pods)` + fileType)
	// advisedKubeletFile is the name that saveKubelets gives a node's running pods.
	advisedKubeletFile = regexp.MustCompile(`(?:^|/)safety-all-kubelet-([^/]+)` + fileType)
)

// saveKubelets saves the pods again afterwards. Compared with an earlier list, each new pod would pass for a ghost.
var saveKubelets = `kubectl get nodes -o name | cut -d/ -f2 | while read -r node; do ` +
	`kubectl get --raw "/api/v1/nodes/$node/proxy/runningpods/" > "safety-all-kubelet-$node.json"; done; ` +
	fillCommand(state.Pods.Kind, false)

func (f *loadedFile) kubeletReply(file input.File, node string, desired bool) error {
	need := state.Need{Verb: state.RunningPods, Name: node}
	if desired {
		need.Verb = state.DesiredPods
	}
	var pods []*state.Pod
	f.count()
	err := file.Read(input.Visitor{
		Object: func(object input.Object) error {
			if object.Kind != state.Pods.Name {
				return errors.New("this is not a kubelet's PodList; save it with `kubectl get --raw`")
			}
			pod := &state.Pod{}
			pods = append(pods, pod)
			return f.decode(object, pod)
		},
		List: func(input.List) { f.kubelets[need] = pods },
	})
	if failedCommand := f.at.advised && errors.Is(err, input.ErrEmpty); failedCommand || err != nil && !f.named {
		delete(f.kubelets, need)
		f.unreadKubelets[need] = err.Error()
		return nil
	}
	return err
}

func (s *objects) kubelet(need state.Need) state.Read {
	pods, ok := s.kubelets[need]
	switch {
	case s.options.NoKubelets:
		return source.KubeletsOff
	case ok:
		return state.Read{Outcome: state.Complete, Pods: pods}
	case s.unreadKubelets[need] != "":
		return state.Read{Outcome: state.Failed, Reason: s.unreadKubelets[need]}
	case len(s.kubelets)+len(s.unreadKubelets) == 0:
		return s.goneWithout(lacking(state.NotAsked, saveKubelets, "the dump has no kubelet responses"))
	}
	if _, desired := s.kubelets[state.Need{Verb: state.DesiredPods, Name: need.Name}]; desired {
		return state.Read{Outcome: state.Unsupported, Reason: "the dump has only the kubelet's /pods response"}
	}
	return state.Read{Outcome: state.Failed, Reason: "the kubelet's response is not in the dump"}
}

// goneWithout takes --assume-complete for the user's choice to do without what no list of objects can hold.
func (s *objects) goneWithout(read state.Read) state.Read {
	if s.options.AssumeComplete {
		return state.Read{Outcome: state.NotAsked, Reason: read.Reason}
	}
	return read
}
