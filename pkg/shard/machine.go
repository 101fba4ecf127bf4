package shard

import (
	"fmt"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/registry"
)

// Config is what a Machine knows of its agent.
type Config struct {
	Name, Host, Release string
	Labels              map[string]string
	// Life names the agent's process, and stays the same across an upgrade in place.
	Life       string
	MaxRunning int
	MaxSkew    time.Duration
	Reconcile  time.Duration
	// Former lists this state folder's earlier sessions since the host booted. Every
	// tree of theirs is dead or will be handed to Inherit, so they may be ended early.
	Former []string
	// Cleanup makes the machine settle what it inherits, end Former, and do nothing else.
	Cleanup bool
}

// Clock is the time, twice: as the wall has it, and by a clock that never steps.
type Clock struct {
	Wall time.Time
	Up   time.Duration
}

// Process names one process tree to the warden.
type Process uint64

// Start is an attempt whose claim is committed.
type Start struct {
	Process Process
	Tag     []byte // for Inherit
	Job     *job.Job
	Key     Key
	Claim   *Claim
	Results []*Outcome // for after: by index, nil for a shard that took no part
}

// Intent is a claim that is about to be committed. If it is, its Start has the same Process.
type Intent struct {
	Process Process
	Tag     string // one line, for InheritIntent
}

// Output is what to do next, in the order of its fields.
type Output struct {
	Lease                      *time.Duration // an uptime, for the warden
	Forget, Kill, Stop, Resume []Process
	Starts                     []Start
	// Intents are to be written down, where a crash leaves them, before Batches are sent.
	Intents []Intent
	// Rejoin, if set, is why the session must be closed and another opened.
	Rejoin  string
	Batches []*Batch
	Reads   []Read
	Save    *Save
	Notices []Notice
	// Wait is how long nothing needs doing, unless something happens.
	Wait time.Duration
}

// NoticeKind sorts notices.
type NoticeKind int

// The kinds of Notice.
const (
	Info NoticeKind = iota
	Warning
	Repaired
	Overrun
	Began
	Elected
)

// Notice is something that an operator might ask about.
type Notice struct {
	Kind  NoticeKind
	Job   string
	Key   Key
	Run   *Run
	Claim *Claim // with Began
	Text  string
}

// Machine is one agent's every decision. Tell it the time with Tick, then what
// has happened, then call Step. It is not safe for concurrent use.
type Machine struct {
	config Config
	agenda agenda
	view   *view
	out    Output

	wall     time.Time
	now      Time
	up       time.Duration
	nextPass time.Duration

	session  string
	timeout  time.Duration
	livePath string
	joined   bool // its live node exists
	leased   bool
	skewed   bool
	leaving  bool
	drained  bool
	still    bool // it claims nothing new, though it keeps its shards
	// ableSince is when it last became able to take work, or zero if it is not.
	ableSince Time
	lapsedAt  time.Duration // when the lease last did, or zero

	lease    lease
	presence *presence
	runner   *runner
	journal  *journal
	leader   *leader // nil unless it leads
}

// New makes a machine from what earlier ones left in Save.Memory.
func New(config Config, memory map[string][]byte) *Machine {
	m := &Machine{config: config, view: newView()}
	m.lease.m = m
	m.journal = newJournal(m)
	m.runner = newRunner(m)
	m.presence = newPresence(m)
	m.journal.recall(memory)
	return m
}

// Tick sets the time.
func (m *Machine) Tick(c Clock) {
	stepped := (c.Wall.Round(0).Sub(m.wall.Round(0)) - (c.Up - m.up)).Abs() > time.Second
	m.wall, m.now, m.up = c.Wall, At(c.Wall), c.Up
	if stepped {
		// The registry's clock may have stepped too, if it is on this host.
		m.lease.due = 0
		m.runner.wakeAll()
	}
}

// registryNow is the time for whatever other agents will compare with theirs.
func (m *Machine) registryNow() Time { return m.now.Add(-m.lease.skew()) }

// localTime is when, by this host's clock, a gate's opening or closing was numbered.
func (m *Machine) localTime(seq int64) Time { return Time(seq / 1000).Add(m.lease.skew()) }

// Connected starts a session, whose opening began at the given uptime.
func (m *Machine) Connected(session string, timeout, opened time.Duration) {
	m.session, m.timeout, m.livePath = session, timeout, SessionPath(m.config.Name, session)
	if !m.config.Cleanup {
		m.runner.lane.guard = m.livePath
	}
	m.lease.begin(opened)
	m.presence.task.wake()
	m.runner.wakeAll()
}

