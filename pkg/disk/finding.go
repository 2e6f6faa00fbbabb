package disk

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Finding names a disk and its volumes.
func (d *Disk) Finding() check.Finding {
	f := check.Finding{Subject: d.Name(), Details: map[string]string{"disk": d.Name()}}
	for _, pv := range d.Volumes() {
		f.Objects = append(f.Objects, state.Volumes.Ref(pv))
	}
	return f
}

// SharedFinding describes a disk and two or more users.
func (d *Disk) SharedFinding(users []User) check.Finding {
	f := d.Finding()
	f.Nodes = Nodes(users)
	var starts []state.Time
	claims := map[*state.Claim]bool{nil: true}
	for _, user := range users {
		f.Holders, f.Evidence = append(f.Holders, user.Holder()), append(f.Evidence, user.evidence())
		if user.Pod == nil {
			starts = append(starts, 0)
			continue
		}
		f.Objects, starts = append(f.Objects, state.Pods.Ref(user.Pod)), append(starts, user.Pod.Started())
		if !claims[user.Claim] {
			claims[user.Claim] = true
			f.Objects = append(f.Objects, state.Claims.Ref(user.Claim))
		}
	}
	if slices.Sort(starts); starts[1] != 0 {
		f.Details["since"] = starts[1].String()
		f.Evidence = append(f.Evidence, fmt.Sprintf("The disk has been shared since %s at the latest.", starts[1]))
	}
	return f
}

// Holder describes the user in a finding.
func (u User) Holder() check.Holder {
	if u.Mounting != nil {
		return check.Holder{Node: u.Node, State: "mounted, without a pod"}
	}
	if u.Pod == nil {
		return check.Holder{Node: u.Node, State: "mounted, last known"}
	}
	described := check.Holder{Pod: u.Pod.Key(), UID: u.Pod.UID.String(), Node: u.Node, State: "reading"}
	if u.Writes() {
		described.State = "writing"
	}
	if u.Ghost {
		described.State += ", ghost"
	}
	if u.LastKnown {
		described.State += ", last known"
	}
	return described
}

func (u User) evidence() string {
	if u.Mounting != nil {
		return fmt.Sprintf("No pod on %s uses the disk.", u.Node)
	}
	if u.Pod == nil {
		return fmt.Sprintf("Node %s listed the disk in volumesInUse when it became unreachable. "+
			"The pod that used the disk has since been deleted, which stopped nothing on that node.", u.Node)
	}
	through := "an inline volume"
	if u.Claim != nil {
		through = fmt.Sprintf("PVC %s (PV %s)", u.Claim.Name, u.Claim.Spec.VolumeName)
	}
	sentence := fmt.Sprintf("Pod %s (UID %s) on %s uses the disk through %s", u.Pod.Key(), u.Pod.UID, u.Node, through)
	switch {
	case u.Ghost:
		return sentence + ". This pod is not in the API."
	case u.LastKnown:
		return sentence + ". The pod's node is not Ready or could not be read, so Running is only the last reported status."
	case u.Pod.Restarting():
		return sentence + ", and keeps it mounted while its containers restart."
	}
	return fmt.Sprintf("%s, and has run since %s.", sentence, u.Pod.Started())
}
