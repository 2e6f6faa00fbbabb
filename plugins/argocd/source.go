package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	json "github.com/go-json-experiment/json/v1"
	sprig "github.com/go-task/slim-sprig/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var sourceReaders = deploy.SourceReaders.Provide(
	deploy.SourceReader{Group: applications.Group, Kind: applications.Name, Read: sourcesOfApplication},
	deploy.SourceReader{Group: applicationSets.Group, Kind: applicationSets.Name, Read: sourcesOfApplicationSet},
)

type sourceApplication struct {
	Meta state.Meta `json:"metadata"`
	Spec struct {
		Source      *sourceSpec  `json:"source"`
		Sources     []sourceSpec `json:"sources"`
		Destination struct {
			Namespace string `json:"namespace"`
		} `json:"destination"`
	} `json:"spec"`
}

type sourceSpec struct {
	RepoURL   string           `json:"repoURL"`
	Revision  string           `json:"targetRevision"`
	Path      string           `json:"path"`
	Chart     string           `json:"chart"`
	Ref       string           `json:"ref"`
	Helm      *sourceHelm      `json:"helm"`
	Kustomize *sourceKustomize `json:"kustomize"`
	Directory *sourceDirectory `json:"directory"`
	Plugin    *struct{}        `json:"plugin"`
}

// sourcePinned matches a commit, a tag such as v1.2, and a range of versions. The files at hand are those of a branch.
var sourcePinned = regexp.MustCompile(`^([0-9a-f]{7,64}|(.*[-/])?v?\d+\.[\d*x].*|v\d+|[<>=~^*].*|refs/tags/.*)$`)

func sourceTop(url, revision, within string, in deploy.Repository) (string, bool) {
	if sourcePinned.MatchString(revision) || strings.HasPrefix(url, "oci://") {
		return "", false
	}
	return in.Top(url, within)
}

func sourcesOfApplication(deployer []byte, _ string, in deploy.Repository) (sources []deploy.Source, whole bool) {
	var app sourceApplication
	if json.Unmarshal(deployer, &app) != nil {
		return nil, false
	}
	if len(app.Spec.Sources) == 0 && app.Spec.Source != nil {
		app.Spec.Sources = []sourceSpec{*app.Spec.Source}
	}
	whole = len(app.Spec.Sources) > 0
	for _, spec := range app.Spec.Sources {
		if spec.Ref != "" && spec.Path == "" && spec.Chart == "" {
			continue // It only lends its files to another source.
		}
		if source, ok := app.source(spec, in); ok {
			sources = append(sources, source)
		} else {
			whole = false
		}
	}
	return sources, whole
}

func (a *sourceApplication) source(spec sourceSpec, in deploy.Repository) (deploy.Source, bool) {
	source := deploy.Source{Namespace: a.Spec.Destination.Namespace}
	if spec.Chart != "" || strings.HasPrefix(spec.RepoURL, "oci://") && spec.Helm != nil {
		a.addHelm(&source, spec, "", in)
		source.Helm.Remote = deploy.RemoteChart{URL: spec.RepoURL, Name: spec.Chart, Version: spec.Revision}
		if !strings.Contains(spec.RepoURL, "://") {
			source.Helm.Remote.URL = "oci://" + spec.RepoURL
		}
		return source, true
	}
	top, ok := sourceTop(spec.RepoURL, spec.Revision, spec.Path, in)
	if !ok {
		return source, false
	}
	source.Folder = filepath.Join(top, spec.Path)
	files := in.Files(source.Folder)
	// Image updaters write their settings to these.
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.Meta.Name + ".yaml"} {
		if slices.Contains(files, name) && yaml.Unmarshal(in.Read(filepath.Join(source.Folder, name)), &spec) != nil {
			source.Obstacle = name + " cannot be read; correct its YAML"
		}
	}
	isKustomized := slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return slices.Contains(files, name) })
	switch {
	case spec.Plugin != nil:
		return source, false
	case spec.Helm != nil || spec.Kustomize == nil && slices.Contains(files, "Chart.yaml"):
		a.addHelm(&source, spec, top, in)
	case spec.Kustomize != nil || isKustomized:
		source.Kustomize = cmp.Or(spec.Kustomize, &sourceKustomize{}).edits()
	default:
		cmp.Or(spec.Directory, &sourceDirectory{}).addFiles(&source, files)
	}
	return source, true
}