// Disconnected ends the session. Answers to its reads and batches must not follow.
func (m *Machine) Disconnected() {
	if m.session == "" {
		return
	}
	m.lease.revoke()
	m.resign()
	for _, l := range m.lanes() {
		l.abandon(m.view)
	}
	m.presence.left()
	m.session, m.joined, m.view = "", false, newView()
}

func (m *Machine) rejoin(why string) {
	m.Disconnected()
	m.out.Rejoin = why
}

func (m *Machine) lanes() []*lane {
	lanes := []*lane{&m.runner.lane, &m.lease.lane, &m.presence.lane}
	if m.leader != nil {
		lanes = append(lanes, &m.leader.lane)
	}
	return lanes
}

// Changed takes a watch's event.
func (m *Machine) Changed(event registry.Event) {
	m.view.changed(event)
	if event.Path == "" {
		m.lease.due = 0
	}
}

// Found takes the answer to a Read.
func (m *Machine) Found(f *Found) { m.view.found(f) }

// Committed takes the answer to a Batch.
func (m *Machine) Committed(b *Batch, results []registry.Result, err error) {
	if b.lane.sent == b {
		m.lease.results = results
		b.lane.answered(m.view, err)
	}
}

// Leave gives up leadership and shards. What is running finishes.
func (m *Machine) Leave() {
	m.leaving = true
	m.presence.task.wake()
}

// Still keeps the machine from making claims, or lets it again.
func (m *Machine) Still(still bool) { m.still = still }

// Step decides what follows from all that it has been told.
func (m *Machine) Step() Output {
	if m.session != "" {
		m.lease.step()
	}
	m.assess()
	if m.up >= m.nextPass {
		m.pass()
	}
	m.agenda.run(m.now)
	m.runner.admit()
	m.agenda.run(m.now)
	if m.session != "" {
		m.lease.step()
		for _, l := range m.lanes() {
			if b := l.next(); b != nil {
				m.out.Batches = append(m.out.Batches, b)
			}
		}
		m.out.Reads, m.view.reads = m.view.reads, nil
	}
	m.journal.step()
	out := m.out
	m.out, out.Wait = Output{}, m.wait()
	return out
}

func (m *Machine) wait() time.Duration {
	if m.leased != m.lease.valid() {
		return 0
	}
	wait := min(m.nextPass-m.up, m.journal.wait())
	if m.session != "" {
		wait = min(wait, m.lease.wait())
	}
	if next := m.agenda.next(); next != 0 {
		wait = min(wait, next.Std().Sub(m.wall))
	}
	return max(wait, 0)
}

// assess notices when the agent becomes able, or unable, to take work.
func (m *Machine) assess() {
	skew := m.lease.skew()
	if skewed := skew.Abs() > m.config.MaxSkew; skewed != m.skewed {
		m.skewed = skewed
		m.presence.task.wake()
		if skewed {
			m.notice(Warning, "", "taking no work: this host's clock is %s from the registry's", skew.Round(time.Second))
		} else {
			m.notice(Info, "", "this host's clock agrees with the registry's again")
		}
	}
	leased := m.lease.valid()
	able := leased && !m.skewed && !m.leaving && !m.drained
	if leased == m.leased && able == (m.ableSince != 0) {
		return
	}
	if leased != m.leased {
		m.tellOfLease(leased)
	}
	m.leased, m.ableSince = leased, 0
	if able {
		m.ableSince = m.now
	}
	m.presence.task.wake()
	m.runner.wakeAll()
}

func (m *Machine) tellOfLease(leased bool) {
	switch {
	case !leased:
		m.lapsedAt = m.up
		m.notice(Warning, "", "out of touch with the registry: commands are paused, and nothing starts")
	case m.lapsedAt != 0:
		m.notice(Info, "", "back in touch with the registry after %s; commands that were not taken over resume", (m.up - m.lapsedAt).Round(10*time.Millisecond))
	}
}

// pass is the reconciler's timer: whatever a lost event hid is found now.
func (m *Machine) pass() {
	m.nextPass = m.up + m.config.Reconcile
	m.view.sweep()
	for _, l := range m.lanes() {
		l.pass()
	}
	m.runner.pass()
	if m.leader != nil {
		m.leader.pass()
	}
}

func (m *Machine) notice(kind NoticeKind, job, format string, args ...any) {
	m.out.Notices = append(m.out.Notices, Notice{Kind: kind, Job: job, Text: fmt.Sprintf(format, args...)})
}
