package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// watchTheClock finds slots the slow way, by reading a zone's clock every minute.
func watchTheClock(from, to time.Time, matches func(time.Time) bool, elapsed bool) []time.Time {
	reading := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	var slots []time.Time
	start := from.Add(-48 * time.Hour)
	highest := reading(start)
	for t := start; !t.After(to); t = t.Add(time.Minute) {
		due := elapsed && matches(reading(t))
		for !elapsed && highest.Before(reading(t)) {
			highest = highest.Add(time.Minute)
			due = due || matches(highest)
		}
		if due && t.After(from) {
			slots = append(slots, t)
		}
	}
	return slots
}

func TestNextLatestAndCountAgreeAcrossClockChanges(t *testing.T) {
	changes := [][2]string{
		{"America/New_York", "2027-03-14"}, {"America/New_York", "2027-11-07"}, {"Europe/Dublin", "2027-10-31"},
		{"Australia/Lord_Howe", "2027-10-03"}, {"Australia/Lord_Howe", "2027-04-04"}, {"Antarctica/Troll", "2027-10-31"},
		{"America/Santiago", "2027-09-05"}, {"America/Santiago", "2027-04-04"},
		{"Pacific/Apia", "2011-12-30"},  // a whole day was skipped
		{"Europe/Berlin", "2040-12-31"}, // a leap year ends, beyond the zone's table
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		change := changes[random.IntN(len(changes))]
		step, first, hours, weekdays := 1+random.IntN(60), (20+random.IntN(9))%24, random.IntN(4), 3+random.IntN(4)
		hour := fmt.Sprintf("%d-%d", first, (first+hours)%24)
		elapsed := random.IntN(3) == 0
		if elapsed {
			hour = "*"
		}
		expr := fmt.Sprintf("*/%d %s * * 0-%d", step, hour, weekdays)
		s, err := parse(t, expr, change[0])
		if err != nil {
			t.Fatal(err)
		}
		zone, err := time.LoadLocation(change[0])
		if err != nil {
			t.Fatal(err)
		}
		day, err := time.ParseInLocation(time.DateOnly, change[1], zone)
		if err != nil {
			t.Fatal(err)
		}
		from := day.Add(time.Duration(random.IntN(48)-24) * 15 * time.Minute)
		to := from.Add(time.Duration(random.IntN(200)) * 15 * time.Minute)
		want := watchTheClock(from, to, func(r time.Time) bool {
			return r.Minute()%step == 0 && (elapsed || (r.Hour()+24-first)%24 <= hours) && int(r.Weekday()) <= weekdays
		}, elapsed)

		var got []time.Time
		for slot, ok := s.Next(from); ok && !slot.After(to); slot, ok = s.Next(slot) {
			got = append(got, slot)
		}
		latest, found := s.Latest(from, to)
		if !slices.EqualFunc(got, want, time.Time.Equal) || s.Count(from, to) != int64(len(want)) ||
			found != (len(want) > 0) || found && !latest.Equal(want[len(want)-1]) {
			t.Fatalf("%s in (%v, %v]: count %d, latest %v\n got %v\nwant %v", expr, from, to, s.Count(from, to), latest, got, want)
		}
	}
}

func TestAYearOfSeconds(t *testing.T) {
	from := time.Date(2027, 1, 1, 0, 0, 0, 5e8, time.UTC)
	through := from.AddDate(1, 0, 0)
	for expr, want := range map[string]int64{
		"@every 1s": 365 * 86400, "* * * * * *": 365 * 86400,
		"* * 0-23 * * *": 365*86400 - 3600, // named hours: the one that comes twice counts once
	} {
		s, err := parse(t, expr, "Europe/Berlin")
		if err != nil {
			t.Fatal(err)
		}
		latest, _ := s.Latest(from, through)
		if got := s.Count(from, through); got != want || !latest.Equal(through.Truncate(time.Second)) || s.Count(through, from) != 0 {
			t.Errorf("%s: %d slots, the latest %v; want %d", expr, got, latest, want)
		}
	}
}
