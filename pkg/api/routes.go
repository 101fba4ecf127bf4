package api

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/doctor"
)

//go:embed openapi.yaml
var openAPI []byte

const (
	prefix = "/api/v1"
	// latest stands for a run's id in a path.
	latest = "latest"
	// maxOrder is far more than a trigger with the longest parameter.
	maxOrder = 64 << 10
	// A question is answered from memory or a few reads. An order may wait for kill_grace, and output for a slow reader.
	questionTime = time.Minute
	orderTime    = 15 * time.Minute
)

// service is the operators' API, in an agent or in a command that found none.
type service struct {
	cluster *cluster.Cluster
	// host does what needs this host's agent.
	host interface {
		reload(ctx context.Context, force bool) (*Reloaded, error)
		dashboard(ctx context.Context) (string, error)
		examine(ctx context.Context) []doctor.Check
		record(ctx context.Context, entry audit)
	}
}

// audit is the log's line for one order.
type audit struct {
	Order   string `json:"order"`
	Job     string `json:"job,omitempty"`
	Agent   string `json:"agent,omitempty"`
	By      string `json:"by"`
	Outcome string `json:"outcome"`
	Failed  bool   `json:"failed,omitempty"`
}

type route struct {
	method, path string
	limit        time.Duration
	handler      http.HandlerFunc
}

func (s *service) routes() []route {
	c := s.cluster
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/ping", questionTime, withoutParams(answer(ping))},
		{get, "/status", questionTime, s.status},
		{get, "/history", questionTime, answer(s.history)},
		{get, "/jobs/{job}/runs/{run}", questionTime, withoutParams(answer(s.run))},
		{get, "/jobs/{job}/runs/{run}/output", orderTime, stream(s.output)},
		{get, "/jobs/{job}/runs/{run}/outputs", questionTime, answer(s.outputs)},
		{get, "/jobs/{job}/runs/{run}/live", questionTime, answer(s.live)},
		{get, "/doctor", questionTime, withoutParams(answer(s.doctor))},
		{get, "/dump", orderTime, withoutParams(answer(s.dump))},
		{get, "/dashboard", questionTime, withoutParams(answer(s.dashboard))},
		{get, "/openapi.yaml", questionTime, withoutParams(stream(description))},

		{post, "/jobs/{job}/trigger", orderTime, order(s, "trigger", c.Trigger)},
		{post, "/jobs/{job}/retry", orderTime, order(s, "retry", plain(c.Retry))},
		{post, "/jobs/{job}/disable", orderTime, order(s, "disable", c.Disable)},
		{post, "/jobs/{job}/enable", orderTime, order(s, "enable", c.Enable)},
		{post, "/jobs/{job}/stop", orderTime, order(s, "stop", c.Stop)},
		{post, "/jobs/{job}/reshard", orderTime, order(s, "reshard", plain(c.Reshard))},
		{post, "/jobs/{job}/reset", orderTime, order(s, "reset", plain(c.Reset))},
		{post, "/jobs/{job}/remove", orderTime, order(s, "remove", plain(c.Remove))},
		{post, "/agents/{agent}/drain", orderTime, order(s, "drain", plain(c.Drain))},
		{post, "/agents/{agent}/undrain", orderTime, order(s, "undrain", plain(c.Undrain))},
		{post, "/agents/{agent}/forget", orderTime, order(s, "forget", plain(c.Forget))},
		{post, "/reshard", orderTime, order(s, "reshard", plain(c.Reshard))},
		{post, "/reload", orderTime, order(s, "reload", s.reload)},
	}
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range s.routes() {
		mux.Handle(r.method+" "+prefix+r.path, limited(r.handler, r.limit, maxOrder))
	}
	return mux
}

// limited bounds a request's size, and the time that it and its answer may take.
func limited(next http.Handler, limit time.Duration, size int64) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit + readTime)) // every server here supports it
		next.ServeHTTP(w, r.WithContext(ctx))
	}), size)
}

