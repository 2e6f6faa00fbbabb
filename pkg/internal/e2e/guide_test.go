package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const module = "github.com/kubectl-safety/kubectl-safety"

// guideFile is a block of the plugin guide that names its file in its first line.
var guideFile = regexp.MustCompile("(?s)```go\n// (\\w+\\.go)\n(.*?)```")

// buildGuide makes a module of the guide's files, tests it, and returns its program.
func buildGuide(t *testing.T) string {
	author := newUser(t)
	for _, file := range guideFile.FindAllStringSubmatch(read(t, inRepository(t, "docs/plugins.md")), -1) {
		author.write(file[1], file[2])
	}
	author.write("names_test.go", read(t, testdata(t, "released-names.go.txt")))
	// Our own requirements stand in for `go mod tidy`, which would go to the network.
	author.write("go.mod", read(t, inRepository(t, "go.mod")))
	author.write("go.sum", read(t, inRepository(t, "go.sum")))
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.test/tickets", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + inRepository(t, "")},
		{"test", "-ldflags=-s -w", "."},
		{"build", "-ldflags=-s -w", "-o", "kubectl-safety", "."},
	} {
		command := exec.Command("go", args...)
		command.Dir = author.home
		command.Env = append(os.Environ(), "GOPROXY=off")
		author.finish(command).exits(0).neverSays("no tests to run", "no test files")
	}
	return author.path("kubectl-safety")
}

func TestThePluginGuideGivesAProgramThatWorks(t *testing.T) {
	t.Parallel()
	program := buildGuide(t)
	w := startBare(t, testcluster.Options{})
	w.Create(fx.New("v1", "Namespace", "shop"))
	w.Create(fx.Pod("shop/web", "node-1"))
	ticket := func(name, pod string) fx.Object {
		return fx.New("example.test/v1", "Ticket", "shop/"+name).With("spec: {pod: %s}", pod)
	}
	live, orphan := w.define(ticket("live", "web")), w.Create(ticket("orphan", "gone"))

	// Its roles are all that it needs.
	var roles []fx.Object
	for _, flags := range []string{"", " --repair --kubelets"} {
		roles = append(roles, w.createRoles(w.shell(0, program+" rbac"+flags).stdout)...)
	}
	u := w.grant(roles...)
	run := func(code int, args string) result { return u.shell(code, program+" "+args+" --settle=300ms") }
	run(1, "scan -n shop -o json").finds("example.orphan shop/orphan")
	run(1, "scan -n shop -o wide").says("kubectl delete ticket orphan --namespace shop")
	run(0, "scan -n default").says("1 finding outside this namespace")
	u.shell(2, program+" demo").says("unknown command")

	w.before(request("DELETE tickets/orphan"), func() { w.Patch(orphan, "spec: {pod: web}") })
	run(0, "repair --rules example -n shop --yes").says("dropped", "its pod may be back")
	if w.Get(orphan) == nil {
		t.Fatal("a Ticket was deleted that had been given to a live pod")
	}
	w.Patch(orphan, "spec: {pod: gone}")
	run(0, "repair --rules example -n shop --yes")
	if w.Get(orphan) != nil || w.Get(live) == nil {
		t.Error("want only the orphan deleted")
	}
}
