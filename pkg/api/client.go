package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/config"
	"ejd/pkg/doctor"
	"ejd/pkg/history"
	"ejd/pkg/localreg"
)

// lonePatience is how long a command waits for an agent on the embedded
// registry, which nobody else can answer for, to start or to thaw.
const lonePatience = 10 * time.Second

// RequestsAtOnce is how many requests a Client keeps connections for.
const RequestsAtOnce = 16

// Client is the operators' API from a command's side.
type Client struct {
	caller
	// Alone says that no agent runs on this embedded registry, and that none can
	// while the client has it open: there is nothing to wait for.
	Alone bool
	close func()
}

// Connect reaches this host's agent or, where none answers, the registry itself.
func Connect(ctx context.Context, cfg *config.Config, now func() time.Time) (*Client, error) {
	lone := len(cfg.ZooKeeper.Servers) == 0
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		client := newClient(cfg.Dial, func() {})
		err := client.ping(ctx, lone)
		if err == nil {
			return client, nil
		}
		if client.Close(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
		if unanswered, ok := errors.AsType[*silenceError](err); ok && errors.Is(err, fs.ErrPermission) {
			return nil, unanswered.cause
		}
		if lone && !absent && time.Since(began) >= lonePatience {
			return nil, fmt.Errorf("the agent does not answer at %s; is it frozen?", cfg.Socket())
		}
		d := newDirect(ctx, cfg, now)
		if !errors.Is(d.failure, localreg.ErrBusy) || time.Since(began) >= lonePatience {
			client = newClient(d.serve())
			client.Alone = lone
			return client, nil
		}
		d.close()
	}
}

func newClient(dial func(context.Context) (net.Conn, error), stop func()) *Client {
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: RequestsAtOnce,
	}
	return &Client{caller: caller{transport, "http://ejd" + prefix}, close: func() {
		transport.CloseIdleConnections()
		stop()
	}}
}

func (c *Client) ping(ctx context.Context, lone bool) error {
	patience := peerPatience
	if lone {
		patience = lonePatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := decode[struct{}](c.get(ctx, "/ping", nil))
	return err
}

// Close releases the connection, or the session.
func (c *Client) Close() { c.close() }

// Unanswered says that err is the loss of the agent, and not its word.
func Unanswered(err error) bool {
	_, ok := errors.AsType[*silenceError](err)
	return ok
}

func (c *Client) get(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, path, query, nil)
}

// segment makes a name one part of a path, even "..".
func segment(name string) string { return "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// Status describes the cluster.
func (c *Client) Status(ctx context.Context, q cluster.StatusQuery) (*cluster.Status, error) {
	return decode[*cluster.Status](c.get(ctx, "/status", statusValues(q)))
}

// StatusJSON is Status as the agent wrote it.
func (c *Client) StatusJSON(ctx context.Context, q cluster.StatusQuery) ([]byte, error) {
	return readAll(c.get(ctx, "/status", statusValues(q)))
}

func statusValues(q cluster.StatusQuery) url.Values {
	return url.Values{"job": {q.Job}, "detail": {string(q.Detail)}}
}

// History gathers entries from every agent. q.Limit must be set.
func (c *Client) History(ctx context.Context, q history.Query) (*cluster.History, error) {
	return decode[*cluster.History](c.get(ctx, "/history", historyValues(q)))
}

func runPath(job, id string) string {
	if id == "" {
		id = latest
	}
	return "/jobs" + segment(job) + "/runs" + segment(id)
}

// Run describes one run, or with no id the latest.
func (c *Client) Run(ctx context.Context, job, id string) (*cluster.Run, error) {
	return decode[*cluster.Run](c.get(ctx, runPath(job, id), nil))
}

// Output reads an ended attempt's output: all that was kept or, if tail is positive, that many bytes from its end.
func (c *Client) Output(ctx context.Context, source cluster.Source, tail int) (io.ReadCloser, error) {
	query := sourceValues(source)
	query.Set("tail", strconv.Itoa(tail))
	return c.get(ctx, runPath(source.Key.Job, source.Key.RunID)+"/output", query)
}

// Outputs is cluster.Outputs, for 1 to MaxOutputs attempts whose keys differ only in shard and number.
func (c *Client) Outputs(ctx context.Context, agent string, keys []history.Key) ([][]byte, error) {
	return decode[[][]byte](c.get(ctx, runPath(keys[0].Job, keys[0].RunID)+"/outputs", attemptsValues(agent, keys)))
}

// Live reads a running attempt's output from a byte offset.
func (c *Client) Live(ctx context.Context, source cluster.Source, offset int64) (*cluster.Chunk, error) {
	query := sourceValues(source)
	query.Set("offset", strconv.FormatInt(offset, 10))
	return decode[*cluster.Chunk](c.get(ctx, runPath(source.Key.Job, source.Key.RunID)+"/live", query))
}

// Doctor examines this host.
func (c *Client) Doctor(ctx context.Context) ([]doctor.Check, error) {
	return decode[[]doctor.Check](c.get(ctx, "/doctor", nil))
}

// DumpJSON reads the whole registry: each cluster.DumpedNode by its path.
func (c *Client) DumpJSON(ctx context.Context) ([]byte, error) {
	return readAll(c.get(ctx, "/dump", nil))
}

// Dashboard gives the address that signs a browser in.
func (c *Client) Dashboard(ctx context.Context) (string, error) {
	answer, err := decode[signIn](c.get(ctx, "/dashboard", nil))
	return answer.URL, err
}

// Reload has this host's agent read its job files now.
func (c *Client) Reload(ctx context.Context, force bool) (*Reloaded, error) {
	return decode[*Reloaded](c.open(ctx, http.MethodPost, "/reload", nil, reloadOrder{force}))
}

// Trigger queues one more run.
func (c *Client) Trigger(ctx context.Context, job string, trigger cluster.Trigger) (*cluster.Receipt, error) {
	return c.order(ctx, "/jobs"+segment(job)+"/trigger", trigger)
}

// OrderJob gives any other order that concerns a job. With no job, it concerns them all.
func (c *Client) OrderJob(ctx context.Context, order, job string, scope cluster.Scope) (*cluster.Receipt, error) {
	if job == "" {
		return c.order(ctx, segment(order), scope)
	}
	return c.order(ctx, "/jobs"+segment(job)+segment(order), scope)
}

// OrderAgent gives an order that concerns an agent.
func (c *Client) OrderAgent(ctx context.Context, order, agent string) (*cluster.Receipt, error) {
	return c.order(ctx, "/agents"+segment(agent)+segment(order), nil)
}

func (c *Client) order(ctx context.Context, path string, body any) (*cluster.Receipt, error) {
	return decode[*cluster.Receipt](c.open(ctx, http.MethodPost, path, nil, body))
}
