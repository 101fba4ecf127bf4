package shard_test

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// host is a simulated machine: its job files, its state folder, its warden and its agent.
type host struct {
	world *world
	name  string

	files      map[string]*job.Job
	edited     map[string]shard.Time // since the agent last said that the cluster had them all
	maxRunning int
	memory     map[string][]byte
	former     []string

	agent *process // nil while it is down
	lease time.Duration
	trees map[shard.Process]*running
	// intents are those not yet started. unstarted is what a dead agent left of them.
	intents, unstarted []shard.Intent

	cutOff, flaky, frozen bool
	clockError            time.Duration
}

// running is a process tree in a simulated warden.
type running struct {
	shard.Start
	host     *host
	left     time.Duration // to run
	resumed  time.Duration
	exitCode int
	started  shard.Time
	paused   bool
	turn     int // tells a timer that is out of date
	ending   *shard.Ending
}

func (t *running) executing() bool { return t.started != 0 && !t.paused && t.ending == nil }

// process is one life of an agent, or one clean-up.
type process struct {
	host     *host
	life     string
	machine  *shard.Machine
	manifest *shard.Manifest
	session  *session
	inbox    []func()
	turn     int
	dead     bool
	// onSettled is called once the machine has nothing half done.
	onSettled func(shard.State) bool
}

func (w *world) addHost(files ...*job.Job) *host {
	h := &host{
		world: w, name: string(rune('a' + len(w.hosts))), files: map[string]*job.Job{}, edited: map[string]shard.Time{}, maxRunning: 1024,
		memory: map[string][]byte{}, trees: map[shard.Process]*running{},
	}
	for _, def := range files {
		h.files[def.Name] = def
	}
	w.hosts = append(w.hosts, h)
	return h
}

func (h *host) inTouch() bool { return !h.cutOff && !h.world.down }

func (h *host) time() shard.Time { return h.world.time().Add(h.clockError) }

func (h *host) start() {
	h.world.serial++
	h.begin("life" + strconv.Itoa(h.world.serial))
}

// begin starts a process on whatever the warden has. An empty life cleans up.
func (h *host) begin(life string) {
	if h.agent != nil {
		h.agent.dead = true
	}
	h.world.logf("%s begins %q", h.name, life)
	p := &process{host: h, life: life, machine: shard.New(shard.Config{
		Name: h.name, Host: h.name, Labels: map[string]string{"name": h.name}, Life: life, MaxRunning: h.maxRunning,
		MaxSkew: time.Second, Reconcile: 5 * time.Second, Former: slices.Clone(h.former), Cleanup: life == "",
	}, maps.Clone(h.memory))}
	h.agent = p
	p.tick()
	for _, t := range sortedValues(h.trees) {
		p.machine.Inherit(t.Process, t.Tag)
		if t.ending != nil {
			p.machine.Ended(t.Process, *t.ending)
		} else if t.paused {
			p.machine.Paused(t.Process)
		}
	}
	for _, intent := range h.unstarted {
		p.machine.InheritIntent(intent.Tag)
	}
	if life != "" {
		p.offer(maps.Clone(h.edited))
	} else {
		p.onSettled = func(s shard.State) bool { return s.Buried && p.exit() }
	}
	p.connect()
}

func (p *process) offer(edited map[string]shard.Time) {
	p.manifest = shard.NewManifest(maps.Clone(p.host.files), true, nil, p.manifest)
	manifest := p.manifest
	p.post(func() { p.machine.Offer(manifest, edited) })
}

// write saves a job file, or with a nil def deletes it.
func (h *host) write(name string, def *job.Job) {
	if h.files[name] = def; def == nil {
		delete(h.files, name)
	}
	h.edited[name] = h.time()
	if p := h.agent; p != nil && p.life != "" {
		p.offer(map[string]shard.Time{name: h.time()})
	}
}

// kill is kill -9 of the agent. Its warden kills the trees and cleans up.
func (h *host) kill() {
	h.die()
	h.begin("")
}

// killBoth takes the warden too, as systemd does, and with it all that it knew but the intents.
func (h *host) killBoth() {
	h.die()
	clear(h.trees)
	h.begin("")
}

