package kuma_test

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/plugins/all"
	rt "github.com/kubectl-safety/kubectl-safety/plugins/internal/ruletest"
	"github.com/kubectl-safety/kubectl-safety/plugins/kuma"
)

func TestMain(m *testing.M) { rt.Main(m, all.Plugins(), kuma.Plugin()) }
