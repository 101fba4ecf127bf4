package shard

import "time"

// Standing is the part of a State that changes rarely, and that others are to hear of at once.
type Standing struct {
	Joined, Leased, Leader, Leaving, Skewed, Drained bool
	Shards                                           int
	// Obstacle says what keeps it from joining.
	Obstacle string
	// Published says that the cluster has this host's jobs and edits.
	Published bool
	// Buried says that no earlier session of this state folder is left.
	Buried bool
}

// State is how the agent stands.
type State struct {
	Standing
	Skew             time.Duration
	Running, Waiting int
	// Starting says that claims are being made, or wait for the warden to start them.
	Starting bool
	// OutOfTouch is the time since the last heartbeat, once the lease has lapsed.
	OutOfTouch time.Duration
	// Settled says that no claim is being made, and that every ending is in the
	// history and, unless the registry is out of reach, in its record.
	Settled bool
	// Saved says that the history has every ending.
	Saved bool
}

// State says how the agent stands.
func (m *Machine) State() State {
	r := m.runner
	s := State{
		Standing: Standing{
			Joined: m.joined, Leased: m.leased, Leader: m.leader != nil, Leaving: m.leaving, Skewed: m.skewed, Drained: m.drained,
			Shards: r.owned, Obstacle: m.presence.obstacle, Published: m.presence.published(), Buried: m.presence.buried,
		},
		Skew: m.lease.skew(), Running: r.running, Waiting: r.ready.Len(), Starting: r.claiming+r.unstarted > 0, Saved: m.journal.empty(),
		Settled: m.journal.empty() && ((!m.leased && !m.config.Cleanup) || (len(r.held) == r.running && r.lane.idle() && m.presence.lane.idle())),
	}
	if !m.leased && m.lease.heardAt != 0 {
		s.OutOfTouch = m.up - m.lease.heardAt
	}
	return s
}
