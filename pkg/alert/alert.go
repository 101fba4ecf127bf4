// Package alert decides when people are told of trouble, and of its end.
//
// The agent that saw a run go wrong tells of it (tell.go), once it has won a
// conditional write on the job's alert node. The leader tells of what takes a view
// of the whole: recoveries, many jobs at once, absent agents and unrunnable jobs
// (lead.go). An agent tells of its own crash if the leader has not (crash.go). The
// rules are pure, and are in pace.go, story.go, docket.go, roll.go and verdict.go.
package alert

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/history"
	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

const (
	// tick is how often the agent's health is looked at, and a run that is awaited.
	tick = time.Second
	// patience bounds one round of questions to the registry and to other agents.
	patience = 10 * time.Second
)

// Alerter is one agent's part in telling people.
type Alerter struct {
	agent   *daemon.Agent
	cluster *cluster.Cluster
	log     *slog.Logger
	outbox  *notify.Outbox
	backlog *backlog
	memo    *memo
}

// New takes up the outbox. With no notifier configured it gives nil, and there is nothing to run.
func New(agent *daemon.Agent, c *cluster.Cluster, log *slog.Logger) (*Alerter, error) {
	cfg := agent.Config()
	memoPath := filepath.Join(cfg.StateDir, memoFile)
	if len(cfg.Notifiers) == 0 {
		os.Remove(memoPath) // or what happens from now on would be told once there is one
		return nil, nil
	}
	outbox, err := notify.Open(notify.Options{Dir: cfg.StateDir, Agent: cfg.Name, Notifiers: cfg.Notifiers, Logger: log})
	if err != nil {
		return nil, err
	}
	a := &Alerter{agent: agent, cluster: c, log: log, outbox: outbox, backlog: newBacklog()}
	a.memo = openMemo(memoPath, a.now())
	agent.AddProblems(outbox.Problems)
	agent.AddProblems(a.memo.problems)
	return a, nil
}

// Entries takes what the agent has saved to its history. It does not block.
func (a *Alerter) Entries(entries []history.Entry) {
	for i := range entries {
		if event := eventOf(&entries[i]); event != "" {
			a.backlog.add(event, &entries[i], a.now())
		}
	}
}

// Notice takes one of the agent's notices. It does not block.
func (a *Alerter) Notice(n shard.Notice) {
	if n.Kind != shard.Overrun {
		return
	}
	now := a.now()
	e := daemon.Entry(n.Job, n.Key, &shard.Outcome{Run: *n.Run, Agent: a.agent.Config().Name, Ended: now, Reason: n.Text})
	a.backlog.add(notify.Overrun, &e, now)
}

// Run works until ctx ends. It must have returned before the agent is closed.
func (a *Alerter) Run(ctx context.Context) error {
	a.memo.change(func(n *notes) { n.begin(a.agent.Life(), a.now()) })
	defer a.memo.change(func(n *notes) { n.Life = "" })
	var workers sync.WaitGroup
	workers.Go(func() { a.tellOfCrashes(ctx) })
	workers.Go(func() { a.outbox.Run(ctx) })
	workers.Go(func() { a.tellOfRuns(ctx) })
	workers.Go(func() { a.watchLead(ctx) })
	// This runs apart, since questions to the registry hang just when it has something to say.
	if len(a.agent.Config().ZooKeeper.Servers) > 0 {
		workers.Go(func() { a.watchTouch(ctx) })
	}
	workers.Wait()
	return a.outbox.Close()
}

func (a *Alerter) now() shard.Time { return shard.At(a.agent.Now()) }

// audience gives the notifiers for a job's notify, which is nil if it names none.
func (a *Alerter) audience(named []string) []string {
	if named == nil {
		return a.agent.Config().Notify
	}
	return named
}

func (a *Alerter) audienceOf(job string) []string {
	if def := a.agent.Jobs().Jobs[job]; def != nil {
		return a.audience(def.Notify)
	}
	return a.audience(nil)
}

// letter is a message and the notifiers that are to get it.
type letter struct {
	to []string
	notify.Message
}

func (a *Alerter) send(letters ...letter) {
	for _, l := range letters {
		if len(l.to) == 0 {
			continue
		}
		l.Time = a.agent.Now().Truncate(time.Second)
		a.log.Info("notifying", "notifiers", l.to, "news", l.Summary())
		if err := a.outbox.Send(l.to, l.Message); err != nil {
			a.log.Error("cannot notify", "news", l.Summary(), "error", err)
		}
	}
}

// round does some work with the registry, if the agent is fit to. What fails is done again in a later round.
func (a *Alerter) round(ctx context.Context, work func(context.Context, nodes) error) {
	session, err := a.agent.Session()
	// A wrong clock would spoil the times that all agents go by.
	if health := a.agent.Health(); err != nil || !health.Leased || health.Skewed {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := work(bounded, nodes{session}); err != nil && ctx.Err() == nil {
		a.log.Debug("an alert has to wait", "error", err)
	}
}
