package repair

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Terminal is the person who confirms.
type Terminal struct {
	in *bufio.Reader
	// file is the terminal behind in, or nil.
	file *os.File
	out  io.Writer
	// confirmed has every question that was answered, so that none comes back. Its value is true for a yes.
	confirmed map[string]bool
}

// NewTerminal asks on out and reads the answers from in.
func NewTerminal(in io.Reader, out io.Writer) *Terminal {
	file, _ := in.(*os.File)
	return &Terminal{in: bufio.NewReader(in), file: file, out: out, confirmed: map[string]bool{}}
}

func (t *Terminal) say(lead, prose string) { fmt.Fprintln(t.out, text.Paragraph(lead, prose)) }

// askYes asks again after a reflex such as "y": that confirms nothing, but it
// should not cost the answers and the waits that came before.
func (t *Terminal) askYes(ctx context.Context, question, prompt string) (string, error) {
	answer, err := t.ask(ctx, question, prompt)
	for answer != "yes" && (strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")) {
		answer, err = t.ask(ctx, "Type the whole word \"yes\", in lower case.", prompt)
	}
	return answer, err
}

// ask returns the typed line. The end of input is an empty answer.
func (t *Terminal) ask(ctx context.Context, question, prompt string) (string, error) {
	// What was typed during a wait answers a question that nobody had read.
	if t.file != nil {
		t.in.Reset(t.file)
		if err := discardTyped(t.file); err != nil {
			return "", fmt.Errorf("cannot discard what was typed before the question: %w", err)
		}
	}
	t.say("", question)
	fmt.Fprint(t.out, "Type "+prompt+": ")
	answer := make(chan string, 1)
	go func() {
		line, err := t.in.ReadString('\n')
		if err != nil {
			line = ""
		}
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		fmt.Fprintln(t.out)
		return "", context.Cause(ctx)
	}
}

// Agrees reports whether the user types yes.
func (t *Terminal) Agrees(ctx context.Context, question string) (bool, error) {
	answer, err := t.askYes(ctx, question, "yes")
	return answer == "yes", err
}

// Confirm declines every repair of the plan for which the user does not type yes.
func (t *Terminal) Confirm(ctx context.Context, p *plan.Plan) error {
	repairs := p.Runnable()
	question, prompt := fmt.Sprintf("Run this repair on %s?", p.Cluster.Context), "yes"
	if len(repairs) > 1 {
		question, prompt = fmt.Sprintf("Run these %d repairs on %s?", len(repairs), p.Cluster.Context), "yes, or pick to choose one by one"
	}
	all, err := t.askYes(ctx, question, prompt)
	for _, repair := range repairs {
		answer := all
		if all == "pick" && err == nil {
			answer, err = t.askYes(ctx, repair.Title+"?", "yes, or Enter to skip")
		}
		if answer != "yes" {
			repair.Outcome = api.Declined
		}
	}
	return err
}

// Attest asks for the attestations that would end the plan's blocks, and
// reports whether it got any, in which case the plan should be made again.
func (t *Terminal) Attest(ctx context.Context, s *plan.Session, p *plan.Plan) (bool, error) {
	got := false
	for _, blocked := range p.Blocked {
		introduced := false
		for _, flag := range p.RequiredFlags(blocked) {
			confirmed, asked := t.confirmed[flag.Question]
			if flag.Question == "" || confirmed {
				continue
			}
			value, given := flag.Value, t.confirmed[flag.ImpliedBy]
			if !given && !asked {
				if !introduced {
					fmt.Fprintln(t.out)
					t.say("", fmt.Sprintf("%s %s: %s.", blocked.Rule, blocked.Subject, blocked.Reason))
					introduced = true
				}
				var err error
				if value, given, err = t.attest(ctx, flag); err != nil {
					return false, err
				}
			}
			t.confirmed[flag.Question] = given
			if !given {
				break // The block stays, so the other answers would not help.
			}
			s.Attested(flag.Flag, value)
			got = true
		}
	}
	return got, nil
}

func (t *Terminal) attest(ctx context.Context, ask check.RequiredFlag) (value string, given bool, err error) {
	for _, known := range ask.Known {
		t.say("  - ", known)
	}
	if len(ask.Choices) == 0 {
		answer, err := t.askYes(ctx, ask.Question, "yes, or Enter to skip")
		return ask.Value, answer == "yes", err
	}
	for i, choice := range ask.Choices {
		t.say(fmt.Sprintf("  %d. ", i+1), choice+" "+ask.Hints[choice])
	}
	for _, other := range slices.Sorted(maps.Keys(ask.Hints)) {
		if !slices.Contains(ask.Choices, other) {
			t.say("  -  ", other+" "+ask.Hints[other])
		}
	}
	answer, err := t.ask(ctx, ask.Question, "its number, or Enter to skip")
	if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(ask.Choices) {
		return ask.Choices[n-1], true, err
	}
	return answer, slices.Contains(ask.Choices, answer), err
}
