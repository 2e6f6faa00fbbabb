package cilium

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const configName = "cilium-config"

// config is cilium-config, or nil if there is none.
type config struct{ *state.ConfigMap }

// mayBeMigrating is false once Cilium writes every node's CNI configuration. The nodes' labels outlive that.
func (c config) mayBeMigrating() bool {
	return c.ConfigMap == nil || c.Data.Get("custom-cni-conf") == "true"
}

// chained leaves out portmap, which only follows Cilium's own plugin.
func (c config) chained() bool {
	return c.ConfigMap != nil && !slices.Contains([]string{"", "none", "portmap"}, c.Data.Get("cni-chaining-mode"))
}

func configBeside(v *state.View, agent *state.Pod) (config, state.Presence) {
	found, presence := state.ConfigMaps.Get(v, agent.Namespace, configName)
	return config{found}, presence
}

// readConfig also says why the rule does not apply, if it does not.
func readConfig(p *check.Pass) (c config, enforcing bool) {
	pod := agent.AnyPod(p.View)
	switch {
	case len(endpoints.All(p.View)) == 0:
		p.NotApplicable("the cluster has no CiliumEndpoints")
		return c, false
	case pod == nil:
		const why = "unmanaged pods were not checked: no Cilium agent pod was recognised"
		p.Unchecked(why)
		return c, false
	}
	c, presence := configBeside(p.View, pod)
	switch {
	case presence != state.Present:
		return c, presence == state.Absent
	case c.Data.Get("disable-endpoint-crd") == "true":
		p.NotApplicable("CiliumEndpoints are turned off")
	case c.mayBeMigrating() && c.Data.Get("enable-policy") == "never":
		p.NotApplicable("the cluster is migrating to Cilium")
	default:
		return c, true
	}
	return c, false
}

// ipam is the mode in which nodes get their IPs, or "" if that is not known.
func (c config) ipam() string {
	if c.ConfigMap == nil {
		return ""
	}
	return c.Data.Get("ipam")
}
