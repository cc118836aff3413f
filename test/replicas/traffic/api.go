// Package traffic drives the replicas, and records what they answer.
package traffic

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"insula.dev/replicas/cluster"
	"insula.dev/replicas/history"
)

// requestTime is shorter than some pauses and longer than others.
const requestTime = 3 * time.Second

type object = map[string]any

// reply has the fields that are read of a Secret, a list of them, or a Status.
type reply struct {
	Metadata struct {
		Name, ResourceVersion string
		Annotations           struct{ Value, Replaces string }
	}
	Items   []reply
	Message string
	Code    int
}

func (r reply) version() history.Version {
	revision, _ := strconv.ParseUint(r.Metadata.ResourceVersion, 10, 64)
	return history.Version{Value: r.Metadata.Annotations.Value, Revision: revision}
}

// api has its own connections, and never sends a write twice.
type api struct {
	cluster *cluster.Cluster
	client  *http.Client
}

func connect(to *cluster.Cluster) api {
	transport := &http.Transport{TLSClientConfig: to.TLS, TLSHandshakeTimeout: requestTime}
	return api{to, &http.Client{Transport: transport}}
}

func (a api) open(ctx context.Context, replica int, method, path string, body object) (*http.Response, error) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	url := "https://" + a.cluster.Replicas[replica].Address + path
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.cluster.Token)
	request.Header.Set("Content-Type", "application/json")
	return a.client.Do(request)
}

// call returns the answer, what it means, and why, unless all went well.
func (a api) call(ctx context.Context, replica int, method, path string, body object) (reply, history.Outcome, string) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var answer reply
	response, err := a.open(ctx, replica, method, path, body)
	if failure := (*net.OpError)(nil); errors.As(err, &failure) && failure.Op == "dial" {
		return answer, history.Refused, err.Error()
	} else if err != nil {
		return answer, history.Unknown, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, history.Unknown, err.Error()
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return answer, history.Unexpected, err.Error()
	}
	switch code := response.StatusCode; {
	case code == http.StatusOK || code == http.StatusCreated:
		return answer, history.Done, ""
	case code == http.StatusNotFound:
		return answer, history.NotFound, answer.Message
	case code == http.StatusConflict:
		return answer, history.Conflict, ""
	case code == http.StatusForbidden && strings.Contains(answer.Message, "exceeded quota"):
		return answer, history.OverQuota, ""
	case code == http.StatusServiceUnavailable || code == http.StatusTooManyRequests:
		return answer, history.Refused, answer.Message
	case code == http.StatusGatewayTimeout:
		return answer, history.Unknown, answer.Message
	default:
		return answer, history.Unexpected, fmt.Sprint(code, " ", answer.Message)
	}
}

// insist repeats a step on one replica after the other until it succeeds.
func insist(ctx context.Context, patience time.Duration, step func(replica int) error) error {
	deadline := time.Now().Add(patience)
	for attempt := 0; ; attempt++ {
		if err := step(attempt % cluster.Size); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// ensure creates an object, unless an earlier try did.
func (a api) ensure(ctx context.Context, replica int, path string, body object) error {
	_, outcome, why := a.call(ctx, replica, http.MethodPost, path, body)
	if outcome != history.Done && outcome != history.Conflict {
		return fmt.Errorf("cannot create in %s: %s: %s", path, outcome, why)
	}
	return nil
}

func named(apiVersion, kind, name string, spec object) object {
	made := object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}}
	if spec != nil {
		made["spec"] = spec
	}
	return made
}

func inWorkspace(name, resource string) string {
	return "/clusters/root:" + name + "/api/v1/namespaces/default/" + resource
}
