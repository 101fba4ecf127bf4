package exec

import (
	"maps"
	"os"
	"slices"
	"strings"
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

// betrays reports whether a process carries a command's environment or output pipe.
func (s *search) betrays(p process) bool {
	return strings.HasPrefix(outputVariable(p.pid), s.scratch) ||
		p.bornSince(s.earliest) && slices.ContainsFunc(pipesOf(p.pid), func(inode uint64) bool { return s.pipes[inode] })
}

// kill sends SIGKILL to the commands' sessions, to the processes that betray
// themselves and to the descendants of both, and reports whether there were any.
func (s *search) kill() bool {
	all, err := readFamily()
	everyone := slices.Concat(slices.Collect(maps.Values(all))...)
	for _, p := range everyone {
		if at, ok := s.started[p.session]; ok && p.bornSince(at) && p.born < s.latest.Add(ledgerTrust) {
			s.sessions[p.session] = true
		}
	}
	var doomed []process
	for _, top := range everyone {
		if !s.sessions[top.session] && !s.betrays(top) {
			continue
		}
		for _, p := range all.take(top) {
			// Only its leader condemns a session: somebody may be reading a command's pipe from a terminal.
			if p.pid == p.session {
				s.sessions[p.session] = true
			}
			if !p.dead() && p.pid != os.Getpid() {
				doomed = append(doomed, p)
			}
		}
	}
	killEach(doomed)
	return len(doomed) > 0 || err != nil
}
