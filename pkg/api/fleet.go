package api

// FleetReport is the result of scanning several contexts.
type FleetReport struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Reports has the worst cluster first.
	Reports  []*Report `json:"reports"`
	Failures []Failure `json:"failures"`
}

// Failure is a context that could not be scanned at all.
type Failure struct {
	Context string `json:"context"`
	Error   string `json:"error"`
}
