package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

// source is the cluster, with costly answers shared between requests. Callers change none of them.
type source struct {
	cluster  *cluster.Cluster
	statuses memo[*cluster.Status]
	runs     memo[*cluster.Run]
	recents  memo[recent]
	failed   memo[*cluster.History]
}

// summary counts the shards of every job.
func (s *source) summary(r *http.Request) (*cluster.Status, error) {
	return s.status(r, cluster.StatusQuery{Detail: cluster.Summary})
}

func (s *source) status(r *http.Request, q cluster.StatusQuery) (*cluster.Status, error) {
	return s.statuses.get(r, fmt.Sprintf("%q", q), func(ctx context.Context) (*cluster.Status, error) { return s.cluster.Status(ctx, q) })
}

func (s *source) run(r *http.Request, job, id string) (*cluster.Run, error) {
	return s.runs.get(r, job+"/"+id, func(ctx context.Context) (*cluster.Run, error) { return s.cluster.Run(ctx, job, id) })
}

// failures gives the newest entries of the last 24 hours that are not ok.
func (s *source) failures(r *http.Request, now time.Time) (*cluster.History, error) {
	q := history.Query{Failed: true, Since: now.Add(-24 * time.Hour), Limit: 200}
	return s.failed.get(r, "", func(ctx context.Context) (*cluster.History, error) { return s.cluster.History(ctx, q) })
}

type recent struct {
	runs   map[string][]history.RunSummary
	absent []cluster.Absence
}

// recent gives up to n runs of each job, and fewer of a wide one, since every shard of every run is read.
func (s *source) recent(r *http.Request, jobs []*cluster.JobStatus, n int) recent {
	byDepth := map[int][]string{}
	for _, j := range jobs {
		byDepth[depth(j, n)] = append(byDepth[depth(j, n)], j.Name)
	}
	all := recent{runs: map[string][]history.RunSummary{}}
	for n, names := range byDepth {
		some, _ := s.recents.get(r, fmt.Sprint(n, names), func(ctx context.Context) (recent, error) {
			runs, absent := s.cluster.Recent(ctx, names, n)
			return recent{runs, absent}, nil
		})
		maps.Copy(all.runs, some.runs)
		all.absent = some.absent
	}
	return all
}

func depth(j *cluster.JobStatus, n int) int {
	switch {
	case j.Total > 2000:
		return min(n, 4)
	case j.Total > 500:
		return min(n, 10)
	}
	return n
}

// memo shares an answer for ten times as long as it took to get, and five
// seconds at most. A small cluster's pages are thus always new, and a large one
// is not surveyed again for each viewer and each letter of a search.
type memo[V any] struct {
	mu      sync.Mutex
	answers map[string]*answer[V]
}

type answer[V any] struct{ get func() (V, error) }

const (
	longestMemory = 5 * time.Second
	longestLoad   = 30 * time.Second
)

// get loads afresh for a request with a Cache-Control header: a reload, or the update that follows an order.
func (m *memo[V]) get(r *http.Request, key string, load func(context.Context) (V, error)) (V, error) {
	m.mu.Lock()
	a := m.answers[key]
	if a == nil || r.Header.Get("Cache-Control") != "" {
		a = &answer[V]{}
		a.get = sync.OnceValues(func() (V, error) {
			began := time.Now()
			defer func() { time.AfterFunc(min(10*time.Since(began), longestMemory), func() { m.forget(key, a) }) }()
			// Others may be waiting for the answer, so it outlives the request that asked first.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), longestLoad)
			defer cancel()
			return load(ctx)
		})
		if m.answers == nil {
			m.answers = map[string]*answer[V]{}
		}
		m.answers[key] = a
	}
	m.mu.Unlock()
	return a.get()
}

func (m *memo[V]) forget(key string, a *answer[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers[key] == a {
		delete(m.answers, key)
	}
}
