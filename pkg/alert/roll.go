package alert

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"ejd/pkg/shard"
)

// roll is what has been said of things that are either well or ill: of agents, or of
// jobs as to whether they can run.
type roll struct {
	// Ill has the mark of each whose last word was bad news.
	Ill []string `json:"ill,omitempty"`
	flaps
}

func (r *roll) idle(now shard.Time) bool { return len(r.Ill) == 0 && r.recent(now) == 0 }

// mark stands for a name, in so few bytes that every job's fits in one node.
func mark(name string) string {
	const length = 16
	if len(name) <= length {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:length]
}

// caller compares a roll with how things stand, and believes a change once it has lasted.
type caller struct {
	// grace is how long a thing must have been ill.
	grace time.Duration
	// differs gives since when each thing has been otherwise than the roll has it.
	differs map[string]change
}

type change struct {
	ill   bool
	since shard.Time
}

// call is what a caller found.
type call struct {
	fell, rose []string
	changed    bool
	// due is when to look again for a change that has yet to last, or zero.
	due shard.Time
}

// call brings r up to date. ill has everything of which anything is expected; the rest is dropped in silence.
func (c *caller) call(r *roll, ill map[string]bool, now shard.Time) (found call) {
	said := make(map[string]bool, len(r.Ill))
	for _, m := range r.Ill {
		said[m] = true
	}
	differs, next := map[string]change{}, map[string]bool{}
	for name, isIll := range ill {
		if !isIll && len(said) == 0 {
			continue
		}
		m := mark(name)
		saidIll := said[m]
		if saidIll != isIll {
			since := now
			if seen, ok := c.differs[name]; ok && seen.ill == isIll {
				since = min(seen.since, now)
			}
			differs[name] = change{isIll, since}
			list, due := &found.rose, since.Add(r.calm(now))
			if isIll {
				list, due = &found.fell, since.Add(c.grace)
			}
			if due <= now {
				*list, saidIll = append(*list, name), isIll
			} else if found.due == 0 || due < found.due {
				found.due = due
			}
		}
		if saidIll {
			next[m] = true
		}
	}
	if len(found.rose) > 0 {
		r.recover(now)
	}
	slices.Sort(found.fell)
	slices.Sort(found.rose)
	c.differs, found.changed, r.Ill = differs, !maps.Equal(said, next), slices.Sorted(maps.Keys(next))
	return found
}
