package alert

import (
	"time"

	"ejd/pkg/history"
	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

const (
	// gatherTime lets the shards that end together be seen together.
	gatherTime = 250 * time.Millisecond
	// amendTime lets an agent that was taken for lost come back and say otherwise.
	amendTime = 5 * time.Second
	// stragglerTime is the longest that a failure waits for the rest of its run.
	stragglerTime = 55 * time.Second
)

// eventOf says what news an entry is, or "" if it is none.
func eventOf(e *history.Entry) notify.Event {
	switch {
	case failure(e):
		return notify.RunFailed
	// With no count it is a shard that its run did without, and what caused that is told.
	// An operator who disables a job knows that its slots will pass.
	case e.Result == string(shard.Missed) && e.Count > 0 && !shard.MissedByDisabling(e.Reason):
		return notify.SlotsMissed
	}
	return ""
}

func failure(e *history.Entry) bool {
	result := shard.Result(e.Result)
	return e.Final && (result == shard.Failed || result == shard.TimedOut || result == shard.Lost)
}

// trouble is one event of one run, as far as this agent has seen it.
type trouble struct {
	event notify.Event
	// entries is never empty.
	entries []history.Entry
	// seen is when this agent learnt of it. earliest and latest are when it happened.
	seen, earliest, latest shard.Time
}

func (t *trouble) first() *history.Entry { return &t.entries[0] }

// id is the same on every agent that sees the trouble.
func (t *trouble) id() string { return string(t.event) + ":" + t.first().RunID }

// doubtful says that it rests on no more than the end of a session.
func (t *trouble) doubtful() bool {
	for i := range t.entries {
		if t.entries[i].Result != string(shard.Lost) {
			return false
		}
	}
	return true
}

func (t *trouble) ripe(now shard.Time) bool {
	if t.doubtful() {
		return apart(now, t.seen) >= amendTime
	}
	return apart(now, t.seen) >= gatherTime
}

// missed is how many slots were, on the shard that missed most.
func (t *trouble) missed() (most int64) {
	for i := range t.entries {
		most = max(most, t.entries[i].Count)
	}
	return most
}

// keyOf names the record that an entry belongs to.
func keyOf(e *history.Entry) shard.Key {
	switch {
	case e.Host != "":
		return shard.HostKey(e.Host)
	case e.Shard < 0:
		return shard.GateKey
	}
	return shard.IndexKey(e.Shard)
}
