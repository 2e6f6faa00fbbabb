package report

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

// runbookStep is a piece of advice, with the commands that follow it.
type runbookStep struct {
	// Number is like "2.". It is empty if there is only one step.
	Number, Text string
	Commands     []check.CommandLine
}

func runbookOf(advice []check.Advice) []runbookStep {
	var steps []runbookStep
	for _, entry := range advice {
		switch {
		case entry.Command == "":
			steps = append(steps, runbookStep{Number: fmt.Sprintf("%d.", len(steps)+1), Text: entry.Text})
		case len(steps) == 0:
			steps = []runbookStep{{Commands: []check.CommandLine{entry.Command}}}
		default:
			steps[len(steps)-1].Commands = append(steps[len(steps)-1].Commands, entry.Command)
		}
	}
	if len(steps) == 1 {
		steps[0].Number = ""
	}
	return steps
}

// asLines is advice as JSON has it, for formats that have only plain text.
func asLines(advice []check.Advice) []string {
	var lines []string
	for _, entry := range advice {
		lines = append(lines, entry.String())
	}
	return lines
}
