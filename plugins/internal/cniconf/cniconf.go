// Package cniconf reads a node's CNI configuration. It keeps names and types, and none of the settings, which can hold tokens.
package cniconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	json "github.com/go-json-experiment/json/v1"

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
	files, err := Read(ctx, host)
	if len(files) > 0 {
		chain.File = files[0].Path
		for _, plugin := range files[0].Plugins {
			chain.Types = append(chain.Types, plugin.Type)
		}
	}
	return chain, err
})

// File is one network configuration, with the plugins that it calls at any depth.
type File struct {
	Path    string
	Plugins []Plugin
}

// Plugin is what we read of one plugin's configuration.
type Plugin struct {
	// Name is the network's.
	Name, Type string
	IPAM       struct {
		Type, DataDir, Subnet string
		Ranges                [][]struct{ Subnet string }
	}
}

type configuration struct {
	Plugin
	Plugins, Delegates []configuration
}

func (c configuration) flatten(network string) []Plugin {
	var plugins []Plugin
	if c.Name = cmp.Or(c.Name, network); c.Type != "" {
		plugins = append(plugins, c.Plugin)
	}
	for _, inner := range slices.Concat(c.Plugins, c.Delegates) {
		plugins = append(plugins, inner.flatten(c.Name)...)
	}
	return plugins
}

// Read returns the files by name. Runtimes use the first.
func Read(ctx context.Context, host evidence.Host) ([]File, error) {
	dir := host.CNIConfDir(ctx)
	entries, err := fs.ReadDir(host.Files(), evidence.InFiles(dir))
	if err != nil {
		return nil, fmt.Errorf("%w; name the folder of the CNI configuration with --cni-conf-dir", err)
	}
	var files []File
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() || !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			continue
		}
		var parsed configuration
		data, err := fs.ReadFile(host.Files(), evidence.InFiles(name))
		if err == nil {
			err = json.Unmarshal(data, &parsed)
		}
		// Another IPAM may give its own fields other types.
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mistyped {
			files = append(files, File{Path: name, Plugins: parsed.flatten("")})
		} else if len(files) == 0 {
			return nil, fmt.Errorf("%s comes first, and is not readable JSON", name)
		}
	}
	return files, nil
}
