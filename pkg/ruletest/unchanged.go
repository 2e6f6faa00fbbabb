package ruletest

import (
	"bytes"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// watchRecords returns a check that no record has changed since it was served.
// Records share their equal parts, so a write to one, or through a copy of one, would change others too.
func (w *world) watchRecords() (checkUnchanged func()) {
	w.served = map[state.Object][]byte{}
	return func() {
		for record, before := range w.served {
			if now := check.JSON(record); !bytes.Equal(now, before) {
				w.t.Errorf("the record of %s was changed; change a copy, and call Unshare before you set a field of its spec\nbefore: %s\n after: %s", record.Metadata().Key(), before, now)
			}
		}
	}
}

func (w *world) noteServed(answers []state.Answer) {
	if w.served == nil {
		return
	}
	for _, answer := range answers {
		for _, record := range answer.Objects {
			if w.served[record] == nil {
				w.served[record] = check.JSON(record)
			}
		}
	}
}
