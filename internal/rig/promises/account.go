package promises

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"ejd/internal/rig/journal"
	"ejd/pkg/history"
)

// Account requires of each job's slots, from its first through the given time,
// that every shard was either started or is missed or lost in history; that every
// start has its result there; and that history claims nothing which the commands
// deny. It holds only once those slots have had time to be settled, and the
// attempts must have been read after the entries.
func Account(attempts journal.Attempts, entries []history.Entry, jobs Jobs, through time.Time) []Violation {
	var v verdict
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		rules := jobs[name]
		if rules.Every == 0 {
			continue
		}
		slots := gather(attempts.Of(name), entries, name, rules.Every, through)
		if len(slots) == 0 {
			v.add(Unaccounted, name+" has never run")
			continue
		}
		every := int64(rules.Every / time.Second)
		first := slices.Min(slices.Collect(maps.Keys(slots)))
		for at := (first + every - 1) / every * every; at <= through.Unix(); at += every {
			where := fmt.Sprintf("%s at %s", name, time.Unix(at, 0).UTC().Format(time.TimeOnly))
			var found verdict
			found.accountFor(where, slots[at], rules)
			for _, violation := range found {
				violation.At = time.Unix(at, 0)
				v = append(v, violation)
			}
		}
	}
	return v
}

// slot is all that is known of one slot of one job.
type slot struct {
	attempts journal.Attempts
	entries  []history.Entry
}

func gather(attempts journal.Attempts, entries []history.Entry, job string, every time.Duration, through time.Time) map[int64]slot {
	slots := map[int64]slot{}
	for at, list := range journal.Group(attempts, func(a journal.Attempt) int64 { return a.Slot.Unix() }) {
		slots[at] = slot{attempts: list}
	}
	for _, e := range entries {
		if e.Job != job {
			continue
		}
		first := e.ScheduledAt
		if e.Result == "missed" && e.Count > 1 {
			first = e.FirstAt
		}
		for at := first.Unix(); at <= min(e.ScheduledAt.Unix(), through.Unix()); at++ {
			if at%int64(every/time.Second) == 0 {
				slots[at] = slot{slots[at].attempts, append(slots[at].entries, e)}
			}
		}
	}
	return slots
}

func (v *verdict) accountFor(where string, s slot, rules Rules) {
	total, excused := 0, false
	for _, a := range s.attempts {
		total = max(total, a.Total)
		if !slices.ContainsFunc(s.entries, func(e history.Entry) bool { return tells(e, a) && (rules.Stream || e.Attempt == a.Number) }) {
			v.add(Unaccounted, where+": history has no result for a start", a)
		}
	}
	for _, e := range s.entries {
		total = max(total, e.Total)
		witnesses := s.attempts.Where(func(a journal.Attempt) bool { return tells(e, a) })
		wholeRun := e.Shard < 0 && e.Step == ""
		if wholeRun {
			witnesses = s.attempts.Step("")
		}
		switch {
		case e.Result == "missed" && len(witnesses) > 0:
			v.add(Untrue, fmt.Sprintf("%s: history says missed (%s)", where, e.Reason), witnesses...)
		case e.Result == "ok" && !succeeded(witnesses.Where(func(a journal.Attempt) bool { return a.Number == e.Attempt })):
			v.add(Untrue, fmt.Sprintf("%s: history says that attempt %d of shard %d%s ended ok on %s", where, e.Attempt, e.Shard, e.Step, e.Agent), witnesses...)
		}
		unprepared := e.Step == "before" && e.Result != "ok" && e.Final && len(s.attempts.Step("")) == 0
		excused = excused || unprepared || wholeRun && excuses(e)
	}
	if excused {
		return
	}
	if total == 0 {
		v.add(Unaccounted, where+": nothing started, and history has nothing")
		return
	}
	for shard := range total {
		if !s.settled("", shard) {
			v.add(Unaccounted, fmt.Sprintf("%s: shard %d of %d never started, and is neither missed nor lost", where, shard, total))
		}
	}
	if rules.After && len(s.attempts) > 0 && !s.settled("after", -1) {
		v.add(Unaccounted, where+": after never started, and is neither missed nor lost")
	}
}

// tells says whether an entry is of the same shard, or step, as an attempt of its slot.
func tells(e history.Entry, a journal.Attempt) bool { return same(a, e.Step, e.Shard) }

func same(a journal.Attempt, step string, shard int) bool {
	return a.Step == step && (step != "" || a.Shard == shard)
}

func excuses(e history.Entry) bool {
	return e.Result == "lost" || e.Result == "missed" && e.Reason != ""
}

func (s slot) settled(step string, shard int) bool {
	return slices.ContainsFunc(s.attempts, func(a journal.Attempt) bool { return same(a, step, shard) }) ||
		slices.ContainsFunc(s.entries, func(e history.Entry) bool { return e.Step == step && e.Shard == shard && excuses(e) })
}
