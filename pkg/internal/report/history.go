package report

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// WriteHistory lists past repairs under their journals. Wide adds every write.
func WriteHistory(w io.Writer, format string, history *api.History, options Options) error {
	return document(w, format, history, options, func(t terminal) {
		if len(history.Repairs) == 0 {
			t.prose("", "There is no journal of a repair on this computer.")
		}
		var last api.PastRepair
		for _, past := range history.Repairs {
			if past.Journal != last.Journal || !reflect.DeepEqual(past.Operator, last.Operator) {
				t.operator(past)
			}
			last = past
			what := past.Rule + " " + past.Subject
			if past.Undo {
				what = "undo of " + what
			}
			t.prose(fmt.Sprintf("  %-11s", text.Safe(cmp.Or(string(past.Outcome), "unfinished"))), strings.TrimSuffix(what+": "+past.Reason, ": "))
			for _, write := range past.Writes {
				if format == "wide" {
					t.prose("             - ", fmt.Sprintf("%s %s: %s", write.Action, write.Target, write.Result))
				}
			}
		}
	})
}

func (t terminal) operator(past api.PastRepair) {
	who := past.Operator
	t.heading(fmt.Sprintf("%s on %s", past.Time, cmp.Or(who.Context, "cluster "+past.Cluster)))
	fmt.Fprintln(t, "  Journal:   "+text.Safe(past.Journal))
	by := strings.TrimSuffix(cmp.Or(who.User, "not recorded")+", from "+who.Login, ", from ")
	if who.Unattended {
		by += ", with --yes"
	}
	t.prose("  By:        ", by)
	if len(who.Attested) > 0 {
		t.prose("  Confirmed: ", strings.Join(who.Attested, " "))
	}
}
