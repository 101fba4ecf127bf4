package exec

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// search finds the trees of a killed warden that had no cgroups.
type search struct {
	scratch  string
	started  map[int]Instant // by session
	pipes    map[uint64]bool
	earliest Instant
	latest   Instant
	sessions map[int]bool // known to be a command's
}

func newSearch(scratch string) *search {
	s := &search{scratch: scratch + "/", started: map[int]Instant{}, pipes: map[uint64]bool{}, earliest: never, sessions: map[int]bool{}}
	for _, entry := range readLedger(scratch) {
		s.latest = max(s.latest, entry.At)
		if entry.Session != 0 {
			s.started[int(entry.Session)], s.pipes[entry.Pipe] = entry.At, true
			s.earliest = min(s.earliest, entry.At)
		}
	}
	return s
}

// betrays reports whether a process shows by itself that it is from a command.
func (s *search) betrays(p process) bool {
	if at, ok := s.started[p.session]; ok && p.bornSince(at) && p.born < s.latest.Add(ledgerTrust) {
		return true
	}
	return strings.HasPrefix(outputVariable(p.pid), s.scratch) ||
		p.bornSince(s.earliest) && slices.ContainsFunc(pipesOf(p.pid), func(inode uint64) bool { return s.pipes[inode] })
}

// kill sends SIGKILL to those processes, their sessions and their descendants, and reports whether there were any.
func (s *search) kill() bool {
	all, err := readFamily()
	own, _ := unix.Getsid(0)
	var everyone []process
	for _, children := range all {
		everyone = append(everyone, children...)
	}
	for _, p := range everyone {
		if !s.sessions[p.session] && p.session != own && p.session != 0 && s.betrays(p) {
			s.sessions[p.session] = true
		}
	}
	var doomed []process
	for _, top := range everyone {
		if !s.sessions[top.session] {
			continue
		}
		for _, p := range all.take(top) {
			if p.session != own && !p.dead() {
				s.sessions[p.session] = true
				doomed = append(doomed, p)
			}
		}
	}
	killEach(doomed)
	return len(doomed) > 0 || err != nil
}
