package hostlocal

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const replaceInstead = "If you have no Linux shell on the node, drain the node and replace its machine. The new machine starts with no IPs allocated."

// adviceFor is nil where the rule's own advice can be followed.
func adviceFor(v *state.View, node string) []check.Advice {
	on := platform.Of(v, node)
	if !on.NoLinuxShell {
		return nil
	}
	return append(on.Introduction(), check.Say(replaceInstead))
}

// edit plans one change to an address's file. Prepare gets the store as it is under host-local's lock.
func (s nodeStore) edit(title string, ip netip.Addr, step check.Step, prepare func(*state.View, nodeStore) (*check.Write, error)) *check.Repair {
	if !s.node.Local {
		repair := check.Blocked("host-local keeps its allocations in files on node "+s.node.Name+", which cannot be changed through the Kubernetes API", "run this on that node, as root")
		repair.Block.Command = check.Shell("kubectl-safety", "repair", "--local")
		return repair
	}
	step.Target, step.Locks = evidence.File(s.file(ip)), []state.Ref{evidence.File(path.Join(s.Dir, "lock"))}
	step.Prepare = func(v *state.View) (*check.Write, error) {
		now, ok := findStore(v, s.node.Name, s.Dir)
		if !ok {
			return nil, fmt.Errorf("directory %s could not be read again", s.Dir)
		}
		return prepare(v, now)
	}
	title += " of " + s.node.Name + "/" + s.Name
	return &check.Repair{Title: title, Group: title, NodeWide: true, Steps: []check.Step{step}}
}

func findStore(v *state.View, name, dir string) (nodeStore, bool) {
	if node := evidence.Of(v, name); node != nil && node.Local && !node.Old {
		for _, s := range storesOf(v, node) {
			if s.Dir == dir {
				return s, true
			}
		}
	}
	return nodeStore{}, false
}

func (s nodeStore) release(leak entry) *check.Repair {
	step := check.Step{Action: check.Delete, Why: "The IP is allocated to a pod sandbox that no longer exists."}
	return s.edit("Release the leaked IPs", leak.IP, step, func(v *state.View, now nodeStore) (*check.Write, error) {
		switch current := now.entry(leak.IP); {
		case current == nil:
			return nil, nil
		case current.Version != leak.Version:
			return nil, fmt.Errorf("IP %s has been allocated again", leak.IP)
		case current.OnInterface || !now.leaked(v, current):
			return nil, fmt.Errorf("IP %s is in use", leak.IP)
		}
		return &check.Write{Version: state.VersionOf(leak.Version), Replaces: content(leak.Sandbox, leak.Interface)}, nil
	})
}

// content is a file as host-local writes it.
func content(sandboxID, interfaceName string) json.RawMessage {
	if interfaceName == "" {
		return check.JSON(sandboxID)
	}
	return check.JSON(sandboxID + "\r\n" + interfaceName)
}

func (s nodeStore) record(holder evidence.Sandbox, ip netip.Addr) *check.Repair {
	step := check.Step{Action: check.Create, Why: "Pod " + holder.Key() + " has this IP."}
	return s.edit("Record the in-use IPs", ip, step, func(_ *state.View, now nodeStore) (*check.Write, error) {
		if current := now.entry(ip); current != nil {
			return nil, occupied(current, holder.ID)
		}
		if !now.Primary {
			return nil, fmt.Errorf("the CNI configuration has changed, and host-local no longer records pod IPs in %s", now.Dir)
		}
		if !slices.ContainsFunc(now.sandboxes, func(other evidence.Sandbox) bool { return other.ID == holder.ID && other.Ready }) {
			return nil, fmt.Errorf("pod %s has stopped", holder.Key())
		}
		return &check.Write{Object: content(holder.ID, "eth0")}, nil
	})
}

// occupied is nil if the file already is what we would write.
func occupied(current *entry, sandboxID string) error {
	if current.Sandbox == sandboxID && !current.Foreign {
		return nil
	}
	return fmt.Errorf("IP %s has been allocated to another pod sandbox", current.IP)
}

func undoRelease(p *check.Pass, f check.Finding) *check.Repair {
	ip, err := netip.ParseAddr(f.Details["ip"])
	sandboxID, interfaceName := f.Details["sandbox"], f.Details["interface"]
	if err != nil || len(f.Nodes) != 1 || !record.MatchString(strings.TrimSpace(sandboxID+"\r\n"+interfaceName)) {
		return check.Blocked("the journal does not record what was freed", "leave the allocation as it is")
	}
	s, ok := findStore(p.View, f.Nodes[0], f.Details["dir"])
	if !ok {
		return check.Blocked("host-local keeps its allocations in files on node "+f.Nodes[0]+", and this command is not running on that node", "run undo on that node, as root")
	}
	if current := s.entry(ip); current != nil {
		if err := occupied(current, sandboxID); err != nil {
			return check.Blocked(err.Error(), "leave the allocation as it is")
		}
		return nil
	}
	step := check.Step{Action: check.Create, Why: "The journal records that a repair freed this IP."}
	return s.edit("Restore the IP allocations", ip, step, func(_ *state.View, now nodeStore) (*check.Write, error) {
		if current := now.entry(ip); current != nil {
			return nil, occupied(current, sandboxID)
		}
		return &check.Write{Object: content(sandboxID, interfaceName)}, nil
	})
}
