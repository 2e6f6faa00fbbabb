package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// systemNames are names that rules must recognise, so that redaction keeps them.
var systemNames = func() []string {
	names := []string{"default", "kube-system", "kube-node-lease", "kube-public", "kubernetes"}
	for _, plugin := range all.Plugins() {
		names = append(names, plugin.Words...)
	}
	return names
}()

var (
	originalValue   = regexp.MustCompile(`"(?:name|namespace|nodeName|image|volumeHandle|podIP|uid)":"([^"]+)"`)
	numberOrVersion = regexp.MustCompile(`^v?\d{1,5}$`)
)

// expectRedacted shows that a redacted snapshot tells what snapshot.json.gz does, and repeats none of its names.
func (w *world) expectRedacted(live *api.Report, code int) {
	w.t.Helper()
	w.run(0, "snapshot", "--redact", "redacted.json.gz").neverSays("redaction changes")
	tally := func(r *api.Report) (kinds []string) {
		for _, f := range r.Findings {
			kinds = append(kinds, string(f.Severity)+" "+f.Rule)
		}
		return kinds
	}
	if r := w.run(code, "scan", "-o", "json", "--from", "redacted.json.gz"); !slices.Equal(tally(r.report()), tally(live)) {
		w.t.Errorf("redacted, it does not find %q:\n%s", tally(live), r)
	}
	plain, redacted := gunzipped(w.t, w.path("snapshot.json.gz")), gunzipped(w.t, w.path("redacted.json.gz"))
	linesConform(w.t, "snapshot", redacted)
	for _, m := range originalValue.FindAllStringSubmatch(plain, -1) {
		isDriver := strings.Contains(plain, `"driver":"`+m[1]+`"`) || strings.Contains(plain, `"CSIDriver","metadata":{"name":"`+m[1]+`"`)
		asValue := regexp.MustCompile(`[:,\[]"` + regexp.QuoteMeta(m[1]) + `"[,}\]]`)
		// Within a longer word, "db-0" is only part of a random UID.
		inText := strings.ContainsAny(m[1], "-.") && regexp.MustCompile(`\b`+regexp.QuoteMeta(m[1])+`\b`).MatchString(redacted)
		isSystemName := slices.Contains(systemNames, strings.TrimRight(m[1], "-0123456789")) || slices.Contains(systemNames, m[1])
		if !isSystemName && !isDriver && !numberOrVersion.MatchString(m[1]) && (asValue.MatchString(redacted) || inText) {
			w.t.Errorf("the redacted snapshot holds %q", m[1])
		}
	}
}

func TestSnapshotsHoldNoCredentials(t *testing.T) {
	w := simulated(t)
	const secret = "hunter2"
	pod := w.Create(fx.Pod("acme-billing", "node-1").Label("acme.example/team", "Payroll").Label("driver", "billing").
		Annotate("k8s.v1.cni.cncf.io/networks", `[{"name": "storage", "cni-args": {"key": "`+secret+`"}}]`))
	w.Create(fx.Definition("storage", `{"type": "static"}`))
	w.Create(fx.Event(pod, "Unhealthy", "Readiness probe failed: no such user: "+secret))
	w.Create(fx.Event(pod, "FailedMount", "mount smb://acme:"+secret+"@files/share?key="+secret+" with password="+secret+" failed"))
	waiting := w.Create(fx.PendingPod("waiting", "node-1").Using("files"))
	w.Create(fx.Event(waiting, "FailedMount", "Mounting arguments: -t cifs -o user=acme%"+secret+" //files/exports/acme\nwrong fs type, bad option, bad superblock"))
	w.Create(fx.Volume("pv-cache", fx.CSI("redis://:"+secret+"@cache/1")))
	server := "--server=" + strings.Replace(w.Front.URL, "://", "://me:"+secret+"@", 1)
	// A password in the address takes the token's place, as it would for a gateway that logs users in.
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Authorization", "Bearer "+w.Config.BearerToken)
		next.ServeHTTP(out, r)
	})

	w.run(0, "snapshot", "plain.json.gz", server, "-n", "default").says("always has all namespaces").neverSays(secret)
	if plain := gunzipped(t, w.path("plain.json.gz")); strings.Contains(plain, secret) || !strings.Contains(plain, "smb://files/share") {
		t.Error(plain)
	}
	w.plantDoubleMount()
	w.run(1, "scan", server, "-o", "wide", "--rules=volume.double-mount,volume.unmountable").says("--server=", "volume.unmountable").neverSays(secret)
	closed, refusing := listening(t)
	must(t, closed.Close())
	for _, flag := range []string{"--server=", "--proxy-url="} {
		for _, password := range []string{secret, "it's" + secret, "my " + secret} {
			w.run(2, "scan", flag+strings.Replace(refusing, "://", "://me:"+password+"@", 1)).neverSays(secret)
		}
		w.run(2, "scan", flag+strings.TrimLeft(refusing, "htps:/")+"/?token="+secret).neverSays(secret)
	}

	w.run(0, "snapshot", "--redact", "out.json.gz").says("out.json.gz.key", "do not send")
	if redacted := strings.ToLower(gunzipped(t, w.path("out.json.gz"))); regexp.MustCompile(secret + "|acme|billing|payroll").MatchString(redacted) {
		t.Error(redacted)
	}
	var key map[string]string
	must(t, json.Unmarshal([]byte(read(t, w.path("out.json.gz.key"))), &key))
	for _, f := range w.run(1, "scan", "--from", "out.json.gz", "--rules=volume.double-mount", "-o", "json").report().Findings {
		if nodes := []string{key[f.Nodes[0]], key[f.Nodes[1]]}; !slices.Equal(nodes, []string{"node-1", "node-2"}) {
			t.Errorf("the key leads to %q", nodes)
		}
	}
	w.run(2, "snapshot", "--redact", "same.json.gz", "--redact-key", "./same.json.gz").says("a separate file")
}

func TestAProxysRefusalIsNotTheKubelets(t *testing.T) {
	w := simulated(t)
	w.Front.Advance(time.Hour)
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.Contains(r.URL.Path, "/proxy/"):
			http.Error(out, "<html>403 Forbidden</html>", http.StatusForbidden)
		case strings.HasSuffix(r.URL.Path, "/namespaces/kube-system"):
			out.Header()["Date"] = nil
			testcluster.Fail(out, http.StatusForbidden, "forbidden")
		default:
			next.ServeHTTP(out, r)
		}
	})
	r := w.run(3, "scan", "--rules=identity.duplicate", "-o", "json").says("a proxy in front of the API server").neverSays("rejects")
	if ahead := time.Until(r.report().Time.Std()); ahead < 50*time.Minute {
		t.Errorf("the report is %s ahead, and the server an hour", ahead)
	}
}
