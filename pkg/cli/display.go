package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
)

// planDisplay writes plans where the output flags say.
type planDisplay struct {
	out, errOut io.Writer
	output      *outputFlags
	options     report.Options
	progress    *progress
}

func (d planDisplay) EndProgress() { d.progress.clear() }

// Show leaves a format for programs to Conclude, because that is one document.
func (d planDisplay) Show(p *plan.Plan) error {
	if !d.output.forPeople() {
		return nil
	}
	return report.WritePlan(d.out, d.output.format.value, &p.Plan, d.options)
}

// ShowToConfirm repeats a plan that went into a pipe, which nobody may confirm unseen.
func (d planDisplay) ShowToConfirm(p *plan.Plan) error {
	if !d.output.forPeople() || !isTerminal(d.out) {
		if err := report.WritePlan(d.errOut, "table", &p.Plan, d.options); err != nil {
			return err
		}
	}
	fmt.Fprintln(d.errOut)
	return nil
}

func (d planDisplay) Conclude(p *plan.Plan, attempted, brokeOff bool) error {
	d.progress.clear()
	format := d.output.format.value
	if brokeOff && report.ShowsPlans(format) {
		p.Report = nil
	}
	write := func(w io.Writer, format string, options report.Options) error {
		return report.WritePlan(w, format, &p.Plan, options)
	}
	err := d.output.writeFiles(d.options, write)
	switch {
	case !d.output.forPeople():
		return errors.Join(err, write(d.out, format, d.options))
	case attempted && len(p.Runnable()) < len(p.Repairs):
		ending := report.Ending{Fenced: p.Fenced(), Unfinished: p.LeavesUnfinished()}
		return errors.Join(err, report.WriteOutcome(d.out, &p.Plan, ending, d.options))
	}
	return err
}
