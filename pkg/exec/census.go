package exec

import (
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// infancy is how long a new process may be in an exec, when its environment cannot be read.
const infancy = 50 * time.Millisecond

// census says, where there are no cgroups, whose each of the warden's descendants is.
// The warden is a subreaper, so each hangs from a command or from an orphan.
type census struct {
	at     Instant
	owned  map[*run][]process
	strays []stray
	failed bool
}

// stray is an orphan that has left its session, and shows neither its
// environment nor its output pipe. It is treated as part of every run that it
// can be from whenever one is paused or cut short, and is ended with the last.
type stray struct {
	top      process
	tree     []process
	suspects []*run
	// forking: it may be a command that its spawner has not handed back yet.
	forking bool
}

// birth tells a process from a later one with the same id.
type birth struct {
	pid  int
	born Instant
}

// mayHaveOrphans answers without reading /proc: the kernel gives orphans to the
// main thread, where the loop runs, while commands belong to other threads.
func (l *loop) mayHaveOrphans() bool {
	if !l.onMainThread {
		return true
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WNOTHREAD, nil)
	return !errors.Is(err, unix.ECHILD)
}

// takeCensus reads /proc, once in a turn of the loop at the most.
func (l *loop) takeCensus() *census {
	if l.census != nil {
		return l.census
	}
	all, err := readFamily()
	c := &census{at: Now(), owned: map[*run][]process{}, failed: err != nil}
	l.census = c

	forkingSince := never
	for r := range l.spawning {
		if at := r.forkedAt(); at > 0 {
			forkingSince = min(forkingSince, at)
		}
	}
	clues, known := l.clues(), map[birth]*run{}
	for _, top := range all[os.Getpid()] {
		tree, forking := all.take(top), top.bornSince(forkingSince)
		if r := clues.owner(tree, l.known, forking); r != nil {
			c.owned[r] = append(c.owned[r], tree...)
			for _, p := range tree {
				known[birth{p.pid, p.born}] = r
			}
			continue
		}
		s := stray{top: top, tree: tree, forking: forking}
		for _, r := range clues.bySession {
			if top.bornSince(r.forkedAt()) {
				s.suspects = append(s.suspects, r)
			}
		}
		if len(s.suspects) == 0 && !s.forking {
			killEach(tree) // Its run has ended.
		}
		c.strays = append(c.strays, s)
	}
	l.known = known
	return c
}

// clues are the things by which a process betrays its run.
type clues struct {
	bySession map[int]*run
	byOutput  map[string]*run
	byPipe    map[uint64]*run
}

func (l *loop) clues() clues {
	c := clues{map[int]*run{}, map[string]*run{}, map[uint64]*run{}}
	for r := range l.live {
		if r.phase != running {
			continue
		}
		// An id is used again only once its session is empty, so the later run has it.
		if other := c.bySession[r.pid]; other == nil || other.forkedAt() < r.forkedAt() {
			c.bySession[r.pid] = r
		}
		c.byOutput[l.scratch.pathOf(r.result)], c.byPipe[r.pipeInode] = r, r
	}
	return c
}

// owner returns the run that any process of one tree points to, cheap clues first.
func (c clues) owner(tree []process, known map[birth]*run, forking bool) *run {
	for _, p := range tree {
		if r := known[birth{p.pid, p.born}]; r != nil && r.phase == running {
			return r
		}
		if r := c.bySession[p.session]; r != nil {
			return r
		}
	}
	for _, p := range tree {
		if r := c.byOutput[outputVariable(p.pid)]; r != nil {
			return r
		}
	}
	if forking {
		return nil // A child that has not executed yet holds every pipe.
	}
	for _, p := range tree {
		for _, inode := range pipesOf(p.pid) {
			if r := c.byPipe[inode]; r != nil {
				return r
			}
		}
	}
	return nil
}

func (c *census) treeOf(r *run) tree {
	t := tree{members: slices.Clone(c.owned[r]), unsure: c.failed}
	for _, s := range c.strays {
		if !slices.Contains(s.suspects, r) {
			continue
		}
		last := !slices.ContainsFunc(s.suspects, func(other *run) bool { return other != r && other.phase == running })
		switch {
		case !s.forking && (last || r.paused() || r.how != Exited):
			t.members = append(t.members, s.tree...)
		case s.forking || s.top.dead() || s.top.bornSince(c.at.Add(-infancy)):
			// Only one from the run's lifetime holds it up, or another's stream of orphans could for ever.
			t.unsure = t.unsure || r.exitedAt == 0 || s.top.born <= r.exitedAt.Add(infancy)
		default:
			r.spoiled = true
		}
	}
	return t
}

// resumable returns a run's processes, less the strays that may be from one that is still paused.
func (c *census) resumable(r *run) []process {
	processes := slices.Clone(c.owned[r])
	for _, s := range c.strays {
		if slices.Contains(s.suspects, r) && !slices.ContainsFunc(s.suspects, (*run).paused) {
			processes = append(processes, s.tree...)
		}
	}
	return processes
}
