package input

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhatWouldSwallowAnObjectIsRefused(t *testing.T) {
	indented := func(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n" }
	list := "apiVersion: v1\nitems:\n" + item(podYAML, "") + "kind: List\n"
	event := "object:\n" + indented(podYAML) + "type: ADDED\n"
	filler := strings.Repeat(item(podYAML, ""), 2*anchoredBatchBytes/len(podYAML))
	for name, c := range map[string]struct{ text, want string }{
		"indented outputs":      {indented(list + list), "stdin:16: two objects are not separated"},
		"watch events":          {event + event, "stdin:9: two objects are not separated"},
		"a lost dash":           {"kind: List\nitems:\n" + item(podYAML, "") + indented(nodeYAML), "stdin:9: two objects are not separated"},
		"a lost dash, far down": {"kind: List\nitems:\n" + filler + indented(nodeYAML) + filler, "two objects are not separated"},
		"metadata first":        {podYAML + "metadata: {name: b}\nkind: Node\n", "stdin:7: two objects are not separated"},
		"items as a mapping":    {"kind: List\nitems:\n" + indented(podYAML), "items is not a list"},
		"an error after YAML":   {list + "error: You must be logged in\n" + list, "stdin:9: kubectl failed"},
		"an error after JSON":   {nodeJSON + "Error from server (Forbidden): a: b\n", "stdin:2: kubectl failed"},
		"a far anchor":          {"kind: List\nitems:\n- &first {kind: Node}\n" + filler + "- *first\n", "no anchor within 256 KiB"},
		"zstd":                  {"\x28\xb5\x2f\xfdpacked", "save it as UTF-8, or as .gz"},
	} {
		if got := summary(strings.NewReader(c.text)); !strings.Contains(got, c.want) {
			t.Errorf("%s: %.200s", name, got)
		}
	}
}

func tarOf(t *testing.T, header tar.Header, content string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	header.Size = int64(len(content))
	headerErr := w.WriteHeader(&header)
	_, err := io.WriteString(w, content)
	if err := errors.Join(headerErr, err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestJoinedArchivesAreAllRead(t *testing.T) {
	padding := strings.Repeat("\x00", 8<<10)
	first, second := tarOf(t, tar.Header{Name: "a.yaml"}, podYAML)+padding, tarOf(t, tar.Header{Name: "b.yaml"}, nodeYAML)
	for _, joined := range []string{first + second, compressed(first) + compressed(second), first + second + "\x00\n"} {
		if got := summary(strings.NewReader(joined)); got != "v1/Pod/aé v1/Node/b" {
			t.Error(got)
		}
	}
}

func TestLinksThatAreNotFollowedAreNamed(t *testing.T) {
	root := t.TempDir()
	archive := tarOf(t, tar.Header{Name: "folder/", Typeflag: tar.TypeDir}, "") + tarOf(t, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "x"}, "")
	err := errors.Join(os.Mkdir(filepath.Join(root, "folder"), 0o700), os.Symlink(root, filepath.Join(root, "loop")), os.WriteFile(filepath.Join(root, "a.tar"), []byte(archive), 0o600))
	var skipped []string
	walkErr := WalkAll(root, nil, func(File) error { return nil }, func(name, _ string) { skipped = append(skipped, strings.TrimPrefix(name, root)) })
	if err := errors.Join(err, walkErr); err != nil || !slices.Equal(skipped, []string{"/a.tar/link", "/loop"}) {
		t.Errorf("%v: %q", err, skipped)
	}
}

func TestALinkToAFolderElsewhereIsUnreadable(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(os.Symlink(t.TempDir(), filepath.Join(root, "pods")), os.Symlink("..", filepath.Join(root, "up")))
	var broken []string
	note := func(file File) error {
		if file.Broken {
			broken = append(broken, filepath.Base(file.Name))
		}
		return nil
	}
	if err := errors.Join(err, Walk(root, nil, note), WalkManifests(root, nil, note)); err != nil || !slices.Equal(broken, []string{"pods"}) {
		t.Errorf("%v: %q", err, broken)
	}
}
