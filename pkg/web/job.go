package web

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

type jobPage struct {
	*cluster.JobStatus
	Now     time.Time
	Mark    string
	Trouble trouble
	Reasons []reason
	Absent  []cluster.Absence
	Grid    *grid
	Graph   *graph
	// Run is nil when there is none to show. NoRun then says why, unless the job has simply never run.
	Run   *runView
	NoRun string
	// Latest is the address that follows the latest run, while another is selected.
	Latest string
	// CanRetry and CanStop say whether those orders would do anything.
	CanRetry, CanStop bool
}

func (s *site) job(r *http.Request) (page, error) {
	at := selectionOf(r.PathValue("job"), r.URL.Query())
	var (
		run     *cluster.Run
		noRun   error
		reading sync.WaitGroup
	)
	defer reading.Wait()
	reading.Go(func() { run, noRun = s.source.run(r, at.job, at.run) })
	status, err := s.source.status(r, cluster.StatusQuery{Job: at.job})
	if err != nil {
		return page{}, err
	}
	j := &status.Jobs[0]
	past := s.source.recent(r, []*cluster.JobStatus{j}, gridColumns)
	p := jobPage{
		JobStatus: j, Now: status.Time, Mark: jobMark(j), Reasons: reasons(j), Absent: past.absent,
		Trouble:  troubleOf(status, func(p cluster.Problem) bool { return p.Job == j.Name }),
		CanRetry: j.Last != nil && string(j.Last.Result) != markOK,
		CanStop:  j.State != cluster.Idle && j.State != cluster.Disabled,
	}
	// A job that another needs moves in step, so only such a job can be in a graph.
	if j.Steps != nil {
		all, err := s.source.summary(r)
		if err != nil {
			return page{}, err
		}
		p.Graph = needsGraph(all.Jobs, j.Name)
	}
	reading.Wait()
	if noRun == nil {
		p.Run = viewRun(run, j, at, status.Time)
	} else if at.run != "" || cluster.FaultOf(noRun) != cluster.NotFound {
		p.NoRun = noRun.Error()
	}
	if at.run != "" {
		p.Latest = at.at("", "").url()
	}
	if runs := briefs(j, past.runs[j.Name], depth(j, gridColumns), status.Time); len(runs) > 0 {
		p.Grid = newGrid(j, runs, at, p.Run)
	}
	return page{title: j.Name, section: jobsSection, content: p.html()}, nil
}

// reason is why some shards are held back.
type reason struct {
	Who, Why string
	State    cluster.State
}

func reasons(j *cluster.JobStatus) []reason {
	const most = 5
	var list []reason
	who := map[string][]string{}
	for i := range j.Shards {
		s := &j.Shards[i]
		if s.Why == "" || s.State == cluster.Idle {
			continue
		}
		if who[s.Why] == nil && len(list) < most {
			list = append(list, reason{Why: s.Why, State: s.State})
		}
		who[s.Why] = append(who[s.Why], partOfShard(j, s).label())
	}
	for i := range list {
		if list[i].Who = display.List(who[list[i].Why]); len(who[list[i].Why]) == len(j.Shards) && len(j.Shards) > 1 {
			list[i].Who = "every shard"
		}
	}
	if steps := j.Steps; steps != nil && steps.Why != "" && who[steps.Why] == nil && steps.State != cluster.Idle && j.State != cluster.Running {
		list = slices.Insert(list, 0, reason{Who: "the run", Why: steps.Why, State: steps.State})
	}
	return list
}
