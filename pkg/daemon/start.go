package daemon

import (
	"cmp"
	"slices"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/job"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// buildTime bounds the wait for a job's env_file or folder, which may be on a hung mount.
const buildTime = 10 * time.Second

// start builds commands off the loop, each job's apart, since that reads files.
func (a *Agent) start(starts []shard.Start) {
	slices.SortStableFunc(starts, func(x, y shard.Start) int {
		return cmp.Or(cmp.Compare(x.Claim.Slot, y.Claim.Slot), cmp.Compare(x.Job.Name, y.Job.Name))
	})
	for len(starts) > 0 {
		same := 1
		for same < len(starts) && starts[same].Job == starts[0].Job {
			same++
		}
		a.build(starts[:same])
		starts = starts[same:]
	}
}

func (a *Agent) build(starts []shard.Start) {
	for _, s := range starts {
		a.trees[s.Process] = &tree{job: s.Job.Name, key: s.Key, claim: s.Claim, building: true}
	}
	def := starts[0].Job
	giveUp := func() {
		for _, s := range starts {
			a.cancel(s.Process, exec.Unprepared("its env_file, user, folder or program could not be read within "+buildTime.String()))
		}
	}
	// Each look at a hung mount keeps a thread, so the next waits until the last is over.
	if a.hung[def] > 0 {
		giveUp()
		return
	}
	if a.building++; a.building == 1 {
		a.course.buildingSince = a.clock.Up
	}
	overdue := time.AfterFunc(buildTime, func() {
		a.inbox.post(func() {
			a.building--
			a.noteHung(def, 1)
			giveUp()
		})
	})
	clock := a.clock
	// Nothing waits for this goroutine, which a hung mount may keep for ever.
	go func() {
		commands, errs := make([]exec.Command, len(starts)), make([]error, len(starts))
		for i := range starts {
			commands[i], errs[i] = a.command(&starts[i], clock)
		}
		commands[0].Touch()
		if !overdue.Stop() {
			a.inbox.post(func() { a.noteHung(def, -1) })
			return
		}
		a.inbox.post(func() {
			a.building--
			for i, s := range starts {
				if errs[i] != nil {
					a.cancel(s.Process, exec.Unprepared(errs[i].Error()))
				} else if t := a.trees[s.Process]; t != nil && t.building {
					t.building, a.built = false, append(a.built, commands[i])
				}
			}
		})
	}()
}

// buildIsSlow says that a mount or a directory service holds up a job's commands. An upgrade
// waits for those, and other jobs need not wait with it, unless slow builds never let up.
func (a *Agent) buildIsSlow() bool {
	lasted := a.clock.Up - a.course.buildingSince
	return a.building > 0 && lasted > 100*time.Millisecond && lasted < buildTime+time.Second
}

func (a *Agent) noteHung(def *job.Job, change int) {
	if a.hung[def] += change; a.hung[def] == 0 {
		delete(a.hung, def)
	}
}

// cancel ends a tree that the warden has not been told of.
func (a *Agent) cancel(process shard.Process, ending *exec.Ending) {
	if t := a.trees[process]; t != nil && t.building {
		t.building = false
		a.ended(process, ending)
		a.inbox.wake()
	}
}

func (a *Agent) command(s *shard.Start, clock shard.Clock) (exec.Command, error) {
	command, err := a.builder.Command(attempt(s))
	command.ID, command.Tag = exec.ID(s.Process), s.Tag
	if wait := s.Claim.Due.Std().Sub(clock.Wall); s.Claim.Due != 0 && wait > 0 {
		command.NotBefore = exec.Instant(clock.Up + min(wait, shard.Lead))
	}
	return command, err
}

func attempt(s *shard.Start) launch.Attempt {
	c := s.Claim
	attempt := launch.Attempt{
		Job: s.Job, Step: string(c.Step), Shard: s.Key.Index(), Total: c.Total, Slot: c.Slot.In(c.Zone),
		RunID: c.ID, Number: c.Number, Cause: string(c.Cause), Token: c.Token, Param: c.Param, Continue: c.Sticky, Failover: c.Failover,
	}
	for index, o := range s.Results {
		result := launch.ShardResult{Index: index, Result: string(shard.Missed)}
		if o != nil {
			result.Result, result.ExitCode, result.Output = string(o.Result), o.ExitCode, o.Output
		}
		attempt.Results = append(attempt.Results, result)
	}
	return attempt
}
