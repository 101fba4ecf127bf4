package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ejd/pkg/display"
	"ejd/pkg/shard"
)

const maxTriggerID = 128

func (t *Trigger) check() error {
	switch {
	case len(t.ID) > maxTriggerID:
		return Errorf(Invalid, "the id is longer than the limit of %d bytes", maxTriggerID)
	case t.Param != nil && strings.ContainsRune(*t.Param, 0):
		return Errorf(Invalid, "the parameter has a NUL character, which no variable can hold")
	// A later one could fall in the year 10000 in the job's zone, which RFC 3339 cannot write.
	case t.At != nil && (t.At.Unix() < 1 || t.At.UTC().Year() >= 9999):
		return Errorf(Invalid, "a slot must be later than the start of 1970, and before the year 9999")
	}
	return nil
}

// Trigger queues one more run. Run tells how it goes.
func (c *Cluster) Trigger(ctx context.Context, name string, order Trigger) (*Receipt, error) {
	if err := order.check(); err != nil {
		return nil, err
	}
	if order.ID == "" {
		order.ID = rand.Text()
	}
	if order.At == nil {
		order.At = new(c.o.Now())
	}
	queued, err := c.queue(ctx, name, func(t *target) (shard.Trigger, error) {
		trigger := t.node.NewTrigger(name, order.ID, *order.At, order.Param)
		trigger.Force = order.Force
		return trigger, c.narrow(ctx, t, &trigger, order.Shard)
	})
	if err != nil {
		return nil, err
	}
	return &Receipt{Message: fmt.Sprintf("triggered %s%s as run %s", partOf(&queued), name, queued.Run.ID), RunID: queued.Run.ID}, nil
}

// narrow names in a trigger the records that will run it, so that its verdict waits for no other.
func (c *Cluster) narrow(ctx context.Context, t *target, trigger *shard.Trigger, only *int) error {
	if err := t.checkShard(only); err != nil {
		return err
	}
	shape := t.node.Shape()
	var enabled shard.Set
	for index := range shape.Shards {
		if (only == nil || *only == index) && (trigger.Force || !t.node.Disabled(shard.IndexKey(index))) {
			enabled = append(enabled, index)
		}
	}
	if len(enabled) == 0 {
		return Errorf(Refused, "%s is disabled; add --force to run it all the same", Scope{Shard: only}.of(t.name))
	}
	if len(enabled) < shape.Shards {
		trigger.Shards = enabled
	}
	if !shape.EveryHost {
		return nil
	}
	status, err := c.Status(ctx, StatusQuery{Job: t.name, Detail: Outline})
	if err != nil {
		return err
	}
	for _, owner := range status.Jobs[0].Owners {
		trigger.Hosts = append(trigger.Hosts, shard.HostKey(owner))
	}
	if len(trigger.Hosts) == 0 {
		return Errorf(Refused, "no agent can run %s now; `ejd status %[1]s` says why", t.name)
	}
	return nil
}

// Retry queues again the part of the latest run that did not end ok. With
// nothing to retry it succeeds, and its receipt names no run.
func (c *Cluster) Retry(ctx context.Context, name string) (*Receipt, error) {
	queued, err := c.queue(ctx, name, func(t *target) (trigger shard.Trigger, err error) {
		var records map[shard.Key]*shard.Record
		// An ending reaches the record a moment after `ejd status` and `ejd history` have shown it.
		err = briefly(ctx, func() (bool, error) {
			records, err = t.records(ctx)
			if err != nil {
				return false, err
			}
			return !c.endingsInFlight(ctx, t, records), nil
		})
		if err != nil {
			return trigger, err
		}
		trigger, err = t.node.NewRetry(records)
		if err != nil && !errors.Is(err, shard.ErrNothingToRetry) {
			err = Errorf(Refused, "cannot retry %s: %v", name, err)
		}
		return trigger, err
	})
	if errors.Is(err, shard.ErrNothingToRetry) {
		return &Receipt{Message: "nothing to retry: no shard of the latest run of " + name + " has failed"}, nil
	} else if err != nil {
		return nil, err
	}
	return &Receipt{
		Message: fmt.Sprintf("retrying %s%s in run %s, as attempt %d", partOf(&queued), name, queued.Run.ID, queued.Retry),
		RunID:   queued.Run.ID,
	}, nil
}

// endingsInFlight says whether an agent knows of an ending that the records do not show.
func (c *Cluster) endingsInFlight(ctx context.Context, t *target, records map[shard.Key]*shard.Record) bool {
	claims := 0
	for _, r := range records {
		if r != nil && r.Claim != nil {
			claims++
		}
	}
	if claims == 0 {
		return false
	}
	status, err := c.Status(ctx, StatusQuery{Job: t.name})
	return err == nil && len(status.Jobs[0].current()) < claims
}

func (j *JobStatus) current() []ShardStatus {
	all := slices.Clone(j.Shards)
	if j.Steps != nil {
		all = append(all, *j.Steps)
	}
	return slices.DeleteFunc(all, func(s ShardStatus) bool { return s.Current == nil })
}

func (c *Cluster) queue(ctx context.Context, name string, describe func(*target) (shard.Trigger, error)) (queued shard.Trigger, err error) {
	_, err = c.edit(ctx, name, func(t *target) error {
		if t.node.Retiring() {
			return Errorf(NotFound, "%s was removed", name)
		}
		trigger, err := describe(t)
		if err != nil {
			return err
		}
		if t.node.Crowded() {
			if err := c.prune(ctx, t); err != nil {
				return err
			}
		}
		if queued, err = t.node.Add(trigger); errors.Is(err, shard.ErrParamTooLong) {
			return Errorf(Invalid, "%v", err)
		} else if err != nil {
			return Errorf(Refused, "cannot queue a run of %s: %v", name, err)
		}
		return nil
	})
	return queued, err
}

func (c *Cluster) prune(ctx context.Context, t *target) error {
	records, err := t.records(ctx)
	if err != nil {
		return err
	}
	if t.node.Spec.Shape.EveryHost {
		r, err := c.roster(ctx)
		if err != nil {
			return err
		}
		r.dropOfflineHosts(records)
	}
	t.node.Prune(records)
	return nil
}

// partOf gives the words that go before a job's name, for a trigger that covers only part of it.
func partOf(t *shard.Trigger) string {
	switch {
	case t.OnlyAfter:
		return "the after step of "
	case len(t.Hosts) > 0:
		return display.Count(len(t.Hosts), "host") + " of "
	case len(t.Shards) == 1:
		return "shard " + t.Shards.String() + " of "
	case len(t.Shards) > 1:
		return "shards " + t.Shards.String() + " of "
	}
	return ""
}
