// Package web renders the dashboard. Its pages only read: their buttons call
// the same API as the command line, and whoever mounts them does the sign-in.
//
// A file such as grid.go works out what is shown, and grid_html.go beside it writes
// the markup. gomponents escapes all text and every attribute's value, but knows
// nothing of addresses: one that holds a name comes from address.go. Its If works
// out its node even when the condition is false, so a nil needs an if statement.
package web

import (
	"net/http"
	"strconv"
	"sync"

	g "maragu.dev/gomponents"

	"ejd/pkg/cluster"
)

// policy allows no inline script or style, and nothing from another origin.
// The data: images are the style sheet's icons.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type site struct {
	source  *source
	agent   string
	version func() string
}

// New gives the dashboard that the named agent serves.
func New(c *cluster.Cluster, agent string) http.Handler {
	s := &site{source: &source{cluster: c}, agent: agent, version: sync.OnceValue(staticVersion)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page(s.overview))
	mux.Handle("GET /jobs", s.page(s.jobs))
	mux.Handle("GET /jobs/{job}", s.page(s.job))
	mux.Handle("GET /agents", s.page(s.agents))
	mux.HandleFunc("GET /static/{version}/{file}", s.static)
	mux.Handle("GET /", s.page(func(*http.Request) (page, error) {
		return page{}, cluster.Errorf(cluster.NotFound, "there is no page at this address")
	}))
	return mux
}

// The sections, as the top bar names them.
const (
	overviewSection = "Overview"
	jobsSection     = "Jobs"
	agentsSection   = "Agents"
)

// page is what differs from one address to the next.
type page struct {
	title, section string
	content        g.Node
}

func (s *site) page(build func(*http.Request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		p, err := build(r)
		if err != nil {
			p, status = errorPage(err)
		}
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_ = s.document(p).Render(w) // it fails only when the browser has gone
	}
}

func errorPage(err error) (page, int) {
	title, status := "The cluster cannot be asked", http.StatusServiceUnavailable
	if cluster.FaultOf(err) == cluster.NotFound {
		title, status = "Not found", http.StatusNotFound
	}
	return page{title: title, content: errorCard(title, err)}, status
}

// number reads a parameter within bounds. Addresses outlive the jobs that they
// were made for, so one that no longer fits gives the nearest view that does.
func number(text string, otherwise, least, most int) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		n = otherwise
	}
	return max(least, min(n, most))
}
