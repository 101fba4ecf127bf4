package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"ejd/pkg/daemon"
)

// standing collects the gauges of the agent's health, all from one reading of it.
type standing struct {
	health func() daemon.Health
	gauges []gauge
}

type gauge struct {
	desc  *prometheus.Desc
	value func(*daemon.Health) float64
}

func newStanding(health func() daemon.Health) *standing {
	s := &standing{health: health}
	number := func(name, help string, value func(*daemon.Health) float64) {
		s.gauges = append(s.gauges, gauge{prometheus.NewDesc(name, help, nil, nil), value})
	}
	flag := func(name, help string, holds func(*daemon.Health) bool) {
		number(name, help, func(h *daemon.Health) float64 {
			if holds(h) {
				return 1
			}
			return 0
		})
	}
	flag("ejd_healthy", "1 while the agent can do its work.", func(h *daemon.Health) bool { return h.Trouble == "" })
	flag("ejd_lease_held", "1 while the agent holds its lease.", func(h *daemon.Health) bool { return h.Leased })
	flag("ejd_leader", "1 while the agent leads, under a lease.", func(h *daemon.Health) bool { return h.Leader && h.Leased })
	flag("ejd_drained", "1 while the agent is drained or leaving.", func(h *daemon.Health) bool { return h.Drained || h.Leaving })
	number("ejd_out_of_touch_seconds", "Time since the last heartbeat, once the lease has lapsed.", func(h *daemon.Health) float64 { return h.OutOfTouch.Seconds() })
	number("ejd_clock_skew_seconds", "How far the agent's clock is ahead of the registry's.", func(h *daemon.Health) float64 { return h.Skew.Seconds() })
	number("ejd_assigned_shards", "Shards that are assigned to the agent.", func(h *daemon.Health) float64 { return float64(h.Shards) })
	number("ejd_running_attempts", "Commands that are running.", func(h *daemon.Health) float64 { return float64(h.Running) })
	number("ejd_waiting_attempts", "Attempts that are due, and wait for room under max_running.", func(h *daemon.Health) float64 { return float64(h.Waiting) })
	number("ejd_problems", "The agent's own problems, as in ejd status.", func(h *daemon.Health) float64 { return float64(len(h.Problems)) })
	return s
}

func (s *standing) Describe(descs chan<- *prometheus.Desc) {
	for _, g := range s.gauges {
		descs <- g.desc
	}
}

func (s *standing) Collect(metrics chan<- prometheus.Metric) {
	health := s.health()
	for _, g := range s.gauges {
		metrics <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.value(&health))
	}
}
