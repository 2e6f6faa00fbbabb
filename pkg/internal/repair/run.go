// Package repair takes a plan through showing, confirming and applying. The parts are in the packages below it.
package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/execute"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
)

// Display shows a plan to the user, in the format that they chose.
type Display interface {
	// Show is called before anything is confirmed.
	Show(*plan.Plan) error
	// ShowToConfirm makes sure that the person who is about to be asked has the plan before them.
	ShowToConfirm(*plan.Plan) error
	// Conclude is called last, however the run ended. If it broke off, the plan's report is from before the writes.
	Conclude(p *plan.Plan, attempted, brokeOff bool) error
	// EndProgress removes the line that says what is being waited for.
	EndProgress()
}

// Run is one command that may write.
type Run struct {
	Session *plan.Session
	Display Display
	// ShowOnly means that nothing is to be sent.
	ShowOnly bool
	// ServerDryRun has the server judge each first change, and store nothing.
	ServerDryRun bool
	// Person is nil unless someone is there to be asked.
	Person *Terminal
}

// Failure is the error of a run in which a repair has failed. The plan says which, and why.
type Failure struct {
	// Cause is what else went wrong. It may be nil.
	Cause error
}

func (Failure) Error() string { return "a repair failed" }

// Scanner scans the cluster as the user asked.
type Scanner func(context.Context) (*scan.Result, error)

// Repair scans, plans and executes. If savePath is not empty, it only saves the plan there.
func (r *Run) Repair(ctx context.Context, scanner Scanner, savePath string) (*plan.Plan, error) {
	r.ShowOnly = r.ShowOnly || savePath != ""
	if err := r.Session.StartLeaseWatch(ctx); err != nil {
		return nil, err
	}
	result, err := scanner(ctx)
	if err != nil {
		return nil, err
	}
	p, err := r.planAndAsk(ctx, func() (*plan.Plan, error) { return r.Session.Plan(ctx, result) })
	if err != nil {
		return nil, err
	}
	if savePath != "" {
		if err := p.Save(savePath); err != nil {
			return nil, err
		}
		if !p.Offline && len(p.Runnable()) > 0 {
			p.Command = r.Session.ApplyCommand(p, savePath)
		}
		r.Session.Log("saved the plan to " + savePath)
	}
	return p, r.execute(ctx, p, scanner)
}

// Undo reverses what a journal records.
func (r *Run) Undo(ctx context.Context, journalPath string, entries []api.JournalEntry) (*plan.Plan, error) {
	p, err := r.planAndAsk(ctx, func() (*plan.Plan, error) { return r.Session.PlanUndo(ctx, journalPath, entries) })
	if err != nil {
		return nil, err
	}
	return p, r.execute(ctx, p, nil)
}

// planAndAsk plans again for as long as the person's answers end blocks.
func (r *Run) planAndAsk(ctx context.Context, makePlan func() (*plan.Plan, error)) (*plan.Plan, error) {
	mayAsk := r.Person != nil && !r.ShowOnly && !r.ServerDryRun
	for {
		p, err := makePlan()
		r.Display.EndProgress()
		if err != nil || !mayAsk {
			return p, err
		}
		if answered, err := r.Person.Attest(ctx, r.Session, p); !answered || err != nil {
			return p, err
		}
	}
}

// execute shows a plan, and applies it if that is confirmed. The scanner may be nil.
func (r *Run) execute(ctx context.Context, p *plan.Plan, scanner Scanner) error {
	if err := r.Display.Show(p); err != nil {
		return err
	}
	var err error
	attempted := !r.ShowOnly && len(p.Runnable()) > 0
	if attempted {
		err = r.confirmAndApply(ctx, p)
	}
	if began := p.Journal != ""; began && err == nil && scanner != nil {
		if err = r.carryOn(ctx, p, scanner); err != nil {
			err = fmt.Errorf("the repairs ran, but their follow-up steps did not: %w", err)
		}
	}
	err = errors.Join(err, r.Display.Conclude(p, attempted, err != nil && p.Journal != ""))
	if p.Has(api.Failed) {
		return Failure{Cause: err}
	}
	return err
}

func (r *Run) confirmAndApply(ctx context.Context, p *plan.Plan) error {
	if !r.Session.Unattended && !r.ServerDryRun {
		if r.Person == nil {
			return errors.New("nothing was changed, because there is no terminal on which to confirm; read the plan, then add --yes")
		}
		if err := r.Display.ShowToConfirm(p); err != nil {
			return err
		}
		if err := r.Person.Confirm(ctx, p); err != nil || len(p.Runnable()) == 0 {
			return err
		}
		r.Session.Agrees = r.Person.Agrees
	}
	return execute.Apply(ctx, r.Session, p, r.ServerDryRun)
}

// carryOn gives overtaken cleanups a second try, and scans again.
// After a fence it also frees what the node held, and waits for its pods to run elsewhere.
func (r *Run) carryOn(ctx context.Context, p *plan.Plan, scanner Scanner) error {
	planCleanups := func() (*plan.Plan, error) { return r.Session.PlanCleanupsAgain(ctx, p) }
	if _, err := r.followUp(ctx, p, planCleanups, "A repair that an earlier run started is still not finished, so it is planned again."); err != nil {
		return err
	}
	after, err := scanner(ctx)
	if err != nil {
		return err
	}
	p.Report = after.Report
	if !p.Fenced() {
		return nil
	}
	planReleases := func() (*plan.Plan, error) { return r.Session.PlanFollowUp(ctx, p, after) }
	freed, err := r.followUp(ctx, p, planReleases, "The node is fenced. What was still allocated to its pods can now be freed.")
	if err != nil {
		return err
	}
	waited, err := r.Session.AwaitRecovery(ctx, p)
	if err != nil {
		return err
	}
	if waited || freed {
		if after, err = scanner(ctx); err != nil {
			return err
		}
		p.Report = after.Report
	}
	return nil
}

// followUp shows and applies a further plan, and makes it part of the first. It reports whether it began a repair.
func (r *Run) followUp(ctx context.Context, p *plan.Plan, makePlan func() (*plan.Plan, error), introduction string) (bool, error) {
	further, err := r.planAndAsk(ctx, makePlan)
	if err != nil || len(further.Repairs)+len(further.Blocked) == 0 {
		return false, err
	}
	r.Session.Log(introduction)
	err = r.Display.Show(further)
	if err == nil && len(further.Runnable()) > 0 {
		err = r.confirmAndApply(ctx, further)
	}
	p.Join(further)
	return further.Journal != "", err
}
