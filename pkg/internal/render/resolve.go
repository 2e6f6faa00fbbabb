package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// maxPasses is how often a deployer may turn out to need an object that another one deploys.
	maxPasses = 6
	// maxDepth and maxNodes end deployers that deploy ever new ones.
	maxDepth, maxNodes = 16, 20_000
)

// root is a candidate, with all that is deployed through it.
type root struct {
	*candidate
	// nodes are in breadth-first order.
	nodes []*node
	// selfManaged means that a deployer within the candidate deploys it. The first node is then that deployer's.
	selfManaged bool
	// followed has the deployers that were met, by their identity and sources.
	followed map[string]*deployment
}

// node is the objects of one source.
type node struct {
	job job
	out *output
	// by is nil for the candidate itself.
	by    *deployment
	root  *root
	depth int
	// deployments are those of its objects that a plugin follows, by their index.
	deployments map[int]*deployment
	unit        string
}

// deployment is a deployer with its sources.
type deployment struct {
	ref state.Ref
	key string
	// in is the node that has the deployer, at the place at.
	in    *node
	at    state.Location
	nodes []*node
	whole bool
}

func (d *deployment) rendered() bool {
	return d.whole && !slices.ContainsFunc(d.nodes, func(n *node) bool { return n.out.err != nil })
}

// pass is one attempt to tell the roots from their parts. It looks objects up in the result of the one before.
type pass struct {
	*side
	known index
	// withCharts is false while the deployers' values may yet change.
	withCharts bool
	count      int
}

// resolve finds the roots. Rendering is remembered, so that a further pass costs little.
func (s *side) resolve() error {
	p := pass{side: s, withCharts: !s.EnableHelm}
	var before []string
	for range 2 * maxPasses {
		p.count, s.roots = 0, nil
		if err := p.findRoots(); err != nil {
			return err
		}
		var jobs []string
		hasDeployers := false
		for n := range s.nodes() {
			hasDeployers = hasDeployers || len(n.deployments) > 0
			if n.by != nil {
				jobs = append(jobs, n.by.key)
			}
		}
		isSettled := !hasDeployers || p.known != nil && slices.Equal(jobs, before)
		if isSettled && p.withCharts {
			return nil
		}
		p.withCharts = p.withCharts || isSettled
		p.known, before = s.index(), jobs
	}
	return errors.New("the deployers keep changing each other's sources or variables; check fewer directories at a time")
}

func (p *pass) findRoots() error {
	waves := map[int][]*candidate{}
	for _, c := range p.candidates {
		if !p.retired[c.marker] || c.named {
			waves[c.wave] = append(waves[c.wave], c)
		}
	}
	taken := claims{used: map[string]*root{}, deployed: map[string]*root{}}
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		// Where deployers show what is applied, a folder such as .archive holds what no longer is.
		if wave >= hiddenWave && slices.ContainsFunc(p.roots, (*root).deploysInPlainSight) {
			break
		}
		var roots []*root
		for _, c := range waves[wave] {
			if !taken.has(c) {
				roots = append(roots, p.plant(c))
			}
		}
		if err := p.grow(roots); err != nil {
			return err
		}
		for _, r := range roots {
			if taken.has(r.candidate) {
				continue
			}
			if err := p.regrowIfSelfManaged(r); err != nil {
				return err
			}
			taken.add(r)
			p.roots = append(p.roots, r)
		}
	}
	// A later root may have an earlier one as a part.
	p.roots = slices.DeleteFunc(p.roots, func(r *root) bool { return taken.has(r.candidate) })
	return nil
}

func (r *root) deploysInPlainSight() bool {
	return r.wave < hiddenWave && slices.ContainsFunc(r.nodes, func(n *node) bool { return n.by != nil && n.job.Folder != "" })
}

// claims has, for each file, the last root that uses it, and the last that does so through a deployer.
type claims struct{ used, deployed map[string]*root }

func (c claims) add(r *root) {
	for _, n := range r.nodes {
		for file := range n.out.uses.files {
			c.used[file] = r
			if n.by != nil {
				c.deployed[file] = r
			}
		}
	}
}

// has reports a candidate that is a part of another. What the user has named gives way only to a deployer.
func (c claims) has(part *candidate) bool {
	whole := c.used[part.marker]
	if part.named {
		whole = c.deployed[part.marker]
	}
	return whole != nil && whole.candidate != part
}

func (p *pass) plant(c *candidate) *root {
	r := &root{candidate: c, followed: map[string]*deployment{}}
	folder := filepath.Dir(c.marker)
	switch c.kind {
	case plainFile:
		r.nodes = []*node{{root: r, job: job{Source: deploy.Source{Files: []string{c.marker}}, Stray: true}}}
	case kustomizationRoot:
		if c.mount.stream {
			folder = c.marker
		}
		r.nodes = []*node{{root: r, job: job{Source: deploy.Source{Folder: folder, Kustomize: &types.Kustomization{}}, Named: c.named}}}
	case chartRoot:
		for _, release := range p.releasesOf(folder) {
			r.nodes = append(r.nodes, &node{root: r, job: job{Source: release, Postponed: !p.withCharts}})
		}
	}
	return r
}

