package shard_test

import (
	"container/heap"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"ejd/pkg/registry"
	"ejd/pkg/registry/tree"
	"ejd/pkg/shard"
)

const sessionTimeout = 3 * time.Second

// world is a cluster in one goroutine: real machines, a model of ZooKeeper and of
// the wardens, and a clock that jumps from one event to the next.
type world struct {
	rand   *rand.Rand
	now    time.Duration
	events events
	serial int
	trace  func(format string, args ...any) // nil: silent

	tree     *tree.Tree
	sessions []*session
	down     bool
	writes   int // batches that changed anything but the clock

	// without names a safeguard that is taken out, to show that the judge would notice.
	without string

	hosts []*host
	judge *judge
	// behave says how long an attempt runs, and its exit code.
	behave func(*shard.Start) (time.Duration, int)
}

func newWorld(seed uint64) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 1)), tree: tree.New(), now: time.Hour}
	w.judge = newJudge(w)
	w.behave = func(*shard.Start) (time.Duration, int) { return 10 * time.Millisecond, 0 }
	return w
}

// wall is the true time. It begins on a whole hour.
func (w *world) wall() time.Time { return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(w.now) }

func (w *world) time() shard.Time { return shard.At(w.wall()) }

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		w.trace("%s %s", w.wall().Format("04:05.0000"), fmt.Sprintf(format, args...))
	}
}

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.events, event{w.now + d, w.serial, do})
}

// run lets time pass, unless a promise is broken first.
func (w *world) run(d time.Duration) {
	end, atOnce := w.now+d, 0
	for len(w.events) > 0 && w.events[0].at <= end && w.judge.broken == "" {
		next := heap.Pop(&w.events).(event)
		if atOnce++; next.at > w.now {
			atOnce = 0
		} else if atOnce > 1e6 {
			w.judge.fail("a machine spins without letting time pass")
		}
		w.now = next.at
		next.do()
	}
	w.now = end
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rand.Int64N(int64(most-least)+1))
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

// latency is drawn for each message alone, so messages overtake each other.
func (w *world) latency() time.Duration {
	if w.chance(0.01) {
		return w.between(0, 80*time.Millisecond)
	}
	return w.between(100*time.Microsecond, 2*time.Millisecond)
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type events []event

func (h events) Len() int      { return len(h) }
func (h events) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *events) Push(x any)   { *h = append(*h, x.(event)) }

func (h events) Less(i, j int) bool {
	return h[i].at < h[j].at || (h[i].at == h[j].at && h[i].serial < h[j].serial)
}

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

type session struct {
	id      string
	process *process
	heard   time.Duration
	ended   bool
	watches map[registry.Event]bool
}

func (w *world) openSession(p *process) *session {
	w.serial++
	s := &session{id: "s" + strconv.Itoa(w.serial), process: p, heard: w.now, watches: map[registry.Event]bool{}}
	w.sessions = append(w.sessions, s)
	var expire func()
	expire = func() {
		if w.down {
			s.heard = w.now // a restarted ZooKeeper gives every session a whole timeout
		}
		if left := s.heard + sessionTimeout - w.now; left > 0 && !s.ended {
			w.after(left, expire)
		} else {
			w.endSession(s)
		}
	}
	expire()
	return s
}

func (w *world) endSession(s *session) {
	if s.ended {
		return
	}
	w.logf("session %s of %s ends", s.id, s.process.host.name)
	s.ended = true
	w.sessions = slices.DeleteFunc(w.sessions, func(other *session) bool { return other == s })
	w.fire(w.tree.EndSession(s.id))
}

func (w *world) fire(changes []tree.Change) {
	for _, change := range changes {
		for _, e := range change.Events() {
			for _, s := range w.sessions {
				if s.watches[e] {
					delete(s.watches, e)
					if s.process.host.inTouch() {
						s.answer(func() { s.process.machine.Changed(e) })
					}
				}
			}
		}
	}
}

func (s *session) answer(tell func()) {
	p := s.process
	p.host.world.after(p.host.world.latency(), func() {
		p.post(func() {
			if p.session == s {
				tell()
			}
		})
	})
}

// reached says whether a request gets through, and tells the client if its session is over.
func (s *session) reached() bool {
	if !s.process.host.inTouch() {
		return false
	}
	if s.ended {
		s.answer(s.process.reconnect)
	}
	return !s.ended
}

