// Package metrics shows Prometheus what one agent does. Each agent counts its own
// share of the shards, and queries add the agents up.
package metrics

import (
	"log/slog"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"ejd/pkg/daemon"
	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// Options says what there is to measure.
type Options struct {
	// Dir is the state folder.
	Dir            string
	Agent, Release string
	Health         func() daemon.Health
	// Jobs gives the jobs of this agent's files.
	Jobs    func() map[string]*job.Job
	History *history.Store
	Now     func() time.Time
	Logger  *slog.Logger
}

// Metrics is safe for concurrent use.
type Metrics struct {
	o        Options
	registry *prometheus.Registry

	attempts                             map[string]prometheus.Counter // by result
	missed, failovers, overruns, repairs prometheus.Counter
	elections                            prometheus.Counter
	duration, lateness                   prometheus.Histogram

	mu      sync.Mutex
	jobs    map[string]*tally
	changed bool // since the file was written
}

// results are those that an attempt can have, in the order of tally.results.
func results() [5]shard.Result {
	return [...]shard.Result{shard.OK, shard.Failed, shard.TimedOut, shard.Stopped, shard.Lost}
}

// New makes the metrics. It does no I/O.
func New(o Options) *Metrics {
	m := &Metrics{o: o, registry: prometheus.NewRegistry(), jobs: map[string]*tally{}, attempts: map[string]prometheus.Counter{}}
	counter := func(name, help string) prometheus.Counter {
		c := prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
		m.registry.MustRegister(c)
		return c
	}
	m.missed = counter("ejd_missed_slots_total", "Slots that never started, counted for each shard.")
	m.failovers = counter("ejd_failovers_total", "Attempts that this agent started in place of a lost one.")
	m.overruns = counter("ejd_overruns_total", "Shards that were still running when their next slot was due.")
	m.repairs = counter("ejd_repairs_total", "Things that this agent found wrong in the registry, and put right.")
	m.elections = counter("ejd_elections_total", "Times that this agent became the leader.")
	m.duration = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "ejd_attempt_duration_seconds", Help: "How long attempts ran.",
		Buckets: []float64{.01, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
	})
	m.lateness = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "ejd_start_lateness_seconds", Help: "How long after their slots scheduled attempts started.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60},
	})
	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ejd_attempts_total", Help: "Attempts that have ended, those that were tried again too.",
	}, []string{"result"})
	for _, result := range results() {
		m.attempts[string(result)] = attempts.WithLabelValues(string(result))
	}
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "ejd_agent_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"agent": o.Agent, "release": o.Release},
	})
	info.Set(1)
	m.registry.MustRegister(
		m.duration, m.lateness, attempts, info, newStanding(o.Health), newJobSeries(m),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "ejd"}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "ejd_goroutines", Help: "Goroutines of the agent."},
			func() float64 { return float64(runtime.NumGoroutine()) }),
	)
	return m
}

// Handler serves /metrics. It needs no sign-in, so it bounds the work that callers can cause.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(m.o.Logger.Handler(), slog.LevelDebug),
	})
}

// Entries counts what the agent has saved to its history.
func (m *Metrics) Entries(entries []history.Entry) {
	defs := m.o.Jobs()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed = true
	for i := range entries {
		e := &entries[i]
		if e.Result == string(shard.Missed) {
			m.missed.Add(float64(max(e.Count, 1)))
		} else if attempts := m.attempts[e.Result]; attempts != nil {
			attempts.Inc()
		}
		if took, ok := duration(e); ok {
			m.duration.Observe(took)
		}
		if def := defs[e.Job]; def != nil && punctual(e, &def.Spec) {
			m.lateness.Observe(max(0, e.StartedAt.Sub(e.ScheduledAt).Seconds()))
		}
		t := m.tally(e.Job)
		t.count(e)
		t.follow(e)
	}
}

// duration leaves out what was lost, whose end is only when somebody noticed.
func duration(e *history.Entry) (seconds float64, ok bool) {
	if e.StartedAt == nil || e.Result == string(shard.Lost) {
		return 0, false
	}
	return max(0, e.EndedAt.Sub(*e.StartedAt).Seconds()), true
}

// punctual says whether an attempt was meant to start on its slot. Jitter, a lock,
// before and max_parallel delay one on purpose, and a stream goes on under the same cause.
func punctual(e *history.Entry, spec *job.Spec) bool {
	if e.Cause != string(shard.BySchedule) || e.Attempt != 1 || e.StartedAt == nil || spec.Jitter > 0 || spec.Lock != "" {
		return false
	}
	if spec.Shape.Before {
		return e.Step == string(shard.Before)
	}
	return e.Step == "" && (spec.MaxParallel == 0 || e.Shard < spec.MaxParallel)
}

func (m *Metrics) tally(job string) *tally {
	t := m.jobs[job]
	if t == nil {
		t = &tally{}
		m.jobs[job] = t
	}
	return t
}

// Notice counts one of the agent's notices.
func (m *Metrics) Notice(n shard.Notice) {
	switch n.Kind {
	case shard.Began:
		if n.Claim.Cause == shard.ByFailover {
			m.failovers.Inc()
		}
	case shard.Overrun:
		m.overruns.Inc()
	case shard.Repaired:
		m.repairs.Inc()
	case shard.Elected:
		m.elections.Inc()
	case shard.Info, shard.Warning:
	}
}
