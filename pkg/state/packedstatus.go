package state

import (
	"encoding/binary"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
)

// PodStatus is the last status that the kubelet reported. Its zero value is that of a pod that has none.
//
// The statuses of a workload's pods differ in their times and IPs, and mostly in nothing else.
// So each pod holds only those, and they share the rest. The methods put the two together, and return copies.
type PodStatus struct {
	// shape has no IPs. In place of each time that is set, it has the number of that time in own, from 1.
	shape *ReportedStatus
	// own holds podIP, then the steps from one time to the next, then each of podIPs.
	own packedTexts
}

// The indexes in PodStatus.own.
const (
	podIPAt = iota
	timesAt
	podIPsFrom
)

// Pack returns the status as a record holds it. It uses up r, and all that r points at.
func (r *ReportedStatus) Pack() PodStatus {
	r.prune()
	times := make([]byte, 0, 64)
	var count, last Time
	r.changeTimes(func(t Time) Time {
		if t == 0 {
			return 0
		}
		times = appendStep(times, t-last)
		last = t
		count++
		return count
	})
	own := appendText(appendText(make([]byte, 0, 256), r.PodIP), string(times))
	for _, entry := range r.PodIPs {
		own = appendText(own, entry.IP)
	}
	r.PodIP, r.PodIPs = "", nil
	return PodStatus{shape: r, own: packedTexts(own)}
}

func (r *ReportedStatus) changeTimes(change func(Time) Time) {
	for i, condition := range r.Conditions {
		r.Conditions[i] = condition.withTimes(change)
	}
	for _, list := range [...][]ContainerStatus{r.InitContainers, r.Containers, r.Ephemeral} {
		for i, status := range list {
			list[i] = status.withTimes(change)
		}
	}
}

// Unpack returns the whole status. To change a pod's status, change this and pack it again.
func (s PodStatus) Unpack() ReportedStatus {
	reported := ReportedStatus{
		Phase: s.Phase(), Reason: s.Reason(), Message: s.Message(), PodIP: s.PodIP(),
		Conditions: s.Conditions(), InitContainers: s.InitContainers(), Containers: s.Containers(), Ephemeral: s.Ephemeral(),
	}
	for _, ip := range s.appendListedIPs(nil) {
		reported.PodIPs = append(reported.PodIPs, PodIP{ip})
	}
	return reported
}

// Phase is Pending, Running and so on, or "".
func (s PodStatus) Phase() string { return s.timeless().Phase }

// Reason is set for a pod that its kubelet evicted, or did not admit.
func (s PodStatus) Reason() string { return s.timeless().Reason }

// Message goes with Reason.
func (s PodStatus) Message() string { return s.timeless().Message }

// PodIP is the pod's first IP, or "". Pod.IPs has all.
func (s PodStatus) PodIP() string { return s.own.at(podIPAt) }

// Conditions returns those that are kept. A pod that is Ready or finished keeps few.
func (s PodStatus) Conditions() []Condition { return restoreTimes(s, s.timeless().Conditions) }

// InitContainers returns the status of each init container.
func (s PodStatus) InitContainers() []ContainerStatus {
	return restoreTimes(s, s.timeless().InitContainers)
}

// Containers returns the status of each ordinary container.
func (s PodStatus) Containers() []ContainerStatus { return restoreTimes(s, s.timeless().Containers) }

// Ephemeral returns the status of each ephemeral container.
func (s PodStatus) Ephemeral() []ContainerStatus { return restoreTimes(s, s.timeless().Ephemeral) }

// IsZero reports a status that says nothing.
func (s PodStatus) IsZero() bool { return s.shape == nil }

// MarshalJSON writes the API's shape.
func (s PodStatus) MarshalJSON() ([]byte, error) { return json.Marshal(s.Unpack()) }

// UnmarshalJSONFrom reads the API's shape.
func (s *PodStatus) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var reported ReportedStatus
	err := jsonv2.UnmarshalDecode(in, &reported)
	*s = reported.Pack()
	return err
}

var noStatus ReportedStatus

// timeless returns the shared part, whose times mean nothing until they have been through time.
func (s PodStatus) timeless() *ReportedStatus {
	if s.shape == nil {
		return &noStatus
	}
	return s.shape
}

// time turns a number in the shape into the time that it stands for.
func (s PodStatus) time(number Time) Time {
	var t Time
	steps := []byte(s.own.at(timesAt))
	for range number {
		step, size := readStep(steps)
		t += step
		steps = steps[size:]
	}
	return t
}

const second = Time(1e6)

// appendStep writes the distance from one time to the next. The API's times are whole seconds and close together, so most take one byte.
// The lowest bit says that the unit is microseconds.
func appendStep(steps []byte, step Time) []byte {
	if step%second == 0 {
		return binary.AppendVarint(steps, int64(step/second)<<1)
	}
	return binary.AppendVarint(steps, int64(step)<<1|1)
}

func readStep(steps []byte) (step Time, size int) {
	number, size := binary.Varint(steps)
	if number&1 == 0 {
		return Time(number>>1) * second, size
	}
	return Time(number >> 1), size
}

// appendIPs appends podIPs, and podIP unless it is among them.
func (s PodStatus) appendIPs(ips []string) []string {
	ips = s.appendListedIPs(ips)
	if first := s.PodIP(); first != "" && !slices.Contains(ips, first) {
		ips = append(ips, first)
	}
	return ips
}

func (s PodStatus) appendListedIPs(ips []string) []string {
	for i, ip := range s.own.all() {
		if i >= podIPsFrom {
			ips = append(ips, ip)
		}
	}
	return ips
}

// timed is a part of a status that has times.
type timed[T any] interface {
	// withTimes returns a copy with each time changed. It shares nothing that has a time.
	withTimes(change func(Time) Time) T
}

func restoreTimes[T timed[T]](s PodStatus, timeless []T) []T {
	var restored []T
	for _, part := range timeless {
		restored = append(restored, part.withTimes(s.time))
	}
	return restored
}

func (c Condition) withTimes(change func(Time) Time) Condition {
	c.Since = change(c.Since)
	return c
}

func (s ContainerStatus) withTimes(change func(Time) Time) ContainerStatus {
	s.State = s.State.withTimes(change)
	s.Last = s.Last.withTimes(change)
	return s
}

func (s ContainerState) withTimes(change func(Time) Time) ContainerState {
	if s.Running != nil {
		s.Running = &Run{StartedAt: change(s.Running.StartedAt)}
	}
	if s.Terminated != nil {
		ended := *s.Terminated
		ended.StartedAt = change(ended.StartedAt)
		ended.FinishedAt = change(ended.FinishedAt)
		s.Terminated = &ended
	}
	return s
}
