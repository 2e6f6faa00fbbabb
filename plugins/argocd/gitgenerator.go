package argocd

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
)

type sourceGit struct {
	RepoURL     string          `json:"repoURL"`
	Revision    string          `json:"revision"`
	Directories []sourcePattern `json:"directories"`
	Files       []sourcePattern `json:"files"`
	Prefix      string          `json:"pathParamPrefix"`
	Values      map[string]any  `json:"values"`
	Template    map[string]any  `json:"template"`
}

type sourcePattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// matches is stricter for a directory, where a star stays within one folder's name.
func (g *sourceGit) matches(pattern sourcePattern, name string) bool {
	if len(g.Directories) == 0 {
		return sourceMatches(pattern.Path, name)
	}
	matches, _ := path.Match(pattern.Path, name) // A broken pattern matches nothing.
	return matches
}

// paths returns the directories or files that the generator picks, each with the top of its repository.
func (g *sourceGit) paths(in deploy.Repository) (map[string]string, bool) {
	patterns := slices.Concat(g.Directories, g.Files)
	tops := map[string]string{}
	for _, pattern := range patterns {
		if pattern.Exclude {
			continue
		}
		// All that the pattern can match has to be in the input.
		fixed := pattern.Path
		for strings.ContainsAny(fixed, "*?[{") || len(g.Directories) == 0 && fixed == pattern.Path && fixed != "." {
			fixed = path.Dir(fixed)
		}
		top, ok := sourceTop(g.RepoURL, g.Revision, fixed, in)
		if !ok {
			return nil, false
		}
		for _, file := range in.Files(filepath.Join(top, fixed)) {
			for _, name := range g.candidates(path.Join(fixed, file)) {
				isExcluded := slices.ContainsFunc(patterns, func(other sourcePattern) bool { return other.Exclude && g.matches(other, name) })
				if g.matches(pattern, name) && !isExcluded {
					tops[name] = top
				}
			}
		}
	}
	return tops, true
}

// candidates are the file itself, or the folders above it that are not hidden.
func (g *sourceGit) candidates(file string) []string {
	if len(g.Directories) == 0 {
		return []string{file}
	}
	var folders []string
	for folder := path.Dir(file); folder != "." && folder != "/"; folder = path.Dir(folder) {
		if !strings.Contains("/"+folder, "/.") {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (s sourceApplicationSet) generateFromGit(g *sourceGit, in deploy.Repository) ([]sourceParameters, bool) {
	tops, ok := g.paths(in)
	var all []sourceParameters
	for _, name := range slices.Sorted(maps.Keys(tops)) {
		folder, contents := name, []sourceParameters{{}}
		if len(g.Directories) == 0 {
			// A file holds the parameters of one Application, or a list of them.
			folder = path.Dir(name)
			content := in.Read(filepath.Join(tops[name], name))
			if yaml.Unmarshal(content, &contents[0]) != nil && yaml.Unmarshal(content, &contents) != nil {
				return nil, false
			}
		}
		for _, content := range contents {
			parameters := sourceParameters{}
			maps.Copy(parameters, content)
			maps.Copy(parameters, s.pathParameters(g.Prefix, folder, path.Base(name)))
			values, isFilled := s.fill(g.Values, parameters)
			if len(g.Values) > 0 {
				parameters["values"] = values
			}
			all, ok = append(all, parameters), ok && isFilled
		}
	}
	return all, ok
}

func (s sourceApplicationSet) pathParameters(prefix, folder, file string) sourceParameters {
	segments := strings.Split(folder, "/")
	about := sourceParameters{
		"basename": path.Base(folder), "basenameNormalized": sourceNormalize(path.Base(folder)),
		"filename": file, "filenameNormalized": sourceNormalize(file),
	}
	parameters := sourceParameters{"path": about}
	if s.GoTemplate {
		about["path"], about["segments"] = folder, segments
	} else {
		parameters["path"] = folder
		for key, value := range about {
			parameters["path."+key] = value
		}
		for i, segment := range segments {
			parameters[fmt.Sprintf("path[%d]", i)] = segment
		}
	}
	if prefix != "" {
		return sourceParameters{prefix: parameters}
	}
	return parameters
}

var sourceNotInNames = regexp.MustCompile(`[^-a-z0-9.]`)

func sourceNormalize(name string) string {
	return strings.Trim(sourceNotInNames.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}
