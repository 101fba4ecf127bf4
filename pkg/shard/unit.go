package shard

import (
	"fmt"

	"ejd/pkg/queue"
	"ejd/pkg/registry"
)

// unit is this agent's dealings with one record: it reads it, has a draft work
// out the next version, writes that, and acts once the write is known to stand.
type unit struct {
	job  *followed
	key  Key
	path string
	task *task

	owned bool
	held  *held
	why   string

	// known is the latest version of the record that was seen.
	known     *Record
	knownData []byte
	unkept    bool
	// replays is the record that the state folder's copy leads to, which need not be kept again.
	replays struct {
		token  int64
		cursor Time
	}

	// intended is the token of its last claim, committed or not. None is used twice, or the
	// proof that a refused claim never started would pass for that of the next.
	intended int64

	writing bool
	// doubtful says that a write on version doubted got no answer.
	doubtful bool
	doubted  int32

	// told is the latest note handed to the history, and filed the latest that it has.
	told, filed int64

	// While it waits for room, due is its slot, and arrival breaks ties.
	queue.Place
	due     Time
	arrival int

	damaged    bool
	idlePasses int
	overran    string // the run that was last reported to be overrunning
	tally      tally
	unlocked   Time   // when it last gave up a lock
	awaited    string // a lock that it has seen held
	orphaned   Time   // the hold on a lock whose holder has no nodes
}

func (u *unit) own(owned bool) {
	if owned == u.owned {
		return
	}
	r := u.job.r
	change := -1
	if u.owned = owned; owned {
		change = 1
		// Another agent may have written the record since this one last owned it.
		r.m.view.doubt(u.path)
	}
	if u.key != GateKey {
		r.owned += change
	}
}

// step takes the record one write further. admitted says that there is room for a claim.
func (u *unit) step(admitted bool) {
	f, m := u.job, u.job.r.m
	if h := u.held; h != nil && f.known != nil && f.known.stopped(u.key, h.claim.Rev) {
		f.r.stop(h, "stopped by an operator")
	}
	if u.writing || !f.r.connected() || (f.node == nil && !f.gone) {
		return
	}
	if f.gone || !f.node.Has(u.key) {
		u.disown("its job no longer has this shard")
		u.doubtful = false
		return
	}
	if !f.node.Ready && u.known == nil && u.held == nil {
		return // its record may not have been made yet
	}
	e := m.view.get(u.path, unwatched, u.task)
	switch {
	case !e.fresh:
	case u.finds(e) && m.config.Cleanup:
		u.disown("")
	case u.finds(e):
		u.mend(e)
	case u.doubtful && e.version == u.doubted:
		// A read can be stale, and the write may yet land. Only another write settles it.
		u.submit(e, nil, put(u.path, e, content[Record](e)))
	default:
		u.doubtful = false
		u.remember(e)
		u.decide(e, admitted)
	}
}

// disown ends this agent's part in a record that has gone on without it.
func (u *unit) disown(why string) {
	r := u.job.r
	switch h := u.held; {
	case h == nil:
	case h.state == running:
		r.kill(h, why)
	case h.state == ended:
		r.m.journal.hurry()
	default:
		r.release(u)
	}
}

func (u *unit) remember(e *entry) {
	record := content[Record](e)
	if record == u.known || !u.job.involved {
		return
	}
	same := u.known != nil && u.known.Rev == record.Rev
	replayed := record.Claim == nil && record.Gate == nil && record.Token != 0 && u.replays.token == record.Token && u.replays.cursor == record.Cursor
	u.known, u.knownData = record, e.data
	if !same && !replayed {
		u.job.r.m.journal.keepUnit(u)
	}
}

// memory gives a remembered. It is put together by hand because the encoder would
// parse the record again, which costs more than all the rest of a start.
func (u *unit) memory() []byte {
	ended := []byte("null")
	u.replays.token = 0
	if h := u.held; h != nil && h.outcome != nil && u.known.Claim.is(&h.claim) {
		ended, u.replays.token, u.replays.cursor = Encode(h.outcome), u.known.Token, u.known.Cursor
	}
	return fmt.Appendf(nil, `{"record":%s,"ended":%s}`, u.knownData, ended)
}

func (u *unit) decide(e *entry, admitted bool) {
	r, m := u.job.r, u.job.r.m
	d := newDraft(u, content[Record](e))
	d.tidy()
	if d.free() {
		tidied := d.fork()
		d.advance()
		// An ending and the next claim share a write, unless that would jump the queue.
		if d.start != nil && !admitted && (!tidied.changed || r.ready.Len() > 0 || r.room() <= 0) {
			r.enqueue(u, d.Claim.Slot)
			*d = tidied
		}
	}
	d.watchOverrun()
	u.why = d.why
	u.task.wakeAt(d.wake)
	if d.watch {
		m.view.get(u.path, watched, u.task)
	}
	if d.changed {
		u.commit(e, d)
	}
}

// commit writes a draft, and does what it allows once it stands.
func (u *unit) commit(e *entry, d *draft) {
	f, r := u.job, u.job.r
	record := d.finish()
	writes := d.conditions
	writes = append(writes, put(u.path, e, record))
	data := writes[len(writes)-1].Data
	if d.advanced {
		writes = append(writes, check(f.path, f.version))
	}
	start, then := d.start, d.then
	if start != nil {
		r.claiming++
		start.Process = r.intend(u, start.Claim)
	}
	u.submit(e, func(v verdict) {
		if start != nil {
			r.claiming--
		}
		if v == applied {
			for _, act := range then {
				act()
			}
			u.remember(&entry{exists: true, data: data, value: record})
		}
		switch {
		case start == nil || v == refused:
		case v == applied:
			r.launch(u, *start, data)
		default:
			r.doubt(u, start.Claim)
		}
	}, writes...)
}

func (u *unit) submit(e *entry, done func(verdict), writes ...write) {
	version := e.version
	if !e.exists {
		version = registry.AnyVersion
	}
	u.writing = true
	u.job.r.lane.submit(func(v verdict) {
		u.writing = false
		if v == unknown {
			u.doubtful, u.doubted = true, version
		}
		if done != nil {
			done(v)
		}
		u.task.wake()
	}, writes...)
}

func (u *unit) holding() Holding {
	m := u.job.r.m
	holding := Holding{Job: u.job.name, Key: u.key, Record: u.known, Owned: u.owned, Why: u.why}
	switch h := u.held; {
	case h != nil && h.state == running:
		holding.Running, holding.Paused = true, h.paused
		if h.paused {
			holding.Why = "paused until the agent is back in touch with the registry"
		} else if h.lingering != "" {
			holding.Why = fmt.Sprintf("the command has exited, and the run waits for %s; `background: kill` or `ejd stop` would end it", h.lingering)
		}
	case h != nil:
		holding.Ended = h.outcome
	case !m.leased:
		holding.Why = "its agent is out of touch with the registry"
	case u.Queued() && u.job.r.running >= m.config.MaxRunning:
		holding.Why = fmt.Sprintf("waiting for room: its agent runs max_running (%d) commands already", m.config.MaxRunning)
	}
	return holding
}
