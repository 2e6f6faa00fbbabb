package calico

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Calico removes a block that is empty and belongs to no node in two writes.
// It marks the block by compare-and-swap, so that nobody allocates from it, and then deletes it.

var blockDeleted = &check.Rule{
	ID: "calico.block-deleted", Severity: check.Warning, Title: "An IPAMBlock that is marked as deleted but still exists",
	Explanation: "The client that was removing the block stopped after it marked the block as deleted. While the block exists, a node may fail to claim its range, and no IPPool with another block size can be created for that range. " +
		"The finding is critical once pods are waiting for an IP from the block's pool.",
	Silent: "The rule does not report a block that is removed before the second check.",
	Advice: "Run `kubectl safety repair`.",
	Repair: "The repair deletes the block as Calico does, with the block's UID and resourceVersion as preconditions. A block that still has allocations is not deleted.",

	TwoLooks: true, Inputs: inputs, Writes: rightsInBothGroups(func(g *group) []check.Right {
		return []check.Right{{Kind: g.blocks.Kind, Verbs: []string{"delete"}}}
	}),
	Check: func(p *check.Pass) {
		found := survey(p.View)
		if len(found.marked) == 0 {
			applies(p)
		}
		for _, b := range found.marked {
			p.Report(markedFinding(p, locate(p.View).group, b))
		}
	},
}

func markedFinding(p *check.Pass, g *group, b *block) check.Finding {
	ref := g.blocks.Ref(b)
	f := check.Finding{
		Subject: b.Name, Objects: []state.Ref{ref},
		Summary:  fmt.Sprintf("IPAMBlock %s is marked as deleted but still exists, so Calico may be unable to use %s.", b.Name, b.Spec.CIDR),
		Fold:     check.Fold{Subject: "Calico", Summary: "IPAMBlocks are marked as deleted but still exist, so Calico may be unable to use their ranges."},
		Evidence: []string{fmt.Sprintf("IPAMBlock %s has spec.deleted: true.", b.Name)},
	}
	waiting := waitingFor(p.Quietly(), g, b)
	for _, pod := range waiting {
		f.Explains(address.ExhaustedRule, pod.Key())
	}
	if len(waiting) > 0 {
		f.Severity = check.Critical
		f.Evidence = append(f.Evidence, fmt.Sprintf("The block's pool has %s waiting for an IP.", text.Count(len(waiting), "pod")))
	}
	f.Plan = func(*check.Pass) *check.Repair {
		if !b.isEmpty(b.Spec.Allocations.unpack()) {
			return check.Blocked("block "+b.Name+" still has allocations, so it was not Calico that marked the block as deleted", "find out who marked the block, and whether its IPs are in use")
		}
		return &check.Repair{Title: "Delete the Calico blocks that are marked as deleted", Group: "calico-blocks", Steps: []check.Step{g.removeBlock(ref)}}
	}
	return f
}

// waitingFor returns the pods that get no IP from a block's pool.
func waitingFor(v *state.View, g *group, b *block) []*state.Pod {
	for _, p := range definedPools(v, g) {
		if p.model.Range.Overlaps(b.prefix()) {
			return p.Waiting(v)
		}
	}
	return nil
}

// windowsHandle holds the IPs of a block that Windows cannot use. They do not keep the block.
const windowsHandle = "windows-reserved-ipam-handle"

// isEmpty says whether the block would be empty with these allocations.
func (b *block) isEmpty(allocations []*int) bool {
	return !slices.ContainsFunc(allocations, func(index *int) bool {
		if index == nil {
			return false
		}
		return !b.hasAttribute(*index) || !strings.EqualFold(b.Spec.Attributes[*index].handle(), windowsHandle)
	})
}

// mayBeEmptied reports a block that the releases of one plan could leave with neither a node nor an entry.
func (e entry) mayBeEmptied(v *state.View) bool {
	b := e.blocks.Find(v, "", e.block.Name)
	if b == nil || b.Spec.Affinity != "" {
		return false
	}
	for ordinal := range b.holders {
		if address.Live(v).On(b.addressAt(ordinal)).Len() > 0 {
			return false
		}
	}
	return true
}

// removeBlock is the second write. It does nothing to a block that is not marked.
func (g *group) removeBlock(planned state.Ref) check.Step {
	marked := func(v *state.View) (*block, error) {
		switch b, presence := g.blocks.Get(v, "", planned.Name); {
		case presence == state.Unknown:
			return nil, check.ErrUnknown
		case presence == state.Present && b.UID.String() == planned.UID && b.Spec.Deleted:
			return b, nil
		}
		return nil, nil
	}
	return check.Step{
		Action: check.Delete, Target: planned, Why: "Calico removes a block once the block is empty and belongs to no node.",
		Prepare: func(v *state.View) (*check.Write, error) {
			b, err := marked(v)
			switch {
			case b == nil:
				return nil, err
			case !b.isEmpty(b.Spec.Allocations.unpack()):
				return nil, fmt.Errorf("block %s still has allocations", b.Name)
			}
			return &check.Write{Version: b.ResourceVersion, Replaces: check.JSON(b.Spec)}, b.checkFields()
		},
		Done: func(v *state.View) error {
			b, err := marked(v)
			if b != nil {
				return fmt.Errorf("block %s still exists", b.Name)
			}
			return err
		},
	}
}