type sourceHelm struct {
	ReleaseName   string          `json:"releaseName"`
	ValueFiles    []string        `json:"valueFiles"`
	IgnoreMissing bool            `json:"ignoreMissingValueFiles"`
	Values        string          `json:"values"`
	ValuesObject  json.RawMessage `json:"valuesObject"`
	Parameters    []struct {
		Name        string `json:"name"`
		Value       any    `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct{} `json:"fileParameters"`
	KubeVersion    string     `json:"kubeVersion"`
	APIVersions    []string   `json:"apiVersions"`
}

const sourceRemedy = "; render it yourself, and give -f the output"

// addHelm makes the source a release. top is "" for a chart from a chart repository.
func (a *sourceApplication) addHelm(source *deploy.Source, spec sourceSpec, top string, in deploy.Repository) {
	options := cmp.Or(spec.Helm, &sourceHelm{})
	helm := &deploy.HelmSource{Release: cmp.Or(options.ReleaseName, a.Meta.Name), NeverUpgrades: true, KubeVersion: options.KubeVersion, APIVersions: options.APIVersions}
	source.Helm = helm
	for _, file := range options.ValueFiles {
		values := deploy.HelmValues{Optional: options.IgnoreMissing}
		switch {
		case strings.HasPrefix(file, "$"):
			values.File = a.lentFile(file, in)
		case strings.Contains(file, "://"):
		case top == "":
			values.InChart = file
		case path.IsAbs(file):
			values.File = filepath.Join(top, file)
		default:
			values.File = filepath.Join(source.Folder, file)
		}
		if values.File+values.InChart == "" || strings.Contains(file, "*") {
			source.Obstacle = "one of its valueFiles is a pattern, or is not in the input" + sourceRemedy
		}
		helm.Values = append(helm.Values, values)
	}
	helm.Values = append(helm.Values, deploy.HelmValues{Inline: cmp.Or(string(options.ValuesObject), options.Values)})
	environment := strings.NewReplacer("$ARGOCD_APP_NAMESPACE", source.Namespace, "$ARGOCD_APP_NAME", a.Meta.Name)
	for _, parameter := range options.Parameters {
		value := environment.Replace(fmt.Sprint(cmp.Or(parameter.Value, "")))
		if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		if parameter.ForceString {
			helm.SetString = append(helm.SetString, parameter.Name+"="+value)
		} else {
			helm.Set = append(helm.Set, parameter.Name+"="+value)
		}
	}
	if len(options.FileParameters) > 0 {
		source.Obstacle = "it has fileParameters, which are not supported" + sourceRemedy
	}
}

// lentFile finds $REF/PATH among the Application's other sources. It is "" if that is not in the input.
func (a *sourceApplication) lentFile(file string, in deploy.Repository) string {
	ref, within, _ := strings.Cut(file[1:], "/")
	for _, lender := range a.Spec.Sources {
		if lender.Ref != ref {
			continue
		}
		// The file itself may be missing on purpose.
		for _, known := range []string{within, path.Dir(within)} {
			if top, ok := sourceTop(lender.RepoURL, lender.Revision, known, in); ok {
				return filepath.Join(top, within)
			}
		}
	}
	return ""
}

type sourceKustomize struct {
	Namespace            string            `json:"namespace"`
	NamePrefix           string            `json:"namePrefix"`
	NameSuffix           string            `json:"nameSuffix"`
	Components           []string          `json:"components"`
	Patches              []types.Patch     `json:"patches"`
	Images               []string          `json:"images"`
	CommonAnnotations    map[string]string `json:"commonAnnotations"`
	CommonLabels         map[string]string `json:"commonLabels"`
	LabelWithoutSelector bool              `json:"labelWithoutSelector"`
	Replicas             []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
}

// sourceImage matches [OLD=]NAME[:TAG][@DIGEST].
var sourceImage = regexp.MustCompile(`^(?:([^=]+)=)?(.+?)(?::([^:/@]+))?(?:@(.+))?$`)

func (k *sourceKustomize) edits() *types.Kustomization {
	edits := &types.Kustomization{
		Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Components: k.Components, Patches: k.Patches, CommonAnnotations: k.CommonAnnotations,
	}
	if len(k.CommonLabels) > 0 {
		edits.Labels = []types.Label{{Pairs: k.CommonLabels, IncludeSelectors: !k.LabelWithoutSelector}}
	}
	for _, replicas := range k.Replicas {
		edits.Replicas = append(edits.Replicas, types.Replica{Name: replicas.Name, Count: int64(replicas.Count.IntValue())})
	}
	for _, image := range k.Images {
		if parts := sourceImage.FindStringSubmatch(image); parts != nil {
			edits.Images = append(edits.Images, types.Image{Name: cmp.Or(parts[1], parts[2]), NewName: parts[2], NewTag: parts[3], Digest: parts[4]})
		}
	}
	return edits
}

type sourceDirectory struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
}

func (d *sourceDirectory) addFiles(source *deploy.Source, files []string) {
	for _, file := range files {
		isChosen := (d.Include == "" || sourceMatches(d.Include, file)) && !sourceMatches(d.Exclude, file)
		if !isChosen || !d.Recurse && strings.Contains(file, "/") {
			continue
		}
		switch path.Ext(file) {
		case ".jsonnet":
			source.Obstacle = "it has Jsonnet, which is not supported" + sourceRemedy
			fallthrough
		case ".yaml", ".yml", ".json", ".libsonnet":
			source.Files = append(source.Files, filepath.Join(source.Folder, file))
		}
	}
}

// sourceMatches takes a pattern such as {*.yaml,env/*}, in which a star also matches slashes.
func sourceMatches(pattern, file string) bool {
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\{`, "(", `\}`, ")", ",", "|", `\[!`, "[^", `\[`, "[", `\]`, "]").Replace(regexp.QuoteMeta(pattern))
	matches, _ := regexp.MatchString("^("+expression+")$", file) // A broken pattern matches nothing.
	return matches
}

