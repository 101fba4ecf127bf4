package web

import (
	"net/http"
	"slices"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

// How much of each list the overview has room for.
const (
	overviewJobs     = 12
	overviewAgents   = 8
	overviewFailures = 5
)

type overview struct {
	Now                   time.Time
	Trouble               trouble
	List                  *jobList
	Agents                []agentRow
	AgentCount, Online    int
	Leader                string
	Shards, Failing       int
	Commands, RunningJobs int
	Failures              []failure
}

func (s *site) overview(r *http.Request) (page, error) {
	status, err := s.source.summary(r)
	if err != nil {
		return page{}, err
	}
	o := overview{
		Now: status.Time, Trouble: troubleOf(status, func(cluster.Problem) bool { return true }),
		List: s.listJobs(r, status, overviewJobs), AgentCount: len(status.Agents), Leader: status.Leader,
	}
	agents := agentRows(status)
	o.Agents = agents[:min(len(agents), overviewAgents)]
	for _, a := range status.Agents {
		if o.Commands += a.Running; a.Online {
			o.Online++
		}
	}
	for i := range status.Jobs {
		j := &status.Jobs[i]
		if o.Shards += j.Total; failing(j) {
			o.Failing++
		}
		if j.State == cluster.Running {
			o.RunningJobs++
		}
	}
	past, err := s.source.failures(r, status.Time)
	if err != nil {
		return page{}, err
	}
	o.Failures = latestFailures(past.Entries)
	title := "Overview"
	if o.Trouble.Problems > 0 {
		title = count(o.Trouble.Problems, "problem")
	}
	return page{title: title, section: overviewSection, content: o.html()}, nil
}

type failure struct {
	*history.Entry
	Part, URL string
}

// latestFailures gives one entry of each job, so that a job that fails every second hides few others.
func latestFailures(entries []history.Entry) (failures []failure) {
	for i := range entries {
		e := &entries[i]
		if len(failures) < overviewFailures && !slices.ContainsFunc(failures, func(f failure) bool { return f.Job == e.Job }) {
			failures = append(failures, failure{Entry: e, Part: partOfEntry(e).label(), URL: selection{job: e.Job}.atEntry(e).url() + "#run"})
		}
	}
	return failures
}
