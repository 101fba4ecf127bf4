package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// reloadTime bounds the wait for the cluster to take up a reload.
const reloadTime = 15 * time.Second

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