func (h *host) die() {
	h.agent.dead, h.agent, h.lease = true, nil, 0
	for _, t := range sortedValues(h.trees) {
		if h.world.without == "kill" && t.executing() {
			survivor := *t
			h.world.judge.strays = append(h.world.judge.strays, &survivor)
		}
		t.end(shard.Lost)
	}
	h.intents, h.unstarted = nil, append(h.unstarted, h.intents...)
}

// vanish is the loss of the whole host, which comes back rebooted.
func (h *host) vanish() {
	h.agent.dead, h.agent, h.lease, h.former = true, nil, 0, nil
	for _, t := range sortedValues(h.trees) {
		t.end(shard.Lost)
	}
	clear(h.trees)
	h.intents = nil
}

// leave is SIGTERM.
func (h *host) leave(then func()) {
	p := h.agent
	p.post(p.machine.Leave)
	p.onSettled = func(s shard.State) bool {
		if !s.Leaving || s.Running > 0 {
			return false
		}
		h.world.after(0, then)
		return p.exit()
	}
}

func (p *process) exit() bool {
	p.dead, p.host.agent, p.host.lease = true, nil, 0
	if p.session != nil && p.host.inTouch() {
		p.host.world.endSession(p.session)
	}
	return true
}

func (h *host) upgrade() {
	p := h.agent
	p.post(func() {
		p.machine.Still(true)
		p.onSettled = func(shard.State) bool {
			h.begin(p.life)
			return true
		}
	})
}

// heal puts the host back in touch.
func (h *host) heal() {
	h.cutOff = false
	if p := h.agent; p != nil {
		p.post(func() { p.machine.Changed(registry.Event{}) })
	}
}

func (h *host) thaw() {
	if h.frozen = false; h.agent != nil {
		h.agent.post(func() {})
	}
}

func (p *process) connect() {
	h, w := p.host, p.host.world
	if p.dead {
		return
	}
	if !h.inTouch() || h.frozen {
		w.after(200*time.Millisecond, p.connect)
		return
	}
	s, opened := w.openSession(p), w.now
	if p.life != "" {
		h.former = append(h.former, s.id)
	}
	p.post(func() {
		p.session = s
		p.machine.Connected(s.id, sessionTimeout, opened)
	})
}

func (p *process) reconnect() {
	w, s := p.host.world, p.session
	p.machine.Disconnected()
	p.session = nil
	w.after(w.latency(), func() {
		if p.host.inTouch() {
			w.endSession(s)
		}
		p.connect()
	})
}

func (p *process) post(tell func()) {
	if p.inbox = append(p.inbox, tell); len(p.inbox) == 1 || !p.host.frozen {
		p.wakeIn(0)
	}
}

func (p *process) wakeIn(d time.Duration) {
	p.turn++
	turn := p.turn
	p.host.world.after(d, func() {
		if turn == p.turn && !p.dead && !p.host.frozen {
			p.step()
		}
	})
}

func (p *process) tick() {
	w := p.host.world
	p.machine.Tick(shard.Clock{Wall: w.wall().Add(p.host.clockError), Up: w.now})
}

// step is the daemon's loop.
func (p *process) step() {
	h, w := p.host, p.host.world
	p.tick()
	inbox := p.inbox
	p.inbox = nil
	for _, tell := range inbox {
		tell()
	}
	out := p.machine.Step()
	p.wakeIn(min(out.Wait, time.Second))
	h.direct(&out)
	if out.Rejoin != "" {
		w.logf("%s rejoins: %s", h.name, out.Rejoin)
		p.reconnect()
	}
	s := p.session
	for _, b := range out.Batches {
		w.after(w.latency(), func() { s.commit(b) })
	}
	if len(out.Reads) > 0 {
		w.after(w.latency(), func() { s.read(out.Reads) })
	}
	if save := out.Save; save != nil {
		w.after(w.latency(), func() { p.store(save) })
	}
	for _, notice := range out.Notices {
		w.logf("%s says: %s %s %s", h.name, notice.Job, notice.Key, notice.Text)
		w.judge.notices = append(w.judge.notices, notice)
	}
	state := p.machine.State()
	if state.Published {
		clear(h.edited)
	}
	if state.Settled && state.Buried {
		h.unstarted = nil
	}
	if p.onSettled != nil && state.Settled {
		p.onSettled(state)
	}
}

