package metal3

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var hosts = state.Define[host](state.Kind{
	Group: "metal3.io", Version: "v1alpha1", Name: "BareMetalHost", Resource: "baremetalhosts", Namespaced: true, ServesAllNamespaces: true,
})

type host struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Online          bool `json:"online,omitempty"`
		DisablePowerOff bool `json:"disablePowerOff,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		PoweredOn    *bool  `json:"poweredOn,omitempty"`
		ErrorType    string `json:"errorType,omitempty"`
		Provisioning struct {
			State string `json:"state,omitempty"`
		} `json:"provisioning,omitzero"`
		Hardware struct {
			Hostname string `json:"hostname,omitempty"`
		} `json:"hardware,omitzero"`
	} `json:"status,omitzero"`
}

// With either annotation the operator no longer asks the machine.
const (
	pausedAnnotation   = "baremetalhost.metal3.io/paused"
	detachedAnnotation = "baremetalhost.metal3.io/detached"
)

// whyNotCurrent says why status.poweredOn cannot be trusted, or returns "". False is also its value where nothing was measured.
func (h *host) whyNotCurrent() string {
	switch {
	case h.Annotations.Has(pausedAnnotation):
		return "the host is paused"
	case h.Annotations.Has(detachedAnnotation):
		return "the host is detached"
	case h.Status.ErrorType != "":
		return "the host has an error (" + h.Status.ErrorType + ")"
	case h.Spec.DisablePowerOff:
		return "the host has disablePowerOff set"
	case h.Status.PoweredOn == nil, h.Status.Provisioning.State == "unmanaged", h.Status.Provisioning.State == "registering":
		return "Metal3 has not contacted the host's management controller"
	}
	return ""
}

// hostOf returns the host that a Node names, or nil.
func hostOf(v *state.View, record *state.Node) *host {
	scheme, path, _ := strings.Cut(record.Spec.ProviderID, "://")
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
	uid := record.Labels().Get("metal3.io/uuid")
	switch {
	case scheme == "metal3" && len(parts) == 1: // metal3://UID
		uid = parts[0]
	case scheme == "baremetalhost" && len(parts) == 3: // OpenShift's baremetalhost:///NAMESPACE/HOST/UID
		uid = parts[2]
	case scheme == "baremetalhost" && len(parts) == 2, scheme == "metal3" && len(parts) == 3: // These start with NAMESPACE/HOST.
		return hosts.Find(v, parts[0], parts[1])
	}
	if uid == "" {
		return nil
	}
	return only(hosts.Where(v, func(h *host) bool { return h.UID.String() == uid }))
}

func hostNamed(v *state.View, name string) *host {
	return only(hosts.Where(v, func(h *host) bool { return h.Name == name || h.Status.Hardware.Hostname == name }))
}

func only(matches []*host) *host {
	if len(matches) != 1 {
		return nil
	}
	return matches[0]
}
