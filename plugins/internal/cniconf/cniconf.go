// Package cniconf reads a node's CNI configuration as its container runtime does.
// It keeps names and types, and none of the settings, which can hold tokens.
package cniconf

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
)

// Chain is the configuration that the runtime uses.
type Chain struct {
	// File is empty if the node has none.
	File  string   `json:"file"`
	Types []string `json:"types"`
}

// InEffect is a part of node evidence.
var InEffect = evidence.Define("cni", func(ctx context.Context, host evidence.Host) (Chain, error) {
	chain := Chain{Types: []string{}}
	config, err := Read(ctx, host)
	if err != nil {
		return chain, err
	}
	chain.File = config.chosen.file
	for _, plugin := range config.chosen.plugins {
		chain.Types = append(chain.Types, plugin.Type)
	}
	// The rules on chains ask nothing more of one that has Multus, so its delegate is only detail.
	if primary, err := config.Primary(); err == nil && config.chosen.multus() != nil {
		for _, plugin := range primary.Plugins {
			chain.Types = append(chain.Types, plugin.Type)
		}
	}
	return chain, nil
})

// Config is the CNI configuration of a node.
type Config struct {
	root  fs.FS
	setup evidence.CNISetup
	// chosen is the network that the runtime calls. It has no plugins if the folder has no files.
	chosen network
	// unconfirmed means that the runtime may have passed over the chosen network.
	unconfirmed bool
}

// Read fails if the runtime's choice cannot be known, or if the runtime can use none of the files.
func Read(ctx context.Context, host evidence.Host) (*Config, error) {
	const remedy = "give the directory of the CNI configuration with --cni-conf-dir"
	setup, err := host.CNISetup(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	c := &Config{root: host.Files(), setup: setup}
	files, err := filesIn(c.root, setup.Dir, extensions...)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, remedy)
	case len(files) == 0:
	case setup.Loaded != nil:
		err = c.takeLoaded(files)
	case setup.SkipsInvalid:
		err = c.takeFirstUsable(files)
	default:
		if c.chosen, err = readNetwork(c.root, files[0]); err != nil {
			err = fmt.Errorf("%w, and it is the first file, so the container runtime loads no network", err)
		}
	}
	return c, err
}

// takeLoaded trusts the runtime over its first file. containerd misses some changes, such as one behind a symlink,
// and its older releases read no plugins from a subfolder.
func (c *Config) takeLoaded(files []string) error {
	loaded := c.setup.Loaded
	if len(loaded.Plugins) == 0 {
		return fmt.Errorf("the container runtime has loaded no network from %s, the first CNI configuration file; `crictl info` says why", files[0])
	}
	c.chosen = network{file: files[0], name: loaded.Name}
	valid := readValid(c.root, files)
	if i := slices.IndexFunc(valid, func(n network) bool { return n.name == loaded.Name }); i >= 0 {
		c.chosen.file = valid[i].file
	}
	for _, source := range loaded.Plugins {
		if err := c.chosen.add([]byte(source)); err != nil {
			return fmt.Errorf("what the container runtime has loaded from %s is not a valid CNI configuration", c.chosen.file)
		}
	}
	return nil
}

func (c *Config) takeFirstUsable(files []string) error {
	valid := readValid(c.root, files)
	if name := c.setup.DefaultNetwork; name != "" {
		if valid = slices.DeleteFunc(valid, func(n network) bool { return n.name != name }); len(valid) == 0 {
			return fmt.Errorf("the container runtime's default network is %q, and no valid file in %s has that name", name, c.setup.Dir)
		}
	}
	if len(valid) == 0 {
		return fmt.Errorf("no file in %s is a valid CNI configuration", c.setup.Dir)
	}
	if i := slices.IndexFunc(valid, c.isInstalled); i >= 0 {
		c.chosen = valid[i]
		return nil
	}
	// Either the runtime still waits for the plugins of its first file, or it was built to look for them elsewhere.
	c.chosen, c.unconfirmed = valid[0], true
	return nil
}

// isInstalled reports that the runtime can find the program of each plugin.
func (c *Config) isInstalled(n network) bool {
	for _, plugin := range n.plugins {
		found := slices.ContainsFunc(c.setup.PluginDirs, func(dir string) bool { return exists(c.root, path.Join(dir, plugin.Type)) })
		if !found {
			return false
		}
	}
	return true
}

// Primary is the network that gives a new pod its first interface.
type Primary struct {
	// Name replaces any name that a plugin has of its own.
	Name string
	// Plugins is empty if the node has no configuration.
	Plugins []Plugin
	// Doubt says why the node may use another network than this one, or is empty.
	Doubt string
	// InContainer means that the plugins see the files of Multus' container, and not those of the node.
	InContainer bool
}

// Primary follows Multus to its cluster network. It fails if that cannot be found on the node.
func (c *Config) Primary() (Primary, error) {
	primary := Primary{Name: c.chosen.name, Plugins: c.chosen.plugins}
	var err error
	if multus := c.chosen.multus(); multus != nil {
		primary, err = c.clusterNetwork(*multus)
	}
	if c.unconfirmed {
		primary.Doubt = "the plugins of " + c.chosen.file + " are not in the container runtime's plugin directories"
	}
	return primary, err
}

// AllPlugins returns the plugins of every valid file in the folder, with Multus' delegates. Pods may use those for further interfaces.
func (c *Config) AllPlugins() []Plugin {
	files, _ := filesIn(c.root, c.setup.Dir, extensions...) // Read has listed them before.
	var plugins []Plugin
	for _, n := range readValid(c.root, files) {
		plugins = append(plugins, n.plugins...)
		if multus := n.multus(); multus != nil {
			plugins = append(plugins, delegatedPlugins(*multus)...)
		}
	}
	return plugins
}
