package daemon

import (
	"slices"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// maxUnsavedOutput is how many bytes of output may wait in memory for a burst to end.
const maxUnsavedOutput = 4 << 20

// tree is what the daemon keeps of a process tree until the history has its ending.
type tree struct {
	job      string
	key      shard.Key
	claim    *shard.Claim
	building bool
	ending   *exec.Ending
}

// direct passes the machine's orders on to the warden.
func (a *Agent) direct(out *shard.Output) {
	if out.Lease != nil {
		a.warden.Lease(exec.Instant(*out.Lease))
	}
	// What was built is sent first, so that the warden knows all that it is told to end.
	if len(a.built) > 0 {
		a.warden.Start(a.built)
		a.built = nil
	}
	for _, process := range slices.Concat(out.Kill, out.Stop) {
		a.cancel(process, &exec.Ending{How: exec.NeverStarted})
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
	a.start(out.Starts)
	if len(out.Intents) > 0 {
		intents := make([]exec.Intent, len(out.Intents))
		for i, intent := range out.Intents {
			intents[i] = exec.Intent{ID: exec.ID(intent.Process), Tag: intent.Tag}
		}
		a.warden.Intend(intents, !a.course.state.Starting)
	}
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
		case exec.Trouble:
			a.log.Error(event.Detail)
		}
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
		if a.unsavedOutput += len(e.Output); a.unsavedOutput > maxUnsavedOutput {
			a.machine.Hurry()
		}
	} else {
		delete(a.trees, process)
	}
}

// inherit hands the machine what an earlier agent left with the warden.
func (a *Agent) inherit(leftovers []exec.Leftover) {
	a.course.inherited = len(leftovers) > 0
	var intents []string
	for _, l := range leftovers {
		if l.Intended {
			intents = append(intents, string(l.Tag))
			continue
		}
		process := shard.Process(l.ID)
		a.machine.Inherit(process, l.Tag)
		if l.Ending != nil {
			a.ended(process, l.Ending)
		} else if l.Paused {
			a.machine.Paused(process)
		}
	}
	for _, tag := range intents {
		a.machine.InheritIntent(tag)
	}
}
