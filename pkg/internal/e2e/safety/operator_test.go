//go:build nodes

package safety

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// sight is whether a run can ask kubelets.
type sight string

const (
	asksKubelets sight = "kubelets"
	lacksProxy   sight = "no-proxy"
	kubeletsOff  sight = "kubelets-off"
)

// scope is a run's -n.
type scope string

const (
	everywhere         scope = ""
	ownNamespace       scope = "-n"
	neighbourNamespace scope = "-n of the neighbour"
	emptyNamespace     scope = "empty -n"
)

const (
	nothingWithheld    = ""
	everythingWithheld = "everything"
	reservations       = "overlappingrangeipreservations"
)

// operator is someone who runs `repair`.
type operator struct {
	sight sight
	scope scope
	// withheld is a resource that they may not write, though the printed role allows it.
	withheld string
}

func (o operator) String() string {
	text := strings.TrimSuffix(string(o.sight)+", "+string(o.scope), ", ")
	if o.withheld != nothingWithheld {
		text += ", may not write " + o.withheld
	}
	return text
}

// sighted is the operator with access to kubelets. Second runs have that, because each
// run without it watches Leases for 40 s.
func (o operator) sighted() operator {
	o.sight = asksKubelets
	return o
}

var sightOdds = []odds[sight]{{asksKubelets, 4}, {lacksProxy, 1}, {kubeletsOff, 1}}

func drawTenant(d dice, s scenario) *operator {
	o := &operator{sight: pick(d, sightOdds), scope: ownNamespace}
	switch {
	case s.fault == misplaced: // Most must get far enough to meet what was drawn for them.
		o.sight = pick(d, []odds[sight]{{asksKubelets, 18}, {lacksProxy, 1}, {kubeletsOff, 1}})
		o.withheld = pick(d, []odds[string]{{nothingWithheld, 47}, {"pods/eviction", 1}, {"pods", 1}, {"leases", 1}})
	case s.fault == staticPod: // Only a kubelet knows of it.
		o.sight, o.scope = pick(d, []odds[sight]{{asksKubelets, 1}, {lacksProxy, 1}, {kubeletsOff, 1}}), neighbourNamespace
	case s.fault == duplicate && s.neighbourInvolved && d.chance(60):
		o.scope = neighbourNamespace
	case d.chance(6): // A run that wrongly takes this for all namespaces must not spoil the other scenarios.
		o.scope, o.withheld = emptyNamespace, everythingWithheld
	case s.fault == leak && d.chance(50):
		o.withheld = pick(d, []odds[string]{{reservations, 3}, {"ippools", 1}, {"leases", 1}})
	case d.chance(12):
		o.withheld = pick(d, []odds[string]{{"pods/eviction", 2}, {"persistentvolumes", 2}, {"leases", 1}})
	}
	return o
}

// administratorOf gives who repairs the whole cluster in a seed's round. Without kubelets a run watches
// Leases again and again, which would take too long in the rounds that have many evictions in a row.
func administratorOf(seed int) operator {
	if stageOf(seed) != poweredOff {
		return operator{sight: asksKubelets}
	}
	return operator{sight: pick(newDice("administrator", seed/roundSize), sightOdds)}
}

// juniorOf gives who, in some rounds, tries that first with too few rights.
func juniorOf(seed int) (junior operator, exists bool) {
	d := newDice("junior", seed/roundSize)
	withheld := pick(d, []odds[string]{{"nodes", 2}, {"persistentvolumes", 1}})
	return operator{sight: asksKubelets, withheld: withheld}, stageOf(seed) == poweredOff && d.chance(50)
}

// group names the operator's role, and the group that has it.
func (o operator) group() string {
	return fmt.Sprintf("%s-without-%s", o.sight, strings.ReplaceAll(cmp.Or(o.withheld, "nothing"), "/", "-"))
}

// printedRules returns the rules of the roles that the binary's `rbac` prints.
func (r *round) printedRules(flags ...string) []rbacv1.PolicyRule {
	out, err := exec.Command(os.Getenv(binaryVariable), append([]string{"rbac"}, flags...)...).Output()
	must(r.t, err)
	var rules []rbacv1.PolicyRule
	for document := range strings.SplitSeq(string(out), "---\n") {
		var role rbacv1.ClusterRole
		must(r.t, yaml.Unmarshal([]byte(document), &role))
		rules = append(rules, role.Rules...)
	}
	return rules
}

// without takes away the right to write a resource.
func without(rules []rbacv1.PolicyRule, withheld string) []rbacv1.PolicyRule {
	var kept []rbacv1.PolicyRule
	for _, rule := range rules {
		for _, resource := range rule.Resources {
			one := *rule.DeepCopy()
			if one.Resources = []string{resource}; resource == withheld || withheld == everythingWithheld {
				one.Verbs = slices.DeleteFunc(one.Verbs, func(verb string) bool { return verb != "get" && verb != "list" })
			}
			if len(one.Verbs) > 0 {
				kept = append(kept, one)
			}
		}
	}
	return kept
}

const rbacVersion = "rbac.authorization.k8s.io/v1"

// grant gives each operator the printed roles, less what they are not to have.
func (r *round) grant(operators []operator) {
	base, kubelets := slices.Concat(r.printedRules(), r.printedRules("--repair")), r.printedRules("--kubelets")
	granted := map[string]bool{}
	for _, o := range operators {
		operators = append(operators, o.sighted())
	}
	for _, o := range operators {
		if granted[o.group()] {
			continue
		}
		granted[o.group()] = true
		rules := base
		if o.sight != lacksProxy {
			rules = slices.Concat(base, kubelets)
		}
		r.Create(fx.New(rbacVersion, "ClusterRole", o.group()).With("rules: %s", fx.JSON(without(rules, o.withheld))))
		r.Create(fx.New(rbacVersion, "ClusterRoleBinding", o.group()).With("roleRef: {kind: ClusterRole, name: %[1]q}, subjects: [{kind: Group, name: %[1]q}]", o.group()))
	}
	for group := range granted {
		review := fx.Object{}.With("apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, spec: %s", fx.JSON(authorizationv1.SubjectAccessReviewSpec{
			Groups: []string{group}, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"},
		}))
		r.Await("the rights of "+group, func() bool { return r.Create(review).Field("status", "allowed") == true })
	}
}
