package forecast

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// reissueAddresses foresees a replacement that is given the address of a live pod.
func (f *future) reissueAddresses() {
	var newcomers []address.Newcomer
	for _, r := range f.Replacements {
		if len(r.Nodes) > 0 && len(address.Of(r.Of)) > 0 {
			// A node that is off gives nothing back.
			newcomers = append(newcomers, address.Newcomer{Like: r.Of, AfterRelease: !r.Overlaps && !f.fenced(r.Of.Spec.NodeName)})
		}
	}
	if len(newcomers) == 0 {
		return
	}
	for _, clash := range address.Reissued(f.View, newcomers) {
		if holder := clash.Use.Pod; f.gone[holder.UID] == nil {
			f.foresee(api.AddressReissued, clash.Like, fmt.Sprintf("the replacement of pod %s would be given %s, which pod %s is using", clash.Like.Key(), clash.Use.IP, holder.Key()),
				state.Pods.Ref(holder), clash.Pool.Object)
		}
	}
}
