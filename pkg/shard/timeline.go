package shard

import (
	"strconv"
	"time"

	"ejd/pkg/schedule"
)

// timeline is a job's slots across its changes of schedule: each schedule gives
// the slots of its own time, so a change neither makes up nor drops any.
type timeline struct {
	name   string
	jitter time.Duration
	spans  []span // in order; the last has no end

	// The shards of a job mostly ask the same question.
	askedAfter, answered Time
}

// span is a schedule, or none, for the slots in (after, through].
type span struct {
	schedule       *schedule.Schedule
	after, through Time
}

func newTimeline(name string, j *Job) *timeline {
	line := &timeline{name: name, jitter: j.Spec.Jitter}
	after := Time(0)
	for _, era := range append(j.Eras[:len(j.Eras):len(j.Eras)], Era{j.Spec.Schedule, j.Spec.Timezone, Forced}) {
		// A schedule that this binary cannot read gives no slots.
		if zone, err := schedule.Zone(era.Timezone); err == nil && era.Schedule != "" {
			if parsed, err := schedule.Parse(era.Schedule, zone); err == nil {
				line.spans = append(line.spans, span{parsed, after, era.Until})
			}
		}
		after = max(after, era.Until)
	}
	return line
}

// NextSlot gives the job's first slot after a time, in the job's zone.
func (j *Job) NextSlot(name string, after time.Time) (time.Time, bool) {
	slot, ok := newTimeline(name, j).next(max(At(after), j.Since))
	return slot.In(j.Spec.Timezone), ok
}

func (l *timeline) next(after Time) (Time, bool) {
	if after == l.askedAfter && l.answered != 0 {
		return l.answered, true
	}
	for _, s := range l.spans {
		if after >= s.through {
			continue
		}
		if slot, ok := s.schedule.Next(max(after, s.after).Std()); ok && At(slot) <= s.through {
			l.askedAfter, l.answered = after, At(slot)
			return At(slot), true
		}
	}
	return 0, false
}

// latest gives the last slot in (after, through].
func (l *timeline) latest(after, through Time) (Time, bool) {
	for i := len(l.spans) - 1; i >= 0; i-- {
		s := l.spans[i]
		if from, to := max(after, s.after), min(through, s.through); from < to {
			if slot, ok := s.schedule.Latest(from.Std(), to.Std()); ok {
				return At(slot), true
			}
		}
	}
	return 0, false
}

func (l *timeline) count(after, through Time) (count int64) {
	for _, s := range l.spans {
		if from, to := max(after, s.after), min(through, s.through); from < to {
			count += s.schedule.Count(from.Std(), to.Std())
		}
	}
	return count
}

// due is when a slot starts: later by its jitter, though always before the next slot.
func (l *timeline) due(slot Time) Time {
	room := Time(l.jitter.Milliseconds())
	if room <= 0 {
		return slot
	}
	if next, ok := l.next(slot); ok {
		room = min(room, next-slot)
	}
	return slot + Time(spread(strconv.FormatInt(int64(slot), 10)+"/"+l.name)%uint64(room))
}

// lastDue gives the last slot past after that is due by now, or zero.
func (l *timeline) lastDue(after, now Time) Time {
	slot, ok := l.latest(after, now)
	if ok && l.due(slot) > now {
		slot, _ = l.latest(after, slot-1)
	}
	return slot
}
