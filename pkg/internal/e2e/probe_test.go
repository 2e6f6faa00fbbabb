package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// No kubelet in these tests runs the probe's container, so nothing is dialled.

const addsProbe = "PATCH web/ephemeralcontainers"

var meshedPod = fx.PendingPod("web", "node-1").Meshed(linkerdProxy, "").RunningFor(time.Hour)

// endProbes stands in for the kubelet: each probe of a pod exits with a code, and the pod gets a status.
func (w *world) endProbes(pod fx.Object, code int) {
	w.Every(200*time.Millisecond, func() {
		var statuses []string
		containers, _ := w.Get(pod).Field("spec", "ephemeralContainers").([]any)
		for _, container := range containers {
			fields, _ := container.(map[string]any)
			statuses = append(statuses, fmt.Sprintf("{name: %q, state: {terminated: {exitCode: %d}}}", fields["name"], code))
		}
		if len(statuses) > 0 {
			_ = w.SetStatus(pod, pod.With("status: {ephemeralContainerStatuses: [%s]}", strings.Join(statuses, ",")))
		}
	})
}

func TestProbeIsRefusedWhenThePodIsReplaced(t *testing.T) {
	w := simulated(t)
	pod := w.Create(meshedPod)
	w.run(2, "probe", "web", "--target", "127.0.0.1:80").says("loopback")
	w.run(2, "probe", "absent").says("there is no pod absent")
	var namesake fx.Object
	w.before(request(addsProbe), func() {
		must(t, w.ForceDelete(pod))
		namesake = w.Create(pod)
	})
	w.run(3, "probe", "web", "--yes").says("dropped", "unknown")
	if w.Get(namesake).Field("spec", "ephemeralContainers") != nil {
		t.Error("a namesake was changed")
	}
}

func TestProbeWaitsForAPodThatIsStillInItsInitContainers(t *testing.T) {
	w := simulated(t)
	looping := fx.PendingPod("web", "node-1").Meshed(linkerdProxy, linkerdValidator).FailingInit(linkerdValidator, 95)
	pod := w.Create(looping)
	w.run(3, "probe", "web", "--yes").says("pod is not running")
	must(t, w.SetStatus(pod, looping.With("status: {initContainerStatuses: [{name: %s, restartCount: 6, state: {running: {}}}]}", linkerdValidator)))
	w.run(3, "probe", "web", "--yes").says("pod is not running")
	must(t, w.SetStatus(pod, meshedPod.With("status: {containerStatuses: [{name: app, ready: true, state: {running: {}}}, {name: %s, state: {running: {}}}]}", linkerdProxy)))
	w.run(3, "probe", "web", "--yes").says("proxy is not Ready")
	w.wroteNothing()
}

func TestARefusedDialProvesNothingIfTheProxyRestarted(t *testing.T) {
	const refused = 11
	w := simulated(t)
	running := "status: {containerStatuses: [{name: app, ready: true, state: {running: {}}}, {name: %s, ready: true, restartCount: 1, state: {running: {}}}]}"
	w.endProbes(w.Create(meshedPod).With(running, linkerdProxy), refused)
	w.run(3, "probe", "web", "--yes", "--evict").says("unknown", "restarted during the test")
	w.wrote(addsProbe)
	w.run(1, "probe", "web", "--yes").says("The redirect is missing") // This time the proxy has run throughout.
}

func TestProbeKilledBeforeAndAfterItsWrite(t *testing.T) {
	const arrived = 10
	w := simulated(t)
	w.endProbes(w.Create(meshedPod), arrived)
	for _, after := range []bool{false, true} {
		w.signalAt(os.Kill, request(addsProbe), after, "probe", "web", "--yes", "--evict")
	}
	w.wrote(addsProbe, addsProbe)
	w.Await("the probes to end", func() bool {
		pod := w.Get(meshedPod)
		return strings.Count(fx.JSON(pod["spec"]), "safety-probe-") == strings.Count(fx.JSON(pod["status"]), "safety-probe-")
	})
	w.run(0, "repair", "--yes", "--rules=linkerd.redirect-missing").says("0 repairs") // A probe is never taken up unasked.
	w.run(0, "probe", "web", "--yes").says("redirected")
	w.wrote(addsProbe)
}
