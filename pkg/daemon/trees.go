package daemon

import (
	"bytes"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// tree is what the daemon keeps of a process tree until the history has its ending.
type tree struct {
	job    string
	key    shard.Key
	ending *exec.Ending
}

// direct passes the machine's orders on to the warden.
func (a *Agent) direct(out *shard.Output) {
	if out.Lease != nil {
		a.warden.Lease(exec.Instant(*out.Lease))
	}
	order := func(send func(...exec.ID), processes []shard.Process) {
		if len(processes) == 0 {
			return
		}
		ids := make([]exec.ID, len(processes))
		for i, process := range processes {
			ids[i] = exec.ID(process)
		}
		send(ids...)
	}
	order(a.warden.Forget, out.Forget)
	order(a.warden.Kill, out.Kill)
	order(a.warden.Stop, out.Stop)
	order(a.warden.Resume, out.Resume)
	if len(out.Starts) > 0 {
		a.start(out.Starts)
	}
}

func (a *Agent) start(starts []shard.Start) {
	commands := make([]exec.Command, 0, len(starts))
	for i := range starts {
		s := &starts[i]
		a.trees[s.Process] = &tree{job: s.Job.Name, key: s.Key}
		command, err := a.builder.Command(attempt(s))
		if err != nil {
			now := time.Now()
			ending := &exec.Ending{How: exec.Exited, ExitCode: cannotExecute, Reason: err.Error(), Started: now, Ended: now}
			a.inbox.post(func() { a.ended(s.Process, ending) })
			continue
		}
		command.ID, command.Tag, command.Unpausable = exec.ID(s.Process), s.Tag, s.Claim.Sticky
		// The cluster's terms hold, should this host's file differ from the active one.
		if command.MaxPause = 0; s.Claim.Failover {
			command.MaxPause = a.config.ZooKeeper.MaxPause
		}
		if wait := s.Claim.Due.Std().Sub(a.clock.Wall); s.Claim.Due != 0 && wait > 0 {
			command.NotBefore = exec.Instant(a.clock.Up + min(wait, shard.Lead))
		}
		commands = append(commands, command)
	}
	a.warden.Start(commands)
}

// cannotExecute is the shell's exit code for a command that could not be started.
const cannotExecute = 126

func attempt(s *shard.Start) launch.Attempt {
	c := s.Claim
	attempt := launch.Attempt{
		Job: s.Job, Step: string(c.Step), Shard: s.Key.Index(), Total: c.Total, Slot: c.Slot.In(c.Zone),
		RunID: c.ID, Number: c.Number, Cause: string(c.Cause), Token: c.Token, Param: c.Param,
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

func (a *Agent) heard(events []exec.Event) {
	for _, event := range events {
		process := shard.Process(event.ID)
		switch event.Kind {
		case exec.Started:
			a.machine.Started(process)
		case exec.Paused:
			a.machine.Paused(process)
		case exec.Lingering:
			a.machine.Lingering(process, event.Detail)
		case exec.Ended:
			a.ended(process, event.Ending)
		case exec.Output:
			a.echo(a.trees[process], event.Data)
		}
	}
}

func (a *Agent) echo(t *tree, data []byte) {
	if t == nil {
		return
	}
	for line := range bytes.Lines(data) {
		a.log.Info("output", "job", t.job, "shard", string(t.key), "line", string(bytes.TrimRight(line, "\r\n")))
	}
}

func (a *Agent) ended(process shard.Process, e *exec.Ending) {
	// The warden goes by the host's clock, which an injected one differs from.
	offset := a.options.Now().Round(0).Sub(time.Now().Round(0)).Round(10 * time.Millisecond)
	e.Ended = e.Ended.Add(offset)
	ending := shard.Ending{Ended: shard.At(e.Ended), Output: string(e.Result), ExitCode: &e.ExitCode}
	if !e.Started.IsZero() {
		e.Started = e.Started.Add(offset)
		ending.Started = shard.At(e.Started)
	}
	if ending.Result = launch.Result(e); ending.Result == shard.Lost {
		ending.ExitCode = nil
	}
	if a.machine.Ended(process, ending) {
		a.trees[process] = &tree{ending: e}
	} else {
		delete(a.trees, process)
	}
}

// inherit hands the machine what an earlier agent left with the warden.
func (a *Agent) inherit(leftovers []exec.Leftover) {
	a.course.inherited = len(leftovers) > 0
	for _, l := range leftovers {
		process := shard.Process(l.ID)
		a.machine.Inherit(process, l.Tag)
		if l.Ending != nil {
			a.ended(process, l.Ending)
		} else if l.Paused {
			a.machine.Paused(process)
		}
	}
}
