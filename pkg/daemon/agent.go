// Package daemon connects a shard.Machine to the world: the registry, the warden,
// the job files, the history and the clock. It decides nothing itself.
package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"ejd/pkg/config"
	"ejd/pkg/exec"
	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// Options configures an Agent.
type Options struct {
	Config  *config.Config
	Logger  *slog.Logger
	Release string
	Now     func() time.Time // nil: time.Now
	// Warden starts a warden, and Cleanup is what that runs if the agent dies.
	Warden, Cleanup []string
	// Reexec replaces this process with the binary now at its path, with env added.
	Reexec func(env []string) error
	// The rest may be nil, and must not block. Alive is called every second in
	// which the agent is making progress.
	OnEntries func([]history.Entry)
	OnNotice  func(shard.Notice)
	Alive     func()
}

// Agent is one host's part of the scheduler.
type Agent struct {
	options Options
	config  *config.Config
	log     *slog.Logger
	folder  *folder
	store   *history.Store
	warden  *exec.Warden // nil when cleaning up
	builder *launch.Builder
	life    string

	inbox inbox
	// The loop owns these.
	machine       *shard.Machine
	clock         shard.Clock
	link          *link
	trees         map[shard.Process]*tree
	building      int              // groups of starts whose commands are being built
	hung          map[*job.Job]int // groups that were given up, and are still at it
	built         []exec.Command   // and not yet sent to the warden
	unsavedOutput int
	course        course

	access  *access
	files   *files
	saver   *saver
	health  atomic.Pointer[Health]
	current atomic.Pointer[link]
	trouble atomic.Pointer[string] // why there is no session
	leaving atomic.Bool
	workers sync.WaitGroup

	mu       sync.Mutex
	peer     string
	problems []func() []string
}

// lifeVariable carries the agent's identity across an upgrade in place.
const lifeVariable = "EJD_UPGRADE_LIFE"

// New takes the state folder and starts the warden. The registry may be down.
func New(ctx context.Context, o Options) (a *Agent, err error) {
	life := cmp.Or(os.Getenv(lifeVariable), rand.Text()[:12])
	if err := os.Unsetenv(lifeVariable); err != nil {
		return nil, err
	}
	folder, err := takeFolder(ctx, o.Config)
	if err != nil {
		return nil, err
	}
	if a, err = open(o, folder, life); err != nil {
		return nil, errors.Join(err, folder.close())
	}
	a.builder = launch.New(launch.Options{
		Agent: a.config.Name, DefaultUser: a.config.DefaultUser, Environ: os.Environ(), Self: o.Warden[0], MaxPause: a.config.ZooKeeper.MaxPause,
	})
	warden, leftovers, err := exec.Open(ctx, exec.Options{
		Argv: o.Warden, StateDir: a.config.StateDir, OutputDir: a.store.OutputDir(), OnOrphan: o.Cleanup, EchoOutput: a.config.Log.JobOutput,
	}, func(events []exec.Event) { a.inbox.post(func() { a.heard(events) }) })
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	a.warden, a.files = warden, newFiles(a)
	// Whatever was keyed from a wrong secret is best made again from the start.
	a.access.replaced = a.Upgrade
	a.inherit(leftovers)
	return a, nil
}

// open makes what an agent and a clean-up both need. An empty life means the latter.
func open(o Options, folder *folder, life string) (*Agent, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	c := o.Config
	a := &Agent{options: o, config: c, log: o.Logger, folder: folder, life: life, inbox: newInbox()}
	a.trees, a.hung = map[shard.Process]*tree{}, map[*job.Job]int{}
	var err error
	a.store, err = history.Open(history.Options{
		Dir: c.StateDir, Keep: c.History.Keep, MaxSize: c.History.MaxSize, Postgres: c.History.Postgres, Agent: c.Name, Logger: o.Logger, Now: o.Now,
	})
	if err != nil {
		return nil, err
	}
	memory, err := a.store.Memory()
	if err != nil {
		return nil, errors.Join(err, a.store.Close())
	}
	a.machine = shard.New(shard.Config{
		Name: c.Name, Host: c.Host, Release: o.Release, Labels: c.Labels, Life: life, MaxRunning: c.MaxRunning,
		MaxSkew: c.MaxClockSkew, Reconcile: c.ReconcileInterval, Former: folder.sessions(), Cleanup: life == "",
	}, memory)
	a.access, a.saver = newAccess(c, o.Logger, o.Now), newSaver(a)
	a.setTrouble("not connected to the registry yet")
	a.tick()
	a.review()
	return a, nil
}

// Run works until Leave has been called and what was running has ended. If ctx
// ends first, it kills that.
func (a *Agent) Run(ctx context.Context) error {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.workers.Go(func() { a.stayConnected(background) })
	a.workers.Go(func() { a.saver.run(background) })
	if a.warden != nil {
		a.workers.Go(func() { a.store.Run(background) })
		a.workers.Go(func() { a.files.run(background) })
	}
	err := a.loop(ctx)
	// The trees go before the session, whose end lets others take their shards.
	if a.warden != nil {
		err = errors.Join(err, a.warden.Close())
	}
	a.inbox.close()
	stop()
	a.workers.Wait()
	return err
}

// Close releases the state folder, once Run has returned and nothing reads the history.
func (a *Agent) Close() error {
	return errors.Join(a.access.close(), a.store.Close(), a.folder.close())
}

// Config is the configuration that the agent started with.
func (a *Agent) Config() *config.Config { return a.config }

// Life names this run of the agent. An upgrade in place keeps it.
func (a *Agent) Life() string { return a.life }

// Now is the agent's clock.
func (a *Agent) Now() time.Time { return a.options.Now() }

// History is the agent's own history.
func (a *Agent) History() *history.Store { return a.store }

// Overview gives one job, or with "" all, from memory. It is false unless this agent leads.
func (a *Agent) Overview(ctx context.Context, job string) (*shard.Overview, bool) {
	type answer struct {
		overview *shard.Overview
		leads    bool
	}
	// A leader in the middle of a change is soon done, and quicker than the registry.
	for pause := time.Millisecond; pause < 500*time.Millisecond; pause *= 2 {
		got, _ := ask(ctx, a, func() answer {
			overview, _ := a.machine.Overview(job)
			state := a.machine.State()
			return answer{overview, state.Leader && state.Leased}
		})
		if got.overview != nil || !got.leads || !sleep(ctx, pause) {
			return got.overview, got.overview != nil
		}
	}
	return nil, false
}

// Holdings says what the agent knows of its records: one job's, or with "" all.
func (a *Agent) Holdings(ctx context.Context, job string) []shard.Holding {
	holdings, _ := ask(ctx, a, func() []shard.Holding { return a.machine.Holdings(job) })
	return holdings
}

// LiveOutput reads the output of the claim with the given token. The error is
// exec.ErrUnknown once the history has it.
func (a *Agent) LiveOutput(ctx context.Context, job string, key shard.Key, token, offset int64) (data []byte, next int64, err error) {
	process, err := ask(ctx, a, func() shard.Process { return a.machine.Process(job, key, token) })
	if err != nil {
		return nil, offset, err
	}
	if process == 0 {
		return nil, offset, exec.ErrUnknown
	}
	return a.warden.Read(ctx, exec.ID(process), offset)
}

// sleep says whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
