package plan

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
)

const flagOnly = "--only"

// heldBack keeps --yes from covering what a person has not named.
func (s *Session) heldBack(j *Job) *check.Block {
	if !s.Unattended {
		return nil
	}
	flags := s.missingConsent(j, s.named(j))
	switch {
	case len(flags) == 0:
		return nil
	case j.Repair.NeedsApproval && !j.askedFor && !s.named(j):
		reason := cmp.Or(j.Repair.ApprovalReason, "the repair needs approval") + ", so --yes alone does not run it"
		return &check.Block{Reason: reason, Remedy: "read the finding's evidence, then approve the repair with --only", Flags: flags}
	}
	return &check.Block{Reason: "--yes alone does not accept the consequences of the repair", Remedy: "if you accept the consequences, confirm that", Flags: flags}
}

// withFlagsOf returns the first block, or else the hold. Where flags end both, the suggested command has them all.
func withFlagsOf(block, hold *check.Block) *check.Block {
	if block == nil || hold == nil || len(block.Flags) == 0 {
		return cmp.Or(block, hold)
	}
	both := *block
	both.Flags = slices.Concat(block.Flags, hold.Flags)
	return &both
}

// missingConsent returns the flags that a job lacks under --yes.
func (s *Session) missingConsent(j *Job, named bool) []check.RequiredFlag {
	var kinds []api.ConsequenceKind
	for _, c := range j.Consequences {
		if !s.Attest.Accepts(c.Kind) && !j.wasAskedFor(c) && !slices.Contains(kinds, c.Kind) {
			kinds = append(kinds, c.Kind)
		}
	}
	needsApproval := j.Repair.NeedsApproval && !j.askedFor
	// A fence is followed by releases, which --only would leave out. A probe has no --only.
	takesOnly := !j.askedFor && !j.Repair.Has(check.FenceEffect)

	var flags []check.RequiredFlag
	if !named && (needsApproval || (takesOnly && len(kinds) > 0)) {
		flags = append(flags, check.RequiredFlag{Flag: flagOnly, Value: j.idToName()})
		named = true
	}
	for _, kind := range kinds {
		if !named || !coveredByName(kind) {
			flags = append(flags, check.RequiredFlag{Flag: guard.FlagAccept, Value: string(kind)})
		}
	}
	return flags
}

// wasAskedFor reports a consequence that is the very thing that --fence, --keep or probe --evict says.
func (j *Job) wasAskedFor(c api.Consequence) bool {
	switch {
	case j.askedFor:
		return c.Kind == api.Downtime
	case j.Repair.Has(check.SurvivorEffect):
		return c.Kind == api.NotRecreated || c.Kind == api.UnknownConsequence || c.Kind == api.ComesBackChanged
	case j.Repair.Has(check.FenceEffect):
		// The pods of a dead node are lost already. One that the fence takes along elsewhere is not.
		isLostAlready := c.Kind == api.NotRecreated && len(c.Objects) == 1
		return isLostAlready || c.Kind == api.CannotStart || coveredByName(c.Kind)
	}
	return false
}

// coveredByName reports a kind of consequence that --only covers. What is known to lose data or a service needs --accept.
func coveredByName(kind api.ConsequenceKind) bool {
	return kind == api.Downtime || kind == api.UnknownConsequence || kind == api.ComesBackChanged
}

// idToName is the pool's where the doubt is about all its IPs.
func (j *Job) idToName() string {
	aboutTheGroup := j.Repair.ApprovalReason != "" || j.Foresaw(api.UnverifiedIP)
	if j.Repair.Group != "" && aboutTheGroup {
		return groupID(j.Repair)
	}
	return j.Finding.ID
}

// ApplyCommand returns the command that runs all of a saved plan without a terminal. Whoever gives it has read
// the plan, and names what they accept. The file carries no consent, because a pipeline may save and apply it unread.
func (s *Session) ApplyCommand(p *Plan, path string) check.CommandLine {
	var flags []check.RequiredFlag
	needsNames := false
	for _, repair := range p.Runnable() {
		for _, j := range repair.Jobs {
			needsNames = needsNames || j.Repair.NeedsApproval
			for _, c := range j.Consequences {
				flag := check.RequiredFlag{Flag: guard.FlagAccept, Value: string(c.Kind)}
				given := slices.ContainsFunc(flags, func(other check.RequiredFlag) bool { return other.Value == flag.Value })
				if !given && !s.Attest.Accepts(c.Kind) && !j.wasAskedFor(c) {
					flags = append(flags, flag)
				}
			}
		}
	}
	if needsNames && len(s.Only) == 0 {
		for _, repair := range p.Runnable() {
			flags = append(flags, check.RequiredFlag{Flag: flagOnly, Value: repair.ID})
		}
	}
	return s.commands(append([]check.RequiredFlag{{Flag: "--plan", Value: path}, {Flag: "--yes"}}, flags...))[0]
}
