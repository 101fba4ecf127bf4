package exec

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A tree that is changing is looked at after firstLook, and then ever more rarely.
	firstLook  = 250 * time.Microsecond
	rarestLook = time.Second
	// lingerAfter keeps the last moments of a pipeline from being reported as Lingering.
	lingerAfter = 50 * time.Millisecond
)

// tree is what was seen of a run's processes.
type tree struct {
	members []process
	// unsure: there may be others, which a later look will settle.
	unsure bool
}

// look has a run's tree inspected before the loop next sleeps.
func (l *loop) look(r *run) {
	r.lookAt = never
	l.toInspect[r] = struct{}{}
}

// survey lists a tree's processes. The usual case, a command that left nothing behind, reads nothing in /proc.
func (l *loop) survey(r *run) tree {
	if r.cgroup != nil {
		if r.exitedAt != 0 && !r.cgroup.populated() {
			return tree{}
		}
		if r.want == unix.SIGKILL {
			return tree{unsure: true}
		}
		members := r.cgroup.members()
		return tree{members: members, unsure: len(members) == 0}
	}
	if r.exitedAt != 0 && l.census == nil && !l.mayHaveOrphans() {
		return tree{}
	}
	return l.takeCensus().treeOf(r)
}

// inspect compares a tree with what it should be, and takes the next step.
func (l *loop) inspect(r *run, now Instant) {
	t := l.survey(r)
	exited := r.exitedAt != 0
	if exited && len(t.members) == 0 && !t.unsure {
		l.conclude(r, now)
		return
	}
	if exited && r.want == 0 && !r.paused() {
		l.judgeRemnant(r, t, now)
	}

	settled := !exited
	switch {
	case r.want == unix.SIGKILL && r.cgroup != nil:
		settled = r.cgroup.set("cgroup.kill", "1") == nil && settled
	case r.want == unix.SIGKILL:
		killEach(t.members)
		settled = false
	case r.paused() && r.cgroup == nil:
		moving := slices.DeleteFunc(slices.Clone(t.members), process.stopped)
		stopEach(moving)
		settled = len(moving) == 0 && !t.unsure
	case r.want == unix.SIGTERM && !r.terminated:
		r.terminated, r.killAt = true, now.Add(r.KillGrace)
		terminate(r, t.members)
	}
	if !settled {
		r.lookEvery = min(max(2*r.lookEvery, firstLook), rarestLook)
		// On a common beat, many trees share one reading of /proc.
		r.lookAt = (Now()/Instant(r.lookEvery) + 1) * Instant(r.lookEvery)
	}
	l.alarms.set(r)
}

// judgeRemnant decides about what outlives a command: its process group is
// waited for, and then whatever has detached itself is ended.
func (l *loop) judgeRemnant(r *run, t tree, now Instant) {
	alive := slices.DeleteFunc(slices.Clone(t.members), process.dead)
	group := slices.DeleteFunc(slices.Clone(alive), func(p process) bool { return p.group != r.pid })
	switch {
	case len(alive) == 0:
	case len(group) > 0 && !r.KillLeftover:
		if detail := group[0].String(); detail != r.lingering && now >= r.exitedAt.Add(lingerAfter) {
			r.lingering = detail
			l.emit(Event{Kind: Lingering, ID: r.ID, Detail: detail})
		}
	default:
		r.want, r.lookEvery, r.timeoutAt = unix.SIGTERM, 0, never
		if len(group) > 0 {
			r.remark("ended what it left in the background: %s", describeProcesses(alive))
		} else {
			r.remark("ended what had detached itself: %s", describeProcesses(alive))
		}
	}
}

// terminate sends every process SIGTERM once. The group gets it as one, so that no fork slips through.
func terminate(r *run, members []process) {
	detached := slices.DeleteFunc(slices.Clone(members), func(p process) bool { return p.group == r.pid })
	if r.exitedAt == 0 || len(detached) < len(members) { // Otherwise the group's id may be a stranger's by now.
		_ = unix.Kill(-r.pid, unix.SIGTERM)
	}
	signalEach(detached, unix.SIGTERM)
}

// signalEach ignores errors: a process that is still there is seen at the next look.
func signalEach(processes []process, signal unix.Signal) {
	for _, p := range processes {
		_ = unix.Kill(p.pid, signal)
	}
}

// stopEach stops processes that are listed children first. Parents go first, so that none sees its child stop.
func stopEach(processes []process) {
	for _, p := range slices.Backward(processes) {
		_ = unix.Kill(p.pid, unix.SIGSTOP)
	}
}

// killEach stops all before it kills any, so that no shell goes on to its next
// command. Children die first, since a parent's death can wake stopped ones.
func killEach(processes []process) {
	stopEach(processes)
	signalEach(processes, unix.SIGKILL)
}

// freeze stops a tree. Without a cgroup it stops the group, and inspect then finds the rest.
func (l *loop) freeze(r *run) error {
	if r.cgroup != nil {
		return r.cgroup.set("cgroup.freeze", "1")
	}
	if r.exitedAt == 0 {
		_ = unix.Kill(-r.pid, unix.SIGSTOP)
	}
	l.look(r)
	return nil
}

func (l *loop) thaw(r *run) {
	if r.cgroup != nil {
		_ = r.cgroup.set("cgroup.freeze", "0")
	} else {
		signalEach(l.takeCensus().resumable(r), unix.SIGCONT)
	}
	if r.exitedAt != 0 || r.want != 0 {
		l.look(r)
	}
}
