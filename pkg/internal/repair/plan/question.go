package plan

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// planQuestion decides how the network is asked about the IP that a job releases.
func (s *Session) planQuestion(*state.View, *Job) {}
