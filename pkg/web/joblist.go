package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

const (
	jobsPerPage = 50
	stripLength = 20
)

// jobList is one page of the jobs that match a search.
type jobList struct {
	Now            time.Time
	Path, Search   string
	Show, Agent    string
	Tabs           []tab
	Rows           []jobRow
	All, Matches   int
	First, Last    int
	Previous, Next string
	EveryAgent     string
	Absent         []cluster.Absence
}

type tab struct {
	Label, URL string
	Count      int
	Selected   bool
}

type jobRow struct {
	*cluster.JobStatus
	Mark       string
	Strip      []cell
	StripLabel string
}

type filter struct {
	name, label string
	keeps       func(*cluster.JobStatus) bool
}

func filters() []filter {
	return []filter{
		{"", "All", func(*cluster.JobStatus) bool { return true }},
		{"failing", "Failing", failing},
		{"running", "Running", func(j *cluster.JobStatus) bool { return j.State == cluster.Running }},
		{"disabled", "Disabled", func(j *cluster.JobStatus) bool { return j.Disabled }},
	}
}

func (s *site) jobs(r *http.Request) (page, error) {
	status, err := s.source.summary(r)
	if err != nil {
		return page{}, err
	}
	content := jobsPage(trouble{Partial: status.Partial}, s.listJobs(r, status, jobsPerPage))
	return page{title: "Jobs", section: jobsSection, content: content}, nil
}

// listJobs reads history only for the jobs on the page.
func (s *site) listJobs(r *http.Request, status *cluster.Status, size int) *jobList {
	list, jobs := selectJobs(r.URL, status, size)
	past := s.source.recent(r, jobs, stripLength)
	list.Absent = past.absent
	for _, j := range jobs {
		row, counts := jobRow{JobStatus: j, Mark: jobMark(j)}, map[string]int{}
		for _, b := range briefs(j, past.runs[j.Name], stripLength, status.Time) {
			counts[b.mark]++
			row.Strip = append(row.Strip, cell{Key: b.RunID, Mark: b.mark, Title: b.title(), URL: runURL(j.Name, b.RunID)})
		}
		row.Strip, row.StripLabel = padded(row.Strip, stripLength), tally(counts)
		list.Rows = append(list.Rows, row)
	}
	return list
}

func (b *runBrief) title() string {
	title := stamp(b.ScheduledAt) + ": " + b.mark
	if b.took() > 0 {
		title += ", " + display.Span(b.took())
	}
	if counts := tally(b.Counts()); b.Total > 1 && counts != "" {
		title += " (" + counts + " of " + count(b.Total, "shard") + ")"
	}
	return title
}

// selectJobs searches, filters and pages. Failing jobs come first, and otherwise the order is by name.
func selectJobs(u *url.URL, status *cluster.Status, size int) (*jobList, []*cluster.JobStatus) {
	query := u.Query()
	l := &jobList{Now: status.Time, Path: u.Path, Search: query.Get("q"), Agent: query.Get("agent"), All: len(status.Jobs)}
	link := func(show, agent, page string) string {
		return address(l.Path, url.Values{"q": {l.Search}, "show": {show}, "agent": {agent}, "page": {page}})
	}
	found := search(status.Jobs, l.Search, l.Agent)
	jobs := found
	for _, f := range filters() {
		kept := slices.DeleteFunc(slices.Clone(found), func(j *cluster.JobStatus) bool { return !f.keeps(j) })
		if f.name == query.Get("show") {
			jobs, l.Show = kept, f.name
		}
		l.Tabs = append(l.Tabs, tab{Label: f.label, URL: link(f.name, l.Agent, ""), Count: len(kept), Selected: f.name == query.Get("show")})
	}
	l.Tabs[0].Selected = l.Show == ""
	l.EveryAgent, l.Matches = link(l.Show, "", ""), len(jobs)
	pages := (len(jobs) + size - 1) / size
	at := number(query.Get("page"), 1, 1, pages)
	l.First, l.Last = (at-1)*size+1, min(at*size, len(jobs))
	if at > 1 {
		l.Previous = link(l.Show, l.Agent, strconv.Itoa(at-1))
	}
	if at < pages {
		l.Next = link(l.Show, l.Agent, strconv.Itoa(at+1))
	}
	return l, jobs[l.First-1 : l.Last]
}

// search keeps the jobs that have every word in their name or description, and a shard on the agent if one is named.
func search(jobs []cluster.JobStatus, text, agent string) []*cluster.JobStatus {
	words := strings.Fields(strings.ToLower(text))
	var bad, others []*cluster.JobStatus
	for i := range jobs {
		j := &jobs[i]
		if agent != "" && !slices.Contains(j.Owners, agent) {
			continue
		}
		if len(words) > 0 {
			about := strings.ToLower(j.Name + " " + j.Description)
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) }) {
				continue
			}
		}
		if failing(j) {
			bad = append(bad, j)
		} else {
			others = append(others, j)
		}
	}
	return append(bad, others...)
}
