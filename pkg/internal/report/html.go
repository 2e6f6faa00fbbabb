package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

//go:embed page.html
var pageTemplate string

// card is one row of the report on the page.
type card struct {
	*check.Finding
	Anchor, Heading, Lead, Marks string
	// Others are the subjects that are folded into this one.
	Others []string
	// Count is how many findings the card stands for.
	Count int
	// Held is what the machines contend for; it is drawn above them.
	Held     string
	Machines []machine
}

type machine struct {
	Name    string
	Holders []check.Holder
}

// part is one cluster on the page. A fleet's summary is a part without cards.
type part struct {
	Title, Verdict, Examined string
	Cards                    []card
	Sections                 []section
}

// partOf takes a prefix for its anchors, because a fleet's findings may have equal ids.
func partOf(r *api.Report, prefix string) part {
	p := part{Title: title(r), Verdict: verdict(r), Examined: examined(r), Sections: appendices(r)}
	for _, row := range fold(r.Findings) {
		p.Cards = append(p.Cards, card{
			Finding: row.Finding, Anchor: prefix + row.ID, Heading: row.subject(), Lead: row.summary(), Marks: marks(row.Finding),
			Others: row.subjects[1:], Count: len(row.subjects), Held: cmp.Or(row.Details["ip"], row.Subject), Machines: machines(row.Finding),
		})
	}
	return p
}

func writeHTML(out *bytes.Buffer, r *api.Report, options Options) error {
	return writePage(out, []part{partOf(r, "")}, options)
}

func writeFleetHTML(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	parts := []part{{Title: "fleet", Verdict: fleetVerdict(fleet)}}
	var results []string
	for i, r := range fleet.Reports {
		results = append(results, r.Cluster.Context+": "+tally(r))
		if p := partOf(r, fmt.Sprintf("c%d-", i)); len(p.Cards)+len(p.Sections) > 0 {
			parts = append(parts, p)
		}
	}
	parts[0].Sections = slices.DeleteFunc([]section{{notScanned, failureLines(fleet)}, {"Clusters", results}}, func(s section) bool { return len(s.Lines) == 0 })
	return writePage(out, parts, options)
}

func writePage(out *bytes.Buffer, parts []part, options Options) error {
	page, err := template.New("page").Funcs(template.FuncMap{"safe": text.Safe, "runbook": runbookOf, "spans": spansOf, "standing": standingOf}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		Title, Version string
		Parts          []part
	}{parts[0].Title, options.Version, parts})
}

// machines groups a finding's holders by node. A leaked address is drawn with the pod that it waits for.
func machines(f *check.Finding) []machine {
	holders := f.Holders
	if len(holders) == 0 && f.Details["ip"] != "" {
		for _, object := range f.Objects {
			if state.Pods.Is(object) && object.UID == "" {
				holders = append(holders, check.Holder{Pod: object.Key(), State: "does not exist"})
			}
		}
	}
	var all []machine
	for _, holder := range holders {
		i := slices.IndexFunc(all, func(m machine) bool { return m.Name == holder.Node })
		if i < 0 {
			i, all = len(all), append(all, machine{Name: holder.Node})
		}
		all[i].Holders = append(all[i].Holders, holder)
	}
	return all
}

// span is a piece of prose.
type span struct {
	Text string
	Code bool
}

// quotedCommand leaves other backticks alone, because they may be part of what the cluster said.
var quotedCommand = regexp.MustCompile("`((?:kubectl|scan|repair|probe|collect|helm) [^`]+|-[^`]+)`")

func spansOf(prose string) []span {
	prose = text.Safe(prose)
	var spans []span
	done := 0
	for _, at := range quotedCommand.FindAllStringSubmatchIndex(prose, -1) {
		spans = append(spans, span{Text: prose[done:at[0]]}, span{Text: prose[at[2]:at[3]], Code: true})
		done = at[1]
	}
	return append(spans, span{Text: prose[done:]})
}

// standingOf is the class that sets the rightful holder apart from the one that should not be there.
func standingOf(holder check.Holder) string {
	if holder.State == "in API" || holder.State == "recorded" {
		return "rightful"
	}
	return "wrong"
}
