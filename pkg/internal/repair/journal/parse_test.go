package journal

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stored returns the lines of the journal that an earlier release wrote.
func stored(t *testing.T, format string) []string {
	content, err := os.ReadFile(filepath.Join("../../../../testdata", format, "journal.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(content)))
}

func TestACrashMayCutTheLastLineOfARunAnywhere(t *testing.T) {
	for _, format := range []string{"format-1", "format-2"} {
		lines := stored(t, format)
		run := strings.Join(lines, "")
		last := strings.Replace(strings.TrimSpace(lines[0]), `"event"`, `"error":"é\u00e9","undo":false,"event"`, 1)
		for cut := range len(last) {
			crashed := run + last[:cut]
			for text, want := range map[string]int{crashed: len(lines), crashed + "\x00\x00": len(lines), crashed + "\n" + run: 2 * len(lines)} {
				if entries, err := parse("j", strings.NewReader(text)); err != nil || len(entries) != want {
					t.Fatalf("%s, cut after %q: %d entries, %v", format, last[:cut], len(entries), err)
				}
			}
		}
	}
}

func TestAMalformedJournalIsAnError(t *testing.T) {
	lines := stored(t, "format-2")
	run := strings.Join(lines, "")
	for name, c := range map[string]struct{ text, want string }{
		"broken JSON":      {strings.Replace(run, `"event":`, `"event" oops`, 1), "j:1: the journal is damaged"},
		"a wrong type":     {strings.Replace(run, `"event":"end"`, `"event":5`, 1), "cannot be read"},
		"a wrong time":     {strings.Replace(run, `"time":"`, `"time":"noon`, 1), "cannot be read"},
		"no finding":       {strings.Replace(run, `"finding":`, `"other":`, 1), "a field is missing"},
		"no event":         {strings.Replace(run, `"event":`, `"other":`, 1), "a field is missing"},
		"lines joined":     {strings.Replace(run, "\n", "", 1), "cannot be read"},
		"cut within a run": {lines[0] + lines[1][:60] + "\n" + strings.Join(lines[2:], ""), "j:3: the journal is damaged: the line before"},
		"its start lost":   {strings.Join(lines[1:], ""), "begin entry"},
		"indented":         {"{\n" + run[1:], "not a journal"},
		"a later version":  {strings.ReplaceAll(run, "safety/v1", "safety/v2"), "upgrade"},
	} {
		if _, err := parse("j", strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// endless repeats a byte for ever, so that only a limit can end the read.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAnEndlessJournalIsRefused(t *testing.T) {
	for want, content := range map[string]io.Reader{"a line of more than": endless('x'), "lines or": endless('\n')} {
		if _, err := parse("j", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
