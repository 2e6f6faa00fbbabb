package forecast

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// placeAll puts the replacements into the next state, one after another, so that each meets the earlier ones.
func (s *simulation) placeAll() {
	queue := make([]*Replacement, len(s.Replacements))
	for i := range s.Replacements {
		queue[i] = &s.Replacements[i]
		queue[i].Nodes = s.nodesFor(queue[i])
	}
	// Those with the fewest nodes go first, so that no pod takes another's only node when it has a choice.
	slices.SortStableFunc(queue, func(a, b *Replacement) int { return cmp.Compare(len(a.Nodes), len(b.Nodes)) })
	placed := map[string]*neighbourhood{}
	for _, r := range queue {
		r.Pod = r.newPod()
		earlier := cmp.Or(placed[r.Of.Namespace], &neighbourhood{})
		placed[r.Of.Namespace] = earlier
		free := s.clearOf(earlier, r.Pod, r.Nodes)
		if len(free) == 0 && len(r.Nodes) > 0 {
			r.Nodes = s.withoutANode(r, "its anti-affinity conflicts with other replacement pods, which use every remaining node")
			free = r.Nodes
		}
		if len(free) > 0 {
			start(r.Pod, preferring(r.Of.Spec.NodeName, free), s.Now())
			earlier.add(r.Pod)
		}
		s.State.Put(state.Pods.Kind, r.Pod)
	}
}

// preferring returns the wanted node if it is among some nodes, and else the first.
func preferring(wanted string, nodes []string) string {
	if hasNode(nodes, wanted) {
		return wanted
	}
	return nodes[0]
}

// hasNode searches nodes that are sorted, as every list is.
func hasNode(nodes []string, name string) bool {
	_, found := slices.BinarySearch(nodes, name)
	return found
}

// MayRunOn reports whether a node is among the replacement's Nodes.
func (r *Replacement) MayRunOn(node string) bool { return hasNode(r.Nodes, node) }

func (r *Replacement) mayStay() bool { return r.MayRunOn(r.Of.Spec.NodeName) }

func (r *Replacement) mayMove() bool {
	return slices.ContainsFunc(r.Nodes, func(node string) bool { return node != r.Of.Spec.NodeName })
}

// newPod returns the replacement as its controller creates it.
// It has the old pod's spec while the template stands, because that has what admission added.
func (r *Replacement) newPod() *state.Pod {
	old := r.Of
	uid := state.UIDOf(uuid.NewSHA1(uuid.Nil, []byte(old.UID.String())).String())
	inherited := &state.Common{Labels: old.Labels(), Owners: state.ItemsOf(old.Owners()...)}
	pod := &state.Pod{
		Meta: state.Meta{Namespace: old.Namespace, Name: old.Name, UID: uid, Common: inherited},
		Spec: old.Spec, Status: (&state.ReportedStatus{Phase: string(corev1.PodPending)}).Pack(),
	}
	if !old.ControlledBy("StatefulSet") {
		pod.Name += "-replacement"
	}
	pod.Spec.NodeName = ""
	if r.Owner != nil && r.Owner.Template() != nil {
		template := r.Owner.Template()
		if r.Changed {
			pod.Unshare().Labels = mergeTags(template.Labels(), old.Labels())
			pod.Spec = template.Spec
			pod.Spec.Unshare()
			pod.Spec.Volumes = append(keep(old.Spec.Volumes, r.hasOwnClaim), template.Spec.Volumes...)
		}
		pod.Annotations = template.Annotations
		pod.Spec.NodeName = template.Spec.NodeName
	}
	if old.ControlledBy("DaemonSet") {
		pod.Spec.NodeName = old.Spec.NodeName
	}
	return pod
}

// hasOwnClaim reports a volume of the old pod that its StatefulSet makes from a claim template.
func (r *Replacement) hasOwnClaim(volume state.PodVolume) bool {
	return r.Owner != nil && volume.Claim != nil && fromClaimTemplate(r.Owner, r.Of, volume.Claim.Name)
}

// start makes a pod one that runs on a node. Its IP is not known.
func start(pod *state.Pod, node string, now state.Time) {
	pod.Created = now
	pod.Spec.NodeName = node
	status := state.ReportedStatus{Phase: string(corev1.PodRunning)}
	status.Conditions = []state.Condition{{Type: string(corev1.PodReady), Status: string(corev1.ConditionTrue), Since: now}}
	for _, container := range pod.Spec.Containers {
		running := state.ContainerState{Running: &state.Run{StartedAt: now}}
		status.Containers = append(status.Containers, state.ContainerStatus{Name: container.Name, Ready: true, State: running})
	}
	pod.Status = status.Pack()
}

func (s *simulation) cannotStart(r *Replacement, item, why string) {
	summary := fmt.Sprintf("the replacement of pod %s could not start: %s", r.Of.Key(), why)
	if r.migrated {
		summary = fmt.Sprintf("pod %s could not migrate, so the drain would not finish: %s", r.Of.Key(), why)
	}
	s.foresee(api.CannotStart, r.Of, item, summary)
}

// nodesFor returns where a replacement may run beside the pods that stay, and foresees that it cannot.
func (s *simulation) nodesFor(r *Replacement) []string {
	pod := r.newPod()
	if !s.findsItsClaims(r, pod) {
		return nil
	}
	nodes, objection := s.candidates(r)
	switch {
	case len(nodes) == 0 && state.Nodes.Whole(s.View):
		return s.withoutANode(r, objection)
	case s.outlastsItsReplacement(r.Of):
		if !s.startsBesideTheOldPod(r, nodes) {
			return nil
		}
	case hasUnjudgedAffinity(pod) && !hasNode(nodes, r.Of.Spec.NodeName):
		s.foresee(api.UnknownConsequence, r.Of, "affinity",
			fmt.Sprintf("the replacement of pod %s must move to another node, and its pod affinity or anti-affinity may rule out every node", r.Of.Key()))
	}
	return nodes
}

