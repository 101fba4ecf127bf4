package alert

import (
	"slices"

	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

// maxKnown is how many troubles a story remembers by name.
const maxKnown = 64

// story is a job's alert node: what has been said of it.
type story struct {
	// Ill says that the last word was bad news, so that a recovery is owed.
	Ill bool `json:"ill,omitempty"`
	// Paces are those of the latest illness.
	Paces map[notify.Event]pace `json:"paces,omitempty"`
	// Troubled is when the latest trouble happened.
	Troubled shard.Time `json:"troubled,omitempty"`
	// Well is when the run began that ended the latest illness.
	Well shard.Time `json:"well,omitempty"`
	flaps

	// Known is the troubles that have been dealt with, as has every one up to Horizon.
	Known   []known    `json:"known,omitempty"`
	Horizon shard.Time `json:"horizon,omitempty"`
}

type known struct {
	ID string     `json:"id"`
	At shard.Time `json:"at"`
	// Teller is the agent that won the right to tell, until the message is in its outbox.
	Teller   string `json:"teller,omitempty"`
	HeldBack int    `json:"held_back,omitempty"`
}

// fate is what is to become of a trouble.
type fate int

const (
	ignored fate = iota // it has been dealt with
	held
	told
	resumed // this agent won the right to tell, and stopped before it had
)

func (s *story) find(t *trouble) *known {
	id := t.id()
	if i := slices.IndexFunc(s.Known, func(k known) bool { return k.ID == id }); i >= 0 {
		return &s.Known[i]
	}
	return nil
}

// judge changes nothing. affordable says whether the cluster's budget has a message left.
func (s *story) judge(t *trouble, self string, affordable bool, now shard.Time) fate {
	k := s.find(t)
	p, said := s.Paces[t.event]
	switch {
	case k != nil && k.Teller == self:
		return resumed
	case k != nil, t.latest <= s.Horizon && s.Horizon <= now:
		return ignored
	case !s.Ill && said && t.latest < s.Well && s.Well <= now:
		return ignored // a late report of the illness that is over
	case s.Ill && said && (!affordable || !p.reminderDue(now)):
		return held
	}
	return told
}

// record notes a trouble's fate, and says whether that changed the story.
func (s *story) record(t *trouble, f fate, self string, now shard.Time) bool {
	if f == ignored || f == resumed {
		// Another shard of a known run may fail later, and recovery must come after that.
		later := s.Ill && t.latest > s.Troubled
		if later {
			s.Troubled = t.latest
		}
		return later
	}
	if !s.Ill || s.Paces == nil {
		s.Ill, s.Paces, s.Troubled = true, map[notify.Event]pace{}, 0
	}
	k, p := known{ID: t.id(), At: t.latest}, s.Paces[t.event]
	if f == told {
		k.Teller, k.HeldBack = self, p.spend(now)
	} else {
		p.Held++
	}
	s.Paces[t.event], s.Troubled, s.Known = p, max(s.Troubled, t.latest), append(s.Known, k)
	if len(s.Known) > maxKnown {
		s.Horizon, s.Known = s.Known[0].At, s.Known[1:]
	}
	return true
}

// mayRecover says whether the job has been free of trouble for long enough.
func (s *story) mayRecover(now shard.Time) bool { return apart(now, s.Troubled) >= s.calm(now) }

// end closes the illness, and gives how many messages were held back since the last.
func (s *story) end(well, now shard.Time) (heldBack int) {
	for _, p := range s.Paces {
		heldBack += p.Held
	}
	s.Ill, s.Well = false, well
	s.recover(now)
	return heldBack
}
