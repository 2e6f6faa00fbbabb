package scan

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

func TestACauseTakesTheHarmOfItsSymptom(t *testing.T) {
	for _, severity := range []check.Severity{check.Info, check.Warning, check.Critical} {
		cause := always("a.cause", severity, check.Finding{Subject: "x"})
		cause.Supersedes = []string{"a.plain", "a.suspected"}
		plain := always("a.plain", check.Warning, check.Finding{Subject: "x"})
		suspected := always("a.suspected", check.Warning, check.Finding{Subject: "x", Confidence: check.Suspected, Harm: check.RunsTwice})
		result, err := Run(t.Context(), &Runner{Source: &looks{}, Rules: []*check.Rule{cause, plain, suspected}}, Filter{})
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Findings) != 1 || result.Findings[0].Harm != check.RunsTwice {
			t.Fatalf("%s: %+v", severity, result.Findings)
		}
		result.narrow(func(f *check.Finding) bool { return f.Rule == suspected.ID })
		if harm := result.Findings[0].Harm; harm != "" {
			t.Errorf("%s: the symptom is ignored, and its harm is still %s", severity, harm)
		}
	}
}
