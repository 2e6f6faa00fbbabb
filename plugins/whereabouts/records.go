package whereabouts

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const group, version = "whereabouts.cni.cncf.io", "v1alpha1"

var (
	pools = state.Define[ipPool](state.Kind{
		Group: group, Version: version, Name: "IPPool", Resource: "ippools", Namespaced: true, ServesAllNamespaces: true, Claim: true, Signs: signs,
	})
	reservations = state.Define[reservation](state.Kind{
		Group: group, Version: version, Name: "OverlappingRangeIPReservation", Resource: "overlappingrangeipreservations",
		Namespaced: true, ServesAllNamespaces: true, Claim: true, Signs: signs,
	})
	slicePools = state.Define[slicePool](state.Kind{
		Group: group, Version: version, Name: "NodeSlicePool", Resource: "nodeslicepools", Namespaced: true, ServesAllNamespaces: true, Signs: signs,
	})
)

// Whereabouts is only a program on each node, and needs no pod. So it may serve any
// secondary network, and the pod network too unless a known CNI plugin does.
var signs = &state.Signs{
	Words:       append(attach.MultusWords(), "whereabouts"),
	MayBeHidden: func(v *state.View) bool { return len(cni.Systems(v)) == 0 },
}

type ipPool struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Range       string      `json:"range"`
		Allocations allocations `json:"allocations"`
	} `json:"spec"`
}

// reservation keeps an address from overlapping pools. The address is only in its name.
type reservation struct {
	state.Meta `json:"metadata"`
	Spec       reservationSpec `json:"spec"`
}

type reservationSpec struct {
	PodRef      string `json:"podref"`
	IfName      string `json:"ifname,omitempty"`
	ContainerID string `json:"containerid,omitempty"`
}

type slicePool struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Range     string `json:"range"`
		SliceSize string `json:"sliceSize"`
	} `json:"spec"`
	Status struct {
		Allocations []struct {
			NodeName string `json:"nodeName"`
		} `json:"allocations,omitempty"`
	} `json:"status,omitzero"`
}
