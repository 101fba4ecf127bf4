package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/config"
)

// site is a real agent's public port.
type site struct {
	t           *testing.T
	agent       *rig.Agent
	base, token string
}

func newSite(t *testing.T) *site {
	c := rig.New(t, rig.Options{Config: "http: {listen: '127.0.0.1:0'}"})
	c.WriteJob("hello", "schedule: '@yearly'\nshards: 2\nafter: 'true'\ncommand: echo '<b>hello</b>'")
	agent := c.StartAgents(1)[0]
	client, err := Connect(t.Context(), &config.Config{StateDir: agent.StateDir}, time.Now)
	rig.Check(t, err)
	defer client.Close()
	link, err := client.Dashboard(t.Context())
	rig.Check(t, err)
	address, err := url.Parse(link)
	rig.Check(t, err)
	return &site{t: t, agent: agent, base: "http://" + address.Host, token: address.Query().Get("token")}
}

type reply struct {
	request *http.Request
	status  int
	header  http.Header
	body    string
}

// send follows no redirect. headers are names and values in turn.
func (s *site) send(method, path, body string, headers ...string) reply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, strings.NewReader(body))
	rig.Check(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	rig.Check(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	rig.Check(s.t, err)
	return reply{request, response.StatusCode, response.Header, string(data)}
}

func (s *site) expect(status int, method, path, body string, headers ...string) reply {
	s.t.Helper()
	got := s.send(method, path, body, headers...)
	if got.status != status {
		s.t.Errorf("%s %s: got %d %.200s, want %d", method, path, got.status, got.body, status)
	}
	return got
}

func (s *site) bearer() []string { return []string{"Authorization", "Bearer " + s.token} }

func TestOnlyHealthAndMetricsAreOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect(200, "GET", "/healthz", "")
	s.expect(200, "GET", "/metrics", "")
	s.expect(401, "GET", "/", "")
	s.expect(401, "GET", "/signin?token=", "")
	for _, r := range new(service).routes() {
		s.expect(401, r.method, prefix+r.path, "")
		s.expect(401, r.method, prefix+r.path, "", "Authorization", "Bearer "+s.token[1:])
	}
	s.expect(200, "GET", "/api/v1/status", "", s.bearer()...)

	signedIn := s.expect(303, "GET", "/signin?token="+s.token, "")
	cookie, err := http.ParseSetCookie(signedIn.header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || signedIn.header.Get("Location") != "/" {
		t.Fatalf("signing in gave %v", signedIn.header)
	}
	pair := cookie.Name + "=" + cookie.Value
	s.expect(200, "GET", "/", "", "Cookie", pair)
	s.expect(403, "POST", "/api/v1/jobs/hello/disable", "", "Cookie", pair, "Sec-Fetch-Site", "same-site")
	s.expect(403, "POST", "/api/v1/jobs/hello/disable", "", "Cookie", pair, "Origin", "http://example.org")
	if s.agent.Status().Job("hello").Disabled {
		t.Error("another site's page disabled the job")
	}
	s.expect(200, "POST", "/api/v1/jobs/hello/disable", "", "Cookie", pair, "Sec-Fetch-Site", "same-origin")
	s.agent.WaitLog(`order=disable job=hello by="the token's bearer at 127.0.0.1:`)
	if strings.Contains(s.agent.Log(), s.token) {
		t.Error("the token is in the log")
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const job = "/api/v1/jobs/hello"
	s.expect(400, "POST", job+"/disable", `{"shrad": 1}`, s.bearer()...)
	s.expect(400, "POST", job+"/disable?shard=1", "", s.bearer()...)
	s.expect(400, "POST", job+"/disable", `{"shard": 1`, s.bearer()...)
	s.expect(400, "POST", job+"/disable", `{}} {"shard": 1}`, s.bearer()...)
	fill := strings.NewReplacer("{job}", "hello", "{agent}", "a01", "{run}", latest)
	for _, r := range new(service).routes() {
		for _, query := range []string{"?shrad=1", "?shard=1;", "?shard=1%"} {
			s.expect(400, r.method, prefix+fill.Replace(r.path)+query, "", s.bearer()...)
		}
	}
	s.expect(404, "POST", job+"/disable", `{"shard": -1}`, s.bearer()...)
	s.expect(400, "POST", job+"/trigger", `{"param": "`+strings.Repeat("x", 3000)+`"}`, s.bearer()...)
	for _, body := range []string{`{"at": "9999-12-31T23:59:59-23:00"}`, `{"at": "0001-01-01T00:00:00Z"}`, `{"param": "a\u0000b"}`} {
		s.expect(400, "POST", job+"/trigger", body, s.bearer()...)
	}
	s.expect(413, "POST", job+"/trigger", strings.Repeat(" ", maxOrder+1), s.bearer()...)
	s.expect(405, "GET", job+"/trigger", "", s.bearer()...)
	s.expect(400, "GET", "/api/v1/status?detail=all", "", s.bearer()...)
	s.expect(400, "GET", job+"/runs/r/outputs?agent=a01&attempts=0", "", s.bearer()...)
	s.expect(400, "GET", job+"/runs/r/outputs?agent=a01&attempts=0.1"+strings.Repeat(",0.1", MaxOutputs), "", s.bearer()...)
	s.expect(409, "POST", "/api/v1/agents/a01/forget", "", s.bearer()...)
	if s.agent.Status().Job("hello").Disabled || len(s.agent.History("hello")) > 0 {
		t.Error("a refused request took effect")
	}
}

func TestConnectingToAFrozenAgentEndsWithItsContext(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent.Signal(syscall.SIGSTOP)
	defer s.agent.Signal(syscall.SIGCONT)
	rig.Wait(t, "the agent to freeze", func() bool { return rig.State(s.agent.PID()) == "T" })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Connect(ctx, &config.Config{StateDir: s.agent.StateDir}, time.Now); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
