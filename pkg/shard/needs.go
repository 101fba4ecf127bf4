package shard

import (
	"fmt"
	"slices"
	"strconv"

	"ejd/pkg/job"
)

// upstream is a job that the gate's job needs, and its closings.
type upstream struct {
	name  string
	log   []Closing
	heard int64
	waits bool // its next closing, for another job to reach the same slot
}

// unheard lists the closings that have not been acted on.
func (up *upstream) unheard() []Closing {
	return up.log[len(up.log)-count(up.log, func(c *Closing) bool { return c.Seq > up.heard }):]
}

func count(log []Closing, match func(*Closing) bool) (n int) {
	for i := range log {
		if match(&log[i]) {
			n++
		}
	}
	return n
}

// find gives the latest closing that covers a slot, or nil.
func find(log []Closing, slot Time) *Closing {
	for i := len(log) - 1; i >= 0; i-- {
		if c := &log[i]; c.Slot == slot || (c.Count > 0 && c.First <= slot && slot <= c.Slot) {
			return c
		}
	}
	return nil
}

// beginUpstream acts on the closings of the jobs that this one needs, until one
// of them completes a slot for which all have succeeded.
func (d *draft) beginUpstream() *Attempt {
	ups, read := d.upstreams()
	if !read {
		return nil
	}
	if d.Gate.Heard == nil {
		d.Gate.Heard = map[string]int64{}
	}
	// Notes are written a few at a time, to keep the record small.
	for len(d.Notes) <= 4 {
		up := nextToHear(ups)
		if up == nil {
			break
		}
		c := &up.unheard()[0]
		behind := c.Prev > up.heard && c.Slot > d.Cursor
		attempt, settled := d.hear(ups, up, c)
		if up.waits = !settled; up.waits {
			continue
		}
		if behind {
			d.missUpstream(c, "behind", "it fell more than "+strconv.Itoa(maxLog)+" runs behind "+up.name+", and slots before this one were dropped")
		}
		up.heard, d.Gate.Heard[up.name], d.changed = c.Seq, c.Seq, true
		if c.Origin == "" {
			d.Cursor = max(d.Cursor, c.Slot)
		}
		if attempt != nil {
			return attempt
		}
	}
	return nil
}

// nextToHear gives the job with the oldest closing that can be acted on, or nil.
func nextToHear(ups []upstream) (next *upstream) {
	for i := range ups {
		if up := &ups[i]; !up.waits && len(up.unheard()) > 0 && (next == nil || up.unheard()[0].Seq < next.unheard()[0].Seq) {
			next = up
		}
	}
	return next
}

func (d *draft) upstreams() (ups []upstream, read bool) {
	since := max(d.job.Since, d.Gate.From)
	if len(d.job.Eras) > 0 {
		since = max(since, d.job.Eras[len(d.job.Eras)-1].Until)
	}
	read = true
	for _, name := range d.job.Spec.Needs {
		e := d.m.view.get(RecordPath(name, GateKey), watched, d.u.task)
		up := upstream{name: name, heard: max(d.Gate.Heard[name], since.micros())}
		if gate := content[Record](e); gate != nil && gate.Gate != nil {
			up.log = gate.Gate.Log
		}
		ups, read = append(ups, up), read && e.fresh
	}
	return ups, read
}

