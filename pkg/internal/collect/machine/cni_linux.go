package machine

import (
	"context"
	"path/filepath"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/runtimeconf"
)

func (m *machine) CNISetup(ctx context.Context) (evidence.CNISetup, error) {
	setup, err := m.setupOfRuntime(ctx)
	if m.options.CNIConfDir == "" {
		return setup, err
	}
	dir, err := filepath.Abs(m.options.CNIConfDir)
	if dir != setup.Dir {
		// The runtime's way of choosing a file still holds, but what it has loaded is from another folder.
		setup.Dir, setup.Loaded = dir, nil
	}
	return setup, err
}

func (m *machine) setupOfRuntime(ctx context.Context) (evidence.CNISetup, error) {
	var name runtimeconf.Name
	if runtime, err := m.connect(ctx); err == nil {
		if setup, named := runtimeconf.FromStatus(runtime.info(ctx)); named {
			return setup, nil
		}
		name = runtime.name
	}
	return runtimeconf.Find(m.Files(), name)
}
