package metrics

import "github.com/prometheus/client_golang/prometheus"

// jobLabel is not "job", which Prometheus gives to every target.
const jobLabel = "job_name"

// jobSeries collects the series of each job. They are made at a scrape and kept
// nowhere, so a job costs one tally, and a removed one has no series at once.
type jobSeries struct {
	m                                        *Metrics
	runs, missed, success, failure, duration *prometheus.Desc
}

func newJobSeries(m *Metrics) *jobSeries {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{jobLabel}, labels...), nil)
	}
	return &jobSeries{
		m:        m,
		runs:     desc("ejd_job_runs_total", "Runs by final result, counted for each shard and step.", "result"),
		missed:   desc("ejd_job_missed_slots_total", "Slots that never started, counted for each shard."),
		success:  desc("ejd_job_last_success_timestamp_seconds", "The latest slot whose shards and steps on this agent all ended ok."),
		failure:  desc("ejd_job_last_failure_timestamp_seconds", "The latest slot of which a shard or step on this agent failed for good."),
		duration: desc("ejd_job_last_duration_seconds", "How long the last attempt of a shard ran."),
	}
}

func (s *jobSeries) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{s.runs, s.missed, s.success, s.failure, s.duration} {
		descs <- desc
	}
}

type reading struct {
	name  string
	tally tally
	marks marks
}

// read copies the tallies, so that a scrape holds up no entry.
func (s *jobSeries) read() []reading {
	defs := s.m.o.Jobs()
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	readings := make([]reading, 0, len(s.m.jobs))
	for name, t := range s.m.jobs {
		if defs[name] != nil {
			readings = append(readings, reading{name, *t, t.marks()})
		}
	}
	return readings
}

func (s *jobSeries) Collect(metrics chan<- prometheus.Metric) {
	unlessZero := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		if value != 0 {
			metrics <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
		}
	}
	for _, r := range s.read() {
		for i, result := range results() {
			unlessZero(s.runs, prometheus.CounterValue, float64(r.tally.results[i]), r.name, string(result))
		}
		unlessZero(s.missed, prometheus.CounterValue, float64(r.tally.missed), r.name)
		unlessZero(s.success, prometheus.GaugeValue, float64(r.marks.Success), r.name)
		unlessZero(s.failure, prometheus.GaugeValue, float64(r.marks.Failure), r.name)
		if r.tally.timed {
			metrics <- prometheus.MustNewConstMetric(s.duration, prometheus.GaugeValue, r.tally.duration, r.name)
		}
	}
}
