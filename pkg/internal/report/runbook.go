package report

import (
	"fmt"
	"strings"
)

// runbookStep is a piece of advice, with the commands that follow it.
type runbookStep struct {
	// Number is like "2.". It is empty if there is only one step.
	Number, Text string
	Commands     []string
}

func runbookOf(advice []string) []runbookStep {
	var steps []runbookStep
	for _, entry := range advice {
		command, isCommand := strings.CutPrefix(entry, "$ ")
		switch {
		case !isCommand:
			steps = append(steps, runbookStep{Number: fmt.Sprintf("%d.", len(steps)+1), Text: entry})
		case len(steps) == 0:
			steps = []runbookStep{{Commands: []string{command}}}
		default:
			steps[len(steps)-1].Commands = append(steps[len(steps)-1].Commands, command)
		}
	}
	if len(steps) == 1 {
		steps[0].Number = ""
	}
	return steps
}
