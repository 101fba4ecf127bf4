// Package web renders the dashboard. Its pages only read: their buttons call
// the same API as the command line, and whoever mounts them does the sign-in.
package web

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"

	"ejd/pkg/cluster"
)

// policy allows no inline script or style, and nothing from another origin.
// The data: images are the style sheet's icons.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type site struct {
	source *source
	agent  string
	assets func() *assets
}

// New gives the dashboard that the named agent serves. It parses nothing until the first request.
func New(c *cluster.Cluster, agent string) http.Handler {
	s := &site{source: &source{cluster: c}, agent: agent, assets: sync.OnceValue(loadAssets)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page(s.overview))
	mux.Handle("GET /jobs", s.page(s.jobs))
	mux.Handle("GET /jobs/{job}", s.page(s.job))
	mux.Handle("GET /agents", s.page(s.agents))
	mux.HandleFunc("GET /static/{version}/{file}", func(w http.ResponseWriter, r *http.Request) { s.assets().serve(w, r) })
	mux.Handle("GET /", s.page(func(*http.Request) (page, error) {
		return page{}, cluster.Errorf(cluster.NotFound, "there is no page at this address")
	}))
	return mux
}

// page is what the layout is rendered from.
type page struct {
	template       string
	Title, Section string
	Body           any // what the template takes
	Agent, Version string
}

func (s *site) page(build func(*http.Request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		p, err := build(r)
		if err != nil {
			p, status = errorPage(err)
		}
		p.Agent, p.Version = s.agent, s.assets().version
		var html bytes.Buffer
		if err := s.assets().pages[p.template].Execute(&html, p); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = html.WriteTo(w) // it fails only when the browser has gone
	}
}

func errorPage(err error) (page, int) {
	p := page{template: "error", Title: "The cluster cannot be asked", Body: err.Error()}
	if cluster.FaultOf(err) == cluster.NotFound {
		p.Title = "Not found"
		return p, http.StatusNotFound
	}
	return p, http.StatusServiceUnavailable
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
