// Package trial makes one run of a job outside the cluster, through a warden of its own.
package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/exec"
	"ejd/pkg/job"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// Options say how to make the run, and where to show it.
type Options struct {
	Launch launch.Options
	Warden []string // starts a warden
	Shard  *int     // the only one to run, with no before or after; nil: the whole run
	Output io.Writer
	Say    func(line string)
}

type trial struct {
	Options
	builder *launch.Builder
	warden  *exec.Warden
	endings chan *exec.Ending // of the one command that runs at a time
	signals chan os.Signal
	lastID  exec.ID
	stopped bool
}

// Run reports whether everything ended ok. A signal that would end this process
// stops the run instead, and a second one kills it.
func Run(ctx context.Context, j *job.Job, o Options) (ok bool, err error) {
	t := &trial{Options: o, builder: launch.New(o.Launch), endings: make(chan *exec.Ending, 1), signals: make(chan os.Signal, 1)}
	signal.Notify(t.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer signal.Stop(t.signals)

	// The agent's state folder belongs to the agent's warden.
	state, err := os.MkdirTemp("", "ejd-try-")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(state)) }()
	if t.warden, _, err = exec.Open(ctx, exec.Options{Argv: o.Warden, StateDir: state, EchoOutput: true}, t.show); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, t.warden.Close()) }()
	t.warden.Lease(math.MaxInt64)
	if can := t.warden.Abilities(); !can.Enforce(j.Limits.Memory, j.Limits.CPU) {
		t.Say("the job's limits are not enforced here: " + can.Why)
	}
	return t.run(j)
}

// show lets a slow terminal hold up the warden's events, and through them the
// command. An agent could not afford that, but here no lease waits behind them.
func (t *trial) show(events []exec.Event) {
	for _, e := range events {
		switch e.Kind {
		case exec.Output:
			_, _ = t.Output.Write(e.Data) // a reader that has gone raises SIGPIPE, which stops the run
		case exec.Lingering:
			t.Say("the command has exited, and the run waits for " + e.Detail + "; `background: kill` would end it")
		case exec.Ended:
			t.endings <- e.Ending
		case exec.Trouble:
			t.Say(e.Detail)
		case exec.Started, exec.Paused:
		}
	}
}

func (t *trial) run(j *job.Job) (bool, error) {
	run := launch.Attempt{
		Job: j, Total: j.Spec.Shape.Shards, Slot: time.Now().Truncate(time.Second),
		RunID: "try-" + strings.ToLower(rand.Text()[:12]), Number: 1, Cause: "trigger",
	}
	var steps []launch.Attempt
	add := func(step string, shard int) {
		run.Step, run.Shard = step, shard
		steps = append(steps, run)
	}
	if t.Shard == nil && j.Before != nil {
		add("before", 0)
	}
	for shard := range run.Total {
		if t.Shard == nil || *t.Shard == shard {
			add("", shard)
		}
	}
	if t.Shard == nil && j.After != nil {
		add("after", 0)
	}

	ok := true
	var results []launch.ShardResult
	for _, a := range steps {
		a.Results = results
		result, err := t.attempt(a)
		for err == nil && j.Stream && a.Step == "" && result.Result == "ok" && *result.ExitCode != shard.StreamDry && !t.stopped {
			a.Number++
			result, err = t.attempt(a)
		}
		if err != nil || t.stopped || a.Step == "before" && result.Result != "ok" {
			return false, err
		}
		ok = ok && result.Result == "ok"
		if a.Step == "" {
			results = append(results, result)
		}
	}
	return ok, nil
}

func (t *trial) attempt(a launch.Attempt) (launch.ShardResult, error) {
	a.Token = time.Now().UnixMicro()
	command, err := t.build(a)
	if err != nil {
		return launch.ShardResult{}, err
	}
	t.lastID++
	command.ID = t.lastID
	t.warden.Start([]exec.Command{command})
	ending := t.await(command.ID)
	t.warden.Forget(command.ID)

	result := launch.ShardResult{Index: a.Shard, ExitCode: &ending.ExitCode, Output: string(ending.Result)}
	result.Result = string(cmp.Or(launch.Result(ending), shard.Stopped).Streaming(a.Job.Stream && a.Step == "", result.ExitCode))
	t.Say(describe(a, result.Result, ending))
	return result, nil
}

// build leaves the reading to a goroutine, which a hung mount may keep for ever, so that a signal still ends the run.
func (t *trial) build(a launch.Attempt) (exec.Command, error) {
	var command exec.Command
	built := make(chan error, 1)
	go func() {
		var err error
		command, err = t.builder.Command(a)
		built <- err
	}()
	select {
	case err := <-built:
		return command, err
	case <-t.signals:
		return exec.Command{}, errors.New("stopped while reading the job's user, env_file and folder")
	}
}

func (t *trial) await(id exec.ID) *exec.Ending {
	for {
		select {
		case ending := <-t.endings:
			return ending
		case <-t.signals:
			if t.stopped {
				t.warden.Kill(id)
			} else {
				t.stopped = true
				t.warden.Stop(id)
			}
		}
	}
}

func describe(a launch.Attempt, result string, ending *exec.Ending) string {
	what := a.Step
	if what == "" {
		what = fmt.Sprintf("shard %d", a.Shard)
	}
	line := fmt.Sprintf("%s, %s: %s after %s", a.Job.Name, what, result, display.Span(ending.Ended.Sub(ending.Started)))
	if ending.ExitCode != 0 {
		line += fmt.Sprintf(", exit code %d", ending.ExitCode)
	}
	if ending.Reason != "" {
		line += ": " + ending.Reason
	}
	return line
}