type sourceApplicationSet struct {
	GoTemplate    bool              `json:"goTemplate"`
	Generators    []sourceGenerator `json:"generators"`
	Template      map[string]any    `json:"template"`
	TemplatePatch string            `json:"templatePatch"`
	SyncPolicy    struct {
		Preserves bool `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
}

// sourceParameters are what the template gets for one Application.
type sourceParameters = map[string]any

type sourceGenerator struct {
	Selector *struct{} `json:"selector"`
	List     *struct {
		Elements     []sourceParameters `json:"elements"`
		ElementsYAML string             `json:"elementsYaml"`
		Template     map[string]any     `json:"template"`
	} `json:"list"`
	Git    *sourceGit `json:"git"`
	Matrix *struct {
		Generators []any          `json:"generators"`
		Template   map[string]any `json:"template"`
	} `json:"matrix"`
}

// sourcesOfApplicationSet generates Applications, as far as the generators need nothing but the input.
func sourcesOfApplicationSet(deployer []byte, namespace string, in deploy.Repository) ([]deploy.Source, bool) {
	var object struct {
		Spec sourceApplicationSet `json:"spec"`
	}
	if json.Unmarshal(deployer, &object) != nil || object.Spec.TemplatePatch != "" {
		return nil, false
	}
	set := object.Spec
	source, whole := deploy.Source{Namespace: namespace}, len(set.Generators) > 0
	for _, generator := range set.Generators {
		all, ok := set.generate(generator, in)
		whole = whole && ok
		for _, parameters := range all {
			if app, ok := set.application(parameters, namespace); ok {
				source.Objects = append(source.Objects, app)
			} else {
				whole = false
			}
		}
	}
	return []deploy.Source{source}, whole
}

func (s sourceApplicationSet) application(parameters sourceParameters, namespace string) ([]byte, bool) {
	filled, ok := s.fill(s.Template, parameters)
	app, _ := filled.(map[string]any)
	meta, hasMeta := app["metadata"].(map[string]any)
	if !ok || !hasMeta {
		return nil, false
	}
	app["apiVersion"], app["kind"], meta["namespace"] = applications.APIVersion(), applications.Name, namespace
	if meta["finalizers"] == nil && !s.SyncPolicy.Preserves {
		meta["finalizers"] = []string{resourcesFinalizer}
	}
	return check.JSON(app), true
}

func (s sourceApplicationSet) generate(g sourceGenerator, in deploy.Repository) ([]sourceParameters, bool) {
	switch {
	case g.Selector != nil:
	case g.List != nil && g.List.Template == nil:
		var more []sourceParameters
		err := yaml.Unmarshal([]byte(g.List.ElementsYAML), &more)
		return append(g.List.Elements, more...), err == nil
	case g.Git != nil && g.Git.Template == nil:
		return s.generateFromGit(g.Git, in)
	case g.Matrix != nil && g.Matrix.Template == nil && len(g.Matrix.Generators) == 2:
		return s.multiply(g.Matrix.Generators[0], g.Matrix.Generators[1], in)
	}
	return nil, false
}

// multiply is the matrix generator. The second generator may use the parameters of the first.
func (s sourceApplicationSet) multiply(first, second any, in deploy.Repository) ([]sourceParameters, bool) {
	generate := func(written any) ([]sourceParameters, bool) {
		var g sourceGenerator
		if json.Unmarshal(check.JSON(written), &g) != nil {
			return nil, false
		}
		return s.generate(g, in)
	}
	rows, ok := generate(first)
	var product []sourceParameters
	for _, row := range rows {
		filled, isFilled := s.fill(second, row)
		columns, isGenerated := generate(filled)
		ok = ok && isFilled && isGenerated
		for _, column := range columns {
			both := sourceParameters{}
			maps.Copy(both, column)
			maps.Copy(both, row)
			product = append(product, both)
		}
	}
	return product, ok
}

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

// fill returns a copy of a template in which each string has its parameters.
func (s sourceApplicationSet) fill(written any, parameters sourceParameters) (any, bool) {
	ok := true
	var fill func(any) any
	fill = func(value any) any {
		switch value := value.(type) {
		case string:
			text, err := s.fillText(value, parameters)
			ok = ok && err == nil
			return text
		case []any:
			filled := make([]any, len(value))
			for i, element := range value {
				filled[i] = fill(element)
			}
			return filled
		case map[string]any:
			filled := map[string]any{}
			for key, field := range value {
				filled[fmt.Sprint(fill(key))] = fill(field)
			}
			return filled
		}
		return value
	}
	filled := fill(written)
	return filled, ok
}

var sourcePlaceholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)

// sourceFunctions read neither the environment nor the network.
var sourceFunctions = sprig.HermeticTxtFuncMap()

func (s sourceApplicationSet) fillText(text string, parameters sourceParameters) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case !s.GoTemplate:
		return sourcePlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
			if value, found := sourceLookUp(parameters, strings.Trim(placeholder, "{} ")); found {
				return fmt.Sprint(value)
			}
			return placeholder
		}), nil
	}
	parsed, err := template.New("").Funcs(sourceFunctions).Funcs(template.FuncMap{"normalize": sourceNormalize}).Parse(text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = parsed.Execute(&filled, parameters)
	return filled.String(), err
}

// sourceLookUp takes a name such as cluster.address, whose dots may lead into nested parameters.
func sourceLookUp(parameters sourceParameters, name string) (any, bool) {
	if value, found := parameters[name]; found {
		return value, true
	}
	first, rest, _ := strings.Cut(name, ".")
	if nested, isNested := parameters[first].(map[string]any); isNested {
		return sourceLookUp(nested, rest)
	}
	return nil, false
}
