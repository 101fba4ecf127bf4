package daemon

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/jobdir"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// reloadTime bounds the wait for the cluster to take up a reload.
const reloadTime = 15 * time.Second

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
	edited := map[string]shard.Time{}
	for name, def := range set.Jobs {
		switch version := manifest.Offers[name].Version; {
		case force:
			edited[name] = shard.Forced
		case previous != nil:
			if was := previous.Offers[name]; was == nil || was.Version != version {
				edited[name] = shard.At(f.a.Now())
			}
		case set.Previous != nil:
			if was := set.Previous[name]; was == nil || was != def && shard.Version(&was.Spec) != version {
				edited[name] = shard.At(def.Source.Changed)
			}
		}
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

// Reloaded is what has changed in the job files since the last Reload.
type Reloaded struct {
	Added, Changed, Removed []string
	Errors                  []*job.Error
}

func compare(was, now map[string]*shard.Offer) (r Reloaded) {
	there := func(offer *shard.Offer) bool { return offer != nil && !offer.Doubtful }
	for name, offer := range now {
		if there(offer) && !there(was[name]) {
			r.Added = append(r.Added, name)
		} else if there(offer) && was[name].Digest != offer.Digest {
			r.Changed = append(r.Changed, name)
		}
	}
	for name, offer := range was {
		if there(offer) && !there(now[name]) {
			r.Removed = append(r.Removed, name)
		}
	}
	slices.Sort(r.Added)
	slices.Sort(r.Changed)
	slices.Sort(r.Removed)
	return r
}

// Reload reads the job files now, and returns once the cluster has this host's
// versions. With force they become the active ones.
func (a *Agent) Reload(ctx context.Context, force bool) (Reloaded, error) {
	ctx, cancel := context.WithTimeout(ctx, reloadTime)
	defer cancel()
	f := a.files
	manifest, err := f.load(ctx, force)
	if err != nil {
		return Reloaded{}, errors.New(*a.trouble.Load())
	}
	f.mu.Lock()
	reloaded := compare(f.reported, manifest.Offers)
	f.reported = manifest.Offers
	f.mu.Unlock()
	reloaded.Errors = a.Jobs().Errors
	awaited := slices.Concat(reloaded.Added, reloaded.Changed)
	if force {
		awaited = slices.Collect(maps.Keys(manifest.Jobs))
	}
	for pause := time.Millisecond; ; pause = min(2*pause, retryPause) {
		if trouble := a.Health().Trouble; trouble != "" && !a.Health().Leased && pause == retryPause {
			return reloaded, errors.New("the files are read, but the cluster does not have them yet: " + trouble)
		}
		if state, _ := ask(ctx, a, a.machine.State); state.Published {
			if awaited = a.notActive(ctx, manifest, awaited); len(awaited) == 0 {
				return reloaded, nil
			}
		}
		if !sleep(ctx, pause) {
			return reloaded, errors.New("the files are read, but the cluster has not taken them up yet; see `ejd status`")
		}
	}
}

// notActive gives those of the jobs whose offered version the leader has yet to act on.
func (a *Agent) notActive(ctx context.Context, manifest *shard.Manifest, names []string) []string {
	session, err := a.Session()
	if err != nil {
		return names
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = shard.JobPath(name)
	}
	found, err := registry.GetAll(ctx, session, paths, false)
	if err != nil {
		return names
	}
	var left []string
	for i, name := range names {
		if j := shard.Decode[shard.Job](found[i].Data); j == nil || !j.Ready || !slices.Contains(j.Seen, manifest.Offers[name].Version) {
			left = append(left, name)
		}
	}
	return left
}
