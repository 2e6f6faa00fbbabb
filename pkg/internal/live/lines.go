package live

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	maxPageBytes = 16 << 20
	maxLineBytes = 1 << 20
	logTailLines = 2000
)

// fetchLines reads a pod's page or log, and keeps the lines that match. A page
// that is cut short is an error, because a missing line can be evidence.
func (s *Source) fetchLines(ctx context.Context, answer *state.Answer) error {
	match, err := regexp.Compile(answer.Match)
	if err != nil {
		return err
	}
	pod := kube.Path(state.Pods.Kind, answer.Namespace, answer.Name)
	request := kube.Request{Path: fmt.Sprintf("%s:%d/proxy%s", pod, answer.Port, answer.Path)}
	if answer.Verb == state.PodLog {
		request = kube.Request{Path: pod + "/log", Query: url.Values{
			"container": {answer.Container}, "previous": {strconv.FormatBool(answer.Previous)}, "tailLines": {strconv.Itoa(logTailLines)},
		}}
	}
	return s.get(ctx, proxyTimeout, request, func(response *http.Response) error {
		answer.Lines = nil
		body := &io.LimitedReader{R: response.Body, N: maxPageBytes}
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, maxLineBytes)
		for lines.Scan() {
			if match.Match(lines.Bytes()) {
				answer.Lines = append(answer.Lines, lines.Text())
			}
		}
		if body.N == 0 {
			return permanent{errors.New("the reply is too large")}
		}
		return lines.Err()
	})
}
