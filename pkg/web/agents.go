package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"ejd/pkg/cluster"
)

type agentRow struct {
	cluster.AgentStatus
	Mark, State string
	Leader      bool
	// Assigned and Busy are its shards and its commands, as shares of the greatest load.
	Assigned, Busy float64
	Tags           []string
	JobsURL        string
}

func (s *site) agents(r *http.Request) (page, error) {
	status, err := s.source.status(r, cluster.StatusQuery{Detail: cluster.AgentsOnly})
	if err != nil {
		return page{}, err
	}
	notOfJobs := troubleOf(status, func(p cluster.Problem) bool { return p.Job == "" })
	return page{title: "Agents", section: agentsSection, content: agentsPage(notOfJobs, agentRows(status))}, nil
}

// agentRows puts first the agents that need a person.
func agentRows(status *cluster.Status) []agentRow {
	most := 1
	for _, a := range status.Agents {
		most = max(most, a.Shards, a.Running)
	}
	rows := make([]agentRow, len(status.Agents))
	for i, a := range status.Agents {
		row := agentRow{
			AgentStatus: a, Leader: a.Name == status.Leader, JobsURL: address("/jobs", url.Values{"agent": {a.Name}}),
			Assigned: float64(a.Shards) / float64(most), Busy: float64(a.Running) / float64(most),
		}
		row.Mark, row.State = agentState(a, status.Partial)
		for _, name := range slices.Sorted(maps.Keys(a.OwnLabels())) {
			row.Tags = append(row.Tags, name+"="+a.Labels[name])
		}
		rows[i] = row
	}
	rank := func(a agentRow) int { return -slices.Index([]string{"warning", "failed"}, a.Mark) }
	slices.SortStableFunc(rows, func(a, b agentRow) int { return cmp.Compare(rank(a), rank(b)) })
	return rows
}

func agentState(a cluster.AgentStatus, cutOff bool) (mark, words string) {
	switch {
	case cutOff:
		return "failed", "cut off"
	case !a.Online:
		return "failed", "offline"
	case a.Silent:
		return "warning", "not answering"
	case a.Skewed:
		return "warning", "wrong clock"
	case a.Leaving:
		return "waiting", "shutting down"
	case a.Drained && a.Running > 0:
		return "waiting", "draining"
	case a.Drained:
		return "disabled", "drained"
	}
	return markOK, "online"
}
