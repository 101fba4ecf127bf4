package alert

import (
	"context"
	"maps"
	"slices"
	"time"

	"ejd/pkg/notify"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

const (
	// In one round the leader looks at so many ill jobs, and at more for as long as they prove well.
	looksPerRound = 50
	lookTime      = time.Second
)

// followDocket sends the recoveries that are owed, and what the folds have due.
func (l *leader) followDocket(ctx context.Context, n nodes) error {
	d, err := loadDocket(ctx, n)
	if err != nil || !d.exists {
		return err
	}
	owed := d.value.owed()
	maps.DeleteFunc(l.hitches, func(job string, _ hitch) bool {
		_, found := slices.BinarySearch(owed, job)
		return !found
	})
	start, found := slices.BinarySearch(owed, l.cursor)
	if found {
		start++
	}
	began, inVain, findings := time.Now(), 0, map[string]finding{}
	for i := 0; i < len(owed) && inVain < looksPerRound && time.Since(began) < lookTime; i++ {
		l.cursor = owed[(start+i)%len(owed)]
		f, err := l.look(ctx, n, &d.value, l.cursor)
		if err != nil {
			return err
		}
		if f.over {
			findings[l.cursor] = f
		} else {
			inVain++
		}
	}
	if len(findings) > 0 {
		// Agents may have added to it meanwhile.
		if d, err = loadDocket(ctx, n); err != nil {
			return err
		}
	}
	return l.closeCases(ctx, n, d, findings)
}

// finding is how an ill job stands.
type finding struct {
	// over says that nothing more is owed after this: it has proof of recovery, or is gone.
	over     bool
	proof    *shard.Outcome
	troubled shard.Time
	story    *stored[story] // nil for a job in a fold
}

func (l *leader) look(ctx context.Context, n nodes, d *docket, job string) (f finding, err error) {
	// The job's node is read every time, since a job that is removed or disabled changes no record.
	node, err := n.job(ctx, job)
	if f.troubled = d.troubled(job); node == nil || (d.Ill[job] == nil && node.Disabled(shard.GateKey)) {
		f.over = err == nil
		return f, err
	}
	if n.remains(ctx, l.hitches[job], node) {
		return f, nil
	}
	delete(l.hitches, job)
	troubled := f.troubled
	if d.Ill[job] != nil {
		if f.story, err = load[story](ctx, n, shard.JobAlertPath(job)); err != nil {
			return f, err
		}
		if s := &f.story.value; !s.Ill || !s.mayRecover(l.now()) {
			f.over = !s.Ill
			return f, nil
		}
		troubled = max(troubled, f.story.value.Troubled)
	}
	all, versions, err := n.records(ctx, job, node)
	if err != nil {
		return f, err
	}
	maps.DeleteFunc(all, func(key shard.Key, _ *shard.Record) bool { return key.Host() != "" && !l.online[key.Host()] })
	proof, awaited := recovery(node, all, troubled)
	f.proof, f.over, l.hitches[job] = proof, proof != nil, versions.hitch(job, node, awaited)
	return f, nil
}

func (l *leader) closeCases(ctx context.Context, n nodes, d *stored[docket], findings map[string]finding) error {
	now, folds := l.now(), len(d.value.Folds)
	var ops []registry.Op
	var letters []letter
	for _, job := range slices.Sorted(maps.Keys(findings)) {
		f := findings[job]
		if d.value.troubled(job) != f.troubled {
			continue
		}
		if f.story != nil {
			// What ends together with more than a burst waits for the next round.
			if len(ops) == burst {
				continue
			}
			if f.proof != nil {
				letters = append(letters, letter{d.value.Ill[job], notify.Message{
					Event: notify.Recovered, Job: job, RunID: f.proof.ID, ScheduledAt: f.proof.Slot.In(f.proof.Zone),
					HeldBack: f.story.value.end(f.proof.Started, now),
				}})
			}
			ops = append(ops, f.story.put())
		}
		if f.story != nil || f.proof == nil {
			delete(d.value.Ill, job)
		}
		d.value.release(job, f.proof != nil)
	}
	letters = append(letters, d.value.flush(now)...)
	changed := len(findings)+len(letters) > 0 || len(d.value.Folds) != folds
	if err := n.win(ctx, append(ops, d.update(changed, d.value.idle(now))...)...); err != nil {
		return err
	}
	l.send(letters...)
	return nil
}
