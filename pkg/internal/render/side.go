package render

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// side is the manifests before a change, or after it.
type side struct {
	*run
	tree
	// other is nil without a base.
	other  *side
	isBase bool

	kustomizations memo[string, *kustomization]
	// built and finished hold what sources have given, before and after substitution.
	built, finished memo[string, *output]
	documents       memo[string, []document]

	candidates []*candidate
	// unread are the files in folders that are no candidates, and no part of a chart.
	unread []string
	// retired are the markers of candidates that are not applied by themselves, as the other side shows.
	retired map[string]bool
	roots   []*root
}

// sides opens the input, and the base if there is one.
func (r *run) sides() (now, before *side, err error) {
	now = &side{run: r}
	for i, path := range slices.Concat(r.Paths, r.Kustomizations) {
		now.mounts = append(now.mounts, mountOf(path, i >= len(r.Paths)))
	}
	before = &side{run: r, other: now, isBase: true}
	switch {
	case r.BaseRef != "":
		if before.mounts, err = r.mountRevision(now.mounts); err != nil {
			return nil, nil, fmt.Errorf("--base-ref %s: %w", r.BaseRef, err)
		}
	case len(r.Base) > 0:
		if before.mounts, err = r.mountBase(now.mounts); err != nil {
			return nil, nil, err
		}
	default:
		return now, nil, nil
	}
	now.other = before
	return now, before, nil
}

func mountOf(path string, kustomize bool) mount {
	info, err := os.Stat(path)
	isPipe := err == nil && !info.IsDir() && !info.Mode().IsRegular()
	if path == input.Stdin || isPipe || kustomize && err != nil && isRemote(path) {
		return mount{path: path, onDisk: path, shown: input.Name(path), kustomize: kustomize, stream: true}
	}
	m := mount{path: realPath(path), shown: path, kustomize: kustomize}
	m.onDisk = m.path
	switch workTree, here := workTreeOf(m.path), realPath("."); {
	case workTree != "":
		m.top, m.remotes = workTree, remotesOf(workTree)
	case isWithin(m.path, here) && filepath.Dir(here) != here:
		m.top = here
	default:
		m.top = m.path
	}
	return m
}

// mountRevision finds the input's paths in a checkout of the base revision.
func (r *run) mountRevision(inputs []mount) ([]mount, error) {
	workTree := workTreeOf(inputs[0].path)
	for _, m := range inputs {
		switch {
		case m.stream:
			return nil, fmt.Errorf("git has no earlier version of %s; render the old manifests too, and give them to --base", m.shown)
		case workTreeOf(m.path) == "":
			return nil, fmt.Errorf("%s is not in a git repository; run this in a clone, or use --base", m.shown)
		case workTreeOf(m.path) != workTree:
			return nil, fmt.Errorf("%s and %s are in different git repositories; check one at a time", inputs[0].shown, m.shown)
		}
	}
	checkout, err := r.checkOut(workTree)
	if err != nil {
		return nil, err
	}
	mounts := slices.Clone(inputs)
	for i, m := range mounts {
		relative, _ := filepath.Rel(workTree, m.path) // It is within.
		mounts[i].onDisk, mounts[i].top = filepath.Join(checkout, relative), checkout
		if !exists(m.onDisk) && !exists(mounts[i].onDisk) {
			return nil, fmt.Errorf("%s does not exist, now or at that revision; check the path", m.shown)
		}
	}
	return mounts, nil
}

// mountBase pairs the folders of --base with those of the input, in order.
func (r *run) mountBase(inputs []mount) ([]mount, error) {
	folders := slices.DeleteFunc(slices.Clone(inputs), func(m mount) bool {
		info, err := os.Stat(m.onDisk)
		return m.stream || err == nil && !info.IsDir()
	})
	var mounts []mount
	for _, path := range r.Base {
		m := mountOf(path, false)
		info, err := os.Stat(path)
		switch {
		case path == input.Stdin && slices.Contains(r.Paths, path):
			return nil, errors.New("-f and --base cannot both read stdin; give one of them a file, or <(COMMAND)")
		case m.stream:
		case err != nil:
			return nil, fmt.Errorf("--base %s does not exist; check the path, or give an empty file if nothing was deployed", path)
		case info.IsDir() && len(folders) > 0:
			m.path, m.remotes = folders[0].path, folders[0].remotes
			m.kustomize = folders[0].kustomize && slices.ContainsFunc(kustomizationFiles, func(name string) bool { return exists(filepath.Join(path, name)) })
			folders = folders[1:]
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}

func exists(onDisk string) bool {
	_, err := os.Stat(onDisk)
	return err == nil
}

// load renders the side, and refuses what the user has to mend first.
func (s *side) load() error {
	if err := s.scan(); err != nil {
		return err
	}
	if err := s.resolve(); err != nil {
		return err
	}
	for _, c := range s.candidates {
		if err := s.refusal(c); err != nil {
			return err
		}
	}
	for _, m := range s.mounts {
		// A pipe is empty because its command has failed, far more often than on purpose.
		mayBeEmpty := s.isBase || s.other != nil && !m.stream
		if !mayBeEmpty && !s.givesAnything(m) {
			return fmt.Errorf("%s contains no Kubernetes objects; check the command that renders it", m.shown)
		}
	}
	return nil
}

// refusal is the error of a candidate that ends the run. In a repository, most are only recorded.
func (s *side) refusal(c *candidate) error {
	if c.output == nil || c.output.err == nil {
		return nil
	}
	switch err := c.output.err; {
	case s.isBase && c.named && c.kind == plainFile && s.BaseRef == "":
		return fmt.Errorf("--base: %w", err)
	case s.isBase:
		return nil
	case c.named && c.kind == kustomizationRoot:
		return fmt.Errorf("-k %s: %w", c.mount.shown, err)
	case c.named, c.kind == plainFile && !s.isRepository():
		return err
	}
	return nil
}

// isRepository reports more than plain manifests. Those are applied as they are, so that a broken one stops the deploy.
func (s *side) isRepository() bool {
	return slices.ContainsFunc(s.candidates, func(c *candidate) bool {
		return c.kind != plainFile || c.output != nil && slices.ContainsFunc(c.output.objects, func(o object) bool { return s.readerOf(o) != nil })
	})
}

func (s *side) givesAnything(m mount) bool {
	return slices.ContainsFunc(s.candidates, func(c *candidate) bool {
		// One without an output is a part of another.
		return isWithin(c.marker, m.path) && (c.output == nil || c.output.err != nil || len(c.output.objects) > 0)
	})
}
