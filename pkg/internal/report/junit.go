package report

import (
	"bytes"
	"encoding/xml"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func writeJUnit(out *bytes.Buffer, r *api.Report, options Options) error {
	return writeSuites(out, []junitSuite{suiteOf(r, options)})
}

func writeFleetJUnit(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	var suites []junitSuite
	for _, r := range fleet.Reports {
		suite := suiteOf(r, options)
		// Some CI systems merge the suites, and then the cases of equal name.
		for i := range suite.Cases {
			suite.Cases[i].Name = inContext(text.Safe(r.Cluster.Context), suite.Cases[i].Name)
		}
		suites = append(suites, suite)
	}
	for _, failure := range fleet.Failures {
		suite := newSuite(failure.Context)
		suite.add(junitCase{Name: text.Safe(failure.Context), Class: "scan", Error: &junitProblem{Message: text.Safe(failure.Error)}})
		suites = append(suites, suite)
	}
	return writeSuites(out, suites)
}

func newSuite(context string) junitSuite {
	return junitSuite{Name: text.Safe("kubectl safety: " + context)}
}

// suiteOf agrees with the exit code: what gives 1 is a failure, and what gives 3 an error.
func suiteOf(r *api.Report, options Options) junitSuite {
	suite := newSuite(r.Cluster.Context)
	found := map[string]bool{}
	for i := range r.Findings {
		found[r.Findings[i].Rule] = true
		suite.add(findingCase(&r.Findings[i], options))
	}
	for _, hidden := range r.Suppressed {
		suite.add(junitCase{Name: text.Safe(hidden.Subject), Class: hidden.Rule, Skipped: &junitProblem{Message: text.Safe("ignored: " + hidden.Reason)}})
	}
	for _, coverage := range r.Coverage {
		rule := options.Catalog.Rule(coverage.Rule)
		c := junitCase{Name: rule.ID, Class: rule.ID}
		problem := &junitProblem{Message: text.Safe(string(coverage.Status) + ": " + coverage.Reason), Text: safeLines(coverage.Gaps)}
		switch {
		case coverage.Status == check.Incomplete && !slices.Contains(options.Excused, rule):
			c.Error = problem
		case coverage.Status != check.Ran:
			c.Skipped = problem
		case found[rule.ID]:
			continue
		}
		suite.add(c)
	}
	return suite
}

func writeSuites(out *bytes.Buffer, suites []junitSuite) error {
	encoded, err := xml.MarshalIndent(struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Suites: suites}, "", "  ")
	out.WriteString(xml.Header + string(encoded) + "\n")
	return err
}

func findingCase(f *check.Finding, options Options) junitCase {
	c := junitCase{Name: text.Safe(f.Subject), Class: f.Rule}
	if f.Location != nil {
		c.File = text.Safe(f.Location.File)
	}
	story := safeLines(slices.Concat([]string{string(f.Severity) + marks(f) + ": " + f.Summary}, whereabouts(f), f.Evidence, asLines(f.Advice)))
	switch {
	case f.Baseline == api.Existing:
		c.Skipped, c.Output = &junitProblem{Message: "in the baseline"}, story
	case f.Severity.AtLeast(options.FailOn):
		c.Failure = &junitProblem{Message: text.Safe(f.Summary), Type: string(f.Severity), Text: story}
	default:
		c.Output = story
	}
	return c
}

func (s *junitSuite) add(c junitCase) {
	s.Tests, s.Cases = s.Tests+1, append(s.Cases, c)
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}
