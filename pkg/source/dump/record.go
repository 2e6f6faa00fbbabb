package dump

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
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
	Time       state.Time     `json:"time,omitempty"`
	Need       *state.Need    `json:"need,omitempty"`
	Resource   string         `json:"resource,omitempty"`
	Read       *state.Read    `json:"read,omitempty"`
	Objects    int            `json:"objects,omitempty"`
}

// Recorder is a source that writes down every answer of another, as a snapshot.
type Recorder struct {
	check.Source
	out io.Writer
	now state.Time
	err error
}

// Record starts a snapshot.
func Record(source check.Source, out io.Writer) *Recorder {
	r := &Recorder{Source: source, out: out, now: source.Now()}
	cluster := source.Cluster()
	r.entry(entry{Kind: snapshotKind, Format: formatLevel, Cluster: &cluster})
	r.entry(entry{Kind: lookKind, Time: r.now})
	return r
}

// Now stands still within a look, as it will on replay.
func (r *Recorder) Now() state.Time { return r.now }

// Settle starts the second look.
func (r *Recorder) Settle(ctx context.Context, wait time.Duration) (bool, error) {
	possible, err := r.Source.Settle(ctx, wait)
	if possible && err == nil {
		r.now = r.Source.Now()
		r.entry(entry{Kind: lookKind, Time: r.now})
	}
	return possible, err
}

// Fetch records the answers. It does not wait out a watch of the Leases, which
// only a repair that is really run can rest on.
func (r *Recorder) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	var wanted []state.Need
	var declined []state.Answer
	for _, need := range needs {
		if need.Verb == state.WatchLeases {
			declined = append(declined, state.Answer{Need: need, Read: notRecorded(need)})
		} else {
			wanted = append(wanted, need)
		}
	}
	answers, err := r.Source.Fetch(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers {
		line := entry{Kind: readKind, Need: &answer.Need, Read: &answer.Read, Objects: len(answer.Objects)}
		if answer.Kind != nil {
			line.Resource = answer.Kind.String()
		}
		r.entry(line)
		for _, object := range answer.Objects {
			r.object(answer.Kind, object)
		}
	}
	return append(answers, declined...), r.err
}

// Close ends the snapshot.
func (r *Recorder) Close() error {
	r.entry(entry{Kind: endKind})
	return r.err
}

func (r *Recorder) entry(line entry) {
	line.APIVersion = check.APIVersion
	if r.err == nil {
		r.err = json.NewEncoder(r.out).Encode(line)
	}
}

func (r *Recorder) object(kind *state.Kind, object state.Object) {
	if r.err == nil {
		fields := bytes.TrimPrefix(check.JSON(object), []byte("{"))
		_, r.err = fmt.Fprintf(r.out, "{\"apiVersion\":%q,\"kind\":%q,%s\n", kind.APIVersion(), kind.Name, fields)
	}
}
