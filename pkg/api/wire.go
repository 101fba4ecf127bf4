// Package api is ejd's HTTP: the operators' API on the control socket and the
// public port, what agents ask of each other on the peer port, and the clients of both.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"ejd/pkg/cluster"
)

// maxRequest holds the names of as many jobs as a namespace may have.
const maxRequest = 4 << 20

// failure is the body of every answer that is not a success.
type failure struct {
	Error string `json:"error"`
}

func statusOf(fault cluster.Fault) int {
	switch fault {
	case cluster.NotFound:
		return http.StatusNotFound
	case cluster.Invalid:
		return http.StatusBadRequest
	default:
		return http.StatusConflict
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		writeError(w, err)
	} else {
		writeEncoded(w, status, encoded.Bytes())
	}
}

func writeEncoded(w http.ResponseWriter, status int, encoded []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encoded) // it fails only when the client has gone
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if fault := cluster.FaultOf(err); fault != "" {
		status = statusOf(fault)
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status = http.StatusRequestEntityTooLarge
	}
	writeJSON(w, status, failure{err.Error()})
}

// answer makes a handler of a function that gives a value.
func answer[T any](give func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if value, err := give(r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, value)
		}
	}
}

// stream makes a handler of a function that gives bytes.
func stream(open func(*http.Request) (io.ReadCloser, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := open(r)
		if err != nil {
			writeError(w, err)
			return
		}
		defer body.Close()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if _, err := io.Copy(w, body); err != nil {
			panic(http.ErrAbortHandler) // so that half an output does not pass for the whole
		}
	}
}

// readBody decodes a request's JSON, which may be absent. A misspelt field
// must not turn an order for one shard into one for all.
func readBody[T any](r *http.Request, strict bool) (T, error) {
	var value T
	data, err := io.ReadAll(r.Body)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&value); err != nil {
		return value, cluster.Errorf(cluster.Invalid, "the request's body: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return value, cluster.Errorf(cluster.Invalid, "the request's body holds more than one JSON value")
	}
	return value, nil
}

// caller sends requests to one server.
type caller struct {
	transport http.RoundTripper
	base      string
}

// open gives the body of a successful answer. A refusal comes back as the *cluster.Error that it was.
func (c caller) open(ctx context.Context, method, path string, query url.Values, body any) (io.ReadCloser, error) {
	var data []byte
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, &silenceError{err}
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failed failure
	if json.NewDecoder(io.LimitReader(response.Body, maxRequest)).Decode(&failed) != nil {
		return nil, fmt.Errorf("the agent answered %s; is it the same release of ejd?", strings.ToLower(response.Status))
	}
	for _, fault := range []cluster.Fault{cluster.NotFound, cluster.Invalid, cluster.Refused} {
		if statusOf(fault) == response.StatusCode {
			return nil, &cluster.Error{Fault: fault, Message: failed.Error}
		}
	}
	return nil, errors.New(failed.Error)
}

// silenceError is a request that got no answer at all.
type silenceError struct{ cause error }

func (s *silenceError) Error() string { return "no answer from the agent: " + s.cause.Error() }

func (s *silenceError) Unwrap() error { return s.cause }

// readAll reads what open gave, to the end, so that the connection can be used again.
func readAll(body io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, &silenceError{err}
	}
	return data, nil
}

func decode[T any](body io.ReadCloser, err error) (T, error) {
	var value T
	data, err := readAll(body, err)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
