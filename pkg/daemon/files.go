package daemon

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"ejd/pkg/jobdir"
	"ejd/pkg/shard"
)

// files keeps the machine's manifest the same as the job files.
type files struct {
	a      *Agent
	dir    *jobdir.Dir
	loaded atomic.Pointer[loaded]
	stale  chan struct{}

	mu       sync.Mutex
	manifest *shard.Manifest
	reported map[string]*shard.Offer // at the last Reload, or at the start
}

type loaded struct {
	jobdir.Set
	problems []string
}

func newFiles(a *Agent) *files {
	options := a.config.JobFiles()
	options.CacheFile = filepath.Join(a.config.StateDir, "jobs.json")
	f := &files{a: a, stale: make(chan struct{}, 1), dir: jobdir.New(options)}
	f.loaded.Store(&loaded{})
	return f
}

// Jobs gives the job files as last read.
func (a *Agent) Jobs() jobdir.Set { return a.files.loaded.Load().Set }

func (f *files) run(ctx context.Context) {
	f.a.workers.Go(func() { f.dir.Watch(ctx, f.a.Reread) })
	for {
		if _, err := f.load(ctx, false); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-f.stale:
		}
	}
}

// Reread has the job files read again soon.
func (a *Agent) Reread() {
	select {
	case a.files.stale <- struct{}{}:
	default:
	}
}

// load reads the files and offers them. With force, all count as just edited.
func (f *files) load(ctx context.Context, force bool) (*shard.Manifest, error) {
	secret, err := f.a.Secret(ctx)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	set, previous := f.dir.Load(), f.manifest
	f.inspect(set)
	manifest := shard.NewManifest(set.Jobs, set.Complete, secret.DigestKey(), previous)
	var edited map[string]shard.Time
	switch {
	case force:
		edited = manifest.ForcedEdits()
	case previous != nil:
		edited = manifest.EditsSince(previous, shard.At(f.a.Now()))
	default:
		edited = manifest.EditsWhileDown(set.Previous)
	}
	if previous == nil {
		f.reported = manifest.Offers
		f.a.log.Info("read the job files", "folder", f.a.config.JobsDir, "jobs", len(set.Jobs))
	} else if c := compare(previous.Offers, manifest.Offers); len(c.Added)+len(c.Changed)+len(c.Removed) > 0 {
		f.a.log.Info("the job files have changed", "added", few(c.Added), "changed", few(c.Changed), "removed", few(c.Removed))
	}
	f.manifest = manifest
	f.a.inbox.post(func() {
		f.a.machine.Offer(manifest, edited)
		f.a.review()
	})
	return manifest, nil
}

func few(names []string) []string {
	if len(names) > 10 {
		return append(slices.Clone(names[:10]), "...")
	}
	return names
}

// inspect notes what is wrong with the files, and logs what is new of that.
func (f *files) inspect(set jobdir.Set) {
	var problems []string
	for _, err := range set.Errors {
		problems = append(problems, err.Error())
	}
	problems = append(problems, unenforced(set.Jobs, f.a.warden.Abilities())...)
	known := f.loaded.Swap(&loaded{set, problems}).problems
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		if !slices.Contains(known, problem) {
			f.a.log.Error(problem)
		}
	}
}
