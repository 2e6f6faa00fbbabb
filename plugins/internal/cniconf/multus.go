package cniconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
)

const (
	// thickMultus hands each call to a daemon in a container. The thin plugin runs on the node itself.
	thickMultus = "multus-shim"

	multusDaemonFile = "/etc/cni/net.d/multus.d/daemon-config.json"
	multusConfDir    = "/etc/cni/multus/net.d"
)

// IsMultus reports the type of the thin or the thick plugin.
func IsMultus(pluginType string) bool { return strings.HasPrefix(pluginType, "multus") }

// multus returns that plugin of the network, or nil.
func (n network) multus() *Plugin {
	if i := slices.IndexFunc(n.plugins, func(p Plugin) bool { return IsMultus(p.Type) }); i >= 0 {
		return &n.plugins[i]
	}
	return nil
}

// multusSettings is what we read of the plugin's configuration, and of its daemon's.
type multusSettings struct {
	ClusterNetwork string            `json:"clusterNetwork"`
	Delegates      []json.RawMessage `json:"delegates"`
	ConfDir        string            `json:"confDir"`
	ChrootDir      string            `json:"chrootDir"`
}

// multusView is Multus' settings, and the files as Multus sees them.
type multusView struct {
	multusSettings
	root fs.FS
	// locate turns a path in the settings into one on the node.
	locate      func(string) string
	doubt       string
	inContainer bool
}

func (c *Config) clusterNetwork(plugin Plugin) (Primary, error) {
	view, err := c.viewOf(plugin)
	if err != nil {
		return Primary{}, err
	}
	n, err := view.clusterNetwork()
	switch {
	case err != nil:
		return Primary{}, fmt.Errorf("the cluster network of Multus in %s is not known: %w", c.chosen.file, err)
	case n.multus() != nil:
		return Primary{}, fmt.Errorf("the cluster network of Multus in %s is Multus itself", c.chosen.file)
	}
	return Primary{Name: n.name, Plugins: n.plugins, Doubt: view.doubt, InContainer: view.inContainer}, nil
}

func (c *Config) viewOf(plugin Plugin) (*multusView, error) {
	view := &multusView{root: c.root, locate: path.Clean}
	if err := plugin.Decode(&view.multusSettings); err != nil || plugin.Type != thickMultus {
		return view, err
	}
	daemons := evidence.Processes(c.root, "multus-daemon")
	if len(daemons) == 0 {
		view.locate, view.doubt = c.asUsuallyMounted, "the Multus daemon is not running, so its own configuration could not be read"
		return view, nil
	}
	daemon := daemons[0]
	view.locate = func(name string) string { return path.Join(daemon.Root(), daemon.Abs(name)) }
	// Each key in the daemon's file replaces the plugin's.
	file := cmp.Or(daemon.Flag("config"), multusDaemonFile)
	source, err := fs.ReadFile(c.root, evidence.InFiles(view.locate(file)))
	if err != nil || json.Unmarshal(source, &view.multusSettings) != nil {
		return nil, fmt.Errorf("the configuration of the Multus daemon, %s in its container, cannot be read", file)
	}
	view.inContainer = view.ChrootDir == ""
	return view, nil
}

// asUsuallyMounted follows the manifests of Multus and of its distributors. They mount the runtime's folder,
// wherever that is, at /host/etc/cni/net.d, and the node's other folders under /host or /hostroot.
func (c *Config) asUsuallyMounted(name string) string {
	for _, mount := range []struct{ at, source string }{{"/host/etc/cni/net.d/", c.setup.Dir}, {"/host/", "/"}, {"/hostroot/", "/"}} {
		if rest, found := strings.CutPrefix(path.Clean(name)+"/", mount.at); found {
			return path.Join(mount.source, rest)
		}
	}
	return name
}

func (m *multusView) clusterNetwork() (network, error) {
	switch {
	case strings.Contains(m.ClusterNetwork, "/"):
		return m.atPath(m.locate(m.ClusterNetwork))
	case m.ClusterNetwork != "":
		return m.named(m.ClusterNetwork)
	case len(m.Delegates) > 0:
		// The other delegates give further interfaces.
		return parseDelegate(m.Delegates[0])
	}
	return network{}, errors.New("the Multus configuration has neither clusterNetwork nor delegates")
}

// atPath reads a file, or the first file of a folder.
func (m *multusView) atPath(name string) (network, error) {
	if files, _ := filesIn(m.root, name, extensions...); len(files) > 0 {
		name = files[0]
	}
	return readNetwork(m.root, name)
}

// named finds the file that Multus takes if no NetworkAttachmentDefinition of that name has a configuration. The node cannot tell if one has.
func (m *multusView) named(name string) (network, error) {
	dir := cmp.Or(m.ConfDir, multusConfDir)
	files, _ := filesIn(m.root, m.locate(dir), extensions...)
	for _, file := range files {
		n, err := readNetwork(m.root, file)
		if err != nil || n.name == name {
			m.doubt = fmt.Sprintf("Multus prefers a NetworkAttachmentDefinition named %s to the file of that network", name)
			return n, err
		}
	}
	return network{}, fmt.Errorf("no file in %s has the network %s, and a NetworkAttachmentDefinition cannot be read on the node", dir, name)
}

// parseDelegate takes a single plugin or a list.
func parseDelegate(source []byte) (network, error) {
	n, err := parseSingle(source)
	if err != nil {
		n, _, err = parseList(source)
	}
	if err != nil || len(n.plugins) == 0 {
		return network{}, errors.New("the Multus delegate is not a valid CNI configuration")
	}
	return n, nil
}

// delegatedPlugins returns the plugins of all valid delegates.
func delegatedPlugins(multus Plugin) []Plugin {
	var settings multusSettings
	_ = multus.Decode(&settings) // What cannot be read is not called either.
	var plugins []Plugin
	for _, source := range settings.Delegates {
		n, _ := parseDelegate(source)
		plugins = append(plugins, n.plugins...)
	}
	return plugins
}