// findsItsClaims is false if the new pod names a PVC that is deleted with the old pod, and that nothing re-creates.
func (s *simulation) findsItsClaims(r *Replacement, pod *state.Pod) bool {
	for _, volume := range pod.Spec.Volumes {
		if volume.Claim == nil || r.hasOwnClaim(volume) {
			continue
		}
		item := api.VolumeItem(volume.Name)
		switch claim := s.deleted[state.Key(pod.Namespace, volume.Claim.Name)]; {
		case claim == nil:
		case claim.Terminating():
			s.cannotStart(r, item, fmt.Sprintf("its PVC %s would be deleted", claim.Name))
			return false
		default:
			s.foresee(api.UnknownConsequence, r.Of, item,
				fmt.Sprintf("the replacement of pod %s starts only if it is scheduled before its PVC %s is deleted", r.Of.Key(), claim.Name))
		}
	}
	return true
}

// startsBesideTheOldPod is false if the replacement would wait for something that the old pod keeps until it is gone.
func (s *simulation) startsBesideTheOldPod(r *Replacement, nodes []string) bool {
	if r.Of.ControlledBy("StatefulSet") {
		s.cannotStart(r, "", "it needs the name that the old pod still has")
		return false
	}
	for _, use := range s.usesOf(r.Of) {
		item := api.VolumeItem(use.Volume.Name)
		switch {
		case use.Volume.Ephemeral != nil:
		case isForOnePod(use.Claim):
			s.cannotStart(r, item, fmt.Sprintf("its PVC %s is ReadWriteOncePod, and the old pod still uses it", use.Claim.Name))
			return false
		case use.Mounted() && use.Source.Restraint(s.View) == disk.ByAttach && !slices.Equal(nodes, []string{r.Of.Spec.NodeName}):
			// The scheduler does not know where a volume is attached. On the old pod's node, the replacement does start.
			s.cannotStart(r, item, fmt.Sprintf("its volume %s stays attached to %s, and the replacement may be scheduled to another node", use.Volume.Name, r.Of.Spec.NodeName))
		}
	}
	return true
}

// candidates returns the nodes that would take a replacement, and why its own node would not.
func (s *simulation) candidates(r *Replacement) (nodes []string, objection string) {
	home := r.Of.Spec.NodeName
	if r.Of.ControlledBy("DaemonSet") {
		return []string{home}, ""
	}
	pod := r.newPod()
	needs := s.needsOf(pod)
	nodes = s.clearOf(neighbourhoodOf(s.View, pod.Namespace), pod, s.nodesMeeting(needs))
	if r.migrated && len(nodes) > 0 {
		return s.migrationTargets(r.Of, nodes)
	}
	node := state.Nodes.Find(s.View, "", home)
	if len(nodes) > 0 || node == nil {
		return nodes, "no node can run the pod"
	}
	upstream := upstreamNode(node)
	why := cmp.Or(s.outOfUse(upstream), needs.filter()(upstream), "conflicts with the pod's anti-affinity")
	return nil, fmt.Sprintf("node %s %s, and no other node can run the pod", home, why)
}

func (s *simulation) needsOf(pod *state.Pod) requirements {
	needs := requirementsOf(&pod.Spec)
	needs.Volumes = s.volumeAffinities(pod)
	return needs
}

// volumeAffinities leaves out a PVC that is deleted, because a new PVC gets a PV wherever the pod is scheduled.
func (s *simulation) volumeAffinities(pod *state.Pod) []volumeAffinity {
	var affinities []volumeAffinity
	for _, source := range pod.Spec.Volumes {
		if source.Claim == nil || s.deleted[state.Key(pod.Namespace, source.Claim.Name)] != nil {
			continue
		}
		claim, _ := state.Claims.Get(s.next, pod.Namespace, source.Claim.Name)
		if claim == nil || claim.Spec.VolumeName == "" {
			continue
		}
		volume, _ := state.Volumes.Get(s.next, "", claim.Spec.VolumeName)
		if volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			local := volume.Spec.InTree().Local != nil || volume.Spec.InTree().HostPath != nil
			affinities = append(affinities, volumeAffinity{name: volume.Name, local: local, Nodes: volume.Spec.NodeAffinity.Required})
		}
	}
	return affinities
}

func (s *simulation) nodesMeeting(needs requirements) []string {
	key := string(check.JSON(needs))
	nodes, known := s.eligible[key]
	if known {
		return nodes
	}
	objection := needs.filter()
	for _, node := range upstreamNodes(s.View) {
		if s.outOfUse(node) == "" && objection(node) == "" {
			nodes = append(nodes, node.Name)
		}
	}
	s.eligible[key] = nodes
	return nodes
}

// outOfUse says why no new pod could stay on a node, whatever the pod tolerates, or returns "".
func (s *simulation) outOfUse(node *corev1.Node) string {
	switch {
	case s.fenced(node.Name):
		return "is fenced"
	case slices.Contains(s.change.Drain, node.Name):
		return "is drained"
	case node.Status.Conditions[0].Status == corev1.ConditionUnknown:
		return "is unreachable"
	}
	return ""
}
