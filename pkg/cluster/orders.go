package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// of names what the scope covers of a job.
func (s Scope) of(job string) string {
	switch {
	case s.Shard != nil:
		return fmt.Sprintf("shard %d of %s", *s.Shard, job)
	case s.Agent != "":
		return job + " on " + s.Agent
	}
	return job
}

func (c *Cluster) checkScope(ctx context.Context, t *target, scope Scope) error {
	if scope.Shard != nil && scope.Agent != "" {
		return Errorf(Invalid, "name a shard or an agent, not both")
	}
	if scope.Agent != "" && !t.node.DisabledOn(scope.Agent) {
		_, err := c.member(ctx, scope.Agent)
		return err
	}
	return t.checkShard(scope.Shard)
}

// Disable lets no new run start once it has returned. What is running finishes.
func (c *Cluster) Disable(ctx context.Context, name string, scope Scope) (*Receipt, error) {
	t, err := c.edit(ctx, name, func(t *target) error {
		err := c.checkScope(ctx, t, scope)
		t.node.Disable(scope.index(), scope.Agent, c.now())
		return err
	})
	if err != nil {
		return nil, err
	}
	// A slot that was claimed just before the commit starts within the lead.
	started := time.After(shard.Lead)
	err = c.shown(ctx, t, func(j *JobStatus) bool { return j.EveryHost || !slices.Contains(j.Owners, scope.Agent) })
	<-started
	return &Receipt{Message: "disabled " + scope.of(name)}, err
}

// Enable undoes Disable. Slots that passed meanwhile are not made up.
func (c *Cluster) Enable(ctx context.Context, name string, scope Scope) (*Receipt, error) {
	t, err := c.edit(ctx, name, func(t *target) error {
		err := c.checkScope(ctx, t, scope)
		t.node.Enable(scope.index(), scope.Agent, c.now())
		return err
	})
	if err != nil {
		return nil, err
	}
	if t.node.Spec.Disabled {
		return nil, Errorf(Refused, "%s stays disabled, because its file says disabled: true; change that line", name)
	}
	message := "enabled " + scope.of(name)
	if scope.Agent != "" && t.node.Disabled(shard.GateKey) {
		message += ", but the job as a whole is still disabled"
	}
	return &Receipt{Message: message}, c.shown(ctx, t, nil)
}

