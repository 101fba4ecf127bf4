package alert

import (
	"context"
	"time"

	"ejd/pkg/notify"
)

const (
	// leadInterval is how often the leader asks the registry who is there and what is owed.
	leadInterval = 2 * time.Second
	// A lapsed lease has had most of a session timeout already. An agent that has just started gets longer.
	cutOffGrace  = 2 * time.Second
	joiningGrace = 15 * time.Second
)

func (a *Alerter) watchTouch(ctx context.Context) {
	self := &caller{}
	every(ctx, tick, func() { a.checkTouch(self) })
}

// watchLead does the leader's part whenever this agent leads.
func (a *Alerter) watchLead(ctx context.Context) {
	var l *leader
	every(ctx, leadInterval, func() {
		if health := a.agent.Health(); !health.Leader || !health.Leased {
			l = nil // what it had seen is no guide to what it will find
			return
		}
		if l == nil {
			l = newLeader(a)
		}
		a.round(ctx, l.work)
	})
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

// checkTouch says that this agent has lost ZooKeeper, or has it back.
func (a *Alerter) checkTouch(c *caller) {
	health, said := a.agent.Health(), a.memo.read().CutOff
	if !health.Leased && health.Obstacle != "" {
		return // ZooKeeper answers, and the cause is another
	}
	if c.grace = joiningGrace; health.OutOfTouch > 0 {
		c.grace = cutOffGrace
	}
	self := []string{a.agent.Config().Name}
	found := c.call(&said, map[string]bool{self[0]: !health.Leased}, a.now())
	if len(found.fell) > 0 {
		a.send(letter{a.audience(nil), aboutAgents(notify.AgentDisconnected, self, health.Trouble)})
	}
	if len(found.rose) > 0 {
		a.send(letter{a.audience(nil), aboutAgents(notify.Recovered, self, "it is in touch with ZooKeeper again")})
	}
	if found.changed {
		a.memo.change(func(n *notes) { n.CutOff = said })
	}
}
