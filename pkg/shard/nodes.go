package shard

import (
	"fmt"
	"strconv"

	"ejd/pkg/registry"
)

// Format marks a namespace as a cluster's.
type Format struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// Rebuilt is set by an agent that remembers a cluster which was here before.
	Rebuilt Time `json:"rebuilt,omitempty"`
}

func (f *Format) sound() bool { return f.Version > 0 }

// Check refuses a format that this release does not know. A nil one, which is
// missing or damaged, passes: an agent will mend it.
func (f *Format) Check() error {
	if f != nil && f.Version != FormatVersion {
		return fmt.Errorf("the registry has format %d, and this ejd knows only %d: upgrade it", f.Version, FormatVersion)
	}
	return nil
}

// Agent is what lasts of an agent between its sessions.
type Agent struct {
	Host    string `json:"host"`
	Session string `json:"session"` // its latest
	// Life names the agent's process. It is empty once that is known to be gone
	// with all its commands, which alone frees its claims that never pause.
	Life string `json:"life,omitempty"`
	// Left says that it was told to go. Offline without that, it crashed or was cut off.
	Left    bool     `json:"left,omitempty"`
	Drained bool     `json:"drained,omitempty"`
	Pages   []string `json:"pages,omitempty"` // its manifest
	// Forgotten stands in for deletion, so that a missing node always means damage.
	Forgotten Time `json:"forgotten,omitempty"`
}

func (a *Agent) sound() bool { return a.Session != "" || a.Forgotten != 0 }

// Live is what holds of an agent for one session.
type Live struct {
	Labels   map[string]string `json:"labels,omitempty"`
	Peer     string            `json:"peer,omitempty"`
	Release  string            `json:"release,omitempty"`
	Leaving  bool              `json:"leaving,omitempty"`
	Skewed   bool              `json:"skewed,omitempty"`
	Problems []string          `json:"problems,omitempty"`
}

// Assignment is one page of the shards that an agent should run. It is a hint:
// safety lives in the records alone. The owner of shard 0 owns the gate too.
type Assignment struct {
	Jobs map[string]Set `json:"jobs"`
	// Abandon names jobs that nobody can run, whose begun runs this agent is to close.
	Abandon []string `json:"abandon,omitempty"`
}

// assignPages keeps the largest assignment far below ZooKeeper's limit on a request.
const assignPages = 8

func assignPage(job string) int { return int(spread(job) % assignPages) }

func assignPart(agent string, page int) string {
	return registry.Escape(agent) + "~" + strconv.Itoa(page)
}

// Lock names the last job to take a lock, which holds it for as long as its gate
// has that run open. So closing a run frees the lock with no write of its own, and
// no lock can be left behind.
type Lock struct {
	Job string `json:"job,omitempty"`
	// Hold keeps a rebuilt lock for whichever job may have had it, as in a Record.
	Hold Time `json:"hold,omitempty"`
}

func (l *Lock) sound() bool { return l.Job != "" || l.Hold != 0 }

// Reshard asks the leader to assign afresh.
type Reshard struct {
	Job string `json:"job,omitempty"` // empty: every job
}
