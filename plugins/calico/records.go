package calico

import (
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// group is one of the API groups under which Calico keeps the same records.
type group struct {
	blocks       state.Of[*block]
	handles      state.Of[*handle]
	affinities   state.Of[*affinity]
	pools        state.Of[*ipPool]
	reservations state.Of[*reservation]
	config       state.Of[*ipamConfig]
	cluster      state.Of[*clusterInformation]
	controllers  state.Of[*controllersConfig]
}

// Where Calico's aggregated API server runs, newGroup only mirrors a part of oldGroup. See locate.
var (
	oldGroup = defineGroup("crd.projectcalico.org", "v1", "IPAMConfig")
	newGroup = defineGroup("projectcalico.org", "v3", "IPAMConfiguration")
)

var signs = &state.Signs{Words: []string{"calico", "tigera"}}

// theOnlyOne is the name of each of Calico's settings objects.
const theOnlyOne = "default"

func defineGroup(name, version, configKind string) *group {
	kind := func(kindName, resource string) state.Kind {
		return state.Kind{Group: name, Version: version, Name: kindName, Resource: resource, Signs: signs}
	}
	blocks := kind("IPAMBlock", "ipamblocks")
	blocks.Claim = true
	return &group{
		blocks:       state.Define[block](blocks),
		handles:      state.Define[handle](kind("IPAMHandle", "ipamhandles")),
		affinities:   state.Define[affinity](kind("BlockAffinity", "blockaffinities")),
		pools:        state.Define[ipPool](kind("IPPool", "ippools")),
		reservations: state.Define[reservation](kind("IPReservation", "ipreservations")),
		config:       state.Define[ipamConfig](kind(configKind, strings.ToLower(configKind)+"s")),
		cluster:      state.Define[clusterInformation](kind("ClusterInformation", "clusterinformations")),
		controllers:  state.Define[controllersConfig](kind("KubeControllersConfiguration", "kubecontrollersconfigurations")),
	}
}

func (g *group) kinds() []*state.Kind {
	return []*state.Kind{g.blocks.Kind, g.handles.Kind, g.affinities.Kind, g.pools.Kind, g.reservations.Kind, g.config.Kind, g.cluster.Kind, g.controllers.Kind}
}

// handle counts one sandbox's addresses in each block, so that a DEL finds them.
type handle struct {
	state.Meta `json:"metadata"`
	Spec       handleSpec `json:"spec"`
}

type handleSpec struct {
	ID      string         `json:"handleID"`
	Blocks  map[string]int `json:"block"`
	Deleted bool           `json:"deleted"`
}

// affinity gives a block to a node.
type affinity struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Node  string `json:"node"`
		CIDR  string `json:"cidr"`
		Type  string `json:"type,omitempty"`
		State string `json:"state"`
		// Deleted is a string in one group, and a boolean in the other.
		Deleted json.RawMessage `json:"deleted,omitempty"`
	} `json:"spec"`
}

type ipPool struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		CIDR        string   `json:"cidr"`
		BlockSize   int      `json:"blockSize,omitempty"`
		Disabled    bool     `json:"disabled,omitempty"`
		AllowedUses []string `json:"allowedUses,omitempty"`
		// The rest says which pods the pool serves.
		NodeSelector      string `json:"nodeSelector,omitempty"`
		NamespaceSelector string `json:"namespaceSelector,omitempty"`
		AssignmentMode    string `json:"assignmentMode,omitempty"`
	} `json:"spec"`
}

// reservation keeps IPs from being assigned automatically.
type reservation struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		CIDRs []string `json:"reservedCIDRs,omitempty"`
	} `json:"spec"`
}

type ipamConfig struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		StrictAffinity  bool `json:"strictAffinity,omitempty"`
		CooldownSeconds int  `json:"ipCooldownSeconds,omitempty"`
	} `json:"spec"`
}

type clusterInformation struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		DatastoreReady *bool `json:"datastoreReady,omitempty"`
	} `json:"spec"`
}

func (c *clusterInformation) locked() bool {
	return c != nil && c.Spec.DatastoreReady != nil && !*c.Spec.DatastoreReady
}

type controllersConfig struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Controllers struct {
			Node *struct {
				LeakGracePeriod string `json:"leakGracePeriod,omitempty"`
			} `json:"node,omitempty"`
		} `json:"controllers"`
	} `json:"spec"`
}

// collectsLeaks is false without the node controller, which the collector is part of, and with a grace period of 0.
func (c *controllersConfig) collectsLeaks() bool {
	controller := c.Spec.Controllers.Node
	if controller == nil {
		return false
	}
	grace, err := time.ParseDuration(controller.LeakGracePeriod)
	return err != nil || grace != 0
}

// migration moves Calico's records from oldGroup to newGroup.
type migration struct {
	state.Meta `json:"metadata"`
	Status     struct {
		Phase migrationPhase `json:"phase,omitempty"`
	} `json:"status"`
}

var migrations = state.Define[migration](state.Kind{
	Group: "migration.projectcalico.org", Version: "v1beta1", Name: "DatastoreMigration", Resource: "datastoremigrations", Signs: signs,
})

// migrationName is the only one that Calico acts on.
const migrationName = "v1-to-v3"

type migrationPhase string

const (
	phasePending   migrationPhase = "Pending"
	phaseMigrating migrationPhase = "Migrating"
	phaseConflicts migrationPhase = "WaitingForConflictResolution"
	phaseConverged migrationPhase = "Converged"
	phaseComplete  migrationPhase = "Complete"
	phaseFailed    migrationPhase = "Failed"
)

// hasSwitched reports that the new group is in use, for good. The migration may be nil.
func (m *migration) hasSwitched() bool {
	return m != nil && (m.Status.Phase == phaseConverged || m.Status.Phase == phaseComplete)
}

// isStalled reports a migration that waits for a person.
func (m *migration) isStalled() bool {
	return m.Status.Phase == phaseFailed || m.Status.Phase == phaseConflicts
}
