package check

// Answer is what an active test of a pod's redirect says.
type Answer string

// The answers.
const (
	Redirected Answer = "redirected"
	Missing    Answer = "missing"
	Untold     Answer = "unknown"
)

// Probe is a plugin's active test of one pod. It is only data: it is run as a
// guarded, confirmed write like any other.
type Probe struct {
	// Rule is the one whose finding a missing redirect is.
	Rule *Rule
	// Obstacle, if set, says why the test could not tell, so that it is not run.
	Obstacle string
	// Command runs in an ephemeral container.
	Command []string
	// Judge reads that container's exit code, and says why.
	Judge func(p *Pass, exitCode int32) (Answer, string)
	// Finding is the pod's finding, with its repair, if the answer is Missing.
	Finding func(*Pass) Finding
}
