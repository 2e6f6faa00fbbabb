package wire

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// Version names one state of one object.
type Version struct {
	Namespace       string        `json:"namespace"`
	Name            string        `json:"name"`
	UID             state.UID     `json:"uid"`
	ResourceVersion state.Version `json:"resourceVersion"`
}

// The numbers of ObjectMeta's fields. Kubernetes writes fields in order.
const (
	nameField            = 1
	namespaceField       = 3
	uidField             = 5
	resourceVersionField = 6
)

// versionOf reads the start of an object's metadata. What is malformed has no version. The strings point into object.
func versionOf(object []byte) Version {
	var version Version
	number, metadata, _, err := next(object)
	if err != nil || number != 1 {
		return Version{}
	}
	for rest := metadata.bytes; err == nil && number < resourceVersionField; {
		var v value
		switch number, v, rest, err = next(rest); number {
		case nameField:
			version.Name = v.text()
		case namespaceField:
			version.Namespace = v.text()
		case uidField:
			version.UID = state.UIDOf(v.text())
		case resourceVersionField:
			version.ResourceVersion = state.VersionOf(v.text())
		}
	}
	return version
}
