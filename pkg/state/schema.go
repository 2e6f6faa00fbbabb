package state

import (
	"slices"
	"strings"
)

// Schema says which kinds are understood, and which of their free-form content
// is kept. Everything else is dropped on arrival: annotations, container
// arguments and ConfigMap values can hold secrets.
type Schema struct {
	Kinds       []*Kind
	Annotations map[string]bool
	ConfigKeys  map[string]bool
	// ArgsOf names the containers whose arguments are kept.
	ArgsOf map[string]bool
	// VolumeAttributes names the attributes that are kept of every CSI volume, and DriverAttributes those of some drivers only.
	VolumeAttributes map[string]bool
	DriverAttributes []DriverAttributes

	// Trimmed holds, for annotations that are kept only in part, the function that returns that part.
	Trimmed map[string]func(string) string

	provided map[*slotID]any
}

// NewSchema returns the schema of the built-in kinds.
func NewSchema() *Schema {
	schema := &Schema{
		Kinds: []*Kind{
			Pods.Kind, Nodes.Kind, NodeLeases.Kind, Namespaces.Kind, Events.Kind, ConfigMaps.Kind,
			MutatingWebhooks.Kind, ValidatingWebhooks.Kind,
			Volumes.Kind, Claims.Kind, Attachments.Kind, CSIDrivers.Kind,
			Deployments.Kind, StatefulSets.Kind, DaemonSets.Kind, ReplicaSets.Kind,
			ReplicationControllers.Kind, Jobs.Kind, CronJobs.Kind, Budgets.Kind, Autoscalers.Kind,
		},
		Annotations: map[string]bool{
			mirrorAnnotation: true, sourceAnnotation: true, DeploymentRevision: true, DaemonSetRevision: true, IndexFailures: true,
			AllowErase: true, provisionerAnnotation: true, oldProvisionerAnnotation: true,
		},
		ConfigKeys: map[string]bool{},
		ArgsOf:     map[string]bool{},

		VolumeAttributes: map[string]bool{},
		Trimmed:          map[string]func(string) string{},
	}
	for _, mark := range gitOpsMarks {
		schema.Annotations[mark.key] = true
	}
	return schema
}

// Kind finds a kind by group and name, whatever the version, or returns nil.
// The group matters: several vendors have a kind called IPPool.
func (s *Schema) Kind(apiVersion, name string) *Kind {
	group := groupOf(apiVersion)
	for _, kind := range s.Kinds {
		if kind.Name == name && kind.Group == group {
			return kind
		}
	}
	return nil
}

// groupOf is empty for the core group.
func groupOf(apiVersion string) string {
	group, _, found := strings.Cut(apiVersion, "/")
	if !found {
		return ""
	}
	return group
}

// Prune drops what the schema does not keep from a record that has just been decoded, and that shares nothing yet.
func (s *Schema) Prune(object Object) {
	meta := object.Metadata()
	meta.Annotations = s.keepAnnotations(meta.Annotations)
	switch record := object.(type) {
	case *Pod:
		s.prunePodSpec(&record.Spec, nil)
	case *Workload:
		if template := record.Template(); template != nil {
			template.Annotations = s.keepAnnotations(template.Annotations)
			s.prunePodSpec(&template.Spec, record.Spec.ClaimTemplates)
		}
	case *Volume:
		record.Spec.prune(s)
	case *Claim:
		record.Status.Conditions = keep(record.Status.Conditions, func(c Condition) bool { return c.Status == "True" })
	case *Attachment:
		if inline := record.Spec.Source.Inline; inline != nil {
			inline.prune(s)
		}
	case *Node:
		record.Status.Conditions = keep(record.Status.Conditions, mayTellOfAProblem)
	case *ConfigMap:
		record.Data = record.Data.Only(func(key string) bool { return s.ConfigKeys[key] })
	}
}

// mayTellOfAProblem goes by the convention that a node's condition is named for a problem, unless its name ends in Ready.
func mayTellOfAProblem(c Condition) bool {
	if strings.HasSuffix(c.Type, "Ready") {
		return c.Type == "Ready" || c.Status == "False"
	}
	return c.Status == "True"
}

// tokenMounted is shared by every pod that has a service account token.
var tokenMounted = true

func (s *Schema) prunePodSpec(spec *PodSpec, claims []ClaimTemplate) {
	spec.ensureBlueprint()
	spec.Volumes = keep(spec.Volumes, func(volume PodVolume) bool {
		if strings.HasPrefix(volume.Name, "kube-api-access-") {
			spec.AutomountToken = &tokenMounted
		}
		return volume != PodVolume{Name: volume.Name}
	})
	for i := range spec.Volumes {
		spec.Volumes[i].dropAttributes()
	}
	for container := range spec.AllContainers() {
		if !s.ArgsOf[container.Name] {
			container.Args = Items[string]{}
		}
		container.Mounts = keep(container.Mounts, func(mount Mount) bool {
			return slices.ContainsFunc(spec.Volumes, func(volume PodVolume) bool { return volume.Name == mount.Name }) ||
				slices.ContainsFunc(claims, func(claim ClaimTemplate) bool { return claim.Meta.Name == mount.Name })
		})
	}
}

func (s *Schema) keepAnnotations(tags Tags) Tags {
	tags = tags.Only(func(key string) bool { return s.Annotations[key] })
	for _, key := range tags.Keys() {
		if trim := s.Trimmed[key]; trim != nil {
			tags = tags.With(key, trim(tags.Get(key)))
		}
	}
	return tags
}

// keep filters in place.
func keep[E any](items []E, wanted func(E) bool) []E {
	items = slices.DeleteFunc(items, func(item E) bool { return !wanted(item) })
	if len(items) == 0 {
		return nil
	}
	return items
}
