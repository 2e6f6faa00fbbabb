package calico

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

func rightsInBothGroups(of func(*group) []check.Right) []check.Right {
	return slices.Concat(of(oldGroup), of(newGroup))
}

// entryRights are for writing an entry and its handle.
func entryRights(blockVerbs ...string) []check.Right {
	return rightsInBothGroups(func(g *group) []check.Right {
		return []check.Right{{Kind: g.blocks.Kind, Verbs: blockVerbs}, {Kind: g.handles.Kind, Verbs: []string{"create", "patch", "delete"}}}
	})
}

// writable reads a block afresh, and says why nothing may be written to it.
func (g *group) writable(v *state.View, planned state.Ref) (*block, error) {
	b, presence := g.blocks.Get(v, "", planned.Name)
	config, configPresence := g.config.Get(v, "", theOnlyOne)
	switch err := g.inService(v); {
	case err != nil:
		return nil, err
	case presence == state.Unknown, configPresence == state.Unknown:
		return nil, fmt.Errorf("block %s or Calico's settings %w", planned.Name, check.ErrUnknown)
	case presence == state.Absent, b.UID.String() != planned.UID, b.Spec.Deleted:
		return nil, fmt.Errorf("block %s has been deleted", planned.Name)
	case config != nil && config.Spec.CooldownSeconds > 0:
		return nil, errors.New("this cluster has a cooldown for released IPs (ipCooldownSeconds), which only Calico can apply")
	case b.checkFields() != nil:
		return nil, b.checkFields()
	case b.malformed() != "":
		return nil, fmt.Errorf("block %s is malformed: %s", b.Name, b.malformed())
	}
	return b, nil
}

func (b *block) checkFields() error {
	if len(b.Spec.Unknown) > 0 {
		return fmt.Errorf("block %s has fields that this version of kubectl safety does not know: %s", b.Name, strings.Join(b.Spec.Unknown, ", "))
	}
	return nil
}

// vetoWrite judges every write to a block or a handle, in the plan and again just before it is sent.
func vetoWrite(v *state.View, step *check.Step) check.Verdict {
	for _, g := range []*group{oldGroup, newGroup} {
		if !g.blocks.Is(step.Target) && !g.handles.Is(step.Target) {
			continue
		}
		err, remedy := g.inService(v), onceInService
		if g.blocks.Is(step.Target) && step.Action == check.Patch {
			if _, refusal := g.writable(v, step.Target); err == nil {
				err, remedy = refusal, "fix that problem, or free the IP with Calico's own tools once its pod sandbox no longer exists"
			}
		}
		if errors.Is(err, check.ErrUnknown) && v.Waiting() {
			return check.Undecided()
		} else if err != nil {
			return check.Refuse(err.Error(), remedy)
		}
	}
	return check.Allow()
}

const onceInService = "run repair again once Calico is allocating IPs again"

// recreate ends no pod while its replacement would get no IP, or on the word of records that Calico has left behind.
func recreate(p *check.Pass, f *check.Finding, pod *state.Pod, stillNeeded func(*state.View, *state.Pod) error) {
	g := survey(p.View).group
	cni.Readdress("calico")(p, f, pod, func(v *state.View, current *state.Pod) error {
		if err := g.inService(v); err != nil {
			return err
		}
		return stillNeeded(v, current)
	})
	plan := f.Plan
	if plan == nil {
		return
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		if err := g.inService(p.View); err != nil && !errors.Is(err, check.ErrUnknown) {
			return check.Blocked(err.Error(), onceInService)
		}
		return plan(p)
	}
}
