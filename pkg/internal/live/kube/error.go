package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Error is a reply that is not a success.
type Error struct {
	Code    int
	Message string
	// Status is set when the API server itself spoke, rather than a kubelet, a
	// pod or a load balancer.
	Status     *metav1.Status
	RetryAfter time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Code) }

func (c *Client) failure(response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	failed := &Error{Code: response.StatusCode}
	if !c.toKubelet {
		failed.Status = decodeStatus(body)
	}
	if failed.Status != nil {
		failed.Message = failed.Status.Message
	} else {
		failed.Message, _, _ = strings.Cut(strings.TrimSpace(string(body[:min(len(body), 400)])), "\n")
	}
	if failed.Message == "" {
		failed.Message = http.StatusText(failed.Code)
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		failed.RetryAfter = time.Duration(seconds) * time.Second
	}
	return failed
}

// Code returns the HTTP status of a failed reply, or 0 if there was no reply.
func Code(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Code
	}
	return 0
}

// ServerSaid reports whether the API server itself answered with this code.
func ServerSaid(err error, code int) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Code == code && failed.Status != nil
}

// Missing reports whether the API server said that the named object does not
// exist. A 404 from anything else on the way proves nothing.
func Missing(err error, name string) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && ServerSaid(err, http.StatusNotFound) && failed.Status.Details != nil && failed.Status.Details.Name == name
}

// decodeStatus reads a Status in either encoding, or returns nil.
func decodeStatus(body []byte) *metav1.Status {
	var status metav1.Status
	if payload, ok := bytes.CutPrefix(body, []byte("k8s\x00")); ok {
		var envelope runtime.Unknown
		if envelope.Unmarshal(payload) != nil || envelope.Kind != "Status" || status.Unmarshal(envelope.Raw) != nil {
			return nil
		}
		return &status
	}
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return nil
	}
	return &status
}
