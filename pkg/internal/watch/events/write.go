package events

import (
	"bytes"
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const writeTimeout = 10 * time.Second

// write creates the Event, or renews the one that has its name.
func write(ctx context.Context, client *kube.Client, e entry, now state.Time) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	send := func(method, name, contentType string, body []byte) error {
		request := kube.Request{Method: method, Path: kube.Path(state.Events.Kind, e.namespace(), name), ContentType: contentType, Body: bytes.NewReader(body)}
		return client.Do(ctx, request, func(*http.Response) error { return nil })
	}

	at := metav1.NewTime(now.Std())
	err := send(http.MethodPost, "", "application/json", check.JSON(corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: e.name}, InvolvedObject: e.about.Reference(),
		Type: e.eventType, Reason: e.reason, Message: e.message,
		Source: corev1.EventSource{Component: kube.Name}, FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}))
	if kube.Code(err) != http.StatusConflict {
		return err
	}
	return send(http.MethodPatch, e.name, string(types.MergePatchType), check.JSON(renewed{
		Type: e.eventType, Message: e.message, LastTimestamp: at, Count: max(e.written+1, 2),
	}))
}

// renewed is the part of an Event that changes. Only with a count above 1 does kubectl show its last time.
type renewed struct {
	Type          string      `json:"type"`
	Message       string      `json:"message"`
	LastTimestamp metav1.Time `json:"lastTimestamp"`
	Count         int32       `json:"count"`
}
