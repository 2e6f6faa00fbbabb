package azure

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

func rights() []check.Right {
	return append(steps.EvictRights(), check.Right{Kind: configs.Kind, Verbs: []string{"delete"}})
}

// deleteConfig does what garbage collection should have done.
func deleteConfig(c *config) check.Step {
	return check.Step{
		Action: check.Delete, Target: configs.Ref(c), Why: "The Node that owned the NodeNetworkConfig no longer exists.",
		Risk:   "Azure releases the IPs of the NodeNetworkConfig, which cannot be undone.",
		Effect: check.Releases(check.Release{Address: true, Node: c.Name}),
		Prepare: func(v *state.View) (*check.Write, error) {
			current, presence := configs.Get(v, namespace, c.Name)
			node, nodePresence := state.Nodes.Get(v, "", c.Name)
			pods, whole := state.Pods.Select(v, state.OnNode(c.Name))
			switch {
			case presence == state.Unknown, nodePresence == state.Unknown, !whole:
				return nil, check.ErrUnknown
			case presence == state.Absent, current.UID != c.UID, current.Terminating():
				return nil, nil
			case current.owner() == nil || current.owner().UID != c.owner().UID || current.serves(node):
				return nil, fmt.Errorf("NodeNetworkConfig %s has a new owner", c.Name)
			}
			return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(current)}, unused(current, pods)
		},
		Done: func(v *state.View) error {
			if current, presence := configs.Get(v, namespace, c.Name); presence == state.Unknown || presence == state.Present && current.UID == c.UID {
				return fmt.Errorf("the old NodeNetworkConfig %s still exists, because its finalizer blocks the deletion", c.Name)
			}
			return nil
		},
	}
}

// successor returns the node's own config, once it has addresses.
func successor(v *state.View, node *state.Node) (*config, error) {
	current, _ := configs.Get(v, namespace, node.Name)
	if current == nil || !current.serves(node) || len(current.Status.Containers) == 0 {
		return nil, fmt.Errorf("node %s does not have its own NodeNetworkConfig with a network container", node.Name)
	}
	return current, nil
}

// distinct is enough for times in whole seconds, and from two clocks, to show that a new CNS came after the new config.
const distinct = 4 * time.Second

// restartAfterSuccessor waits first, because it is the new config's arrival that corrupts CNS.
func restartAfterSuccessor(p *check.Pass, node *state.Node) *check.Repair {
	repair := &check.Repair{NodeWide: true, Series: "azure", Steps: []check.Step{{
		Action: check.Wait, Target: configs.Named(namespace, node.Name), Why: "until Azure gives node " + node.Name + " its own NodeNetworkConfig",
		Done: func(v *state.View) error {
			current, err := successor(v, node)
			if err == nil && v.Now().Sub(current.Created) < distinct {
				return fmt.Errorf("the NodeNetworkConfig of node %s has only just been created", node.Name)
			}
			return err
		},
	}}}
	pods, _ := state.Pods.Select(p.View, state.OnNode(node.Name))
	if err := distinctAddresses(pods); err != nil {
		return check.Blocked(err.Error(), supportRemedy)
	}
	if cns := cnsAmong(pods); cns != nil {
		repair.Steps = append(repair.Steps, restartCNS(cns, node, false))
	}
	repair.Steps = append(repair.Steps, check.Step{
		Action: check.Wait, Target: state.Nodes.Ref(node), Why: "until no running CNS pod could have loaded the old NodeNetworkConfig",
		Done: func(v *state.View) error {
			pods, _ := state.Pods.Select(v, state.OnNode(node.Name))
			current, err := successor(v, node)
			if cns := cnsAmong(pods); err == nil && cns != nil && mayHaveLoadedOld(cns, current) {
				return check.Fatal("CNS pod %s, which the plan does not cover, is older than the new NodeNetworkConfig; run repair again to restart that pod", cns.Name)
			}
			return err
		},
	})
	return repair
}

// resumeRestart finishes a repair that was cut off after its delete.
func resumeRestart(p *check.Pass, f check.Finding) *check.Repair {
	node, _ := state.Nodes.Get(p.View, "", f.Subject)
	if node == nil || !slices.Contains(f.Objects, state.Nodes.Ref(node)) {
		return nil
	}
	pods, _ := state.Pods.Select(p.View, state.OnNode(node.Name))
	cns := cnsAmong(pods)
	if current, err := successor(p.View, node); cns == nil || err == nil && !mayHaveLoadedOld(cns, current) {
		return nil
	}
	repair := restartAfterSuccessor(p, node)
	repair.Title = "Finish an earlier repair: restart CNS on " + node.Name
	return repair
}

func mayHaveLoadedOld(cns *state.Pod, current *config) bool {
	return cnsStarted(cns) != 0 && cnsStarted(cns) <= current.Created && cns.Created <= current.Created
}

// restartCNS rebuilds the address table, which lives only in memory. Unless
// always is set, it spares a CNS that started after the current config was made.
func restartCNS(cns *state.Pod, node *state.Node, always bool) check.Step {
	step := steps.Evict(cns, "CNS keeps the old IPs in memory until it restarts.", func(v *state.View, pod *state.Pod) (bool, error) {
		pods, _ := state.Pods.Select(v, state.OnNode(node.Name))
		current, err := successor(v, node)
		if err == nil {
			err = distinctAddresses(pods)
		}
		if err == nil {
			err = sameMachine(current, node)
		}
		return err == nil && (always || mayHaveLoadedOld(pod, current)), err
	})
	step.Risk = "No new pod on the node gets an IP until CNS is running again. Running pods keep their IPs."
	step.Replacement.OfBrokenDaemon = true
	gone := step.Done
	step.Done = func(v *state.View) error {
		if err := gone(v); err != nil {
			return err
		}
		pods, _ := state.Pods.Select(v, state.OnNode(node.Name))
		if pod := cnsAmong(pods); pod == nil || !pod.Ready() {
			return fmt.Errorf("CNS on node %s is not Ready", node.Name)
		}
		return nil
	}
	return step
}

// distinctAddresses guards a restart: with one address twice in its state on disk, CNS does not come back.
func distinctAddresses(pods []*state.Pod) error {
	holders := map[netip.Addr]*state.Pod{}
	for _, use := range addressed(pods) {
		if other := holders[use.IP]; other != nil && other != use.Pod {
			return fmt.Errorf("pods %s and %s both have IP %s, so CNS might fail to start after a restart", other.Key(), use.Pod.Key(), use.IP)
		}
		holders[use.IP] = use.Pod
	}
	return nil
}

// sameMachine says which network container was made for another address than the node's.
func sameMachine(c *config, node *state.Node) error {
	var own []string
	for _, address := range node.Status.Addresses {
		if address.Type == "InternalIP" {
			own = append(own, address.Address)
		}
	}
	for _, nc := range c.Status.Containers {
		if nc.NodeIP != "" && len(own) > 0 && !slices.Contains(own, nc.NodeIP) {
			return fmt.Errorf("network container %s is for node IP %s, which node %s does not have", nc.ID, nc.NodeIP, node.Name)
		}
	}
	return nil
}
