package check

// Harm names damage that cannot wait for working hours. Alerts page for it, whatever the finding's severity.
// Several rules can show one harm, and a rule gives it only to the findings whose evidence supports it.
type Harm string

// The harms. Most findings have none.
const (
	// RunsTwice is a pod or VM that runs twice, or a stateful pod that was replaced while nothing could stop it.
	RunsTwice Harm = "runs-twice"
	// TwoWriters is a disk that is used by more writers than it can take.
	TwoWriters Harm = "two-writers"
	// DeadNode is a stateful pod that Kubernetes will not replace, because its node has stopped reporting.
	DeadNode Harm = "dead-node"
)
