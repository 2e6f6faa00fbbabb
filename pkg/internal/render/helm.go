package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// helmTimeout ends a template that loops, and a chart repository that does not answer.
const helmTimeout = 2 * time.Minute

var errHelmDisabled = errors.New("rendering a chart needs helm; add --enable-helm")

// renderRelease runs `helm template`.
func (s *side) renderRelease(source deploy.Source) ([]object, error) {
	if !s.EnableHelm {
		return nil, errHelmDisabled
	}
	work, err := os.MkdirTemp(s.scratch, "release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(work) }() // The scratch folder goes in the end.
	chart := filepath.Join(work, "chart")
	if source.Folder != "" {
		err = s.stageChart(source.Folder, chart, 0)
	} else {
		pulled := s.pull(source.Helm.Remote)
		chart, err = pulled.folder, pulled.err
	}
	if err != nil {
		return nil, err
	}
	values, err := s.stageValues(source.Helm.Values, chart, work)
	if err != nil {
		return nil, err
	}
	template := func(isUpgrade bool) ([]byte, error) {
		flags := templateFlags(source.Helm, cmp.Or(source.Namespace, s.Namespace), values)
		// After "--", a release cannot be named like a flag.
		return s.helm(work, append(flags, fmt.Sprint("--is-upgrade=", isUpgrade), "--", source.Helm.Release, chart)...)
	}
	// An upgrade deletes what a chart has only at its install. Many charts refuse an upgrade when they cannot look their password up.
	printed, err := template(!source.Helm.NeverUpgrades)
	if err != nil && !source.Helm.NeverUpgrades {
		printed, err = template(false)
	}
	if err != nil {
		return nil, err
	}
	objects, err := s.readRelease(source.Folder, printed)
	for _, edits := range source.Helm.PostRenderers {
		if err == nil {
			objects, err = postRender(objects, edits)
		}
	}
	return objects, err
}

func templateFlags(helm *deploy.HelmSource, namespace string, valueFiles []string) []string {
	args := []string{"template", "--skip-tests", fmt.Sprint("--include-crds=", helm.IncludeCRDs), fmt.Sprint("--no-hooks=", helm.NoHooks)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	add("--namespace", namespace)
	add("--values", valueFiles...)
	add("--set", helm.Set...)
	add("--set-string", helm.SetString...)
	add("--kube-version", helm.KubeVersion)
	add("--api-versions", helm.APIVersions...)
	return args
}

// stageValues writes each layer to a file, and returns their names within the folder.
func (s *side) stageValues(layers []deploy.HelmValues, chart, work string) ([]string, error) {
	var names []string
	for i, layer := range layers {
		content := []byte(layer.Inline)
		var err error
		switch {
		case layer.File != "":
			content, err = s.read(layer.File)
		case layer.InChart != "":
			content, err = os.ReadFile(filepath.Join(chart, filepath.Clean("/"+layer.InChart)))
		}
		switch isMissing := errors.Is(err, fs.ErrNotExist); {
		case isMissing && layer.Optional:
			continue
		case isMissing:
			return nil, fmt.Errorf("the values file %s does not exist; check the path", cmp.Or(layer.InChart, s.shown(layer.File)))
		case err != nil:
			return nil, fmt.Errorf("%s; put the values in the repository", s.reword(err.Error()))
		}
		name := fmt.Sprintf("values-%d.yaml", i+1)
		if err := os.WriteFile(filepath.Join(work, name), content, 0o600); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// readRelease reads helm's output. An object is located at its template if the repository has that.
func (s *side) readRelease(folder string, printed []byte) ([]object, error) {
	var objects []object
	err := input.Read("the output of helm", bytes.NewReader(printed), input.Visitor{Unbatched: true, Object: func(o input.Object) error {
		_, inChart, _ := strings.Cut(o.At.Template, "/")
		o.At = state.Location{Template: o.At.Template}
		if file := filepath.Join(folder, inChart); folder != "" && s.isFile(file) {
			o.At = state.Location{File: file}
		} else if folder != "" {
			o.At.File = filepath.Join(folder, chartFile)
		}
		objects = append(objects, newObject(o))
		return nil
	}})
	if errors.Is(err, input.ErrEmpty) {
		return nil, nil
	}
	return objects, err
}

type pulledChart struct {
	folder string
	err    error
}

// chartURL leaves out the schemes for which helm would start a plugin.
var chartURL = regexp.MustCompile(`^(https?|oci)://`)

// pull fetches and unpacks a chart, once for both sides.
func (r *run) pull(chart deploy.RemoteChart) pulledChart {
	return r.pulled.get(chart, func() pulledChart {
		folder, err := os.MkdirTemp(r.scratch, "pulled-")
		if err != nil {
			return pulledChart{err: err}
		}
		args := []string{"pull", "--untar", "--untardir=" + folder, "--version=" + chart.Version}
		switch alias, isAlias := strings.CutPrefix(strings.Replace(chart.URL, "alias:", "@", 1), "@"); {
		case chartURL.MatchString(chart.URL) && strings.HasPrefix(chart.URL, "oci"):
			args = append(args, "--", strings.TrimRight(strings.TrimRight(chart.URL, "/")+"/"+chart.Name, "/"))
		case strings.Contains(alias+chart.Name, ":") && isAlias, strings.Contains(chart.Name, ":"):
			return pulledChart{err: fmt.Errorf("%q is not a valid chart name; correct it", chart.Name)}
		case isAlias:
			args = append(args, "--", alias+"/"+chart.Name)
		case chartURL.MatchString(chart.URL):
			args = append(args, "--repo="+chart.URL, "--", chart.Name)
		default:
			return pulledChart{err: fmt.Errorf("charts are fetched only by HTTP, HTTPS or OCI, and not from %q; put the chart in the repository", secret.FromURLs(chart.URL))}
		}
		if _, err := r.helm(folder, args...); err != nil {
			return pulledChart{err: err}
		}
		found, _ := fs.Glob(os.DirFS(folder), "*/"+chartFile) // The pattern is valid.
		if len(found) != 1 {
			return pulledChart{err: fmt.Errorf("%s has no chart %s; check its name", secret.FromURLs(chart.URL), chart.Name)}
		}
		return pulledChart{folder: filepath.Join(folder, filepath.Dir(found[0]))}
	})
}

// helm runs the user's program, with the user's logins.
func (r *run) helm(folder string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.ctx, helmTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "helm", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = folder, &stderr, time.Second
	printed, err := cmd.Output()
	switch {
	case err == nil:
		return printed, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("helm is not installed; put it on the PATH")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("`helm %s` did not finish within %s; try running it yourself", args[0], helmTimeout)
	}
	message := stderr.String()
	if _, cause, found := strings.Cut(message, "Error: "); found {
		message, _, _ = strings.Cut(cause, "Use --debug")
	}
	message = strings.ReplaceAll(message, folder+string(filepath.Separator), "")
	return nil, fmt.Errorf("%s; `helm %s` must succeed for this chart", quotable(cmp.Or(message, err.Error())), args[0])
}
