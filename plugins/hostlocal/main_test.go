package hostlocal_test

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/plugins/all"
	"github.com/kubectl-safety/kubectl-safety/plugins/hostlocal"
	rt "github.com/kubectl-safety/kubectl-safety/plugins/internal/ruletest"
)

func TestMain(m *testing.M) { rt.Main(m, all.Plugins(), hostlocal.Plugin()) }
