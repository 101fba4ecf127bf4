package daemon

import (
	"context"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/shard"
)

// reviewInterval is how often problems are gathered. Waking that often also
// bounds how long a step of the wall clock goes unnoticed.
const reviewInterval = time.Second

// farewellTime is how long a leaving agent waits for the registry to take its last
// endings. The state folder has them, for the next agent to write.
const farewellTime = 5 * time.Second

// course is where the loop is headed, besides running jobs.
type course struct {
	upgrading bool
	// inherited says that the state folder has leftovers, to clear once they are settled.
	inherited bool
	// reviewed and busy are the uptimes of the last review, and of the last reason to stay.
	reviewed, busy time.Duration
	tidyAt         time.Duration
	buildingSince  time.Duration
	state          shard.State
	questions      []func()
	unlogged       []datedNotice
}

func (a *Agent) tick() {
	// The wall is read first, so that an uptime worked out from the pair is never early.
	a.clock.Wall = a.options.Now()
	a.clock.Up = time.Duration(exec.Now())
	a.machine.Tick(a.clock)
}

// loop tells the machine what has happened and does what it says, until there is
// nothing left to wait for.
func (a *Agent) loop(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-a.inbox.ready:
		case <-timer.C:
		}
		news := a.inbox.take()
		a.tick()
		for _, tell := range news {
			tell()
		}
		a.machine.Still(a.course.upgrading && !a.buildIsSlow())
		out := a.machine.Step()
		a.act(&out)
		if a.steer() {
			return nil
		}
		timer.Reset(min(out.Wait, reviewInterval) - (time.Duration(exec.Now()) - a.clock.Up))
	}
}

func (a *Agent) act(out *shard.Output) {
	if a.warden != nil {
		a.direct(out)
	}
	if out.Rejoin != "" {
		a.drop(a.link, out.Rejoin)
	}
	for _, batch := range out.Batches {
		a.link.commit(batch)
	}
	if len(out.Reads) > 0 {
		a.link.read(out.Reads)
	}
	if out.Save != nil {
		a.saver.save(a.batch(out.Save))
		if worthTidying(len(out.Save.Entries), a.course.state.Shards) {
			a.course.tidyAt = a.clock.Up + tidyAfterBurst
		}
	}
	for _, notice := range out.Notices {
		a.tell(notice)
	}
}

// steer attends to all that depends on how the agent stands, and says whether it is done.
func (a *Agent) steer() (done bool) {
	c, state := &a.course, a.machine.State()
	was := c.state
	c.state = state
	if state.Published && !was.Published {
		c.tidyAt = a.clock.Up + tidyAfterFiles
	}
	if c.tidyAt != 0 && a.clock.Up >= c.tidyAt && !state.Starting {
		c.tidyAt = 0
		a.workers.Go(economise)
	}
	if !state.Starting || len(c.unlogged) > maxUnlogged || a.clock.Up-c.reviewed >= reviewInterval {
		a.flushLog()
	}
	if was.Standing != state.Standing || a.clock.Up-c.reviewed >= reviewInterval {
		a.review()
	}
	for _, answer := range c.questions {
		answer()
	}
	c.questions = nil
	if c.inherited && state.Settled && state.Buried {
		c.inherited = false
		if err := exec.ClearLeftovers(a.config.StateDir); err != nil {
			a.log.Warn("cannot clear the last warden's leftovers", "error", err)
		}
	}
	if !state.Leaving || state.Running > 0 {
		c.busy = a.clock.Up
	}
	switch {
	case state.Saved && a.clock.Up-c.busy > farewellTime:
		return true
	case !state.Settled || a.building > 0:
	case a.warden == nil:
		return state.Buried
	case state.Leaving:
		return state.Running == 0
	case c.upgrading:
		a.upgrade()
	}
	return false
}

// Leave gives up all work and makes Run return once what is running has ended.
func (a *Agent) Leave() {
	a.leaving.Store(true)
	a.inbox.post(a.machine.Leave)
}

// Leaving says whether Leave has been called, even if the loop has yet to hear of it.
func (a *Agent) Leaving() bool { return a.leaving.Load() }

// StopCommands stops what is running, as part of leaving.
func (a *Agent) StopCommands() { a.inbox.post(a.machine.StopAll) }

// Upgrade executes the binary anew, in place, as soon as no claim is half made.
// The warden and the commands carry on.
func (a *Agent) Upgrade() {
	a.inbox.post(func() {
		a.course.upgrading = true
		if a.building > 0 {
			a.log.Info("the upgrade waits until the commands that are claimed have been prepared")
		}
	})
}

// upgrade returns only if it fails. The session is left open: its claims stay good
// until the new process has moved them to its own.
func (a *Agent) upgrade() {
	a.log.Info("executing the binary anew; commands carry on", "running", a.course.state.Running)
	env, err := a.warden.Detach()
	if err == nil {
		err = a.options.Reexec(append(env, lifeVariable+"="+a.life))
		a.warden.Reattach()
	}
	a.log.Error("the upgrade failed; carrying on as before", "error", err)
	a.course.upgrading = false
	a.inbox.wake()
}
