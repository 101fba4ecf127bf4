package shard

import (
	"errors"
	"slices"

	"ejd/pkg/registry"
)

// Batch is ops to commit together. Give it back to Machine.Committed.
type Batch struct {
	Ops     []registry.Op
	lane    *lane
	changes []*change
	writes  []*write // one for each of Ops
}

// write is an op, and its data as a value, for the cache.
type write struct {
	registry.Op
	value any
}

// put writes v in place of what e shows at path, on condition that it is still there.
func put[T Content](path string, e *entry, v *T) write {
	if e == nil || !e.exists {
		return write{registry.Op{Kind: registry.Create, Path: path, Data: Encode(v), Shared: true}, v}
	}
	return write{registry.Op{Kind: registry.Set, Path: path, Data: Encode(v), Shared: true, Version: e.version}, v}
}

func check(path string, version int32) write {
	return write{Op: registry.Op{Kind: registry.Check, Path: path, Version: version}}
}

func remove(path string, version int32) write {
	return write{Op: registry.Op{Kind: registry.Delete, Path: path, Version: version}}
}

// verdict is what became of a change.
type verdict int

const (
	applied verdict = iota
	refused         // it, or another change in its batch; decide again
	unknown         // it may have been applied, or may still be
)

// change is writes that stand or fall together.
type change struct {
	writes []write
	done   func(verdict)
}

// lane groups changes into batches, and has one batch on its way at a time:
// whatever is decided meanwhile makes the next one.
type lane struct {
	guard    string // a node on which every batch is conditional
	queue    []*change
	sent     *Batch
	refusals int
	// barred is paths that the registry refuses for a reason that a fresh read will
	// not cure. Changes to them are parked until the next pass, and hold up no other.
	barred map[string]bool
	parked []*change
}

func (l *lane) submit(done func(verdict), writes ...write) {
	if slices.ContainsFunc(writes, func(w write) bool { return l.barred[w.Path] }) {
		l.parked = append(l.parked, &change{writes, done})
	} else {
		l.queue = append(l.queue, &change{writes, done})
	}
}

// pass has the parked changes decided again.
func (l *lane) pass() {
	parked := l.parked
	l.parked, l.barred = nil, nil
	for _, c := range parked {
		c.done(refused)
	}
}

// Conflict says whether a commit failed only because the registry had changed.
func Conflict(err error) bool {
	return errors.Is(err, registry.ErrVersion) || errors.Is(err, registry.ErrNoNode) || errors.Is(err, registry.ErrExists)
}

func (l *lane) idle() bool { return l.sent == nil && len(l.queue) == 0 }

// next gives the batch to send now, or nil.
func (l *lane) next() *Batch {
	if l.sent != nil || len(l.queue) == 0 {
		return nil
	}
	expected := min(len(l.queue), claimsPerBatch)
	b := &Batch{lane: l, Ops: make([]registry.Op, 0, 2*expected+1)}
	checked, written := map[string]int32{}, make(map[string]bool, expected)
	size := 0
	add := func(w *write) {
		if w.Kind == registry.Check {
			if version, seen := checked[w.Path]; seen && version == w.Version {
				return
			}
			checked[w.Path] = w.Version
		} else {
			written[w.Path] = true
		}
		b.Ops, b.writes = append(b.Ops, w.Op), append(b.writes, w)
		size += w.Size()
	}
	if l.guard != "" {
		add(new(check(l.guard, registry.AnyVersion)))
	}
	var later []*change
	for _, c := range l.queue {
		// Two changes to one node would refuse each other, and again on every try.
		clashes := slices.ContainsFunc(c.writes, func(w write) bool { return written[w.Path] })
		if clashes || (len(b.changes) > 0 && size+c.size() > registry.MaxBatch) {
			later = append(later, c)
			continue
		}
		b.changes = append(b.changes, c)
		for i := range c.writes {
			add(&c.writes[i])
		}
	}
	l.queue, l.sent = later, b
	return b
}

func (c *change) size() (size int) {
	for i := range c.writes {
		size += c.writes[i].Size()
	}
	return size
}

// answered settles the batch that was on its way.
func (l *lane) answered(v *view, err error) {
	b, verdict := l.sent, applied
	l.sent = nil
	var refusal *registry.OpError
	switch {
	case err == nil:
		l.refusals = 0
	case errors.As(err, &refusal):
		verdict = refused
		l.refusals++
		v.refused(&b.Ops[refusal.Index])
		if !Conflict(err) {
			if l.barred == nil {
				l.barred = map[string]bool{}
			}
			l.barred[b.Ops[refusal.Index].Path] = true
		}
	default:
		verdict = unknown
	}
	for _, w := range b.writes {
		switch {
		case verdict == applied:
			v.wrote(w)
		case verdict == unknown || l.refusals > 1:
			// A refusal names one op. After two, more are likely: read them all at once.
			v.refused(&w.Op)
		}
	}
	for _, c := range b.changes {
		c.done(verdict)
	}
}

// abandon gives up all changes, since the session or the leadership has ended.
func (l *lane) abandon(v *view) {
	if l.sent != nil {
		l.answered(v, registry.ErrUnanswered)
	}
	l.parked, l.queue = append(l.parked, l.queue...), nil
	l.pass()
}