// hear decides what one closing leads to. It is not settled while another of the
// needed jobs has yet to reach its slot.
func (d *draft) hear(ups []upstream, from *upstream, c *Closing) (attempt *Attempt, settled bool) {
	alike := slices.DeleteFunc(slices.Clone(d.Gate.Log), func(o Closing) bool { return o.Origin != c.Origin })
	own := find(alike, c.Slot)
	// A scheduled slot runs once: behind the cursor, only if the log shows that it was missed.
	ran := c.Origin == "" && ((own == nil && c.Slot <= d.Cursor) ||
		(c.Count <= 1 && count(alike, func(o *Closing) bool { return o.Slot == c.Slot && o.Count == 0 }) > 0))
	if ran || d.disabledAt(Time(c.Seq/1000)) || (own != nil && own.Basis >= c.Seq) {
		return nil, true
	}
	basis, absent, reason := d.gather(ups, from, c)
	switch {
	case reason != "":
	case absent == nil:
		if reason = d.tooLate(ups, from, c); reason != "" {
			break
		}
		d.basis = basis
		run := d.runAfter(c, "")
		return &Attempt{Run: run, Number: d.numberIn(run.ID, 1), Cause: ByUpstream, Rev: d.job.Rev}, true
	case c.Origin != "":
		descends, read := d.descends(absent.name, c.Origin)
		if descends || !read {
			// Its own closing for this slot will be heard in turn.
			return nil, read
		}
		reason = fmt.Sprintf("%s has no run for this slot; `ejd trigger %s --at TIME` makes one", absent.name, absent.name)
	case count(absent.log, func(later *Closing) bool { return later.Origin == "" && later.Slot > c.Slot }) == 0:
		d.why = "waiting for " + absent.name + " to finish the same slot"
		return nil, false
	default:
		reason = absent.name + " has no run for this slot"
	}
	if own == nil || own.Result != Missed || (c.Count > 1 && own.First > c.First) {
		d.missUpstream(c, "", reason)
	}
	return nil, true
}

// gather looks up c's slot in all the needed jobs. It gives the latest of their
// closings, one job that has none, and a reason if any did not succeed.
func (d *draft) gather(ups []upstream, from *upstream, c *Closing) (basis int64, absent *upstream, reason string) {
	for i := range ups {
		up, found := &ups[i], c
		if up != from {
			found = find(up.log, c.Slot)
		}
		switch {
		case found == nil:
			absent = up
		case found.Result != OK:
			return 0, nil, fmt.Sprintf("it needs %s, whose run ended as %s", up.name, found.Result)
		default:
			basis = max(basis, found.Seq)
		}
	}
	return basis, absent, ""
}

// tooLate applies the misfire rule to a slot that could run.
func (d *draft) tooLate(ups []upstream, from *upstream, c *Closing) (reason string) {
	spec := &d.job.Spec
	if c.Origin != "" {
		return ""
	}
	closed := d.m.localTime(c.Seq)
	overtaken := slices.ContainsFunc(from.unheard(), func(later Closing) bool {
		_, absent, reason := d.gather(ups, from, &later)
		return later.Origin == "" && later.Slot > c.Slot && absent == nil && reason == ""
	})
	switch {
	case spec.MisfireDeadline > 0 && closed.Add(spec.MisfireDeadline) < d.now:
		return "it was older than misfire_deadline"
	case spec.Misfire == job.MisfireAll:
	case overtaken, spec.Misfire == job.MisfireSkip && closed < max(d.idle(), d.ableSince()):
		return "it was busy, or no agent could run it in time"
	}
	return ""
}

// runAfter names this job's run for an upstream one. Each trigger makes its own.
func (d *draft) runAfter(c *Closing, salt string) Run {
	if c.Origin != "" {
		salt += strconv.FormatInt(c.Seq, 10)
	}
	run := newRun(d.u.job.name, d.job, c.Slot, salt)
	run.Origin = c.Origin
	return run
}

func (d *draft) missUpstream(c *Closing, salt, reason string) {
	outcome := Outcome{Run: d.runAfter(c, salt), Cause: ByUpstream, Result: Missed, Reason: reason, Count: 1, First: c.Slot}
	if salt != "" {
		d.note(outcome)
		return
	}
	if c.Count > 0 {
		outcome.Count, outcome.First = c.Count, c.First
	}
	d.noteLast(outcome)
	d.logUnrun(d.Last, false)
}

func (d *draft) disabledAt(at Time) bool {
	return slices.ContainsFunc(d.job.Pauses, func(p Pause) bool {
		return p.covers(GateKey) && (p.Until == 0 || (p.From <= at && at <= p.Until))
	})
}

// descends says whether a job is origin, or needs it at whatever remove.
func (d *draft) descends(name, origin string) (descends, read bool) {
	seen, next := map[string]bool{}, []string{name}
	for read = true; len(next) > 0; next = next[1:] {
		if next[0] == origin {
			return true, true
		}
		if seen[next[0]] {
			continue
		}
		seen[next[0]] = true
		e := d.m.view.get(JobPath(next[0]), watched, d.u.task)
		if j := content[Job](e); j != nil {
			next = append(next, j.Spec.Needs...)
		}
		read = read && e.fresh
	}
	return false, read
}
