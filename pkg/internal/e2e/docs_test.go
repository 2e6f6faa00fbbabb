package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// current fails if a generated page is out of date, and with -update rewrites it.
func current(t *testing.T, name, want string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(inRepository(t, name), []byte(want), 0o644))
	}
	if read(t, inRepository(t, name)) != want {
		t.Errorf("%s is out of date; run `make docs`", name)
	}
}

func TestReferenceOfRules(t *testing.T) {
	var page bytes.Buffer
	must(t, report.WriteReference(&page, all.Plugins()))
	current(t, "docs/rules.md", page.String())
}

func TestReferenceOfCauses(t *testing.T) {
	var page bytes.Buffer
	must(t, report.WriteCauses(&page, all.Plugins()))
	current(t, "docs/causes.md", page.String())
}

func TestReferenceOfTerms(t *testing.T) {
	var page bytes.Buffer
	must(t, report.WriteGlossary(&page))
	current(t, "docs/glossary.md", page.String())
	newUser(t).run(0, "explain", "Ghost").says("deleted from the API")
}

var listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)

func TestReferenceOfCommands(t *testing.T) {
	u := newUser(t)
	root := u.run(0, "--help")
	fitsEightyColumns(t, root)
	page := "# Commands\n\n<!-- Generated from the help texts by `make docs`. -->\n\n```text\n" + root.stdout + "```\n"
	for _, match := range listedCommand.FindAllStringSubmatch(root.stdout, -1) {
		help := u.run(0, match[1], "--help").says("Examples:", "kubectl safety "+match[1]).neverSays("Other flags:")
		fitsEightyColumns(t, help)
		own, _, _ := strings.Cut(help.stdout, "\nGlobal flags:")
		page += fmt.Sprintf("\n## %s\n\n```text\n%s```\n", match[1], own)
	}
	current(t, "docs/commands.md", page)
}

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(inRepository(t, "docs/*.md"))
	must(t, err)
	return append(paths, inRepository(t, "README.md"), inRepository(t, "CHANGELOG.md"))
}

// dialect is what a newcomer would not search for. The manual has Kubernetes' words for these.
var dialect = regexp.MustCompile(`(?i)\b(hazards?|rights|mend(s|ed)?|your word|passing state|could not tell|silent node|(a|the|its) claims?)\b`)

// The generated pages have the texts of every rule, cause and flag, so this covers those too.
func TestTheDocsUseKubernetesWords(t *testing.T) {
	t.Parallel()
	code := regexp.MustCompile("(?s)```go\n.*?```|`[^`\n]+`|\"No hazards found\"")
	for _, page := range pages(t) {
		if found := dialect.FindAllString(code.ReplaceAllString(read(t, page), ""), -1); len(found) > 0 {
			t.Errorf("%s says %q", filepath.Base(page), found)
		}
	}
}

var shownCommand = regexp.MustCompile("(?m)(?:^ *|^\\$ |\\| |`)kubectl safety ([a-z]+(?: [^ |>#`\n]+)*)")

// With --help, a command checks its flags and their values, and does nothing. It is
// given twice, because a command shown without its file takes the first for that.
func TestShownCommandsParse(t *testing.T) {
	t.Parallel()
	u, shown := newUser(t), map[string]bool{}
	for _, page := range pages(t) {
		for _, match := range shownCommand.FindAllStringSubmatch(read(t, page), -1) {
			if words := strings.Fields(match[1]); !shown[match[1]] {
				shown[match[1]] = true
				u.run(0, append(words, "--help", "--help")...).says("Usage: kubectl safety " + words[0])
			}
		}
	}
	if len(shown) < 40 {
		t.Errorf("only %d commands were found", len(shown))
	}
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug = regexp.MustCompile(`[^a-z0-9 -]`)
)

func hasAnchor(page, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(page, -1), func(title []string) bool {
		return strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil && match[2] == ""
			if err == nil && !found {
				found = hasAnchor(read(t, target), match[2])
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
			}
		}
	}
}

var gateLine = regexp.MustCompile(`(?m)(?:run:|-) (kubectl[ -]safety preflight .*)$`)

func TestTheCIExamplesGate(t *testing.T) {
	w := simulated(t)
	w.write("manifests/settings.yaml", manifest(fx.New("v1", "ConfigMap", "default/settings")))
	w.shell(0, commitAll+" && "+commitAll)
	for example, reports := range map[string][]string{"github": {"safety.sarif", "summary.md"}, "gitlab": {"safety.xml", "safety.html"}} {
		line := gateLine.FindStringSubmatch(read(t, inRepository(t, "docs/examples/"+example+".yaml")))[1]
		for grace, code := range map[int]int{30: 0, 0: 1} {
			w.write("manifests/db.yaml", manifest(fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "").With("spec: {terminationGracePeriodSeconds: %d}", grace))))
			w.shell(code, "CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD; "+line)
			for _, name := range reports {
				if strings.Contains(read(t, w.path(name)), "default/db") != (code == 1) {
					t.Errorf("%s of %s does not agree with exit %d", name, example, code)
				}
			}
		}
	}
}
