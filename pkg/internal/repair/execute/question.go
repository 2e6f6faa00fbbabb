package execute

import (
	"context"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
)

// QuestionRights is what asking the network needs.
func QuestionRights() []check.Right { return nil }

// askNetwork stops the releases of IPs that answer.
func (x *executor) askNetwork(context.Context, plan.Repair) error { return nil }
