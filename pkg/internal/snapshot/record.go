// Package snapshot records all that a scan reads, and replays it.
package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot/redact"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// A snapshot is JSON Lines: a Snapshot header; for each look a SnapshotLook;
// for each read a SnapshotRead and then the objects it brought, in Kubernetes
// shape; and a SnapshotEnd, without which the file is truncated.
const (
	snapshotKind = "Snapshot"
	lookKind     = "SnapshotLook"
	readKind     = "SnapshotRead"
	endKind      = "SnapshotEnd"
	formatLevel  = 2
)

// entry is any line of a snapshot that is not an API object.
type entry struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Format     int            `json:"format,omitempty"`
	Cluster    *state.Cluster `json:"cluster,omitempty"`
	// Understands is in the header; see older.go.
	Understands []string    `json:"understands,omitempty"`
	Time        state.Time  `json:"time,omitempty"`
	Need        *state.Need `json:"need,omitempty"`
	Resource    string      `json:"resource,omitempty"`
	Read        *state.Read `json:"read,omitempty"`
	Objects     int         `json:"objects,omitempty"`
}

// Recorder is a source that keeps every answer of another, to write them as a snapshot.
type Recorder struct {
	source.Source
	schema *state.Schema
	// first and latest are the ends of a chain of looks.
	first, latest *heldLook
}

type heldLook struct {
	time    state.Time
	answers []state.Answer
	next    *heldLook
}

// Record starts a snapshot.
func Record(from source.Source, schema *state.Schema) *Recorder {
	look := &heldLook{time: from.Now()}
	return &Recorder{Source: from, schema: schema, first: look, latest: look}
}

// Now stands still within a look, as it will on replay.
func (r *Recorder) Now() state.Time { return r.latest.time }

// Settle starts the second look.
func (r *Recorder) Settle(ctx context.Context, wait time.Duration) (bool, error) {
	possible, err := r.Source.Settle(ctx, wait)
	if possible && err == nil {
		r.latest.next = &heldLook{time: r.Source.Now()}
		r.latest = r.latest.next
	}
	return possible, err
}

// Fetch records the answers. It does not wait out a watch of the Leases or of a kubelet, which
// only a repair that is really run can rest on.
func (r *Recorder) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	var wanted []state.Need
	var declined []state.Answer
	for _, need := range needs {
		if need.Verb == state.WatchLeases || need.Verb == state.SandboxStops {
			declined = append(declined, state.Answer{Need: need, Read: source.NotRecorded(need)})
		} else {
			wanted = append(wanted, need)
		}
	}
	answers, err := r.Source.Fetch(ctx, wanted)
	if err != nil {
		return nil, err
	}
	r.latest.answers = append(r.latest.answers, answers...)
	return append(answers, declined...), nil
}

// SaveRedacted is Save without the cluster's names and addresses. It returns the original of each replacement.
func (r *Recorder) SaveRedacted(w io.Writer, catalog check.Catalog) (map[string]string, error) {
	var plain bytes.Buffer
	if err := r.Save(&plain); err != nil {
		return nil, err
	}
	return redact.Snapshot(w, plain.Bytes(), catalog)
}

// Save writes what has been read so far.
func (r *Recorder) Save(w io.Writer) error {
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	mask := newMask(r.first)
	writeEntry := func(line entry) {
		line.APIVersion = api.Version
		data := check.JSON(line)
		if line.Read != nil && len(line.Read.Pods) > 0 {
			data = mask.placeholders.InJSON(data)
		}
		fmt.Fprintf(out, "%s\n", mask.rehash(data))
	}
	writeEntry(entry{Kind: snapshotKind, Format: formatLevel, Cluster: new(r.Cluster()), Understands: understood(r.schema)})
	for look := r.first; look != nil; look = look.next {
		writeEntry(entry{Kind: lookKind, Time: look.time})
		for _, answer := range look.answers {
			line := entry{Kind: readKind, Need: &answer.Need, Read: mask.read(answer.Read), Objects: len(answer.Objects)}
			if answer.Verb == state.RunningPods {
				line.Read.Pods = namesOnly(answer.Pods)
			}
			if answer.Kind != nil {
				line.Resource = answer.Kind.String()
			}
			writeEntry(line)
			for _, object := range answer.Objects {
				fields := bytes.TrimPrefix(mask.object(object), []byte("{"))
				fmt.Fprintf(out, "{\"apiVersion\":%q,\"kind\":%q,%s\n", answer.Kind.APIVersion(), answer.Kind.Name, fields)
			}
		}
	}
	writeEntry(entry{Kind: endKind})
	return out.Flush()
}

// namesOnly is what a kubelet says of its running pods. In memory, the API's whole record may stand for that.
func namesOnly(running []*state.Pod) []*state.Pod {
	var pods []*state.Pod
	for _, pod := range running {
		names := state.PodNamed(pod.Namespace, pod.Name, pod.UID)
		for _, container := range pod.Spec.Containers {
			names.Spec.Containers = append(names.Spec.Containers, state.Container{Name: container.Name, Image: container.Image})
		}
		pods = append(pods, names)
	}
	return pods
}