// order makes a handler of an order on the job or the agent in its path, and has it logged.
func order[In any, Out fmt.Stringer](s *service, name string, carry func(context.Context, string, In) (Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (Out, error) {
		var out Out
		entry := audit{Order: name, Job: r.PathValue("job"), Agent: r.PathValue("agent"), By: callerOf(r.Context())}
		in, err := readBody[In](r, true)
		if err == nil {
			err = paramsOf(r).done()
		}
		if err == nil {
			out, err = carry(r.Context(), entry.Job+entry.Agent, in)
		}
		if err != nil {
			entry.Outcome, entry.Failed = err.Error(), true
		} else {
			entry.Outcome = out.String()
		}
		s.host.record(r.Context(), entry)
		return out, err
	})
}

// plain adapts an order that takes no body.
func plain(carry func(context.Context, string) (*cluster.Receipt, error)) func(context.Context, string, struct{}) (*cluster.Receipt, error) {
	return func(ctx context.Context, name string, _ struct{}) (*cluster.Receipt, error) { return carry(ctx, name) }
}

func ping(*http.Request) (struct{}, error) { return struct{}{}, nil }

func description(*http.Request) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(openAPI)), nil
}

func (s *service) doctor(r *http.Request) ([]doctor.Check, error) {
	return s.host.examine(r.Context()), nil
}

func (s *service) dump(r *http.Request) (map[string]cluster.DumpedNode, error) {
	return s.cluster.Dump(r.Context())
}

func (s *service) status(w http.ResponseWriter, r *http.Request) {
	p := paramsOf(r)
	q := cluster.StatusQuery{Job: p.text("job"), Detail: cluster.Detail(p.text("detail"))}
	var encoded []byte
	err := p.done()
	if err == nil {
		encoded, err = s.cluster.StatusJSON(r.Context(), q)
	}
	if err != nil {
		writeError(w, err)
	} else {
		writeEncoded(w, http.StatusOK, encoded)
	}
}

func (s *service) history(r *http.Request) (*cluster.History, error) {
	p := paramsOf(r)
	q := p.historyQuery()
	if err := p.done(); err != nil {
		return nil, err
	}
	return s.cluster.History(r.Context(), q)
}

func (s *service) run(r *http.Request) (*cluster.Run, error) {
	id := r.PathValue("run")
	if id == latest {
		id = ""
	}
	return s.cluster.Run(r.Context(), r.PathValue("job"), id)
}

func (s *service) output(r *http.Request) (io.ReadCloser, error) {
	p := paramsOf(r)
	source, tail := p.source(r), p.number("tail", 0, 0, maxTail)
	if err := p.done(); err != nil {
		return nil, err
	}
	return s.cluster.Output(r.Context(), source, int(tail))
}

func (s *service) outputs(r *http.Request) ([][]byte, error) {
	p := paramsOf(r)
	agent, keys := p.agent(), p.attempts(r)
	if err := p.done(); err != nil {
		return nil, err
	}
	return s.cluster.Outputs(r.Context(), agent, keys)
}

func (s *service) live(r *http.Request) (*cluster.Chunk, error) {
	p := paramsOf(r)
	source, offset := p.source(r), p.number("offset", 0, 0, math.MaxInt64)
	if err := p.done(); err != nil {
		return nil, err
	}
	return s.cluster.Live(r.Context(), source, offset)
}

type signIn struct {
	URL string `json:"url"`
}

func (s *service) dashboard(r *http.Request) (signIn, error) {
	address, err := s.host.dashboard(r.Context())
	return signIn{address}, err
}

type reloadOrder struct {
	Force bool `json:"force,omitempty"`
}

// Reloaded is what reading an agent's job files again has changed.
type Reloaded struct {
	Message string   `json:"message"`
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Removed []string `json:"removed"`
	Errors  []string `json:"errors"`
	// Differences are the jobs that hosts define differently.
	Differences []cluster.Problem `json:"differences"`
}

func (r *Reloaded) String() string { return r.Message }

func (s *service) reload(ctx context.Context, _ string, order reloadOrder) (*Reloaded, error) {
	reloaded, err := s.host.reload(ctx, order.Force)
	if err != nil {
		return nil, err
	}
	status, err := s.cluster.Status(ctx, cluster.StatusQuery{Detail: cluster.ProblemsOnly})
	if err != nil {
		return nil, err
	}
	reloaded.Differences = []cluster.Problem{}
	for _, problem := range append(status.Problems, status.Notes...) {
		if problem.Kind == cluster.KindDiffer {
			reloaded.Differences = append(reloaded.Differences, problem)
		}
	}
	return reloaded, nil
}