func (p *process) store(save *shard.Save) {
	if p.dead {
		return
	}
	for key, value := range save.Memory {
		if p.host.memory[key] = value; value == nil {
			delete(p.host.memory, key)
		}
	}
	p.host.world.judge.history = append(p.host.world.judge.history, save.Entries...)
	p.post(p.machine.Saved)
}

// direct is the warden.
func (h *host) direct(out *shard.Output) {
	w := h.world
	if out.Lease != nil {
		h.lease = *out.Lease
		h.enforce()
		w.after(max(0, h.lease-w.now), h.enforce)
	}
	each := func(processes []shard.Process, do func(*running)) {
		for _, process := range processes {
			if t := h.trees[process]; t != nil {
				do(t)
			}
		}
	}
	each(out.Forget, func(t *running) { delete(h.trees, t.Process) })
	each(out.Kill, func(t *running) { t.end(shard.Lost) })
	each(out.Stop, func(t *running) { t.end(shard.Stopped) })
	each(out.Resume, (*running).resume)
	h.intents = append(h.intents, out.Intents...)
	for _, start := range out.Starts {
		t := &running{Start: start, host: h}
		h.trees[t.Process] = t
		w.after(time.Duration(max(0, min(start.Claim.Due-h.time(), shard.Time(shard.Lead.Milliseconds()))))*time.Millisecond+w.between(0, time.Millisecond), t.begin)
	}
}

func (h *host) tell(news func(*shard.Machine)) {
	if p := h.agent; p != nil {
		p.post(func() { news(p.machine) })
	}
}

func (h *host) enforce() {
	if h.world.now < h.lease {
		return
	}
	for _, t := range sortedValues(h.trees) {
		if t.started == 0 {
			t.end("")
		} else if t.executing() && !t.Claim.Sticky && h.world.without != "pause" {
			h.world.logf("%s pauses %s/%s", h.name, t.Job.Name, t.Key)
			t.paused, t.left, t.turn = true, t.left-(h.world.now-t.resumed), t.turn+1
			h.tell(func(m *shard.Machine) { m.Paused(t.Process) })
		}
	}
}

func (t *running) begin() {
	h := t.host
	if t.ending != nil || h.world.now >= h.lease {
		t.end("")
		return
	}
	h.world.logf("%s starts %s/%s%s %s #%d", h.name, t.Job.Name, t.Key, t.Claim.Step, t.Claim.ID, t.Claim.Number)
	h.intents = slices.DeleteFunc(h.intents, func(i shard.Intent) bool { return i.Process == t.Process })
	h.world.judge.starts(t)
	t.started = h.time()
	t.left, t.exitCode = h.world.behave(&t.Start)
	t.execute()
	h.tell(func(m *shard.Machine) { m.Started(t.Process) })
}

func (t *running) resume() {
	h := t.host
	if t.ending != nil || !t.paused {
		return
	}
	if h.world.now >= h.lease {
		h.tell(func(m *shard.Machine) { m.Paused(t.Process) })
		return
	}
	h.world.logf("%s resumes %s/%s", h.name, t.Job.Name, t.Key)
	h.world.judge.acts(t)
	t.paused = false
	t.execute()
}

func (t *running) execute() {
	turn := t.turn
	t.resumed = t.host.world.now
	t.host.world.after(t.left, func() {
		if t.turn == turn {
			t.end(map[bool]shard.Result{true: shard.OK, false: shard.Failed}[t.exitCode == 0])
		}
	})
}

func (t *running) end(result shard.Result) {
	if t.ending != nil {
		return
	}
	if t.started == 0 {
		result = ""
	}
	t.host.world.logf("%s ends %s/%s: %q", t.host.name, t.Job.Name, t.Key, result)
	t.ending = &shard.Ending{Result: result, ExitCode: &t.exitCode, Started: t.started, Ended: t.host.time(), Output: "from " + string(t.Key)}
	t.host.tell(func(m *shard.Machine) { m.Ended(t.Process, *t.ending) })
}
