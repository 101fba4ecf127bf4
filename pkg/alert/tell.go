package alert

import (
	"context"
	"maps"
	"slices"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
	"ejd/pkg/notify"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

const (
	// restTime spaces out the writes for troubles that give no message.
	restTime = 3 * time.Second
	// A restart reads so much of the history again, at most.
	maxReplayAge     = 72 * time.Hour
	maxReplayEntries = 50000
	// tailBytes is more than a message takes, since escapes are removed from it.
	tailBytes = 16 << 10
	// askTime bounds a question to other agents, which a message can do without.
	askTime = 3 * time.Second
)

// teller deals with the backlog. One goroutine owns it.
type teller struct {
	*Alerter
	self string
	// resting gives when each job's rest began, and folded when the last fold was written.
	resting map[string]shard.Time
	folded  shard.Time
	hitches map[string]hitch
}

func (a *Alerter) tellOfRuns(ctx context.Context) {
	t := &teller{Alerter: a, self: a.agent.Config().Name, resting: map[string]shard.Time{}, hitches: map[string]hitch{}}
	t.replay(ctx)
	for pause := gatherTime; ; pause = min(2*pause, tick) {
		var again <-chan time.Time
		if t.keepPlace() || !t.backlog.empty() {
			again = time.After(pause)
		}
		select {
		case <-ctx.Done():
			t.keepPlace()
			return
		case <-t.backlog.wake:
			pause = gatherTime / 2
		case <-again:
			t.round(ctx, t.work)
		}
	}
}

// replay takes up the troubles that an earlier process saved and may not have dealt with.
func (t *teller) replay(ctx context.Context) {
	since := max(t.memo.read().Bookmark, t.now().Add(-maxReplayAge))
	entries, err := t.agent.History().Query(context.WithoutCancel(ctx), history.Query{Failed: true, Since: since.Std(), Limit: maxReplayEntries})
	if err != nil {
		t.log.Error("cannot look for failures from before the restart", "error", err)
	}
	slices.Reverse(entries)
	t.Entries(entries)
}

// keepPlace moves the bookmark, and says whether it will have to again.
func (t *teller) keepPlace() (behind bool) {
	was := t.memo.read().Bookmark
	next, behind := t.backlog.bookmark(was, t.now())
	if next != was {
		t.memo.change(func(n *notes) { n.Bookmark = next })
	}
	return behind
}

func (t *teller) work(ctx context.Context, n nodes) error {
	if len(t.agent.Jobs().Jobs) == 0 && !t.agent.Health().Published {
		return nil // the files, which say who is to hear, have yet to be read
	}
	now := t.now()
	maps.DeleteFunc(t.resting, func(_ string, since shard.Time) bool { return apart(now, since) >= restTime })
	ripe := t.backlog.ripe(now)
	for job, troubles := range ripe {
		if len(t.audienceOf(job)) == 0 {
			t.backlog.remove(job, troubles...)
			delete(ripe, job)
		} else if t.resting[job] != 0 {
			delete(ripe, job)
		}
	}
	maps.DeleteFunc(t.hitches, func(job string, _ hitch) bool { return ripe[job] == nil })
	if len(ripe) == 0 {
		return nil
	}
	d, err := loadDocket(ctx, n)
	if err != nil {
		return err
	}
	single, folded := d.value.sort(slices.Sorted(maps.Keys(ripe)), now)
	if len(folded) > 0 && apart(now, t.folded) >= foldTime/2 {
		d.value.fold(folded, ripe, t.audienceOf, now)
		if _, err := n.session.Commit(ctx, []registry.Op{d.put()}); err != nil {
			return err
		}
		t.folded = now
		for _, job := range folded {
			t.backlog.remove(job, ripe[job]...)
		}
	}
	for _, job := range single {
		if err = t.settle(ctx, n, d, job, ripe[job]); err == nil {
			continue
		}
		// Mostly another agent was quicker. The job's turn comes again, and the next needs a true docket.
		t.log.Debug("an alert has to wait", "job", job, "error", err)
		if d, err = loadDocket(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// settle deals with one job's troubles, up to and with the first that gives a message.
func (t *teller) settle(ctx context.Context, n nodes, d *stored[docket], job string, troubles []trouble) error {
	s, err := load[story](ctx, n, shard.JobAlertPath(job))
	if err != nil {
		return err
	}
	now, changed := t.now(), false
	var done []trouble
	var news *trouble
	for i := 0; i < len(troubles) && news == nil; i++ {
		next := &troubles[i]
		f := s.value.judge(next, t.self, d.value.left(now) > 0, now)
		if f == told && next.event == notify.RunFailed {
			state, err := t.examine(ctx, n, next)
			if err != nil {
				return err
			}
			if state == unfinished {
				break
			} else if state == mended {
				f = ignored
			}
		}
		changed, done = s.value.record(next, f, t.self, now) || changed, append(done, *next)
		if f == told || f == resumed {
			news = next
		}
	}
	if changed {
		if err := t.commit(ctx, n, d, s, job, news != nil); err != nil {
			return t.unlessGone(ctx, n, job, troubles, err)
		}
	}
	if news != nil {
		t.tell(ctx, n, s, news)
	} else if changed {
		t.resting[job] = now
	}
	t.backlog.remove(job, done...)
	return nil
}

func (t *teller) commit(ctx context.Context, n nodes, d *stored[docket], s *stored[story], job string, news bool) error {
	ops := []registry.Op{s.put()}
	if news || d.value.Ill[job] == nil {
		d.value.admit(job, t.audienceOf(job), t.now())
		ops = append(ops, d.put())
	}
	// With no answer the trouble stays in the backlog, and the story will show whether this won.
	_, err := n.session.Commit(ctx, ops)
	return err
}

// unlessGone drops the troubles of a job that has no node to keep its story under.
func (t *teller) unlessGone(ctx context.Context, n nodes, job string, troubles []trouble, refusal error) error {
	if _, exists, err := n.get(ctx, shard.JobPath(job)); err == nil && !exists && t.agent.Jobs().Jobs[job] == nil {
		t.backlog.remove(job, troubles...)
	}
	return refusal
}

type runState int

const (
	unfinished runState = iota
	mended
	failed
)

// examine says whether the run of a failure has ended, and whether the failure still stands.
func (t *teller) examine(ctx context.Context, n nodes, tr *trouble) (runState, error) {
	first := tr.first()
	node, err := n.job(ctx, first.Job)
	if node == nil {
		return failed, err
	}
	patient := apart(t.now(), tr.seen) < stragglerTime
	if patient && n.remains(ctx, t.hitches[first.Job], node) {
		return unfinished, nil
	}
	delete(t.hitches, first.Job)
	all, versions, err := n.records(ctx, first.Job, node)
	if err != nil {
		return unfinished, err
	}
	if key := straggler(node, all, first.RunID, shard.At(first.ScheduledAt)); key != "" && patient {
		t.hitches[first.Job] = versions.hitch(first.Job, node, key)
		return unfinished, nil
	}
	// A record may have moved on since a loss was amended, and then only history knows.
	if overturned(tr, all) || (tr.doubtful() && len(failures(t.gather(ctx, tr))) == 0) {
		return mended, nil
	}
	return failed, nil
}

// gather gives what is known of a trouble's run, here and on the agents that answer.
func (t *teller) gather(ctx context.Context, tr *trouble) []history.Entry {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTime)
	defer cancel()
	run, err := t.cluster.Run(ctx, tr.first().Job, tr.first().RunID)
	if err != nil {
		return tr.entries
	}
	ended := slices.DeleteFunc(run.Attempts, func(e history.Entry) bool { return e.Result == "" })
	return history.Merge(0, ended, tr.entries)
}

// tell sends the message that this agent has won the right to, and then says so in the story.
func (t *teller) tell(ctx context.Context, n nodes, s *stored[story], tr *trouble) {
	m := aboutRun(tr, tr.entries)
	if tr.event == notify.RunFailed {
		entries := failures(t.gather(ctx, tr))
		if len(entries) == 0 {
			entries = tr.entries
		}
		m = aboutRun(tr, entries)
		m.Output = t.tail(ctx, &entries[0])
	}
	m.HeldBack = s.value.find(tr).HeldBack
	t.send(letter{t.audienceOf(m.Job), m})

	// If this fails, the worst is that a restart sends the message again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTime)
	defer cancel()
	for k := s.value.find(tr); k != nil && k.Teller == t.self; k = s.value.find(tr) {
		k.Teller, k.HeldBack = "", 0
		_, err := n.session.Commit(ctx, []registry.Op{s.put()})
		if !overtaken(err) {
			return
		}
		if s, err = load[story](ctx, n, s.path); err != nil {
			return
		}
	}
}

func (t *teller) tail(ctx context.Context, e *history.Entry) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTime)
	defer cancel()
	output, err := t.cluster.Tail(ctx, cluster.SourceOf(e), tailBytes)
	if err != nil {
		t.log.Debug("a message goes without its output", "job", e.Job, "error", err)
	}
	return string(output)
}