// Stop ends what is running, and returns once those process trees are dead.
func (c *Cluster) Stop(ctx context.Context, name string, scope Scope) (*Receipt, error) {
	if scope.Agent != "" {
		return nil, Errorf(Invalid, "a stop concerns a job or one shard, not an agent")
	}
	var records map[shard.Key]*shard.Record
	var covered []shard.Key
	stopped, pending := 0, false
	t, err := c.edit(ctx, name, func(t *target) (err error) {
		if scope.Shard != nil && !t.node.Has(shard.IndexKey(*scope.Shard)) {
			if err := t.checkShard(scope.Shard); err != nil {
				return err
			}
		}
		t.node.Stop(scope.index())
		records, err = t.records(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for key, r := range records {
		// An open run may have shards still to start, and a command taken for lost may only be paused.
		pending = pending || (r != nil && (r.Opening() != nil || r.Presumed))
		if scope.Shard == nil || key.Index() == *scope.Shard {
			covered = append(covered, key)
			if r != nil && (r.Claim != nil || r.Next != nil) {
				stopped++
			}
		}
	}
	if err := c.awaitStop(ctx, t, covered); err != nil {
		return nil, err
	}
	if stopped == 0 && pending {
		return &Receipt{Message: "nothing of " + scope.of(name) + " is running now, and what was waiting or paused will not go on"}, nil
	}
	if stopped == 0 {
		return &Receipt{Message: "nothing of " + scope.of(name) + " is running"}, nil
	}
	return &Receipt{Message: fmt.Sprintf("stopped %s: %s ended", scope.of(name), display.Count(stopped, "attempt"))}, nil
}

// awaitStop reads the records themselves: a claim is cleared only once its tree is dead.
func (c *Cluster) awaitStop(ctx context.Context, t *target, keys []shard.Key) error {
	var dead time.Time
	return await(ctx, 0, func() (bool, error) {
		records, err := t.read(ctx, keys)
		if err != nil {
			return false, err
		}
		maps.DeleteFunc(records, func(_ shard.Key, r *shard.Record) bool { return r == nil || !begunBefore(r, t.node.Rev) })
		keys = slices.Collect(maps.Keys(records))
		holders := map[string]bool{}
		for _, r := range records {
			if r.Claim != nil && r.Claim.Rev < t.node.Rev {
				holders[r.Claim.Agent] = true
			}
		}
		if len(holders) > 0 {
			return false, c.checkHolders(ctx, t.name, holders)
		}
		// What only waits needs an owner to strike it off, and there may be none.
		if dead.IsZero() {
			dead = time.Now()
		}
		return len(keys) == 0 || time.Since(dead) > noticePatience, nil
	})
}

func begunBefore(r *shard.Record, rev int64) bool {
	if open := r.Opening(); open != nil && open.Phase != shard.After && open.Rev < rev {
		return true
	}
	return (r.Claim != nil && r.Claim.Rev < rev) || (r.Next != nil && r.Next.Rev < rev)
}

func (c *Cluster) checkHolders(ctx context.Context, name string, holders map[string]bool) error {
	r, err := c.roster(ctx)
	if err != nil {
		return err
	}
	for _, m := range r.members {
		if holders[m.Name] && m.Live == nil && (m.Node.Life != "" || r.leader == "") {
			return Errorf(Refused, "the stop is recorded, but %s is offline, so nobody can confirm that %s has ended there", m.Name, name)
		}
	}
	return nil
}

// Reset makes a job count its slots from now.
func (c *Cluster) Reset(ctx context.Context, name string) (*Receipt, error) {
	t, err := c.edit(ctx, name, func(t *target) error {
		if t.node.Retiring() {
			return Errorf(NotFound, "%s was removed", name)
		}
		t.node.Reset()
		return nil
	})
	if err != nil {
		return nil, err
	}
	done, err := c.awaitUnsealed(ctx, t)
	if !done {
		return &Receipt{Message: name + " will count its slots afresh once its runs in progress have ended"}, err
	}
	return &Receipt{Message: name + " counts its slots from now"}, err
}

// awaitUnsealed gives the leader a moment to end a generation in which nothing runs.
func (c *Cluster) awaitUnsealed(ctx context.Context, t *target) (done bool, err error) {
	err = briefly(ctx, func() (bool, error) {
		now := *t
		if err := now.reread(ctx); err != nil || now.node == nil {
			return false, err
		}
		*t, done = now, now.node.Seal == nil
		return done, nil
	})
	if err != nil {
		return false, err
	}
	return done, c.shown(ctx, t, nil)
}

// Remove retires a job that no online agent offers.
func (c *Cluster) Remove(ctx context.Context, name string) (*Receipt, error) {
	removed := &Receipt{Message: "removed " + name + "; its history stays"}
	t, err := c.readJob(ctx, name)
	if err != nil || t.node.Retired != 0 {
		return removed, err
	}
	overview, err := c.o.Survey(ctx, t.session, name)
	if err != nil {
		return nil, err
	}
	for i := range overview.Jobs {
		if by := offeredBy(&overview.Jobs[i]); len(by) > 0 && !t.node.Retiring() {
			return nil, Errorf(Refused, "%s is still in the files of %s; delete it there first, or keep it with `ejd disable %[1]s`", name, display.List(by))
		}
	}
	t, err = c.edit(ctx, name, func(t *target) error {
		t.node.Retire()
		return nil
	})
	if FaultOf(err) == NotFound {
		return removed, nil // the leader was quicker
	} else if err != nil {
		return nil, err
	}
	done, err := c.awaitUnsealed(ctx, t)
	if !done {
		removed.Message = "removed " + name + "; what is running finishes, and its history stays"
	}
	return removed, err
}

// Reshard has the leader assign one job's shards afresh, or every job's.
func (c *Cluster) Reshard(ctx context.Context, name string) (*Receipt, error) {
	status, err := c.Status(ctx, StatusQuery{Job: name, Detail: Outline})
	if err != nil {
		return nil, err
	}
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	if status.Leader == "" {
		return nil, Errorf(Refused, "no agent leads, so nobody can assign shards; see `ejd status`")
	}
	asked := false
	err = await(ctx, leaderPatience, func() (bool, error) {
		if asked {
			_, err := s.Get(ctx, shard.ReshardPath, false)
			return errors.Is(err, registry.ErrNoNode), except(err, registry.ErrNoNode)
		}
		_, err := s.Commit(ctx, []registry.Op{{Kind: registry.Create, Path: shard.ReshardPath, Data: shard.Encode(&shard.Reshard{Job: name})}})
		asked = err == nil
		return false, doubt(except(err, registry.ErrExists))
	})
	if errors.Is(err, errImpatient) {
		return nil, fmt.Errorf("the leader has not answered in %s; see `ejd status`", leaderPatience)
	}
	if name == "" {
		name = "every job"
	}
	return &Receipt{Message: "assigned the shards of " + name + " afresh"}, err
}

// except is err, unless that is the one that was expected.
func except(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
