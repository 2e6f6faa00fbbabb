package state

import (
	"errors"

	json "github.com/go-json-experiment/json/v1"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// Some released records have fields of unnamed struct types, and to add to such
// a type breaks the Go API. What we read besides is in a field called More: a
// second pruned copy of the same upstream object. Both are decoded from the
// same bytes, and are encoded as one object again.

func encodeWithMore[R, M any](record R, more M) ([]byte, error) {
	first, firstErr := json.Marshal(record)
	second, secondErr := json.Marshal(more)
	if err := errors.Join(firstErr, secondErr); err != nil || string(second) == "{}" {
		return first, err
	}
	return jsonpatch.MergePatch(first, second)
}

// The plain types have no methods, so that encoding them does not recurse.
type (
	plainPodVolume  PodVolume
	plainVolumeSpec VolumeSpec
	plainWorkload   Workload
)

// UnmarshalJSON also fills More.
func (v *PodVolume) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*plainPodVolume)(v)); err != nil || !v.hasMore() {
		return err
	}
	return json.Unmarshal(data, &v.More)
}

// MarshalJSON also writes More.
func (v PodVolume) MarshalJSON() ([]byte, error) { return encodeWithMore(plainPodVolume(v), v.More) }

// UnmarshalJSON also fills More.
func (spec *VolumeSpec) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*plainVolumeSpec)(spec)); err != nil || !spec.hasMore() {
		return err
	}
	return json.Unmarshal(data, &spec.More)
}

// MarshalJSON also writes More.
func (spec VolumeSpec) MarshalJSON() ([]byte, error) {
	return encodeWithMore(plainVolumeSpec(spec), spec.More)
}

// UnmarshalJSON also fills More.
func (w *Workload) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*plainWorkload)(w)); err != nil {
		return err
	}
	return json.Unmarshal(data, &w.More)
}

// MarshalJSON also writes More.
func (w Workload) MarshalJSON() ([]byte, error) { return encodeWithMore(plainWorkload(w), w.More) }
