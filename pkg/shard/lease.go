package shard

import (
	"time"

	"ejd/pkg/registry"
)

// lease sends heartbeats, and works out from them how long the session must still
// live and what time the registry thinks it is. All its durations are uptimes.
//
// A ZooKeeper follower passes news of a client on to its leader only every half
// tick, which is at most a quarter of the timeout. So a heartbeat is known to have
// counted only once another, sent that much later, has been acknowledged.
type lease struct {
	m    *Machine
	lane lane

	until   time.Duration // the session lives at least this long
	granted time.Duration // what the warden has been told

	anchor  time.Duration // when the heartbeat that will count next was sent
	ripe    time.Duration // when one sent now would make it count
	due     time.Duration // the next heartbeat
	silent  time.Duration // when the first unacknowledged one was sent, or zero
	heardAt time.Duration

	clock   time.Time // the registry's, at the uptime clockAt
	clockAt time.Duration
	results []registry.Result // of the last heartbeat
}

// begin starts on a session whose opening began at the given uptime.
func (l *lease) begin(opened time.Duration) {
	l.until, l.anchor, l.ripe, l.due, l.silent = 0, opened, 0, 0, 0
}

func (l *lease) step() {
	m := l.m
	if l.silent != 0 && m.up > l.silent+m.timeout {
		m.rejoin("the registry has not answered for a whole session timeout")
		return
	}
	if m.joined && l.lane.idle() && m.up >= l.due {
		l.beat()
	}
	// Trees that still run under an earlier session's claims keep that session's lease.
	if m.joined && l.until > l.granted && m.runner.carried() {
		l.granted = l.until
		m.out.Lease = new(l.granted)
	}
}

func (l *lease) beat() {
	m, sent := l.m, l.m.up
	if l.silent == 0 {
		l.silent = sent
	}
	l.lane.submit(func(v verdict) {
		if v != applied {
			l.due = m.up + m.timeout/20
			return
		}
		l.silent, l.heardAt = 0, m.up
		if sent >= l.ripe {
			l.until = l.anchor + m.timeout - m.timeout/10
			l.anchor, l.ripe = sent, m.up+m.timeout/4
		}
		l.due = l.ripe
		// A slow answer says little about the time.
		if trip := m.up - sent; trip < m.config.MaxSkew/2 || l.clock.IsZero() {
			l.clock, l.clockAt = l.results[len(l.results)-1].Time, sent+trip/2
		}
	}, check(m.livePath, registry.AnyVersion),
		write{Op: registry.Op{Kind: registry.Set, Path: ClockPath, Version: registry.AnyVersion, Volatile: true}})
}

// revoke pauses every tree at once: the session is over, or is about to be ended.
func (l *lease) revoke() {
	l.until, l.granted = 0, 0
	l.m.out.Lease = new(l.granted)
}

func (l *lease) valid() bool { return l.m.joined && l.m.up < l.granted }

// skew is how far this host's clock is ahead of the registry's. It goes by
// uptime, so a step shows at once, before any slot can be used up.
func (l *lease) skew() time.Duration {
	if l.clock.IsZero() {
		return 0
	}
	return l.m.wall.Round(0).Sub(l.clock.Round(0).Add(l.m.up - l.clockAt))
}

// wait is how long the lease needs no attention.
func (l *lease) wait() time.Duration {
	wait := l.m.timeout / 4
	if l.m.joined && l.lane.idle() {
		wait = min(wait, l.due-l.m.up)
	}
	if l.valid() {
		wait = min(wait, l.granted-l.m.up)
	}
	return wait
}
