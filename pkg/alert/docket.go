package alert

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

// These keep the docket within one request to the registry, whatever the jobs' names.
const (
	maxDocketBytes = 200 << 10
	bytesPerJob    = 24 // besides its name
	maxFolds       = 32
)

// foldTime lets every agent add its share to a fold before the leader tells of it.
const foldTime = 3 * time.Second

// docket is the one node that lists the jobs whose recovery is owed, so that the
// leader need look at no other job, and a run that succeeds costs nothing.
type docket struct {
	budget
	flaps // of the folds
	// Ill gives the notifiers of each job that has had a message of its own.
	Ill   map[string][]string `json:"ill,omitempty"`
	Folds []*fold             `json:"folds,omitempty"`
}

// fold is one event of more jobs than can each have a message.
type fold struct {
	Event notify.Event `json:"event"`
	To    []string     `json:"to"`
	// Jobs gives, of each that has not recovered, when it last had the trouble.
	Jobs map[string]shard.Time `json:"jobs"`
	// Fresh counts the jobs that have joined since the last message, the first of them at
	// Joined. Names and Missed are of those too.
	Fresh  int        `json:"fresh,omitempty"`
	Joined shard.Time `json:"joined,omitempty"`
	Names  []string   `json:"names,omitempty"`
	Missed int64      `json:"missed,omitempty"`
	// Healed counts the jobs that have recovered. Overflow says that some did not fit in Jobs.
	Healed   int  `json:"healed,omitempty"`
	Overflow bool `json:"overflow,omitempty"`
	// Troubled is when any of its jobs last had the trouble.
	Troubled shard.Time `json:"troubled"`
	pace
}

func (d *docket) idle(now shard.Time) bool {
	return len(d.Ill)+len(d.Folds) == 0 && d.debt(now) == 0 && d.recent(now) == 0
}

// room is how many more bytes of jobs it takes.
func (d *docket) room() int {
	room := maxDocketBytes
	for job, to := range d.Ill {
		room -= len(job) + bytesPerJob*(1+len(to))
	}
	for _, f := range d.Folds {
		for job := range f.Jobs {
			room -= len(job) + bytesPerJob
		}
	}
	return room
}

func (d *docket) folded(job string) bool {
	return slices.ContainsFunc(d.Folds, func(f *fold) bool { return f.Jobs[job] != 0 })
}

// sort says which of the jobs that have trouble now go into folds: those that are in
// one, and all that are newly ill if the budget cannot give each a message.
func (d *docket) sort(jobs []string, now shard.Time) (single, folded []string) {
	var fresh []string
	for _, job := range jobs {
		switch {
		case d.Ill[job] != nil:
			single = append(single, job)
		case d.folded(job):
			folded = append(folded, job)
		default:
			fresh = append(fresh, job)
		}
	}
	if len(fresh) > d.left(now) || d.room() < -maxDocketBytes/4 {
		return single, append(folded, fresh...)
	}
	return append(fresh, single...), folded
}

// admit pays for a message about one job, whose recovery is then owed.
func (d *docket) admit(job string, to []string, now shard.Time) {
	if d.Ill == nil {
		d.Ill = map[string][]string{}
	}
	d.Ill[job] = to
	d.take(now)
}

// fold adds the troubles of some jobs, of which to gives the notifiers.
func (d *docket) fold(jobs []string, troubles map[string][]trouble, to func(job string) []string, now shard.Time) {
	room := d.room()
	for _, job := range jobs {
		counted := map[*fold]bool{}
		for i := range troubles[job] {
			t := &troubles[job][i]
			f := d.foldFor(t.event, to(job))
			f.Troubled = max(f.Troubled, t.latest)
			last, member := f.Jobs[job]
			if member && t.latest > last {
				f.Held++
			} else if !member && !counted[f] {
				f.join(job, t, now)
				counted[f], room = true, room-len(job)-bytesPerJob
			}
			if member || room >= 0 {
				f.Jobs[job] = max(last, t.latest)
			} else {
				f.Overflow = true
			}
		}
	}
}

func (d *docket) foldFor(event notify.Event, to []string) *fold {
	i := slices.IndexFunc(d.Folds, func(f *fold) bool { return f.Event == event && slices.Equal(f.To, to) })
	if i < 0 && len(d.Folds) >= maxFolds {
		// Better that some hear of others' jobs than that anybody hears nothing.
		if i = slices.IndexFunc(d.Folds, func(f *fold) bool { return f.Event == event }); i >= 0 {
			d.Folds[i].To = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Folds[i].To, to))))
		}
	}
	if i < 0 {
		i, d.Folds = len(d.Folds), append(d.Folds, &fold{Event: event, To: to, Jobs: map[string]shard.Time{}})
	}
	return d.Folds[i]
}

func (f *fold) join(job string, t *trouble, now shard.Time) {
	if f.Fresh++; f.Fresh == 1 {
		f.Joined = now
	}
	if f.Missed += t.missed(); len(f.Names) < maxNames {
		f.Names = append(f.Names, job)
	}
}

// release takes a job out of the folds: it has recovered, or else nothing more is expected of it.
func (d *docket) release(job string, healed bool) {
	for _, f := range d.Folds {
		if _, member := f.Jobs[job]; member && healed {
			f.Healed++
		}
		delete(f.Jobs, job)
	}
}

// troubled is when a folded job last had trouble.
func (d *docket) troubled(job string) (latest shard.Time) {
	for _, f := range d.Folds {
		latest = max(latest, f.Jobs[job])
	}
	return latest
}

// owed lists the jobs whose recovery is to be looked for.
func (d *docket) owed() []string {
	jobs := slices.Collect(maps.Keys(d.Ill))
	for _, f := range d.Folds {
		jobs = slices.AppendSeq(jobs, maps.Keys(f.Jobs))
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}

// flush gives the messages that the folds have due, and drops the folds that are over.
func (d *docket) flush(now shard.Time) (letters []letter) {
	d.Folds = slices.DeleteFunc(d.Folds, func(f *fold) bool {
		m, over := f.news(&d.flaps, now)
		if m != nil {
			letters = append(letters, letter{f.To, *m})
		}
		return over
	})
	return letters
}

func (f *fold) news(groups *flaps, now shard.Time) (m *notify.Message, over bool) {
	switch {
	case f.Fresh > 0 && f.updateDue(now) && apart(now, f.Joined) >= foldTime:
		m = new(aboutJobs(f.Event, f.Fresh, f.Names))
		m.Missed, m.HeldBack = f.Missed, f.spend(now)
		f.Fresh, f.Names, f.Missed = 0, nil, 0
	case f.Fresh > 0:
	case len(f.Jobs) > 0 && f.Held > 0 && f.reminderDue(now):
		m = new(aboutJobs(f.Event, len(f.Jobs), slices.Sorted(maps.Keys(f.Jobs))))
		m.HeldBack = f.spend(now)
	case len(f.Jobs) > 0:
	case f.Healed == 0:
		return nil, true
	case apart(now, f.Troubled) >= groups.calm(now):
		groups.recover(now)
		m = &notify.Message{Event: notify.Recovered, Job: group(f.Healed), HeldBack: f.Held, Command: "ejd status"}
		if m.Reason = fmt.Sprintf("each has run ok since its %s", f.Event); f.Overflow {
			m.Reason += "; there were more, which were not followed"
		}
		return m, true
	}
	return m, false
}
