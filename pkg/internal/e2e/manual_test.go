package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// consoleBlock is a command that the manual shows, with its output.
var consoleBlock = regexp.MustCompile("(?s)```console\n\\$ ([^\n]*)\n.*?```\n")

// showsRealOutput fails if a console block of a page differs from what its command prints, and with -update rewrites it.
func showsRealOutput(t *testing.T, page string, outputOf func(command string) string) {
	t.Helper()
	content := read(t, inRepository(t, page))
	if !consoleBlock.MatchString(content) {
		t.Fatalf("%s shows no command with its output", page)
	}
	current(t, page, consoleBlock.ReplaceAllStringFunc(content, func(block string) string {
		command := consoleBlock.FindStringSubmatch(block)[1]
		return "```console\n$ " + command + "\n" + outputOf(command) + "```\n"
	}))
}

func TestTheManualsTutorial(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	must(t, os.CopyFS(u.home, os.DirFS(inRepository(t, demoDirectory))))
	if !strings.Contains(read(t, inRepository(t, "docs/tutorial.md")), "\ncd "+demoDirectory+"\n") {
		t.Errorf("the tutorial does not start in %s", demoDirectory)
	}
	showsRealOutput(t, "docs/tutorial.md", func(command string) string {
		r := u.finish(u.program("sh", "-c", command))
		if r.code > 1 || r.stderr != "" {
			t.Errorf("a step of the tutorial does not work:\n%s", r)
		}
		return r.stdout
	})
}

func TestTheManualsTaskPages(t *testing.T) {
	t.Parallel()
	scenes := demoScenes(t)
	for _, page := range []string{"docs/on-call.md", "docs/stuck.md", "docs/ci.md"} {
		showsRealOutput(t, page, func(command string) string {
			if scenes[command] == "" {
				t.Errorf("%s: the demo does not run %s", page, command)
			}
			return scenes[command]
		})
	}
}

var eventTime = regexp.MustCompile(`^\S+Z  `)

// The page shows a double mount that opens, and resolves when one of its pods is deleted. Its times are made up.
func TestTheManualsWatch(t *testing.T) {
	w := watched(t)
	w.plantDoubleMount()
	watch := w.command("watch", "--rules=volume.double-mount", "--kubelet-interval=1s", "--timeout=3m")
	stdout, err := watch.StdoutPipe()
	must(t, err)
	must(t, watch.Start())
	var shown strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		line := lines.Text()
		switch {
		case strings.Contains(line, "  opened  "):
			line = eventTime.ReplaceAllString(line, "2027-01-02T03:04:20Z  ")
			w.healDoubleMount()
		case strings.Contains(line, "  resolved  "):
			line = eventTime.ReplaceAllString(line, "2027-01-02T03:11:45Z  ")
			must(t, watch.Process.Signal(os.Interrupt))
		}
		shown.WriteString(line + "\n")
	}
	must(t, watch.Wait())
	if !strings.Contains(shown.String(), "resolved") {
		t.Fatalf("the finding did not resolve:\n%s", &shown)
	}
	showsRealOutput(t, "docs/monitoring.md", func(string) string { return shown.String() })
}

func TestEveryShownOutputIsChecked(t *testing.T) {
	t.Parallel()
	checked := regexp.MustCompile(`^(tutorial|on-call|stuck|ci|monitoring)\.md$`)
	for _, page := range pages(t) {
		if name := filepath.Base(page); strings.Contains(read(t, page), "\n```console") && !checked.MatchString(name) {
			t.Errorf("%s shows output that no test checks", name)
		}
	}
}
