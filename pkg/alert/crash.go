package alert

import (
	"context"
	"slices"
	"time"

	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

// crashes is what an agent has to say of its own crashes. The leader misses
// those that a service manager mends at once, and all of a lone agent's.
type crashes struct {
	// Untold counts those that have yet to be dealt with. Back is the start after the last.
	Untold int        `json:"untold,omitempty"`
	Back   shard.Time `json:"back,omitempty"`
	Pace   pace       `json:"pace,omitzero"`
}

// begin notes a start, and counts a crash if the life before it never ended.
func (n *notes) begin(life string, now shard.Time) {
	if c := &n.Crashes; n.Life != "" && n.Life != life {
		if apart(now, c.Back) >= forgiven {
			c.Pace.Sent = 0
		}
		c.Untold, c.Back = c.Untold+1, now
	}
	n.Life = life
}

// announced says that the leader has told of the agent's absence: it has yet to
// tell of its return, or just has.
func (c *crashes) announced(vanished *roll, self string) bool {
	return slices.Contains(vanished.Ill, mark(self)) || vanished.Recovered >= c.Back
}

// settle deals with the untold crashes, and says whether they give a message.
func (c *crashes) settle(affordable bool, now shard.Time) (heldBack int, news bool) {
	c.Pace.Held, c.Untold = c.Pace.Held+c.Untold, 0
	if !affordable || !c.Pace.reminderDue(now) {
		return 0, false
	}
	return c.Pace.spend(now) - 1, true
}

// tellOfCrashes returns once none is untold.
func (a *Alerter) tellOfCrashes(ctx context.Context) {
	for a.memo.read().Crashes.Untold > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(gatherTime):
			a.round(ctx, a.settleCrashes)
		}
	}
}

func (a *Alerter) settleCrashes(ctx context.Context, n nodes) error {
	self, c, now := a.agent.Config().Name, a.memo.read().Crashes, a.now()
	vanished, err := load[roll](ctx, n, vanishedPath)
	if err != nil {
		return err
	}
	d, err := loadDocket(ctx, n)
	if err != nil {
		return err
	}
	if c.announced(&vanished.value, self) || len(a.audience(nil)) == 0 {
		c.Untold = 0
	} else if heldBack, news := c.settle(d.value.left(now) > 0, now); news {
		// It is paid for, or a power cut would bring a message from every host.
		d.value.take(now)
		if err := n.win(ctx, d.put()); err != nil {
			return err
		}
		m := aboutAgents(notify.AgentRestarted, []string{self}, "it ended without being told to stop, or its host did")
		m.HeldBack = heldBack
		a.send(letter{a.audience(nil), m})
	}
	a.memo.change(func(n *notes) { n.Crashes = c })
	return nil
}
