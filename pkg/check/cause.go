package check

// Cause is one problem that would otherwise give several findings. The finding that has it is shown
// in place of its symptoms, at the highest of their severities.
type Cause struct {
	// Symptoms need not all be found.
	Symptoms []Symptom
	// Key is for a cause that many findings share, such as a full pool, so that its symptoms are gone through once.
	// Findings with one key must have the same symptoms.
	Key string
}

// Symptom is the finding that a rule makes on a subject.
type Symptom struct{ Rule, Subject string }

// Explains adds a symptom to the finding's cause.
func (f *Finding) Explains(rule, subject string) {
	f.Cause.Symptoms = append(f.Cause.Symptoms, Symptom{Rule: rule, Subject: subject})
}