func (s *session) read(reads []shard.Read) {
	w := s.process.host.world
	if s.process.session != s || s.process.dead {
		return
	}
	if !s.reached() {
		w.after(200*time.Millisecond, func() { s.read(reads) })
		return
	}
	found := make([]shard.Found, len(reads))
	for i, read := range reads {
		found[i] = w.look(read)
		if read.Watch {
			s.watches[registry.Event{Path: read.Path, Children: read.Children}] = true
		}
	}
	s.answer(func() {
		for i := range found {
			s.process.machine.Found(&found[i])
		}
	})
}

func (w *world) look(read shard.Read) shard.Found {
	found := shard.Found{Read: read}
	var err error
	if read.Children {
		found.Names, err = w.tree.List(read.Path)
	} else {
		found.Node, err = w.tree.Get(read.Path)
	}
	found.Exists = err == nil
	return found
}

func (s *session) commit(b *shard.Batch) {
	h := s.process.host
	w := h.world
	unanswered := func() { s.answer(func() { s.process.machine.Committed(b, nil, registry.ErrUnanswered) }) }
	switch {
	case !s.reached():
		w.after(200*time.Millisecond, unanswered)
	case h.flaky && w.chance(0.3):
		// It lands now, or long after its sender has given up on it, or never.
		unanswered()
		if delay := w.rand.IntN(3); delay < 2 {
			w.after(time.Duration(delay)*w.between(0, time.Second), func() { _, _ = s.apply(b.Ops) })
		}
	default:
		results, err := s.apply(b.Ops)
		s.answer(func() { s.process.machine.Committed(b, results, err) })
	}
}

func (s *session) apply(ops []registry.Op) ([]registry.Result, error) {
	w := s.process.host.world
	if s.ended || w.down {
		return nil, registry.ErrUnanswered
	}
	s.heard = w.now
	return w.apply(s.process.host.name, s.id, ops)
}

func (w *world) apply(who, session string, ops []registry.Op) ([]registry.Result, error) {
	w.judge.batch(ops)
	if w.without == "version check" {
		ops = slices.Clone(ops)
		for i := range ops {
			ops[i].Version = registry.AnyVersion
		}
	}
	results, changes, err := w.tree.Apply(session, ops)
	for i := range results {
		results[i].Time = w.wall()
	}
	if err != nil {
		w.logf("%s is refused: %v", who, err)
	}
	if len(changes) > 0 && changes[0].Path != shard.ClockPath {
		w.writes++
		for _, change := range changes {
			w.logf("%s writes %s %s", who, change.Path, change.Node.Data)
		}
	}
	w.fire(changes)
	return results, err
}

// set changes a node by hand, or makes it.
func (w *world) set(path string, data []byte) {
	op := registry.Op{Kind: registry.Set, Path: path, Data: data, Version: registry.AnyVersion}
	if _, err := w.tree.Get(path); err != nil {
		op.Kind = registry.Create
	}
	_, _ = w.apply("operator", "", []registry.Op{op})
}

// deleteAll deletes a node and all below it, by hand.
func (w *world) deleteAll(path string) {
	children, _ := w.tree.List(path)
	for _, child := range children {
		w.deleteAll(map[bool]string{true: "", false: path}[path == "/"] + "/" + child)
	}
	_, _ = w.apply("operator", "", []registry.Op{{Kind: registry.Delete, Path: path, Version: registry.AnyVersion}})
}

func node[T shard.Content](w *world, path string) *T {
	found, _ := w.tree.Get(path)
	return shard.Decode[T](found.Data)
}

// order changes a job's node as an operator's command does, and says whether it could.
func (w *world) order(name string, change func(*shard.Job)) bool {
	j := node[shard.Job](w, shard.JobPath(name))
	if j == nil || w.down {
		return false
	}
	j = j.Edit(w.time())
	change(j)
	w.set(shard.JobPath(name), shard.Encode(j))
	return true
}

func (w *world) records(name string) map[shard.Key]*shard.Record {
	records := map[shard.Key]*shard.Record{}
	for _, key := range node[shard.Job](w, shard.JobPath(name)).Keys() {
		records[key] = node[shard.Record](w, shard.RecordPath(name, key))
	}
	return records
}

func (w *world) overview() *shard.Overview {
	surveyor := shard.NewSurveyor("")
	for {
		overview, reads := surveyor.Step()
		if overview != nil {
			return overview
		}
		for _, read := range reads {
			surveyor.Found(new(w.look(read)))
		}
	}
}

func sortedValues[K string | shard.Process, V any](m map[K]V) (values []V) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
