package input

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	typeKey = regexp.MustCompile(`(?m)(^\s*(- +)?|[{,]\s*)["']?(apiVersion|kind)["']?\s*:`)
	// dataStart is a first line of YAML or JSON, as opposed to prose or a script.
	dataStart = regexp.MustCompile(`^(\s*([#%].*|---.*)\n)*\s*(\{|\[\s*\{|(- +)?["']?[\w.-]+["']?:(\s|$))`)
	// versionKey tells an object that was saved from a cluster from one that a README quotes, or a log line does.
	versionKey = regexp.MustCompile(`(?m)^\s*"?resourceVersion"?:`)
)

// ErrAmongText is returned for a file such as a terminal's transcript.
var ErrAmongText = errors.New("the file has objects among other text; save the objects in a separate file")

// ErrNoKind is returned for objects as the oldest collectors saved them.
var ErrNoKind = errors.New("this object has no kind, and is not in a list that has one; save it with `kubectl get ... -o yaml`")

// hiddenObjects takes the start of a file that is not read, and fails if there may be objects in it all the same.
func hiddenObjects(head []byte) error {
	text := withoutZeros(head)
	saved := versionKey.Match(text) && typeKey.Match(text)
	switch {
	case packedOtherwise(head), saved && len(text) < len(head):
		return errEncoding
	case saved:
		return ErrAmongText
	case versionKey.Match(text) && dataStart.Match(text):
		return ErrNoKind
	}
	return nil
}

// withoutZeros makes UTF-16 without a byte order mark recognisable.
func withoutZeros(head []byte) []byte { return bytes.ReplaceAll(head, []byte{0}, nil) }

func startsLikeObjects(head []byte) bool {
	return bytes.Contains(head, []byte("apiVersion")) && dataStart.Match(head) && typeKey.Match(head)
}

// ClaimsObjects reports the start of a file that holds objects, or that a failed command left in their place.
func ClaimsObjects(head []byte) bool {
	text := withoutZeros(head)
	return typeKey.Match(text) || kubectlFailure.Match(text) || tableOutput.Match(text) || packedOtherwise(head)
}

func (f File) hasDataExtension() bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(f.Path())))
}

// packedOtherwise reports bzip2, zstd, lz4, 7z and rar, which are not unpacked.
func packedOtherwise(head []byte) bool {
	magics := []string{"BZh", "\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18", "7z\xbc\xaf", "Rar!\x1a"}
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}
