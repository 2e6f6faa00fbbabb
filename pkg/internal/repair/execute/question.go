package execute

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// QuestionRights is what asking the network needs.
func QuestionRights() []check.Right { return shortPodRights() }

// askingNodes is two, because a node's own macvlan and ipvlan interfaces do not hear what it sends on their master.
const askingNodes = 2

// inquiry is all that one pod can ask on one link.
type inquiry struct {
	plan.Question
	ips  []netip.Addr
	jobs []*plan.Job
}

// askNetwork stops the releases of IPs that answer, and of those that could not be asked for.
func (x *executor) askNetwork(ctx context.Context, repair plan.Repair) error {
	if x.dryRun {
		return nil
	}
	for _, in := range inquiriesOf(repair.Jobs) {
		if !slices.ContainsFunc(repair.Steps, func(step api.Step) bool { return step.Action == api.Ask }) {
			x.withoutAnswer(ctx, repair, in, "the plan does not include the pod that would send the query")
			continue
		}
		unasked, err := x.inquire(ctx, in)
		if err != nil {
			return err
		}
		if unasked != "" {
			x.withoutAnswer(ctx, repair, in, unasked)
		}
	}
	return context.Cause(ctx)
}

// inquiriesOf joins the jobs' questions. Several definitions may name one link.
func inquiriesOf(jobs []*plan.Job) []*inquiry {
	var all []*inquiry
	for _, j := range filter.Keep(jobs, (*plan.Job).Active) {
		for _, q := range j.Questions {
			i := slices.IndexFunc(all, func(in *inquiry) bool { return in.takes(q) })
			if i < 0 {
				i, all = len(all), append(all, &inquiry{Question: q})
			}
			if in := all[i]; !slices.Contains(in.jobs, j) {
				in.ips, in.jobs = append(in.ips, q.IP), append(in.jobs, j)
			}
		}
	}
	return all
}

func (in *inquiry) takes(q plan.Question) bool {
	sameLink := in.Link.Interface == q.Link.Interface && in.Link.VLAN == q.Link.VLAN
	return sameLink && in.IP.Is6() == q.IP.Is6() && len(in.ips) < maxIPsPerPod
}

// inquire tries nodes until two have asked, and stops the jobs whose IPs answer. Unless the
// silence of the others is proven, it says why not. One node is enough if no other has the link.
func (x *executor) inquire(ctx context.Context, in *inquiry) (unasked string, err error) {
	var failures []string
	asked, othersMayHaveIt := 0, in.MoreNodes
	for rest := in.Nodes; asked < askingNodes && len(rest) > 0; {
		nodes := rest[:min(askingNodes-asked, len(rest))]
		rest = rest[len(nodes):]
		replies, err := x.askFromEach(ctx, in, nodes)
		if err != nil {
			return "", err
		}
		for i, got := range replies {
			in.stopAnswered(got.answered, nodes[i])
			if got.err == nil {
				asked++
				continue
			}
			failures = append(failures, fmt.Sprintf("%s: %v", nodes[i], got.err))
			othersMayHaveIt = othersMayHaveIt || !errors.Is(got.err, errNoSuchLink)
		}
	}
	if asked == askingNodes || asked > 0 && !othersMayHaveIt {
		return "", nil
	}
	return strings.Join(failures[:min(len(failures), askingNodes)], "; "), nil
}

func (x *executor) askFromEach(ctx context.Context, in *inquiry, nodes []string) ([]nodeReply, error) {
	x.Progress(fmt.Sprintf("querying the network for %s on %s, from %s", text.Count(len(in.ips), "IP"), in.Link, strings.Join(nodes, " and ")))
	pods := make([]*shortPod, len(nodes))
	for i, node := range nodes {
		pods[i] = x.questionPod(in.Question, in.ips, node)
	}
	if err := x.journal.Append(entries(pods, func(pod *shortPod) api.JournalEntry { return in.entry(api.AskEvent, pod) })...); err != nil {
		return nil, err
	}
	replies := make([]nodeReply, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() { replies[i] = askFrom(ctx, pod, in.ips) })
	}
	group.Wait()
	for i, pod := range pods {
		e := in.entry(api.ReplyEvent, pod)
		if e.Answered = replies[i].answered; replies[i].err != nil {
			e.Error = replies[i].err.Error()
		}
		if err := x.journal.Append(e); err != nil {
			return nil, err
		}
	}
	return replies, context.Cause(ctx)
}

func (in *inquiry) entry(what api.JournalEvent, pod *shortPod) api.JournalEntry {
	e := api.JournalEntry{Event: what, Action: api.Ask, Target: new(pod.job()), Node: pod.spec.NodeName}
	for _, j := range in.jobs {
		e.Findings = append(e.Findings, j.Finding.ID)
	}
	return e
}

// stopAnswered is final: no flag frees an IP that answers.
func (in *inquiry) stopAnswered(answered []netip.Addr, node string) {
	for i, j := range in.jobs {
		if j.Active() && slices.Contains(answered, in.ips[i]) {
			j.Stop(fmt.Sprintf("the IP %s is in use: it answers on %s of %s. Find the host that has the IP, such as a pod of another cluster or a machine whose Node was deleted",
				in.ips[i], in.Link, node))
		}
	}
}

// withoutAnswer stops the jobs for which nobody has accepted an unverified IP.
func (x *executor) withoutAnswer(ctx context.Context, repair plan.Repair, in *inquiry, why string) {
	problem := fmt.Sprintf("the network could not be queried on %s (%s)", in.Link, why)
	held := filter.Keep(in.jobs, func(j *plan.Job) bool { return j.Active() && !j.Foresaw(api.UnverifiedIP) })
	if len(held) == 0 || x.Attest.Accepts(api.UnverifiedIP) || x.personAccepts(ctx, problem, len(held)) {
		repair.Note(problem)
		return
	}
	for _, j := range held {
		j.Stop(fmt.Sprintf("%s, so a host outside this cluster may have the IP. Fix that, or choose another image with --image; to free the IP without this check, add %s %s",
			problem, guard.FlagAccept, api.UnverifiedIP))
	}
}

func (x *executor) personAccepts(ctx context.Context, problem string, count int) bool {
	if x.Agrees == nil {
		return false
	}
	agrees, _ := x.Agrees(ctx, fmt.Sprintf("A host outside this cluster may have %s of this repair, and %s. Continue anyway?", text.Count(count, "IP"), problem))
	return agrees
}
