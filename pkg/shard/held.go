package shard

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// held is a claim of this agent's, from its commit until its record has its ending.
type held struct {
	claim   Claim // as last written
	process Process
	state   heldState
	outcome *Outcome

	started, paused bool
	// stopped and killed say why the tree was told to end.
	stopped, killed string
	lingering       string
	// heir is the next claim, if it was sent with this ending and no answer came.
	heir *Claim
}

type heldState int

const (
	running heldState = iota
	ended
	saved     // the history has the ending, so the record may
	unstarted // it never ran, and is to be given back
)

// Ending is how a process tree ended.
type Ending struct {
	Result   Result // empty if it never started
	ExitCode *int
	Started  Time
	Ended    Time
	Output   string // from EJD_OUTPUT
}

func (r *runner) hold(u *unit, h *held) {
	u.held, r.held[u] = h, struct{}{}
	if h.process != 0 {
		r.processes[h.process] = u
	}
	if h.state == running {
		r.running++
		r.unstarted++
	}
}

// release lets go of a claim whose tree is dead.
func (r *runner) release(u *unit) {
	if h := u.held; h.process != 0 {
		r.m.out.Forget = append(r.m.out.Forget, h.process)
		delete(r.processes, h.process)
	}
	u.held = nil
	delete(r.held, u)
	r.claimMoved()
}

func (r *runner) claimMoved() {
	if !r.m.presence.buried {
		r.m.presence.task.wake()
	}
}

// intend names the tree that a claim will start.
func (r *runner) intend(u *unit, claim *Claim) Process {
	// Rising with the clock, a name is not reused after a restart either.
	r.last = Process(rise(int64(r.last), r.m.wall.UnixMicro()))
	u.intended = claim.Token
	r.m.out.Intents = append(r.m.out.Intents, Intent{r.last, u.path + " " + claim.Life + " " + strconv.FormatInt(claim.Token, 10)})
	return r.last
}

// doubt holds a claim that may have been committed, and never started, so as to give it back.
func (r *runner) doubt(u *unit, claim *Claim) {
	if u.held == nil {
		r.hold(u, &held{claim: *claim, state: unstarted})
	} else if u.held.claim.Token < claim.Token {
		// The ending and the claim stand or fall together: see draft.settle.
		u.held.heir = claim
	}
}

// launch starts the tree for a claim that has just been committed.
func (r *runner) launch(u *unit, start Start, record []byte) {
	r.hold(u, &held{claim: *start.Claim, process: start.Process})
	start.Tag = slices.Concat([]byte(u.path), []byte{0}, record)
	r.m.out.Starts = append(r.m.out.Starts, start)
}

// InheritIntent gives back a claim that an earlier machine may have committed, and whose
// command is known never to have started. Call it after every Inherit, oldest first.
// The tag only identifies the claim, so one that the record no longer holds stays lost.
func (m *Machine) InheritIntent(tag string) {
	var path string
	var claim Claim
	_, err := fmt.Sscanf(tag, "%s %s %d", &path, &claim.Life, &claim.Token)
	if name, key, isRecord := splitRecordPath(path); err == nil && isRecord {
		u := m.runner.job(name).unit(key)
		u.job.involve()
		m.runner.doubt(u, &claim)
	}
}

// Inherit takes over a tree that an earlier machine started, given its Start's
// Tag. Follow it with Ended or Paused as the case may be.
func (m *Machine) Inherit(process Process, tag []byte) {
	r := m.runner
	r.last = max(r.last, process)
	path, data, _ := bytes.Cut(tag, []byte{0})
	name, key, _ := splitRecordPath(string(path))
	record := Decode[Record](data)
	if key == "" || record == nil || record.Claim == nil {
		m.out.Kill = append(m.out.Kill, process)
		return
	}
	u := r.job(name).unit(key)
	u.job.involve()
	if u.known == nil || u.known.Rev < record.Rev {
		u.known, u.knownData = record, data
	}
	if u.held != nil {
		if u.held.claim.Token >= record.Claim.Token {
			m.out.Forget = append(m.out.Forget, process)
			return
		}
		r.release(u)
	}
	r.hold(u, &held{claim: *record.Claim, process: process})
	r.begun(u.held)
}

func (r *runner) begun(h *held) {
	if !h.started {
		h.started = true
		r.unstarted--
	}
}

// tree gives the unit whose living tree this is, or nil.
func (r *runner) tree(process Process) *unit {
	if u := r.processes[process]; u != nil && u.held.state == running {
		return u
	}
	return nil
}

// Started says that a tree runs.
func (m *Machine) Started(process Process) {
	if u := m.runner.tree(process); u != nil {
		m.runner.begun(u.held)
		m.out.Notices = append(m.out.Notices, Notice{Kind: Began, Job: u.job.name, Key: u.key, Run: &u.held.claim.Run, Claim: &u.held.claim})
	}
}

// Paused says that the warden has paused a tree.
func (m *Machine) Paused(process Process) {
	if u := m.runner.tree(process); u != nil {
		u.held.paused = true
		u.task.wake()
	}
}

// Lingering says that a command has exited, and what its run waits for.
func (m *Machine) Lingering(process Process, detail string) {
	if u := m.runner.tree(process); u != nil {
		u.held.lingering = detail
	}
}

// Ended says that a tree is dead, or never was. It says whether an Entry will follow.
func (m *Machine) Ended(process Process, ending Ending) bool {
	r := m.runner
	u := r.tree(process)
	if u == nil {
		m.out.Forget = append(m.out.Forget, process)
		return false
	}
	h := u.held
	r.begun(h)
	r.running--
	u.task.wake()
	if ending.Result == "" {
		h.state = unstarted
		return false
	}
	h.state, h.outcome = ended, h.claim.outcome(ending)
	entry := Entry{Job: u.job.name, Key: u.key, Outcome: h.outcome, Process: process}
	if ending.Result == Stopped || ending.Result == Lost {
		entry.Outcome = new(*h.outcome)
		entry.Outcome.Reason = cmp.Or(h.killed, h.stopped)
	}
	m.journal.keepUnit(u)
	m.journal.add(entry, func() {
		h.state = saved
		u.task.wake()
	})
	return true
}

// StopAll stops every tree, because the agent is shutting down.
func (m *Machine) StopAll() {
	for _, process := range slices.Sorted(maps.Keys(m.runner.processes)) {
		m.runner.stop(m.runner.processes[process].held, "stopped by the agent's shutdown")
	}
}

func (r *runner) stop(h *held, why string) {
	if h.state == running && h.stopped == "" {
		h.stopped = why
		r.m.out.Stop = append(r.m.out.Stop, h.process)
	}
}

func (r *runner) kill(h *held, why string) {
	if h.state == running && h.killed == "" {
		h.killed = why
		r.m.out.Kill = append(r.m.out.Kill, h.process)
	}
}

// Process gives the tree of the claim with this token, until the history has its
// ending, and otherwise zero.
func (m *Machine) Process(job string, key Key, token int64) Process {
	if f := m.runner.jobs[job]; f != nil {
		if u := f.find(key); u != nil && u.held != nil && u.held.claim.Token == token && u.held.state < saved {
			return u.held.process
		}
	}
	return 0
}
