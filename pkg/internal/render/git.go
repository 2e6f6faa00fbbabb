package render

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// workTreeOf returns the top of the git work tree that holds a path, or "".
func workTreeOf(path string) string {
	for folder := path; ; folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
		if folder == filepath.Dir(folder) {
			return ""
		}
	}
}

// remoteURL matches a setting of git's whose URL has a host.
var remoteURL = regexp.MustCompile(`(?m)^\s*url\s*=\s*"?((?:https?|ssh|git)://[^\s"]+|[\w.@-]{2,}:[^/\s"][^\s"]*)`)

// remotesOf returns the names under which a work tree is hosted. It reads the settings itself, so that it works without git.
func remotesOf(workTree string) []string {
	folder := filepath.Join(workTree, ".git")
	if link, err := os.ReadFile(folder); err == nil {
		// A linked work tree, or a submodule.
		folder = relativeTo(workTree, strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")))
		if common, err := os.ReadFile(filepath.Join(folder, "commondir")); err == nil {
			folder = relativeTo(folder, strings.TrimSpace(string(common)))
		}
	}
	settings, _ := os.ReadFile(filepath.Join(folder, "config")) // Without them, paths alone decide.
	var names []string
	for section := range strings.SplitSeq(string(settings), "\n[") {
		if match := remoteURL.FindStringSubmatch(section); match != nil && strings.HasPrefix(section, "remote ") {
			names = append(names, repositoryName(match[1]))
		}
	}
	return names
}

func relativeTo(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// repositoryName is the part of a URL that a fork or a mirror keeps.
func repositoryName(url string) string {
	url = strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ".git")
	return url[strings.LastIndexAny(url, "/:")+1:]
}

// checkOut writes the files of the base revision to a temporary folder, which it returns.
func (r *run) checkOut(workTree string) (string, error) {
	commit, err := r.git(workTree, "rev-parse", "--verify", "--quiet", "--end-of-options", r.BaseRef+"^{tree}")
	if err != nil {
		return "", r.explainUnknownRef(workTree)
	}
	// Unlike `git archive`, this gives what a checkout has, whatever export-ignore says.
	folder := filepath.Join(r.scratch, "base")
	if _, err := r.git(workTree, "read-tree", commit); err != nil {
		return "", err
	}
	if _, err := r.git(workTree, "checkout-index", "--all", "--prefix="+filepath.ToSlash(folder)+"/"); err != nil {
		return "", err
	}
	return folder, os.MkdirAll(folder, 0o700)
}

func (r *run) explainUnknownRef(workTree string) error {
	switch shallow, err := r.git(workTree, "rev-parse", "--is-shallow-repository"); {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not installed; install it, or give --base a copy of the old files")
	case err != nil:
		return err
	case shallow == "true":
		return errors.New("this clone is shallow, and does not have that revision; fetch the history, for example with `git fetch --unshallow`, " +
			"`fetch-depth: 0` in GitHub Actions or `GIT_DEPTH: 0` in GitLab")
	}
	return errors.New("git knows no such revision; check its name, or fetch it with `git fetch origin BRANCH` and name origin/BRANCH")
}

// git runs with an index of its own and without hooks, so that the user's repository stays as it is.
func (r *run) git(workTree string, args ...string) (string, error) {
	settings := []string{"-C", workTree}
	for _, setting := range []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.splitIndex=false", "core.sparseCheckout=false"} {
		settings = append(settings, "-c", setting)
	}
	cmd := exec.CommandContext(r.ctx, "git", append(settings, args...)...)
	cmd.Env = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(r.scratch, "index"), "GIT_LFS_SKIP_SMUDGE=1", "GIT_TERMINAL_PROMPT=0")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s failed (%w): %s", args[0], err, text.OneLine(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
