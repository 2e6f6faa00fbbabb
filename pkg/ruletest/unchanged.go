package ruletest

import (
	"bytes"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// servedRecords has the JSON of each record as it was handed out.
// Records share their equal parts, so a write to one, or through a copy of one, would change others too.
type servedRecords map[state.Object][]byte

func (served servedRecords) checkUnchanged() error {
	for record, before := range served {
		if now := check.JSON(record); !bytes.Equal(now, before) {
			return fmt.Errorf("the record of %s was changed; change a copy, and call Unshare before you set a field of its spec\nbefore: %s\n after: %s",
				record.Metadata().Key(), before, now)
		}
	}
	return nil
}

func (served servedRecords) note(answers []state.Answer) {
	for _, answer := range answers {
		for _, record := range answer.Objects {
			if served[record] == nil {
				served[record] = check.JSON(record)
			}
		}
	}
}
