package cluster

import (
	"time"

	"ejd/pkg/shard"
)

// ReportQuery selects what an agent says of itself.
type ReportQuery struct {
	Shards bool   `json:"shards,omitempty"`
	Job    string `json:"job,omitempty"` // narrows Shards
	// Changed names the jobs whose files' change times are wanted.
	Changed []string `json:"changed,omitempty"`
}

// Report is an agent's own account of its state.
type Report struct {
	Time time.Time `json:"time"`
	// CutOff says why the agent is out of touch with the registry. It is empty while it is in touch.
	CutOff   string                `json:"cut_off,omitempty"`
	Drained  bool                  `json:"drained,omitempty"`
	Running  int                   `json:"running"`
	Problems []string              `json:"problems,omitempty"`
	Shards   []Sighting            `json:"shards,omitempty"`
	Changed  map[string]shard.Time `json:"changed,omitempty"`
}

// Sighting is what a status needs of one record. A cluster has up to 200,000,
// so it is flat and its names are short.
type Sighting struct {
	Job     string     `json:"j"`
	Key     shard.Key  `json:"k"`
	Owned   bool       `json:"o,omitempty"`
	Gen     int64      `json:"g,omitempty"` // zero: the record has not been read
	Cursor  shard.Time `json:"c,omitempty"`
	Trigger int64      `json:"t,omitempty"`
	Hold    shard.Time `json:"h,omitempty"`
	Running bool       `json:"r,omitempty"`
	Paused  bool       `json:"p,omitempty"`
	Why     string     `json:"w,omitempty"`
	// Unsettled says that an outcome is still on its way between the record and a history.
	Unsettled bool `json:"u,omitempty"`
	// Life is the process that holds a claim which never pauses.
	Life  string `json:"f,omitempty"`
	Claim *Brief `json:"C,omitempty"`
	Next  *Brief `json:"N,omitempty"`
	Open  *Brief `json:"O,omitempty"`
	Last  *Brief `json:"L,omitempty"`
}

// Brief is an attempt within a Sighting.
type Brief struct {
	RunID  string      `json:"i"`
	Slot   shard.Time  `json:"s"`
	Step   shard.Step  `json:"p,omitempty"`
	Number int         `json:"n,omitempty"`
	Cause  shard.Cause `json:"c,omitempty"`
	Agent  string      `json:"a,omitempty"`
	Token  int64       `json:"t,omitempty"`
	// Begun is when it started or, for one that waits, when it may.
	Begun    shard.Time   `json:"b,omitempty"`
	Ended    shard.Time   `json:"e,omitempty"`
	Result   shard.Result `json:"r,omitempty"`
	ExitCode *int         `json:"x,omitempty"`
	Reason   string       `json:"w,omitempty"`
}

// Sight condenses what an agent, or the registry, holds of a record.
func Sight(h *shard.Holding) Sighting {
	s := Sighting{Job: h.Job, Key: h.Key, Owned: h.Owned, Running: h.Running, Paused: h.Paused, Why: h.Why}
	r := h.Record
	if r == nil {
		return s
	}
	s.Gen, s.Cursor, s.Trigger, s.Hold = r.Gen, r.Cursor, r.Trigger, r.Hold
	s.Unsettled = h.Ended != nil || len(r.Notes) > 0
	if claim := r.Claim; claim != nil && (h.Ended == nil || h.Ended.Token != claim.Token) {
		s.Claim = briefAttempt(&claim.Attempt)
		s.Claim.Agent, s.Claim.Token, s.Claim.Begun = claim.Agent, claim.Token, claim.At
		if claim.Sticky {
			s.Life = claim.Life
		}
	}
	if r.Next != nil {
		s.Next = briefAttempt(r.Next)
	}
	if open := r.Opening(); open != nil {
		s.Open = briefAttempt(&open.Attempt)
		s.Open.Step = open.Phase
	}
	last := r.Last
	if h.Ended != nil {
		last = h.Ended
	}
	if last != nil {
		s.Last = briefOutcome(last)
	}
	return s
}

func briefOutcome(o *shard.Outcome) *Brief {
	return &Brief{
		RunID: o.ID, Slot: o.Slot, Step: o.Step, Number: o.Number, Cause: o.Cause, Agent: o.Agent,
		Begun: o.Started, Ended: o.Ended, Result: o.Result, ExitCode: o.ExitCode, Reason: o.Reason,
	}
}

func briefAttempt(a *shard.Attempt) *Brief {
	return &Brief{RunID: a.ID, Slot: a.Slot, Step: a.Step, Number: a.Number, Cause: a.Cause, Begun: a.Due}
}

// weight ranks two agents' sightings of one record: the one that runs it knows best, then its owner.
func (s *Sighting) weight() int {
	switch {
	case s.Running:
		return 2
	case s.Owned:
		return 1
	}
	return 0
}
