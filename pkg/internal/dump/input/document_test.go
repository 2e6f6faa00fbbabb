package input

import (
	"io"
	"strings"
	"testing"
)

func TestAnEndlessDocumentIsRefusedAtItsLimit(t *testing.T) {
	const ours = `{"apiVersion": "safety/v1", "kind": "Report", "findings": [`
	for name, c := range map[string]struct {
		read  func(string, io.Reader) (Object, error)
		head  string
		limit int
	}{
		"a person's":             {Document, ours, maxObjectBytes},
		"ours":                   {LargeDocument, ours, MaxDocumentBytes},
		"another in place of it": {LargeDocument, "# a comment\n", maxObjectBytes},
	} {
		rest := &endless{text: "{},"}
		_, err := c.read(Stdin, io.MultiReader(strings.NewReader(c.head), rest))
		if err == nil || !strings.Contains(err.Error(), "stdin: the file is larger than") || rest.read < c.limit-len(c.head) || rest.read > c.limit+1<<20 {
			t.Errorf("%s: after %d bytes, %v", name, rest.read, err)
		}
	}
}

func TestADocumentOfOursMayBeLargerThanAnObject(t *testing.T) {
	entry := `"` + strings.Repeat("x", 1<<10) + `",`
	text := `{"apiVersion": "safety/v1", "kind": "Report", "notices": [` + strings.Repeat(entry, maxObjectBytes>>10) + `""]}`
	_, whole := FirstKindOfPipe(strings.NewReader(text))
	if document, err := LargeDocument(Stdin, whole); err != nil || document.Kind != "Report" {
		t.Errorf("kind %q, %v", document.Kind, err)
	}
}

func TestLookingAtAPipeKeepsItWhole(t *testing.T) {
	for _, text := range []string{podJSON + nodeJSON, compressed(podYAML + nodeYAML)} {
		kind, whole := FirstKindOfPipe(strings.NewReader(text))
		if got, err := io.ReadAll(whole); kind != "Pod" || err != nil || string(got) != text {
			t.Errorf("kind %q, %v, then %q", kind, err, got)
		}
	}
	pipe := &endless{text: "#" + strings.Repeat(" ", 1<<10) + "\n"}
	if kind, _ := FirstKindOfPipe(pipe); kind != "" || pipe.read > maxObjectBytes {
		t.Errorf("kind %q after %d bytes", kind, pipe.read)
	}
}
