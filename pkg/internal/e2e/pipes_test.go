package e2e

import (
	"strings"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestEveryFlagRefusesAnEndlessPipe(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("node.json", fx.JSON(fx.Node("node-1")))
	for command, why := range map[string]string{
		"scan --from node.json --baseline -":          "larger than 32 MiB",
		"scan --from node.json --baseline /dev/stdin": "larger than 32 MiB",
		"scan --from node.json --ignore-file -":       "larger than 32 MiB",
		"repair --plan -":                             "larger than 32 MiB",
		"sanitize -f -":                               "larger than 32 MiB",
		"scan --from node.json --evidence -":          "no object in it",
		"scan --from -":                               "no object in it",
		"preflight --offline -f -":                    "no object in it",
		"journal /dev/stdin":                          "not a journal",
		"undo /dev/stdin":                             "not a journal",
	} {
		u.shell(2, "yes '#"+strings.Repeat(" ", 1<<10)+"' | kubectl safety "+command).says(why)
	}
	u.shell(2, `yes '{"apiVersion": "v1", "kind": "Namespace"}' | kubectl safety preflight --offline -f -`).says("more than 200000 objects")
}

func TestABaselineMayBePiped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("snapshot.json.gz", gzipped(demo(t)))
	u.run(1, "scan", "--from", "snapshot.json.gz", "--report", "json=report.json")
	for _, baseline := range []string{"snapshot.json.gz", "report.json"} {
		for _, pipe := range []string{"-", "/dev/stdin"} {
			u.shell(0, "cat "+baseline+" | kubectl safety scan --from snapshot.json.gz --baseline "+pipe)
		}
	}
}

func TestAMalformedJournalIsNeverNoRepair(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	whole := read(t, testdata(t, "format-2/journal.jsonl"))
	broken := strings.Replace(whole, `"event":`, `"event" oops`, 1)
	for content, why := range map[string]string{broken: "damaged", whole[:100]: "no complete entry", "": "no complete entry"} {
		u.write("journal.jsonl", content)
		u.run(2, "journal", "journal.jsonl").says(why).neverSays("There is no journal")
		u.run(2, "undo", "journal.jsonl").says(why)
	}
	const list = "XDG_STATE_HOME=state kubectl safety journal"
	u.write("state/kubectl-safety/cluster/broken.jsonl", broken)
	u.shell(2, list).says("broken.jsonl:1").neverSays("There is no journal")
	u.write("state/kubectl-safety/cluster/whole.jsonl", whole)
	u.shell(2, list).says("broken.jsonl:1", "repaired")
}
