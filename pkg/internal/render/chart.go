package render

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
)

const (
	chartFile = "Chart.yaml"
	chartLock = "Chart.lock"
	// maxChartDepth ends a chart that depends on itself, or has a link to itself.
	maxChartDepth = 8
)

// chart is what a Chart.yaml or a Chart.lock says.
type chart struct {
	Name         string       `json:"name"`
	Type         string       `json:"type"`
	Dependencies []dependency `json:"dependencies"`
}

type dependency struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Repository string `json:"repository"`
}

// localFolder is "" for a dependency that is not in the repository.
func (d dependency) localFolder(chartFolder string) string {
	if path, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal {
		return relativeTo(chartFolder, path)
	}
	return ""
}

func (t *tree) chartAt(folder string) chart {
	var c, lock chart
	// The last two are for apiVersion v1. helm says what is wrong with a file.
	for name, into := range map[string]*chart{chartFile: &c, chartLock: &lock, "requirements.yaml": &c, "requirements.lock": &lock} {
		content, _ := t.read(filepath.Join(folder, name))
		_ = yaml.Unmarshal(content, into)
	}
	for i, d := range c.Dependencies {
		// An exact version beats a lock that has not been updated.
		isLocked := i < len(lock.Dependencies) && lock.Dependencies[i].Name == d.Name && !exactVersion.MatchString(d.Version)
		if isLocked {
			c.Dependencies[i].Version = lock.Dependencies[i].Version
		}
	}
	return c
}

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// isChart reports a Chart.yaml with something to render.
func (t *tree) isChart(folder string) bool {
	return t.isFolder(filepath.Join(folder, "templates")) || t.isFolder(filepath.Join(folder, "charts")) || len(t.chartAt(folder).Dependencies) > 0
}

// chartPart matches the paths in a chart's folder that only helm reads.
var chartPart = regexp.MustCompile(`^((templates|charts|crds|files|ci|tests)/|Chart\.lock$|values[^/]*$)`)

func isPartOfChart(file string, charts map[string]bool) bool {
	for folder := filepath.Dir(file); len(charts) > 0 && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if charts[folder] && chartPart.MatchString(filepath.ToSlash(file[len(folder)+1:])) {
			return true
		}
	}
	return false
}

func (s *side) useChart(u *uses, folder string) {
	if folder == "" || u.folders[folder] {
		return
	}
	u.files[filepath.Join(folder, chartFile)], u.folders[folder] = true, true
	for _, d := range s.chartAt(folder).Dependencies {
		if local := d.localFolder(folder); local != "" {
			u.files[local] = true
			s.useChart(u, s.resolved(local))
		}
	}
}

// environmentValues matches the values that a chart keeps for one environment.
var environmentValues = regexp.MustCompile(`^values[-._][^/]+\.ya?ml$`)

// releasesOf returns the ways in which a chart that nothing deploys is rendered: with its defaults, and for each environment.
func (s *side) releasesOf(folder string) []deploy.Source {
	name := s.chartAt(folder).Name
	if s.isBase {
		// A release keeps its name when its chart gets another.
		name = cmp.Or(s.other.chartAt(folder).Name, name)
	}
	name = cmp.Or(s.ReleaseName, strings.ReplaceAll(strings.ToLower(name), "_", "-"), "release-name")
	releases := []deploy.Source{{Folder: folder, Helm: &deploy.HelmSource{Release: name}}}
	for _, file := range s.files(folder) {
		// Without helm, one failure says it all.
		if environmentValues.MatchString(file) && s.EnableHelm {
			values := []deploy.HelmValues{{File: filepath.Join(folder, file)}}
			releases = append(releases, deploy.Source{Folder: folder, Helm: &deploy.HelmSource{Release: name, Values: values}})
		}
	}
	return releases
}

// stageChart copies a chart and adds the dependencies that it lacks.
// helm gets a copy because it follows links anywhere, and because dependencies must not land in the work tree.
func (s *side) stageChart(folder, to string, depth int) error {
	if err := s.copyFolder(folder, to, depth); err != nil {
		return err
	}
	for i, d := range s.chartAt(folder).Dependencies {
		into := filepath.Join(to, "charts", fmt.Sprint("dependency-", i))
		var err error
		switch local := d.localFolder(folder); {
		case local != "" && isWithin(local, filepath.Join(folder, "charts")):
		case local != "":
			// A packed copy may be older than the change.
			for _, packed := range s.packedCopies(folder, d) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(to, packed)))
			}
			err = cmp.Or(err, s.stageChart(local, into, depth+1))
		case d.Repository == "" || s.isVendored(folder, d):
		default:
			pulled := s.pull(deploy.RemoteChart{URL: d.Repository, Name: d.Name, Version: d.Version})
			if err = pulled.err; err == nil {
				err = os.CopyFS(into, os.DirFS(pulled.folder))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *side) packedCopies(folder string, d dependency) []string {
	packed := regexp.MustCompile(`^charts/` + regexp.QuoteMeta(d.Name) + `-v?\d[^/]*\.tgz$`)
	return filter.Keep(s.files(folder), packed.MatchString)
}

func (s *side) isVendored(folder string, d dependency) bool {
	return len(s.packedCopies(folder, d)) > 0 || s.isFolder(filepath.Join(folder, "charts", d.Name))
}

func (s *side) copyFolder(folder, to string, depth int) error {
	switch err := s.confine(s.onDisk(folder)); {
	case err != nil:
		return fmt.Errorf("%w; copy it into the repository", err)
	case !s.isFolder(folder):
		return fmt.Errorf("there is no chart in %s; check the path", s.shown(folder))
	case depth > maxChartDepth:
		return errors.New("the chart includes itself through a link or a dependency; remove that link or dependency")
	}
	for _, name := range s.files(folder) {
		from, target := filepath.Join(folder, name), filepath.Join(to, name)
		if s.isFolder(from) {
			if err := s.copyFolder(from, target, depth+1); err != nil {
				return err
			}
			continue
		}
		content, err := s.read(from)
		if err != nil {
			return fmt.Errorf("%s; put a readable file in its place", s.reword(err.Error()))
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}