// grow renders the roots' nodes, and those of the deployers in them, level by level.
func (p *pass) grow(roots []*root) error {
	var level []*node
	for _, r := range roots {
		level = append(level, r.nodes...)
	}
	for len(level) > 0 {
		var workers errgroup.Group
		workers.SetLimit(runtime.GOMAXPROCS(0))
		for _, n := range level {
			workers.Go(func() error {
				if p.ctx.Err() == nil {
					p.fill(n)
				}
				return p.ctx.Err()
			})
		}
		if err := workers.Wait(); err != nil {
			return err
		}
		var next []*node
		for _, n := range level {
			next = append(next, p.follow(n)...)
		}
		if p.count += len(next); len(next) > 0 && (next[0].depth > maxDepth || p.count > maxNodes) {
			return fmt.Errorf("deployers such as %s are nested more than %d deep, or have more than %d sources; check for one that deploys a renamed copy of itself",
				next[0].by.ref, maxDepth, maxNodes)
		}
		level = next
	}
	for _, r := range roots {
		r.dropIncompleteDefaults()
	}
	return nil
}

func (p *pass) fill(n *node) {
	c := n.root.candidate
	switch {
	case n.by != nil || c.kind == chartRoot:
		n.out = p.render(n.job)
		return
	case c.output != nil:
	case c.named && c.kind == plainFile:
		c.output = p.readNamed(c.mount)
	default:
		c.output = p.render(n.job)
	}
	n.out = c.output
}

// dropIncompleteDefaults lets a chart require values that each of its environments gives.
func (r *root) dropIncompleteDefaults() {
	hasEnvironments := r.kind == chartRoot && len(r.nodes) > 1 && r.nodes[1].by == nil
	if hasEnvironments && r.nodes[0].out.err != nil {
		r.nodes = r.nodes[1:]
	}
}

// follow returns the nodes of the deployers in a node.
func (p *pass) follow(n *node) []*node {
	var next []*node
	n.deployments = map[int]*deployment{}
	for i, o := range n.out.objects {
		reader := p.readerOf(o)
		if reader == nil {
			continue
		}
		d := &deployment{ref: p.refOf(n, o), in: n, at: o.At}
		var sources []deploy.Source
		sources, d.whole = reader.Read(o.JSON, d.ref.Namespace, repository{side: p.side, known: p.known, asker: n})
		d.key = fmt.Sprint(d.ref.Identity())
		for _, source := range sources {
			j := job{Source: source, Postponed: source.Helm != nil && !p.withCharts}
			// Nothing in the input hides behind such a deployer, so its manifest tells whether it has changed.
			if isElsewhere := source.Helm != nil && len(p.usedBy(source).files) == 0; isElsewhere && (!p.EnableHelm || source.Obstacle != "") {
				d.whole = false
				continue
			}
			d.nodes, d.key = append(d.nodes, &node{job: j, by: d, root: n.root, depth: n.depth + 1}), d.key+j.key()
		}
		if met := cmp.Or(n.root.followed[d.key], n.deployedThrough(d.ref)); met != nil {
			n.deployments[i] = met
			continue
		}
		n.deployments[i], n.root.followed[d.key] = d, d
		n.root.nodes = append(n.root.nodes, d.nodes...)
		next = append(next, d.nodes...)
	}
	return next
}

// deployedThrough returns the deployer of that name which the node comes from, at any depth, or nil.
func (n *node) deployedThrough(ref state.Ref) *deployment {
	for ; n != nil && n.by != nil; n = n.by.in {
		if n.by.ref.Identity() == ref.Identity() {
			return n.by
		}
	}
	return nil
}

// regrowIfSelfManaged starts again from the deployer that deploys the candidate, so that its objects appear once.
func (p *pass) regrowIfSelfManaged(r *root) error {
	i := slices.IndexFunc(r.nodes, func(n *node) bool { return n.by != nil && n.out.uses.files[r.marker] && len(n.out.objects) > 0 })
	if i < 0 {
		return nil
	}
	d := r.nodes[i].by
	d.in = nil
	r.selfManaged, r.nodes, r.followed = true, slices.Clone(d.nodes), map[string]*deployment{d.key: d}
	return p.grow([]*root{r})
}

func (s *side) readerOf(o object) *deploy.SourceReader {
	for i, reader := range s.Readers {
		if o.Kind == reader.Kind && (state.Type{APIVersion: o.APIVersion}).Group() == reader.Group {
			return &s.Readers[i]
		}
	}
	return nil
}

func (s *side) refOf(n *node, o object) state.Ref {
	return state.Ref{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: cmp.Or(o.namespace, n.job.Namespace, s.Namespace), Name: o.name}
}
